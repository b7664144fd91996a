"""Telling wild cells from the bulk of a feature."""

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import View
from manyview.encoding.constants import FENCE_QUANTILE, FENCE_REACH, MAX_FENCE_ROWS
from manyview.encoding.steps import Clip
from manyview.encoding.summary import Summary, is_mostly_zero

MAX_GROWTH = 10  # of a tail in one step, so that a few wild cells cannot stretch it without end


def fences(view: View) -> Clip:
    """Return the limits beyond which a feature's cells are wild.

    They lie three times the range from the 10th to the 90th percentile beyond those (Tukey, 1977).
    For a normal feature that is nine deviations from the mean. Where that range is empty, as for
    a rare indicator, the median distance of the other values stands for it. A view that is mostly
    zero has no bulk to measure, and no fences.
    """
    if is_mostly_zero(view):
        return Clip(np.full(view.width, -np.inf), np.full(view.width, np.inf))
    values = view.dense(subsample(np.flatnonzero(view.present), MAX_FENCE_ROWS))
    low, high = quantiles(values, [FENCE_QUANTILE, 1 - FENCE_QUANTILE])
    reach = high - low
    flat = high == low
    others = np.abs(values[:, flat] - low[flat])
    reach[flat] = quantiles(np.where(others > 0, others, np.nan), [0.5])[0]
    reach = np.nan_to_num(FENCE_REACH * reach, nan=np.inf, posinf=np.inf)
    return Clip(np.nan_to_num(low) - reach, np.nan_to_num(high) + reach)


def fenced(view: View) -> tuple[Clip, Summary]:
    """Return a step that keeps values near a view's bulk, and the statistics within its fences.

    Where most cells are zero, a zero is near in every feature, so sparse rows stay sparse.
    """
    clip = fences(view)
    summary = Summary.of(clip(view.measured()))
    low = summary.low - summary.span
    high = summary.high + summary.span
    if is_mostly_zero(view):
        low = low.clip(max=0)
        high = high.clip(min=0)
    return Clip(np.maximum(clip.low, low), np.minimum(clip.high, high)), summary


def end_of_tail(cells: Array) -> Array:
    """Return (d,) the most that each feature can be believed to be.

    That is one range of its bulk beyond the bulk; or further, if its tail is long. From the 90th
    percentile to the 99th, the distance from the median grows by some factor. A log-normal feature
    hardly ever passes three more such steps.
    """
    least, median, high, higher, most = np.quantile(cells, [0.01, 0.5, 0.9, 0.99, 1], axis=0)
    growth = np.divide(higher - median, high - median, out=np.ones_like(high), where=high > median)
    end_of_long_tail = median + (higher - median) * growth.clip(max=MAX_GROWTH) ** 3
    end = np.maximum(2 * higher - least, end_of_long_tail)
    return np.where(high > median, end, 2 * most - least)  # mostly one value, such as 0


def quantiles(values: Array, levels: list[float]) -> Array:
    """Return `numpy.nanquantile` by the method `nearest`, without its loop over the columns."""
    last = (~np.isnan(values)).sum(axis=0).clip(1) - 1
    places = np.outer(levels, last).round().astype(int)
    return np.take_along_axis(np.sort(values, axis=0), places, axis=0)
