"""The default classifier learns from the tables of real studies, and keeps its promises there."""

import logging
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import manyview as mv
from manyview.messages import quietly

pytestmark = pytest.mark.filterwarnings("ignore:.*There are too few training samples")


def fit(views, labels, n, **parameters):
    """Fit on the first n rows, and return the model with the other rows."""
    model = mv.TrustedClassifier(random_state=0, **parameters)
    return model.fit([v[:n] for v in views], labels[:n]), [v[n:] for v in views], labels[n:]


def accuracy(views, labels, n, **parameters):
    model, new, truth = fit(views, labels, n, **parameters)
    return model.score(new, truth)


def shifted_means(labels, gap, rng, n_views=2):
    return [rng.normal(size=(len(labels), 4)) + gap * labels[:, None] for _ in range(n_views)]


def coverage(result, truth):
    return result.prediction_set[np.arange(len(truth)), truth].mean()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class TestLearning:
    @pytest.mark.parametrize("width", [20, 1200])
    def test_a_band_of_one_feature(self, rng, width):
        X = rng.normal(size=(800, width))
        assert accuracy([X], np.abs(X[:, 3]) < 0.67, 400) > 0.95

    def test_heavy_tails(self, rng):
        X = rng.standard_cauchy((800, 10))
        assert accuracy([X], (X[:, 0] > 0) ^ (X[:, 1] > 0), 400) > 0.9

    def test_a_code_for_a_gap_does_no_harm(self, rng):
        X = rng.normal(size=(600, 5))
        labels, X[0, 0] = X[:, 0] > 0, -999
        assert accuracy([X], labels, 300, learners="linear") > 0.96

    def test_a_signal_across_two_views_survives_a_patchy_third(self, rng):
        sides = rng.integers(2, size=(3, 700))
        views = [rng.normal(3 * side[:, None], 1, (700, 4)) for side in sides]
        views[2][rng.random(700) < 0.8] = np.nan
        assert accuracy(views, sides[0] ^ sides[1], 400) > 0.93

    def test_a_view_that_two_training_rows_have_is_not_used(self, rng):
        labels = np.arange(1200) % 2
        views = shifted_means(labels, 0.6, rng)
        views[1][2:200] = np.nan
        with pytest.warns(mv.ManyviewWarning, match="in only 2 training samples"):
            model, new, _ = fit(views, labels, 200)
        assert model.assess(new).view_reliability[:, 1].max() == 0

    def test_a_panel_skips_near_copies_and_tells_a_small_class(self, rng):
        labels = np.repeat([0, 1, 2], [90, 90, 20])
        family = (
            4 * (labels == 0)[:, None] + rng.normal(size=(200, 1)) + rng.normal(0, 0.1, (200, 8))
        )
        table = pd.DataFrame(family).add_prefix("mir").assign(her2=rng.normal(3 * (labels == 2)))
        model = mv.TrustedClassifier(max_features=2, learners="linear", random_state=0)
        model.fit({"rna": table}, labels)
        assert "her2" in model.panel_["feature"].tolist()


class TestPromises:
    @pytest.mark.parametrize("in_new_rows", [True, False], ids=["always", "in training"])
    def test_they_hold_when_gaps_follow_the_class(self, rng, in_new_rows):
        labels = np.arange(4600) % 2
        views = shifted_means(labels, 0.7, rng)
        shares = np.where(in_new_rows | (np.arange(4600) < 600), 0.85 - 0.7 * labels, 0.5)
        views[1][rng.random(4600) < shares] = np.nan
        model, new, truth = fit(views, labels, 600, max_error=0.1)
        for rows in (np.isnan(new[1][:, 0]), ~np.isnan(new[1][:, 0])):
            with quietly():
                result = model.assess([view[rows] for view in new])
            assert coverage(result, truth[rows]) > 0.87
            wrong = (result.prediction != truth[rows])[result.accepted]
            assert wrong.sum() <= 0.11 * len(wrong)

    def test_coverage_holds_on_average_with_thirty_rows(self, rng):
        labels = np.arange(530) % 2
        studies = (shifted_means(labels, 0.5, rng) for _ in range(15))
        fits = (fit(views, labels, 30, learners=["linear", "kernel"]) for views in studies)
        assert np.mean([coverage(model.assess(new), truth) for model, new, truth in fits]) > 0.88

    def test_a_sure_model_of_few_rows_says_what_they_support(self, rng, caplog):
        labels = np.arange(100) % 2
        with caplog.at_level(logging.INFO, "manyview"):
            model, new, _ = fit(shifted_means(labels, 3, rng), labels, 40, learners="linear")
        assert "it needs 59" in caplog.text
        supported = float(re.search(r"They support `max_error=(0\.\d+)", caplog.text)[1])
        assert 0.07 < supported < 0.12
        assert set(model.assess(new).reason) <= {"uncertified", "unfamiliar"}
        assert model.assess(new, max_error=supported).accepted.mean() > 0.9

    def test_a_shift_of_the_classes_is_noticed_and_the_sets_bear_it(self, rng):
        shares = ([0.48, 0.48, 0.04], [0.1, 0.1, 0.8])
        labels = np.concatenate([rng.choice(3, 800, p=p) for p in shares])
        model, new, truth = fit(shifted_means(labels, 0.8, rng), labels, 800, learners="linear")
        for per_class in ("auto", False):
            with pytest.warns(mv.ManyviewWarning, match="shares seem to differ"):
                assert coverage(model.assess(new, coverage_per_class=per_class), truth) > 0.85
        with quietly() as warnings:
            model.predict_set(shifted_means(rng.choice(3, 800, p=shares[0]), 0.8, rng))
        assert not warnings


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda x: x, None),
        (lambda x: np.exp(2 * x), None),
        (lambda x: np.sign(x), None),
        (lambda x: np.r_[-1, 60 + 10 * x[1:]], None),
        (lambda x: np.r_[[9999] * 30, x[30:]], None),
        (lambda x: np.r_[1700, 1.7 + x[1:] / 10], "wild cell"),
    ],
    ids=["normal", "log-normal", "signs", "minus one", "nines", "slip"],
)
@pytest.mark.core
def test_only_wild_cells_are_warned_of(rng, change, said):
    table = pd.DataFrame({"plain": rng.normal(size=200), "odd": change(rng.normal(size=200))})
    with quietly() as warnings:
        mv.baselines.EDLClassifier(epochs=1).fit({"record": table}, np.arange(200) % 2)
    assert len(warnings) == bool(said)
    assert all(said in text and "'odd'" in text for text in map(str, warnings))


class TestFamiliarity:
    def test_a_rare_category_does_not_cost_a_sample_its_view(self, rng):
        kind = np.r_[2, rng.integers(2, size=299)]
        table = pd.DataFrame({"age": rng.uniform(20, 80, 300), "kind": kind}).astype(
            {"kind": "category"}
        )
        model = mv.TrustedRegressor(learners="linear").fit({"a": table}, table["age"])
        new = table.iloc[[0] * 3].assign(age=[25, 75, 75_000]).reset_index(drop=True)
        assert_array_equal(model.assess({"a": new}).view_reliability[:, 0] > 0.9, [1, 1, 0])

    def test_a_cell_without_counts_is_not_accepted(self, rng):
        labels = np.arange(200) % 2
        counts = rng.poisson(rng.uniform(0, 0.6, (2, 200))[labels])
        model = mv.TrustedClassifier(learners="linear").fit([counts], labels)
        assert list(model.assess([counts[:2] * [[0], [1]]]).reason) == ["unfamiliar", ""]
