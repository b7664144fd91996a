"""`evaluate` can test on later rows only, and says when those are harder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import manyview as mv
from manyview.analysis.folds import time_blocks
from manyview.data.times import time_ranks
from manyview.report.performance import key_figures

pytestmark = pytest.mark.usefixtures("coarse_curves")

N_ROWS = 400
DAYS = np.random.default_rng(0).integers(200, size=N_ROWS)
DATES = pd.Series(pd.Timestamp("2023") + pd.to_timedelta(DAYS, "D"), name="seen")
HARDER = "The future is harder, by 'seen'"


def cohort(drift):
    """Return a view, and numbers that depend on its second feature more and more."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 4))).add_prefix("x")
    turn = drift * (DAYS / 200) ** 2
    return table, np.cos(turn) * table["x0"] + np.sin(turn) * table["x1"] + rng.normal(
        0, 0.3, N_ROWS
    )


def evaluate(table, y, **options):
    return mv.evaluate(Ridge(), {"a": table}, y, **{"folds": 3, "diagnose": False} | options)


def test_test_rows_come_after_the_training_rows(monkeypatch):
    trained_until = []
    fit = Ridge.fit

    def spy(self, X, y):
        trained_until.append(X["a:day"].max())
        return fit(self, X, y)

    monkeypatch.setattr(Ridge, "fit", spy)
    table, y = cohort(0)
    result = evaluate(table.assign(day=DAYS), y, order="day")
    tested_from = (
        pd.Series(DAYS)[result.predictions.index].groupby(result.predictions["fold"]).min()
    )
    assert (tested_from.to_numpy() > trained_until[:3]).all()
    assert len(result.predictions) == pytest.approx(300, abs=5)


@pytest.mark.parametrize(
    "times",
    [
        [3, 20, None, 100],
        ["3", "20", None, "100"],
        ["31/12/2020", "01/02/2021", None, "02/01/2022"],
        ["2020-9", "2020-10", None, "2021-1"],
        pd.to_datetime(["2020", "2021", None, "2022"], utc=True),
        pd.Categorical(["pre", "mid", None, "late"], ["pre", "mid", "late"], ordered=True),
    ],
)
def test_times_are_ordered_by_their_meaning(times):
    assert time_ranks(pd.Series(times)).tolist() == [0, 1, -1, 2]


def test_equal_times_share_a_period_and_a_gap_has_none():
    assert time_blocks(np.array([0, 1, 1, 1, -1, 2, 3, 4]), 2).tolist() == [0, 0, 0, 0, -1, 1, 1, 1]


@pytest.mark.parametrize("order", [None, "seen"])
@pytest.mark.parametrize("drift", [0, 2.5])
def test_a_harder_future_is_told(order, drift):
    result = evaluate(*cohort(drift), metadata=DATES.to_frame(), order=order)
    assert any(HARDER in finding for finding in result.findings) == bool(drift)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": DATES, "repeats": 2}, "leave out `repeats`"),
        ({"order": np.zeros(N_ROWS)}, "two different times"),
        ({"order": np.full(N_ROWS, "01/02/2020")}, "Write dates as"),
        ({"order": "when"}, "no feature has that name"),
        ({"order": np.arange(N_ROWS), "groups": np.arange(N_ROWS) % 20}, "`groups=False`"),
    ],
)
def test_an_order_that_cannot_make_folds_is_refused(options, message):
    with pytest.raises(mv.InputError, match=message):
        evaluate(*cohort(0), **options)


def test_the_command_orders_by_a_column_of_the_labels_and_the_report_says_so(run):
    table, y = cohort(2.5)
    table.add_prefix("s", axis=0).to_csv("a.csv")
    pd.DataFrame({"y": y, "seen": DATES}).add_prefix("s", axis=0).to_csv("y.csv")
    data = ["a.csv", "--labels", "y.csv", "--label-column", "y", "--order", "seen"]
    options = ["--method", "sklearn.linear_model:Ridge", "--folds", "3", "--no-diagnose"]
    assert HARDER in run("evaluate", *data, *options, "-o", "out").out
    assert json.loads(Path("out/metrics.json").read_text())["settings"]["order"] == "seen"
    page = Path("out/report.html").read_text()
    assert "a later period than all of its training rows" in page
    assert "stratified" not in page


def test_accuracy_is_judged_against_the_commonest_class_of_the_test_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=N_ROWS)
    y = np.where(x > np.where(DAYS < 100, 0.8, -1), "new", rng.choice(["a", "b"], N_ROWS))
    X = {"a": pd.DataFrame({"x": x})}
    result = mv.evaluate(LogisticRegression(), X, y, order=DAYS // 100, folds=2, diagnose=False)
    share = np.mean(y[result.predictions.index] == "new")
    assert f"among them gets {share:.1%}, and the commonest class in training" in result.findings[0]
    accuracy, other, *_ = key_figures(result)
    assert accuracy.verdict == "not clearly better than one answer for all"
    assert other.verdict == "better than chance"


def test_a_good_order_does_not_vouch_for_a_poor_r2_and_counts_are_written_in_full():
    table, y = cohort(0)
    result = evaluate(table, 5000 * (y + DAYS / 30), order=DAYS)
    r2, pairs, *_ = key_figures(result)
    assert r2.verdict.startswith("not clearly")
    assert pairs.verdict == "better than chance"
    assert "beats chance by another measure: pairs in the right order" in str(result.findings)
    assert "e+0" not in str(result.findings)


def test_a_constant_feature_has_no_direction():
    table, y = cohort(0)
    X = {"a": table[["x0"]].assign(same=0.1), "b": table[["x1"]]}
    features = mv.evaluate(Ridge(), X, y, folds=2).features.set_index("feature")
    assert features["higher_in"].isna().to_dict() == {"x0": False, "same": True, "x1": False}
