"""Metrics, tests and corruptions against scikit-learn, SciPy and their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs
from scipy import stats
from sklearn import metrics as reference

import manyview as mv
from manyview.data.convert import from_blocks
from manyview.evaluation import corruptions, metrics
from manyview.evaluation.associations import holm, relate
from manyview.evaluation.drift import drift
from manyview.evaluation.survival import Survival, read_events

seeds = st.integers(0, 10_000)


def held_out(seed, n=60):
    rng, labels = np.random.default_rng(seed), np.arange(n) % 4
    probability = rng.dirichlet(np.ones(4), n)
    sets = metrics.likely_sets(probability, 0.9)
    return metrics.HeldOut(labels, np.arange(n), probability, np.full((n, 4), 0.25), sets)


@given(seeds)
def test_metrics_equal_scikit_learns(seed):
    held = held_out(seed)
    expected = {
        "balanced_accuracy": reference.balanced_accuracy_score(held.labels, held.predicted),
        "macro_f1": reference.f1_score(held.labels, held.predicted, average="macro"),
        "auroc": reference.roc_auc_score(held.labels, held.probability, multi_class="ovr"),
        "log_loss": reference.log_loss(held.labels, held.probability),
    }
    assert {name: metrics.METRICS[name](held) for name in expected} == pytest.approx(expected, 1e-3)


def test_calibration_error_and_sets_by_hand():
    probability = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]])
    sets = metrics.likely_sets(probability, 0.9)
    held = metrics.HeldOut(np.array([0, 1, 1, 1]), np.arange(4), probability, probability, sets)
    assert metrics.calibration_error(held) == pytest.approx((0.45 + 0.35) / 2)
    assert sets.sum(axis=1).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("n", [400, 20_000])
def test_the_error_of_accuracy_is_binomial_at_any_size(n):
    found = metrics.scores(held_out(0, n), ["accuracy"], np.random.default_rng(0))
    assert found.loc["accuracy", "error"] == pytest.approx((0.25 * 0.75 / n) ** 0.5, rel=0.2)


def test_holms_adjustment():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_unrelated_metadata_is_seldom_called_related_even_with_few_errors():
    rng, wrong = np.random.default_rng(0), np.arange(60) < 3
    columns = [{"site": rng.choice(list("abcdef"), 60), "age": rng.random(60)} for _ in range(60)]
    assert sum(relate(pd.DataFrame(each), wrong)["related"].any() for each in columns) <= 6


@given(seeds)
def test_the_log_rank_test_of_two_clusters_is_scipys(seed):
    rng, clusters = np.random.default_rng(seed), np.arange(40) % 2
    events = pd.DataFrame({"time": rng.integers(1, 12, 40), "happened": rng.random(40) < 0.7})
    parts = (events[clusters == k] for k in (0, 1))
    samples = [stats.CensoredData.right_censored(p["time"], ~p["happened"]) for p in parts]
    assert Survival.compare(events, clusters).p_value == pytest.approx(
        stats.logrank(*samples).pvalue
    )


def test_the_log_rank_test_of_three_clusters_is_uniform_under_the_null():
    rng = np.random.default_rng(0)
    events = [
        pd.DataFrame({"time": rng.random(90), "happened": rng.random(90) < 0.7}) for _ in range(80)
    ]
    p_values = [Survival.compare(each, np.arange(90) % 3).p_value for each in events]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_events_are_read_as_people_write_them_and_never_guessed():
    about = pd.DataFrame(
        {"t": [1, 2, 3, 4], "e": ["TRUE", "0:LIVING", 1.0, None], "r": [1, 2, 2, 1]}
    )
    assert read_events(about, "t", "e")["happened"].dropna().tolist() == [True, False, True]
    for columns, message in [("tr", "holds '2'"), ("et", "must be numbers"), ("tx", "no column")]:
        with pytest.raises(mv.InputError, match=message):
            read_events(about, *columns)


@given(seeds)
def test_corruptions_touch_only_views_that_a_row_has_and_leave_it_one(seed):
    rng, labels = np.random.default_rng(seed), np.arange(30) % 3
    present = (rng.random((30, 3)) < 0.7) | (labels[:, None] == np.arange(3))
    assert (present & ~corruptions.random_gaps(present, 0.9, rng)).any(axis=1).all()
    hit = corruptions.random_views(present, 1, rng)
    donors = corruptions.choose_donors(present, labels, hit, rng)
    assert (hit.sum(axis=1) == 1).all()
    assert ((labels[donors] != labels[:, None]) == hit).all()
    assert present[donors, np.arange(3)][hit].all()


def test_noise_is_in_units_of_the_training_range():
    data = from_blocks({"a": np.linspace([0, 0], [1, 50], 4000)})
    hit = np.arange(4000)[:, None] > 0
    noisy = corruptions.add_noise(data, hit, 0.5, data, np.random.default_rng(0))
    change = noisy.views[0].values - data.views[0].values
    assert change.std(axis=0) == pytest.approx([0.5, 25], rel=0.05)
    assert not change[0].any()


@pytest.mark.parametrize("model", [mv.TrustedClassifier(), mv.ConsensusClusterer(3)], ids=repr)
def test_a_shifted_view_is_noticed_and_a_batch_of_one_class_is_not(model):
    views, labels = blobs(300)
    model.set_params(random_state=0).fit({k: v[:150] for k, v in views.items()}, labels[:150])
    new = {k: v[150::3] for k, v in views.items()}
    assert not drift(model, new)["unlike"].any()
    shifted = drift(model, new | {"rna": new["rna"] + 3})
    assert shifted["view"][shifted["unlike"]].tolist() == ["rna"]
