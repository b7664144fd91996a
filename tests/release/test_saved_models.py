import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from release.models import HERE, answers

import manyview as mv
from manyview.encoding.encoders.dates import DateEncoder
from manyview.methods import ESTIMATORS
from manyview.persistence import format2
from manyview.persistence.model_file import FORMAT
from manyview.persistence.tree import Part

SAVED = sorted(HERE.glob("format*/**/*.mv"))
CORRECTED = {
    "format1": {"decision", "reason", "prediction_set"},  # its promises did not always hold
    "format2": {"decision", "reason"},  # it accepted rows that are unlike their class
}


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
    answered = answers(mv.load_model(path), path.parent)
    corrected = CORRECTED.get(path.relative_to(HERE).parts[0], set())
    for table, columns in expected.items():
        for name in columns.keys() - corrected:
            close = {
                row: pytest.approx(value, rel=1e-6, abs=1e-5) if isinstance(value, float) else value
                for row, value in columns[name].items()
            }
            assert answered[table][name] == close, (table, name)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")
@pytest.mark.parametrize("name", ["numbers/trusted-regressor", "survival/trusted-survival"])
def test_a_model_with_retired_parts_explains_calibrates_and_is_saved_again(name, tmp_path):
    path = HERE / "format2" / f"{name}.mv"
    model, data = mv.load_model(path), mv.read_views(*sorted(path.parent.glob("new/*.csv")))
    predicted = model.predict(data)
    sums = model.explain(data).groupby("sample")["contribution"].sum()[data.samples]
    assert np.ptp(predicted - sums) < 0.02 * np.ptp(predicted)

    y = predicted + 1
    if "survival" in name:
        y = pd.DataFrame({"time": 30 * np.exp(-predicted), "event": True}, data.samples)
    model.calibrate(data, y).save(tmp_path / "again.mv", training_records=True)
    assert_allclose(mv.load_model(tmp_path / "again.mv").predict(data), predicted)


@pytest.mark.parametrize(
    ("order", "short", "full"),
    [
        ("date", ["05 Mar 75", "05 Mar 76"], ["2075-03-05", "1976-03-05"]),
        ("day-first", ["05/03/68", "05/03/69"], ["2068-03-05", "1969-03-05"]),
    ],
)
def test_a_model_of_format_2_keeps_the_centuries_that_it_learnt(order, short, full):
    migrated = format2._todays_part(Part("date-encoder", order=order, has_hours=False))
    encoder = DateEncoder(**migrated.fields)
    assert_allclose(encoder(short, None), encoder(full, None))
