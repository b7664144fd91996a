"""The engine's equations, against plain references."""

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
from sklearn.linear_model import Ridge

from manyview.arrays import with_tensors
from manyview.data.subjects import sample_rows, stratified_folds
from manyview.data.validate import make_view
from manyview.encoding.screening import screen
from manyview.engine.cca import CanonicalPair
from manyview.engine.constants import KERNELS, LINEAR_RIDGES, ROUNDING
from manyview.engine.fusion import Fusion
from manyview.engine.learners import CANDIDATES
from manyview.engine.learners.base import TrainingSet
from manyview.engine.learners.trees import Trees
from manyview.engine.projection import Features
from manyview.engine.stacker import ViewScores
from manyview.outcomes.classes import Classes
from manyview.outcomes.numbers import Numbers

seeds = st.integers(0, 2**31)


class AsTheyAre:
    def from_estimates(self, estimates):
        return estimates


def estimates(name, rows, targets, new):
    rows, targets, new = map(torch.tensor, (rows, targets, new))
    features = Features(rows, rows, rows, rows[:, :0])
    training = TrainingSet(AsTheyAre(), features, targets, list, is_joint=True, is_small=False)
    (learner,) = CANDIDATES[name].fit(training, np.random.default_rng(0))
    return learner(Features(new, new, new, new[:, :0]), AsTheyAre()).predictors[:, 0]


def test_the_kernel_learner_is_kernel_ridge_regression():
    rows, targets, new = np.random.default_rng(0).normal(size=(3, 40, 3))
    width, ridge = KERNELS["white"]

    def kernel(a):
        return np.exp(-np.sqrt(cdist(a, rows, "sqeuclidean") + ROUNDING) / width)

    plain = PlainRidge(alpha=ridge, kernel="precomputed").fit(kernel(rows), targets)
    assert_allclose(estimates("kernel", rows, targets, new), plain.predict(kernel(new)), atol=1e-9)


@pytest.mark.parametrize("width", [5, 50])
def test_the_linear_learner_is_ridge_regression(width):
    rows, targets, new = np.random.default_rng(0).normal(size=(3, 20, width))
    plain = Ridge(LINEAR_RIDGES[0], fit_intercept=False).fit(rows, targets)
    assert_allclose(estimates("linear", rows, targets, new), plain.predict(new), atol=1e-5)


@given(seeds)
def test_fusion_with_neutral_weights_is_bayes_rule_over_the_class_and_the_swap(seed):
    rng, prior = np.random.default_rng(seed), 0.1
    base_rate, own = np.array([0.5, 0.3, 0.2]), rng.dirichlet(np.ones(3), size=4)
    ratios = own / base_rate
    joint = np.array([base_rate * ratios[np.arange(4) != v].prod(0) for v in range(-1, 4)])
    joint[1:] *= prior / 4
    joint /= joint.sum()

    outcome = Classes.fit(np.repeat([0, 1, 2], [5, 3, 2]))
    weights = dict.fromkeys(["overlap", "offset", "agreement", "cca", "cca_overlap"], np.zeros(()))
    weights |= {"view": np.zeros(4), "pair": np.zeros((4, 4)), "kept": [], "joint": []}
    fusion = Fusion(outcome, np.zeros((0, 4), bool), prior, **weights, same_source=np.eye(4) > 0)
    scores = ViewScores(None, np.log(ratios)[None], None, None, np.zeros((1, 4, 4)))
    with_arrays = fusion(scores, np.ones((1, 4)))
    for_gradients = with_tensors(fusion)(with_tensors(scores), torch.ones(1, 4).double())
    for hypotheses in (with_arrays, for_gradients):
        probability = np.exp(np.asarray(outcome.log_probability(hypotheses.mixture)))
        assert_allclose(np.exp(np.asarray(hypotheses.log_weight))[0], joint.sum(1), atol=1e-6)
        assert_allclose(probability[0], joint.sum(0), atol=1e-6)


@given(seeds)
def test_an_outcomes_expected_statistics_are_the_gradient_of_its_log_partition(seed):
    scores = np.random.default_rng(seed).normal(size=(6, 2))
    for outcome in (Classes.fit(np.array([0, 0, 1])), Numbers.fit(np.arange(9.0))):
        tensor = torch.tensor(scores, requires_grad=True)
        outcome.log_partition(tensor).sum().backward()
        assert_allclose(outcome.expected_statistics(scores), tensor.grad, atol=1e-9)


def test_canonical_correlation_gives_the_log_ratio_of_the_joint_density_to_the_independent_one():
    points = np.random.default_rng(0).normal(size=(9, 2))
    pair = CanonicalPair(torch.eye(1), torch.eye(1), torch.tensor([0.75]))
    joint = stats.multivariate_normal(cov=[[1, 0.75], [0.75, 1]]).logpdf(points)
    assert_allclose(
        pair(*torch.tensor(points).split(1, dim=1)), joint - stats.norm.logpdf(points).sum(1)
    )


def test_screening_keeps_the_discoveries_of_an_f_test():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    values = rng.normal(size=(90, 900)) + np.outer(labels, np.arange(900) < 60) / 2
    found = stats.false_discovery_control(f_classif(values, labels)[1]) <= 0.2
    kept = screen(make_view("a", values), np.eye(3)[labels], None, rng)
    assert kept.columns[kept.strongest].tolist() == np.flatnonzero(found).tolist()


@given(seeds)
def test_trees_care_only_for_the_order_of_values_and_can_split_on_gaps(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((200, 2)) < 0.3, np.nan, rng.normal(size=(200, 2)))
    targets = np.isnan(values[:, :1]).astype(float)
    plain, bent = (
        Trees.forest(x, targets, 8, 2, np.random.default_rng(seed)).estimate(x)
        for x in (values, np.sinh(5 * values))
    )
    assert_allclose(plain, bent)
    assert np.mean((plain > 0.5) == targets) > 0.95


@given(seeds)
def test_folds_keep_subjects_whole_and_spread_each_class(seed):
    subjects = np.arange(120) // 2
    folds = stratified_folds(subjects % 3, subjects, 5, np.random.default_rng(seed))
    assert (folds[::2] == folds[1::2]).all()
    assert (stats.contingency.crosstab(folds, subjects % 3).count == 8).all()


def test_a_sample_of_rows_keeps_the_rarest_class():
    labels = np.r_[np.zeros(10_000, int), 1, 1]
    assert labels[sample_rows(labels, 100, 20, np.random.default_rng(0))].sum() == 2
