"""The engine's equations, against plain references."""

import autograd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.feature_selection import f_classif

from manyview.data.subjects import sample_rows, stratified_folds
from manyview.data.validate import make_view
from manyview.encoding.screening import screen
from manyview.engine.cca import CanonicalPair
from manyview.engine.fusion import Fusion
from manyview.engine.stacker import ViewScores
from manyview.fitting.stacker import fit_stack
from manyview.outcomes.classes import Classes
from manyview.outcomes.hazards import Hazards
from manyview.outcomes.numbers import Numbers
from manyview.outcomes.survival import kaplan_meier

seeds = st.integers(0, 2**31)


def fitted_outcome(kind, rng, n=90):
    """An outcome, and its training rows in its own coding."""
    if kind == "classes":
        y = np.arange(n) % 3
        return Classes.fit(y), y
    if kind == "numbers":
        values = rng.lognormal(size=n)
        outcome = Numbers.fit(values)
        return outcome, outcome.encode(values)
    time, event = np.ceil(rng.exponential(9, n)), rng.random(n) < 0.7
    outcome = Hazards.fit(time, event, np.ones(n))
    return outcome, outcome.encode(time, event)


every_outcome = pytest.mark.parametrize("kind", ["classes", "numbers", "survival"])


@every_outcome
@given(seeds)
def test_the_fast_objective_is_the_log_loss_of_the_linked_scores(kind, seed):
    rng = np.random.default_rng(seed)
    outcome, y = fitted_outcome(kind, rng)
    weights, predictor = rng.random(len(y)), rng.normal(0, 0.5, (len(y), outcome.n_predictors))
    intercept = rng.random(outcome.n_intercepts)
    objective = outcome.objective(y, weights)
    misfit = objective(predictor, intercept)

    def plain(predictor):
        return autograd.numpy.dot(weights, outcome.log_loss(outcome.link(predictor, intercept), y))

    assert_allclose(misfit.loss, plain(predictor), rtol=1e-4)
    assert_allclose(misfit.slopes, autograd.grad(plain)(predictor), atol=1e-5)
    by_steps = optimize.approx_fprime(intercept, lambda moved: objective(predictor, moved).loss)
    assert_allclose(misfit.intercept_slopes, by_steps, rtol=1e-3, atol=1e-3)


@given(seeds)
def test_a_level_raises_the_kaplan_meier_curve_to_a_power_and_is_the_risk(seed):
    rng = np.random.default_rng(seed)
    time, event = np.ceil(rng.exponential(9, 200)), rng.random(200) < 0.7
    event[time == time.max()] = False
    outcome, levels = Hazards.fit(time, event, np.ones(200)), np.array([-2.0, 0, 1.5])
    scores = outcome.link(np.column_stack([levels, 0 * levels]), np.zeros(outcome.n_intercepts))
    times = np.arange(time.max())
    overall = kaplan_meier(time, event).evaluate(times)
    assert_allclose(outcome.curves(scores, times), overall ** np.exp(levels[:, None]), atol=1e-9)
    assert_allclose(outcome.predict(scores), levels, atol=1e-9)


def test_whole_weights_give_the_curve_of_so_many_copies():
    rng = np.random.default_rng(0)
    time, event, copies = rng.exponential(9, 60), rng.random(60) < 0.7, rng.integers(1, 4, 60)
    outcome, times = Hazards.fit(time, event, copies / 2), np.sort(time)[:-1]
    copied = kaplan_meier(time.repeat(copies), event.repeat(copies)).evaluate(times)
    assert_allclose(outcome.curves(np.zeros((1, outcome.n_scores)), times)[0], copied)


@given(seeds)
def test_a_stack_finds_the_one_sharp_predictor_among_blunt_ones_with_long_tails(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, 1.2, 800)
    outcome = Numbers.fit(values)
    z = outcome.encode(values)
    blunt = [np.arcsinh(z * k) / k + rng.normal(0, 0.2, 800) for k in np.linspace(0.3, 1, 9)]
    predictors = np.column_stack([*blunt, z + rng.normal(0, 0.1, 800)])[..., None]
    weights = fit_stack(predictors, z, np.ones(800), outcome).weights
    assert np.std(predictors[..., 0] @ weights - z) < 0.11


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
    hypotheses = fusion(scores, np.ones((1, 4)))
    probability = np.exp(outcome.log_probability(hypotheses.mixture))
    assert_allclose(np.exp(hypotheses.log_weight)[0], joint.sum(1), atol=1e-6)
    assert_allclose(probability[0], joint.sum(0), atol=1e-6)


@every_outcome
@given(seeds)
def test_an_outcomes_expected_statistics_are_the_gradient_of_its_log_partition(kind, seed):
    rng = np.random.default_rng(seed)
    outcome, _ = fitted_outcome(kind, rng)
    scores = rng.normal(size=(6, outcome.n_scores))
    gradient = autograd.elementwise_grad(outcome.log_partition)(scores)
    assert_allclose(outcome.expected_statistics(scores), gradient, atol=1e-9)


def test_canonical_correlation_gives_the_log_ratio_of_the_joint_density_to_the_independent_one():
    points = np.random.default_rng(0).normal(size=(9, 2))
    pair = CanonicalPair(np.eye(1), np.eye(1), np.array([0.75]))
    joint = stats.multivariate_normal(cov=[[1, 0.75], [0.75, 1]]).logpdf(points)
    assert_allclose(pair(points[:, :1], points[:, 1:]), joint - stats.norm.logpdf(points).sum(1))


def test_screening_keeps_the_discoveries_of_an_f_test():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    values = rng.normal(size=(90, 900)) + np.outer(labels, np.arange(900) < 60) / 2
    found = stats.false_discovery_control(f_classif(values, labels)[1]) <= 0.2
    kept = screen(make_view("a", values), np.eye(3)[labels], None, rng)
    assert kept.columns[kept.strongest].tolist() == np.flatnonzero(found).tolist()


@given(seeds)
def test_folds_keep_subjects_whole_and_spread_each_class(seed):
    subjects = np.arange(120) // 2
    folds = stratified_folds(subjects % 3, subjects, 5, np.random.default_rng(seed))
    assert (folds[::2] == folds[1::2]).all()
    assert (stats.contingency.crosstab(folds, subjects % 3).count == 8).all()


def test_a_sample_of_rows_keeps_the_rarest_class():
    labels = np.r_[np.zeros(10_000, int), 1, 1]
    assert labels[sample_rows(labels, 100, 20, np.random.default_rng(0))].sum() == 2
