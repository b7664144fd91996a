import json

import pytest
from release.models import HERE, answers

import manyview as mv
from manyview.methods import CLASSIFIERS, CLUSTERERS
from manyview.persistence.model_file import FORMAT

SAVED = sorted(HERE.glob("format*/**/*.mv"))


def test_every_format_has_its_models():
    assert all(any(HERE.glob(f"format{n + 1}/*.mv")) for n in range(FORMAT))
    assert {path.stem for path in HERE.glob(f"format{FORMAT}/*.mv")} == {*CLASSIFIERS, *CLUSTERERS}


@pytest.mark.filterwarnings("ignore:.*cannot use missing views")
@pytest.mark.parametrize("path", SAVED, ids=lambda path: str(path.relative_to(HERE)))
def test_a_released_model_opens_and_answers_as_it_did(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    found = answers(mv.load_model(path), path.parent)
    for table, columns in expected.items():
        for name, values in columns.items():
            close = {
                row: pytest.approx(value, rel=1e-6, abs=1e-5) if isinstance(value, float) else value
                for row, value in values.items()
            }
            assert found[table][name] == close, (table, name)
