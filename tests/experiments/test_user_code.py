"""A stored result of a user's method is served only while the code that made it is unchanged."""

import sys
from dataclasses import replace
from importlib import invalidate_caches
from pathlib import Path

import pytest
from samples import blobs

import manyview as mv
from manyview.experiments import user_code
from manyview.experiments.user_code import digest

METHOD = """
{at_top}
class Mine:
    def fit_predict(self, X):
        with open("fits", "a") as log:
            log.write(".")
        {in_fit}
        return [row % rule.COUNT for row in range(len(X))]
"""
IMPORT = "from toolbox import rule"


@pytest.fixture(autouse=True)
def new_process(folder, monkeypatch):
    """Returns a function that forgets what a new process would not know."""

    def forget():
        for name in ("method", "toolbox", "toolbox.rule"):
            sys.modules.pop(name, None)
        invalidate_caches()
        monkeypatch.setattr(user_code, "LOADED", user_code.LoadedCode())

    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # it misses an edit within one second
    Path("toolbox").mkdir()
    Path("toolbox/rule.py").write_text("COUNT = 1")
    Path("method.py").write_text(METHOD.format(at_top=IMPORT, in_fit=""))
    forget()
    yield forget
    forget()


def reproduce(method="method:Mine"):
    views, labels = blobs(30)
    data = replace(mv.read_views(*views.values()), y=labels)
    return mv.reproduce("imc", "out", methods=method, datasets=data, parts="table", trials=1)


def accuracy(result):
    return result.tables["clustering"].set_index("metric")["mean"]["ACC"]


def n_fits():
    return len(Path("fits").read_text())


@pytest.mark.parametrize("where", ["at_top", "in_fit"])
def test_a_change_in_an_imported_module_gives_new_results(new_process, where):
    Path("method.py").write_text(METHOD.format(**{"at_top": "", "in_fit": "", where: IMPORT}))
    first = accuracy(reproduce())
    new_process()
    assert (accuracy(reproduce()), n_fits()) == (first, 1)

    Path("toolbox/rule.py").write_text("COUNT = 3")
    new_process()
    assert accuracy(reproduce()) != first
    assert n_fits() == 2


def test_code_that_was_edited_after_it_was_loaded_is_refused():
    reproduce()
    Path("toolbox/rule.py").write_text("COUNT = 3")
    with pytest.raises(mv.InputError, match="'toolbox' changed after Python had loaded it"):
        reproduce()


def test_a_result_is_not_kept_if_the_code_changed_during_its_fit(new_process):
    edit = "open('toolbox/rule.py', 'w').write('COUNT = 3')"
    Path("method.py").write_text(METHOD.format(at_top=IMPORT, in_fit=edit))
    first = reproduce()
    assert "'toolbox' changed while Python was running" in first.findings[0]
    new_process()
    assert accuracy(reproduce()) != accuracy(first)


def test_a_class_in_memory_is_fitted_again_in_every_call():
    class Mine:
        def fit_predict(self, X):
            return [row % count for row in range(len(X))]

    count = 1
    first = accuracy(reproduce(Mine))
    count = 3
    assert accuracy(reproduce(Mine)) != first


def test_a_folder_that_is_on_the_path_twice_is_no_change(tmp_path, monkeypatch):
    (tmp_path / "loose_code").mkdir()
    (tmp_path / "loose_code" / "part.py").write_text("WIDTH = 3\n")
    monkeypatch.syspath_prepend(tmp_path)
    once = digest("loose_code")
    monkeypatch.syspath_prepend(tmp_path)
    assert digest("loose_code") == once
