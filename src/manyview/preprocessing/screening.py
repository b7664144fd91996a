"""Choosing the features of a wide view that go with the outcome."""

import numpy as np
from scipy import linalg, stats

from manyview.data.views import Array, Matrix, View
from manyview.preprocessing.constants import (
    FALSE_DISCOVERY_RATE,
    FEWEST_FEATURES,
    MOST_FEATURES,
    WIDE,
)
from manyview.preprocessing.steps import Impute, unit_rows
from manyview.preprocessing.summary import Summary, is_counts


def screen(view: View, targets: Array, limit: int | None) -> Array:
    """The sorted positions of the features to keep, given rows that all have the view.

    Each feature is regressed on the (n, T) targets. The discoveries of that F test are kept
    (Benjamini and Hochberg, 1995), but never fewer than 10, or more than 2,000 or `limit`. A view
    of counts keeps as many as it may: its many rare features each fail a test, yet help together.
    """
    if view.width <= min(WIDE, limit or WIDE):
        return np.arange(view.width)
    basis = linalg.orth(targets - targets.mean(axis=0), rcond=1e-5)
    (n_rows, rank), count = basis.shape, min(view.width, limit or MOST_FEATURES)
    explained = (np.square(_z_sums(view, basis)).sum(axis=0) / n_rows).clip(0, 1)
    if view.width > WIDE and not is_counts(view, Summary.of(view.values)):
        p_values = stats.beta.sf(explained, max(rank, 1) / 2, max(n_rows - rank - 1, 1) / 2)
        found = np.sum(stats.false_discovery_control(p_values) <= FALSE_DISCOVERY_RATE)
        count = min(count, max(int(found), FEWEST_FEATURES))
    return np.sort(np.argsort(-explained, kind="stable")[:count])


def stratum_effects(view: View, strata: Array, n_strata: int) -> Array:
    """(n_strata, d) how many deviations each stratum's mean lies above the overall one."""
    members = strata[view.present, None] == np.arange(n_strata)
    return _z_sums(view.take(view.present), members / members.sum(axis=0).clip(1))


def _z_sums(view: View, weights: Array) -> Array:
    """(G, d) sums of each feature's z-scores, by (n, G) weights."""
    summary = Summary.of(view.values)
    values: Matrix = Impute(summary.mean)(view.values)
    if is_counts(view, summary):
        values = unit_rows(values**0.5)
    overall = Summary.of(values)
    sums = weights.T @ values - np.outer(weights.sum(axis=0), overall.mean)
    return sums * overall.reciprocal(overall.std)
