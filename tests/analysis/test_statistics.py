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
from manyview.analysis import corruptions
from manyview.analysis.associations import relate
from manyview.analysis.statistics import (
    bootstrap,
    holm,
    mean_and_error,
    paired_test,
    wilson_interval,
)
from manyview.analysis.tasks import classes
from manyview.data.convert import from_blocks

seeds = st.integers(0, 10_000)


def held_out(labels, probability):
    predicted = probability.argmax(axis=1)
    columns = {"label": labels, "prediction": predicted, "confidence": probability.max(axis=1)}
    return pd.DataFrame(columns).assign(
        accuracy=1.0 * (predicted == labels), subject=range(len(labels))
    )


@given(seeds)
def test_metrics_equal_scikit_learns(seed):
    labels, probability = np.arange(60) % 4, np.random.default_rng(seed).dirichlet(np.ones(4), 60)
    held, predicted = held_out(labels, probability), probability.argmax(axis=1)
    area = classes.auroc_by_row(probability, labels).mean()
    assert [classes.balanced_accuracy(held), classes.macro_f1(held), area] == pytest.approx(
        [
            reference.balanced_accuracy_score(labels, predicted),
            reference.f1_score(labels, predicted, average="macro"),
            reference.roc_auc_score(labels, probability, multi_class="ovr"),
        ]
    )


def test_calibration_error_and_sets_by_hand():
    probability = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]])
    held = held_out(np.array([0, 1, 1, 1]), probability)
    assert classes.calibration_error(held) == pytest.approx((0.45 + 0.35) / 2)
    assert classes.likely_sets(probability, 0.9).sum(axis=1).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("n", [400, 20_000])
def test_the_error_of_accuracy_is_binomial_at_any_size(n):
    rng, binomial = np.random.default_rng(0), pytest.approx((0.25 * 0.75 / n) ** 0.5, rel=0.2)
    held = held_out(np.arange(n) % 4, rng.dirichlet(np.ones(4), n))
    assert mean_and_error(held["accuracy"].to_numpy(), np.arange(n))[1] == binomial
    assert bootstrap(classes.balanced_accuracy, held, rng)[1] == binomial


def test_copies_of_a_subjects_row_do_not_shrink_the_error():
    values = np.random.default_rng(0).random(30)
    once = mean_and_error(values, np.arange(30))
    assert mean_and_error(values.repeat(5), np.arange(30).repeat(5)) == pytest.approx(once)


@given(st.integers(0, 40))
def test_an_interval_of_accuracy_stays_within_0_and_1_and_is_never_a_point(n_right):
    share, error = mean_and_error(1.0 * (np.arange(40) < n_right), np.arange(40))
    low, high = wilson_interval(share, error, 40)
    assert 0 <= low <= share <= high <= 1
    assert high - low > 0.08


def test_five_patients_against_none_is_no_clear_difference():
    differences = 1.0 * (np.arange(150) < 5)
    assert paired_test(differences, np.arange(150), np.random.default_rng(0)) == 0.0625


def test_the_paired_test_of_few_subjects_is_the_exact_permutation_test():
    rng = np.random.default_rng(0)
    differences = rng.normal(0.2, 1, (10, 3))
    exact = stats.permutation_test([differences.sum(axis=1)], np.sum, permutation_type="samples")
    found = paired_test(differences.ravel(), np.arange(10).repeat(3), rng)
    assert found == pytest.approx(exact.pvalue)


def test_holms_adjustment():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_unrelated_metadata_is_seldom_called_related_even_with_few_errors():
    rng, wrong = np.random.default_rng(0), np.arange(60) < 3
    columns = [{"site": rng.choice(list("abcdef"), 60), "age": rng.random(60)} for _ in range(60)]
    assert sum(relate(pd.DataFrame(each), wrong)["related"].any() for each in columns) <= 6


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


@pytest.mark.parametrize(
    "model",
    [mv.TrustedClassifier(learners="linear"), mv.ConsensusClusterer(3)],
    ids=["classes", "clusters"],
)
def test_a_shifted_view_is_noticed_and_one_class_is_not_far(model):
    views, labels = blobs(300)
    model.set_params(random_state=0).fit({k: v[:150] for k, v in views.items()}, labels[:150])
    new = {k: v[150::3] for k, v in views.items()}
    assert not model.drift(model.prepare(new)).views["is_far"].any()
    moved = model.prepare(new | {"rna": new["rna"] + 3})
    shifted = model.drift(moved).views
    assert shifted["view"][shifted["is_far"]].tolist() == ["rna"]
