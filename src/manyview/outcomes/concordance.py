"""How well a risk orders censored times."""

import numpy as np
from scipy import stats

from manyview.data.matrices import Array, row_chunks

MAX_PARTNERS = 2000  # tell one row's part in C well enough for its standard error


def concordance(risk: Array, time: Array, event: Array, weights: Array | None = None) -> float:
    """Return Harrell's C: the share of pairs of known order that the risk puts in that order.

    A pair's order is known if one has the event before the other's time, or at the time at which
    the other is censored. Equal risks count a half. With a weight for each earlier row, it is Uno's
    C. It is NaN if there is no such pair.
    """
    later = len(time) - stats.rankdata(_time_order(time, event), "max")
    order = np.lexsort([event, -time])  # so each row's partners are the first `later` rows
    ranks = stats.rankdata(risk, "dense").astype(np.int64)
    below = _count_below(ranks[order], later.astype(int), ranks)
    up_to = _count_below(ranks[order], later.astype(int), ranks + 1)
    event_weights = event * (1 if weights is None else weights)
    pairs = event_weights @ later
    return float(event_weights @ (below + up_to) / 2 / pairs) if pairs else np.nan


def concordance_by_row(
    risk: Array, time: Array, event: Array, weights: Array | None = None
) -> Array:
    """Return (n,) pseudo-values: C plus each row's influence on it.

    Their mean is C, and their spread gives its standard error, by the infinitesimal jackknife.
    """
    overall = concordance(risk, time, event, weights)
    if np.isnan(overall):
        return np.full(len(time), np.nan)
    event_weights = event * (1.0 if weights is None else weights)
    order = _time_order(time, event)
    # Partners are spread evenly over the times. In the file, cases and controls may alternate.
    others = np.sort(np.argsort(order, kind="stable")[:: len(time) // MAX_PARTNERS + 1])
    excess, pairs = np.zeros((2, len(time)))
    for rows in row_chunks(len(time), len(others)):
        sooner = np.sign(order[others] - order[rows, None])
        earlier_weight = np.where(sooner > 0, event_weights[rows, None], event_weights[others])
        weight = earlier_weight * np.abs(sooner)
        agrees = (1 + sooner * np.sign(risk[rows, None] - risk[others])) / 2
        excess[rows] = (weight * (agrees - overall)).sum(axis=1)
        pairs[rows] = weight.sum(axis=1)
    return overall + 2 * (excess - excess.mean()) / (pairs.mean() or 1)


def concordance_leverage(time: Array, event: Array) -> Array:
    """Return (n,) how many pairs of known order each row is in, scaled to a mean of 2."""
    order = _time_order(time, event)
    later_rows = len(time) - stats.rankdata(order, "max")
    earlier_events = np.searchsorted(np.sort(order[event]), order)
    pairs = event * later_rows + earlier_events
    return 2 * pairs / (pairs.mean() or 1)


def _time_order(time: Array, event: Array) -> Array:
    """Return ranks of the times, in which censoring comes just after an event at the same time."""
    return 2 * stats.rankdata(time, "dense").astype(np.int64) + ~event


def _count_below(values: Array, ends: Array, bounds: Array) -> Array:
    """Count the `values[:end]` below each bound, in O(n log² n), as a Fenwick tree does."""
    counts = np.zeros(len(ends), np.int64)
    span = len(values) + 2
    for level in range(len(values).bit_length()):
        keys = np.sort((np.arange(len(values)) >> level) * span + values)
        block = (ends >> level) - 1
        inside = np.searchsorted(keys, block * span + bounds) - (block << level)
        counts += inside * (ends >> level & 1)
    return counts
