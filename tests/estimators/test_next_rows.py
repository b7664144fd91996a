"""The promises hold on rows that come later, or from another export."""

import logging
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import manyview as mv

TOWNS = ["Zürich", "Genève"]


def clinic(n, seed, day=0):
    """Views and a score. The visit and `idle` say nothing of it."""
    rng = np.random.default_rng(seed)
    dates = pd.Timestamp("2020") + pd.to_timedelta(day + rng.integers(120, size=n), "D")
    record = {
        "dose": rng.uniform(0, 10, n),
        "weight": rng.normal(75, 12, n),
        "town": rng.choice(TOWNS, n),
        "idle": rng.normal(size=n),
        "visit": dates.strftime("%Y-%m-%d"),
    }
    lab = rng.normal(size=(n, 2))
    score = (record["dose"] - 5) / 3 + (record["weight"] - 75) / 12 + lab[:, 0] / 2
    score += np.where(record["town"] == TOWNS[0], 1, -1) + rng.normal(0, 0.3, n)
    return {"record": pd.DataFrame(record), "lab": pd.DataFrame(lab, columns=["a", "b"])}, score


def changed(views, **columns):
    return views | {"record": views["record"].assign(**columns)}


def coverage(result, truth):
    if hasattr(result, "lower"):
        return np.mean((result.lower <= truth) & (truth <= result.upper))
    return result.prediction_set[np.arange(len(truth)), (truth > 0).astype(int)].mean()


TRAINING, (NEW, TRUTH) = clinic(400, 0), clinic(400, 1)
RECORD = NEW["record"]
FAULTS = {
    "pounds": {"weight": 2.2 * RECORD["weight"]},
    "grams": {"weight": 1000 * RECORD["weight"]},
    "a thousandth": {"dose": RECORD["dose"] / 1000},
    "zero for a gap": {"weight": RECORD["weight"].mask(RECORD.index % 2 == 0, 0)},
    "emptied": {"weight": np.nan},
    "other codes": {"town": RECORD["town"].str[0]},
}


@pytest.fixture(scope="module")
def regressor():
    return mv.TrustedRegressor(learners=["linear", "kernel"], random_state=0).fit(*TRAINING)


@pytest.fixture(scope="module")
def classifier():
    views, score = TRAINING
    return mv.TrustedClassifier(learners=["linear", "kernel"], random_state=0).fit(views, score > 0)


@pytest.fixture(scope="module")
def survival():
    views, score = TRAINING
    time = np.random.default_rng(0).exponential(np.exp(-score))
    outcome = pd.DataFrame({"time": time.clip(max=4), "event": time < 4})
    return mv.TrustedSurvival(learners="linear", random_state=0).fit(views, outcome)


@pytest.mark.parametrize("name", ["regressor", "classifier", "survival"])
def test_idle_features_change_neither_the_answer_nor_the_trust(request, name):
    model = request.getfixturevalue(name)
    later = changed(NEW, visit=clinic(400, 1, day=900)[0]["record"]["visit"], idle=1e6)
    before, after = model.assess(NEW), model.assess(later)
    answers = getattr(model, "predict_proba", model.predict)
    assert np.corrcoef(answers(NEW).ravel(), answers(later).ravel())[0, 1] > 0.99
    assert after.view_reliability.mean() > before.view_reliability.mean() - 0.01
    shifted = model.shift(later)
    assert set(shifted["feature"]) == {"visit", "idle"}
    assert not shifted["matters"].any()


def test_a_value_a_little_past_the_range_follows_the_trend_with_a_wider_interval():
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 10, (300, 1))
    model = mv.TrustedRegressor(learners="trees", random_state=0)
    result = model.fit(dose, rng.normal(5 * dose[:, 0])).assess([[5], [12.5], [-2]])
    assert_allclose(result.prediction, [25, 62.5, -10], atol=3)
    inside, *outside = result.upper - result.lower
    assert min(outside) > 2 * inside
    assert result.view_reliability.min() == 1


def contributions(model, X):
    return model.explain(X).pivot(index="sample", columns="feature", values="contribution")


def test_a_trend_past_the_range_is_explained_by_its_own_feature():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 10, (200, 2)), columns=["dose", "age"])
    model = mv.TrustedRegressor(learners="trees", random_state=0).fit(X, rng.normal(X @ [5, 3]))
    table = contributions(model, pd.DataFrame({"dose": [9, 14], "age": 1}))
    assert_allclose(table.diff().loc[1, ["dose", "age"]], [25, 0], atol=3)


def test_a_value_that_the_answer_does_without_contributes_nothing(regressor):
    def explained(**columns):
        views = changed(NEW, **columns)
        return contributions(regressor, {name: view[:20] for name, view in views.items()})

    assert_allclose(explained(**FAULTS["grams"]), explained(weight=np.nan), atol=0.1)


@pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")
@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoilt_column_makes_the_answer_unsure(regressor, classifier, fault):
    spoilt = changed(NEW, **FAULTS[fault])
    numbers, classes = regressor.assess(spoilt), classifier.assess(spoilt)
    assert coverage(numbers, TRUTH) > 0.88
    assert coverage(classes, TRUTH) > 0.88
    assert 0.05 < classes.accepted.mean() < 0.8
    assert np.mean((classes.prediction != (TRUTH > 0))[classes.accepted]) < 0.06
    assert numbers.view_reliability[:, 0].mean() < 0.9
    assert regressor.shift(spoilt)["feature"].tolist() == list(FAULTS[fault])


def test_a_value_that_cannot_be_believed_is_a_gap_and_leaves_its_view_in_use(regressor):
    as_gap = regressor.predict(changed(NEW, weight=np.nan))
    assert_allclose(regressor.predict(changed(NEW, **FAULTS["grams"])), as_gap, atol=0.01)
    assert np.corrcoef(as_gap, TRUTH)[0, 1] > 0.75


@pytest.mark.parametrize("seed", [1, 3])
def test_a_wild_value_widens_the_interval_also_in_a_view_that_few_rows_had(seed):
    rng = np.random.default_rng(seed)
    y, common = rng.normal(size=200), rng.normal(size=(200, 3))
    rare = np.column_stack([y + 0.2 * rng.normal(size=200), rng.normal(size=200)])
    rare[12:] = np.nan
    model = mv.TrustedRegressor(learners="linear", random_state=seed)
    model.fit({"a": common, "b": rare}, y)
    new = {"a": common[:2], "b": np.array([[0, 0], [40.0, 0]])}
    usual, wild = np.diff(model.predict_interval(new)).ravel()
    assert wild > 1.5 * usual


@pytest.mark.parametrize("fault", ["pounds", "a thousandth", "emptied"])
def test_a_rows_probabilities_do_not_depend_on_the_other_rows(classifier, fault):
    spoilt = changed(NEW, **FAULTS[fault])
    alone = classifier.predict_proba({name: view[:2] for name, view in spoilt.items()})
    assert_allclose(classifier.predict_proba(spoilt)[:2], alone, atol=1e-9)


def test_curves_are_refused_for_a_column_in_other_units_until_calibrated(survival):
    spoilt = changed(NEW, dose=2.5 * RECORD["dose"])
    with pytest.raises(mv.InputError, match=r"'dose' are about 2\.\d times"):
        survival.predict_survival(spoilt, [1])
    outcome = pd.DataFrame({"time": np.exp(-TRUTH).clip(max=4), "event": np.exp(-TRUTH) < 4})
    assert survival.calibrate(spoilt, outcome).predict_survival(spoilt, [1]).shape == (400, 1)


def test_another_population_is_not_refused(survival):
    heavier = changed(NEW, weight=RECORD["weight"] + 15, dose=np.sqrt(10 * RECORD["dose"]))
    assert survival.assess(heavier).view_reliability.mean() > 0.9
    assert dict(survival.shift(heavier)[["feature", "how"]].values) == {
        "weight": "higher",
        "dose": "higher",
    }


@pytest.mark.parametrize(
    "spell", [str.upper, "  {} ".format, lambda word: unicodedata.normalize("NFD", word)]
)
def test_a_category_in_another_spelling_gives_the_same_answer(regressor, spell):
    respelt = changed(NEW, town=RECORD["town"].map(spell))
    assert_array_equal(regressor.predict(respelt), regressor.predict(NEW))


def test_shift_says_how_and_is_empty_for_like_rows(regressor):
    assert all(regressor.shift(clinic(300, seed)[0]).empty for seed in range(2, 12))
    with pytest.warns(mv.ManyviewWarning, match="holds 'G', 'Z', where training had"):
        shifted = regressor.shift(changed(NEW, **FAULTS["pounds"], **FAULTS["other codes"]))
    assert dict(shifted[["feature", "how"]].values) == {
        "weight": "about 2.2 times as large: other units?",
        "town": "new categories: 'G', 'Z'",
    }


def test_shift_names_the_category_under_a_header_that_has_a_legend():
    X = pd.DataFrame({"arm (A=drug)": np.resize(["A", "B", "C"], 60)})
    model = mv.TrustedRegressor(learners="linear").fit(X, np.sin(np.arange(60)))
    assert model.shift(X.replace(["B", "C"], "A"))["how"].tolist() == ["'A' is commoner"]


@pytest.mark.parametrize(
    ("name", "kind", "is_used"),
    [("record_id", "classes", False), ("x", "classes", False), ("x", "sorted", False),
     ("x", "trend", True), ("day", "classes", True)],
)  # fmt: skip
def test_a_serial_number_is_no_predictor(caplog, name, kind, is_used):
    rng = np.random.default_rng(0)
    number = np.arange(100)
    y = {"classes": number >= 50, "sorted": np.sort(rng.normal(size=100))}.get(kind)
    y = rng.normal(number) if y is None else y
    X = pd.DataFrame({name: number, "marker": rng.normal(y, np.std(y))})
    estimator = mv.TrustedClassifier if kind == "classes" else mv.TrustedRegressor
    with caplog.at_level(logging.INFO, "manyview"):
        model = estimator(learners="linear", random_state=0).fit(X, y)
    assert ("seems to number the rows" in caplog.text) != is_used
    assert (model.predict(X.assign(**{name: number[::-1]})) != model.predict(X)).any() == is_used


def shifted_classes(n, shares, seed, gap=0.5):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    return rng.normal(gap * y[:, None], 1, (n, 10)), y


@pytest.fixture(scope="module")
def screening():
    model = mv.TrustedClassifier(learners="linear", random_state=0)
    return model.fit(*shifted_classes(8000, [0.98, 0.02], 0))


def test_a_rare_class_is_covered_and_keeps_its_base_rate(screening):
    X, y = shifted_classes(20_000, [0.98, 0.02], 1)
    sets = screening.predict_set(X)
    assert 0.85 < sets[y == 1, 1].mean() < 0.97
    assert sets.sum(axis=1).mean() < 1.5
    assert screening.predict_proba(X)[:, 1].mean() == pytest.approx(0.02, abs=0.004)
    assert screening.predict_set(X, coverage_per_class=False)[y == 1, 1].mean() < 0.5


@pytest.mark.filterwarnings("ignore:.*too few")
def test_decisions_allow_for_other_shares_of_the_classes(screening):
    X, y = shifted_classes(2000, [0.6, 0.4], 1)
    with pytest.warns(mv.ManyviewWarning, match="classes' shares"):
        result = screening.assess(X)
    assert np.sum((result.prediction != y) & result.accepted) <= 0.05 * result.accepted.sum()


def test_small_classes_share_a_threshold_so_that_sets_stay_useful():
    X, y = shifted_classes(150, [0.7, *[0.03] * 10], 0, gap=1.5)
    model = mv.TrustedClassifier(learners="kernel", random_state=0).fit(X, y)
    X, y = shifted_classes(1000, [0.7, *[0.03] * 10], 1, gap=1.5)
    sets = model.predict_set(X)
    assert sets[y > 0, y[y > 0]].mean() > 0.8
    assert sets.sum(axis=1).mean() < 2


def test_rows_of_a_class_that_training_lacked_are_referred():
    rng = np.random.default_rng(0)
    centres = 2.5 * np.tile(np.eye(4), 6)
    centres[3] += centres[0]  # nearer to the first class than to the others, by far
    y = np.arange(800) % 4
    X = rng.normal(centres[y])
    known = (y < 3) & (np.arange(800) < 400)
    model = mv.TrustedClassifier(learners=["kernel", "linear"], random_state=0)
    result = model.fit(X[known], y[known]).assess(X[400:])
    assert np.mean(result.prediction[y[400:] == 3] == 0) > 0.9
    assert result.accepted[y[400:] == 3].mean() < 0.3
    assert result.accepted[y[400:] < 3].mean() > 0.9
