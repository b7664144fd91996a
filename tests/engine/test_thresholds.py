"""The theory's guarantees, on scores alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from manyview.engine.conformal.class_shares import shifted_shares
from manyview.engine.conformal.thresholds import Population, RiskCurve, conformal_quantile

seeds = st.integers(0, 2**31)


def independent(n):
    return Population.of(np.arange(n))


@given(seeds, st.integers(1, 60), st.floats(0.5, 0.99))
def test_a_conformal_threshold_covers_each_left_out_row_often_enough(seed, n, coverage):
    scores = np.random.default_rng(seed).random(n + 1)
    limits = [
        conformal_quantile(np.delete(scores, i), independent(n), coverage) for i in range(n + 1)
    ]
    assert coverage - 1e-6 <= np.mean(scores <= limits) <= coverage + 1 / (n + 1)


@given(seeds, st.floats(0.5, 0.99))
def test_repeating_a_subjects_row_changes_no_threshold(seed, coverage):
    rng = np.random.default_rng(seed)
    scores, subjects = rng.random(25), np.arange(25).repeat(rng.integers(1, 9, 25))
    repeated = conformal_quantile(scores[subjects], Population.of(subjects), coverage)
    assert repeated == conformal_quantile(scores, independent(25), coverage)


@given(seeds, st.floats(0.02, 0.4))
def test_a_certified_threshold_meets_the_exact_binomial_bound(seed, max_error):
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.5, 1, 400).round(2)
    wrong = rng.random(400) > confidence
    threshold = RiskCurve.of(confidence, wrong, independent(400)).certify(max_error, 0.05)
    if (accepted := confidence >= threshold).any():
        assert stats.binom.cdf(wrong[accepted].sum(), accepted.sum(), max_error) <= 0.05
    else:
        assert max_error < 0.2


@pytest.mark.parametrize("n", [200, 2000])
def test_an_error_just_too_high_is_certified_in_at_most_one_fit_of_twenty(n):
    rng = np.random.default_rng(0)
    draws = ((rng.uniform(0.9, 1, n), rng.random(n) < 0.0501) for _ in range(600))
    found = [RiskCurve.of(*each, independent(n)).certify(0.05, 0.05) for each in draws]
    assert np.isfinite(found).mean() <= 0.06


def answers_with_a_rare_class(labels, of_rare, rng):
    """The model tells class 0 from 1, and takes the rare class 2 for 1."""
    of_second = np.where(labels > 0, 0.8, 0.2) + rng.uniform(-0.15, 0.15, len(labels))
    third = of_rare * rng.uniform(0.9, 1.1, len(labels))
    return np.column_stack([(1 - of_second) * (1 - third), of_second * (1 - third), third])


@pytest.mark.parametrize("seed", range(5))
def test_a_class_of_a_few_rows_neither_raises_an_alarm_nor_takes_anothers_share(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 2], [500, 498, 2])
    held_out = answers_with_a_rare_class(labels, 0.001, rng)

    def shift(counts):
        new = answers_with_a_rare_class(np.repeat([0, 1], counts), 0.002, rng)
        return shifted_shares(held_out, labels, independent(1000), new)

    assert shift([100, 100]) is None
    assert shift([20, 180]).new == pytest.approx([0.1, 0.9, 0], abs=0.05)
