"""Noticing that the classes have other shares in a batch than in training."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from manyview.data.matrices import Array
from manyview.engine.conformal.thresholds import Population

FEWEST_ROWS = 20  # the means of fewer are not normal enough to test
SIGNIFICANT = 1e-3  # every batch is tested, so false alarms must be rare
LARGE = 0.15  # the share of the samples that must have changed class; less moves coverage little
# The folds' models each lack some of a class's rows. Under so many, their mean probability of it
# can differ from the final model's by its whole share, far more than that probability varies.
FEW_MEMBERS = 10
PRIOR_SPREAD = 2.0  # times the root of a class's share, by which that may well change


@dataclass(frozen=True)
class Shift:
    """The (K,) shares of the classes among the held-out rows, and as estimated in a batch."""

    old: Array
    new: Array


def shifted_shares(
    held_out: Array, labels: Array, population: Population, probability: Array
) -> Shift | None:
    """Return the classes' shares before and in a batch, if they clearly differ.

    The batch's mean probabilities are a mixture of each class's mean among held-out rows. Solving
    for its weights is black box shift estimation (Lipton et al., 2018).
    """
    n_rows, n_classes = probability.shape
    weights = population.weights
    if n_rows < FEWEST_ROWS:
        return None
    members = (labels == np.arange(n_classes)[:, None]) * weights
    old = members.sum(axis=1) / weights.sum()
    means = members @ held_out / members.sum(axis=1, keepdims=True).clip(1e-12)
    expected = old @ means
    observed = probability.mean(axis=0)
    held_out_variance = weights @ (held_out - expected) ** 2 / weights.sum()
    variance = np.maximum(held_out_variance, probability.var(0))
    is_rare = old * population.size < FEW_MEMBERS
    refit_variance = is_rare * old.clip(1 / population.size) ** 2
    errors = np.sqrt(variance * (1 / n_rows + 1 / population.size) + refit_variance)
    largest_z = np.abs((observed - expected) / errors).max()
    if 2 * n_classes * stats.norm.sf(largest_z) >= SIGNIFICANT:
        return None
    new = _likeliest_shares(means, observed, errors, old)
    is_large = np.abs(new - old).sum() / 2 > LARGE
    return Shift(old, new) if is_large else None


def _likeliest_shares(means: Array, observed: Array, errors: Array, old: Array) -> Array:
    """Return the (K,) shares that mix the (K, K) `means` of the classes into the `observed` ones.

    A weak prior keeps them near the `old`. Without it, a rare class that the model takes for a
    common one could be given all of that one's share.
    """
    prior_errors = PRIOR_SPREAD * np.sqrt(old).clip(1e-6)
    equations = np.vstack([means.T / errors[:, None], np.diag(1 / prior_errors)])
    shares = optimize.nnls(equations, np.concatenate([observed / errors, old / prior_errors]))[0]
    return shares / max(shares.sum(), 1e-12)
