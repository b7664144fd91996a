import json

import pytest
from release.models import HERE, answers

import manyview as mv
from manyview.methods import ESTIMATORS
from manyview.persistence.model_file import FORMAT

SAVED = sorted(HERE.glob("format*/**/*.mv"))
CORRECTED = {
    "format1": {"decision", "reason", "prediction_set"}
}  # its promises did not always hold


def case(path):
    """The quick tier opens each format's two default models."""
    marks = [] if path.stem in ("trusted", "consensus") else [pytest.mark.slow]
    return pytest.param(path, id=str(path.relative_to(HERE)), marks=marks)


def test_every_format_has_its_models():
    assert all(any(HERE.glob(f"format{n + 1}/*.mv")) for n in range(FORMAT))
    latest = (mv.load_model(path) for path in HERE.glob(f"format{FORMAT}/**/*.mv"))
    assert {type(model).__name__ for model in latest} == set(ESTIMATORS)


@pytest.mark.filterwarnings("ignore:.*cannot use missing views")
@pytest.mark.parametrize("path", list(map(case, SAVED)))
def test_a_released_model_opens_and_answers_as_it_did(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    found = answers(mv.load_model(path), path.parent)
    corrected = CORRECTED.get(path.relative_to(HERE).parts[0], set())
    for table, columns in expected.items():
        for name in columns.keys() - corrected:
            close = {
                row: pytest.approx(value, rel=1e-6, abs=1e-5) if isinstance(value, float) else value
                for row, value in columns[name].items()
            }
            assert found[table][name] == close, (table, name)
