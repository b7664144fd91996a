import io
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

from manyview.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

BLANK_SVG = '<svg xmlns="http://www.w3.org/2000/svg"/>'

# Whole commands, reports and processes. `make test-quick` leaves them out.
END_TO_END = ("tests/cli", "tests/experiments", "tests/report")
END_TO_END += ("test_processes.py", "test_manual.py", "test_real_files.py", "test_damage.py")


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """The tests run in parallel processes, which must not fight over the cores."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MANYVIEW_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MANYVIEW_DATA does not name a folder of public data sets")
    return Path(folder).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.realdata)
        if any(part in item.nodeid for part in END_TO_END):
            item.add_marker(pytest.mark.slow)
        if "h5mu" in item.name and not find_spec("mudata"):
            item.add_marker(pytest.mark.skip("needs the extra `h5mu`"))


@pytest.fixture
def run(capsys, folder):
    """Run `manyview` in an empty folder, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def blank_figures(monkeypatch):
    """Plots are made, but saved as blank files: rendering them takes most of a report's time."""

    def save_blank(figure, target, **options):
        if isinstance(target, io.IOBase):
            target.write(BLANK_SVG if isinstance(target, io.TextIOBase) else BLANK_SVG.encode())
        else:
            Path(target).write_text(BLANK_SVG)

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save_blank)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
