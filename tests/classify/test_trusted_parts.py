"""The default classifier's equations, against plain references."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.feature_selection import f_classif
from sklearn.kernel_ridge import KernelRidge as PlainRidge

from manyview.classify.trusted.guarantees import acceptance_threshold, conformal_threshold
from manyview.classify.trusted.jury import sample_rows
from manyview.classify.trusted.kernel import ROUNDING, KernelRidge
from manyview.classify.trusted.kinship import Pair
from manyview.classify.trusted.rehearsal import deal_folds
from manyview.classify.trusted.screening import screen
from manyview.views.validate import make_view

seeds = st.integers(0, 2**31)


def test_the_kernel_witness_is_kernel_ridge_regression():
    rows, targets, new = np.random.default_rng(0).normal(size=(3, 40, 3))

    def kernel(a):
        return np.exp(-np.sqrt(cdist(a, rows, "sqeuclidean") + ROUNDING) / 2)

    expected = (
        PlainRidge(alpha=0.1, kernel="precomputed").fit(kernel(rows), targets).predict(kernel(new))
    )
    found = KernelRidge.fit(torch.tensor(rows), torch.tensor(targets), width=2, ridge=0.1)
    assert_allclose(found(torch.tensor(new))[0], expected, atol=1e-9)


def test_kinship_is_the_log_ratio_of_the_joint_density_to_the_independent_one():
    points = np.random.default_rng(0).normal(size=(9, 2))
    pair = Pair(torch.eye(1), torch.eye(1), torch.tensor([0.75]))
    joint = stats.multivariate_normal(cov=[[1, 0.75], [0.75, 1]]).logpdf(points)
    assert_allclose(
        pair(*torch.tensor(points).split(1, dim=1)), joint - stats.norm.logpdf(points).sum(1)
    )


def test_screening_keeps_the_discoveries_of_an_f_test():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    values = rng.normal(size=(90, 900)) + np.outer(labels, np.arange(900) < 60) / 2
    found = stats.false_discovery_control(f_classif(values, labels)[1]) <= 0.2
    assert screen(make_view("a", values), labels, None).tolist() == np.flatnonzero(found).tolist()


@given(seeds, st.integers(1, 60), st.floats(0.5, 0.99))
def test_a_conformal_threshold_covers_each_left_out_row_often_enough(seed, n, coverage):
    scores = np.random.default_rng(seed).random(n + 1)
    covered = [
        scores[i] >= conformal_threshold(np.delete(scores, i), coverage) for i in range(n + 1)
    ]
    assert coverage - 1e-8 <= np.mean(covered) <= coverage + 1 / (n + 1)


@given(seeds, st.floats(0.02, 0.4))
def test_the_acceptance_threshold_is_the_lowest_that_meets_the_binomial_bound(seed, max_error):
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.5, 1, 200).round(2)
    wrong = rng.random(200) > confidence

    def bound(threshold):
        errors, count = wrong[confidence >= threshold].sum(), np.sum(confidence >= threshold)
        return 1 if errors == count else stats.beta.ppf(0.95, errors + 1, count - errors)

    expected = min((t for t in np.unique(confidence) if bound(t) <= max_error), default=np.inf)
    assert acceptance_threshold(confidence, wrong, max_error) == pytest.approx(expected)


@given(seeds)
def test_folds_keep_subjects_whole_and_spread_each_class(seed):
    subjects = np.arange(120) // 2
    folds = deal_folds(subjects % 3, subjects, 5, np.random.default_rng(seed))
    assert (folds[::2] == folds[1::2]).all()
    assert (stats.contingency.crosstab(folds, subjects % 3).count == 8).all()


def test_a_sample_of_rows_keeps_the_rarest_class():
    labels = np.r_[np.zeros(10_000, int), 1, 1]
    assert labels[sample_rows(labels, 100, np.random.default_rng(0))].sum() == 2
