"""Statistics of each feature over the training rows."""

import warnings
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from manyview.data.matrices import Array, Matrix, blocks, count_gaps
from manyview.data.views import View
from manyview.preprocessing.constants import MAX_NEGATIVE, MIN_COUNT_WIDTH, SAMPLED_ROWS, WIDE


@dataclass(frozen=True)
class Summary:
    """Each feature's statistics over the rows that have it; zeros if none does."""

    mean: Array
    std: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, values: Matrix) -> Self:
        if not values.shape[0]:
            return cls(*np.zeros((4, values.shape[1])))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
            _, mean, variance, low, high = reduce(_merge, map(_moments, blocks(values)))
        return cls(*(np.nan_to_num(x).astype(float) for x in (mean, np.sqrt(variance), low, high)))

    @property
    def varies(self) -> Array:
        """Whether each feature differs between rows by more than rounding."""
        return self.high - self.low > 1e-12 * np.abs(self.mean)

    @property
    def span(self) -> Array:
        return (self.high - self.low) * self.varies

    def reciprocal(self, spread: Array) -> Array:
        """1 / spread; or 0 for a constant feature, of which training could learn nothing."""
        return np.divide(1, spread, out=np.zeros_like(spread), where=self.varies & (spread > 0))


Moments = tuple[Array, Array, Array, Array, Array]  # count, mean, variance, least and greatest


def _moments(values: Matrix) -> Moments:
    if not isinstance(values, np.ndarray):
        *moments, counts = mean_variance_axis(values.astype(float), 0, return_sum_weights=True)
        low, high = min_max_axis(values, 0, ignore_nan=True)
        return counts, moments[0], moments[1], low, high
    counts = len(values) - np.isnan(values).sum(axis=0)
    if (counts == len(values)).all():  # four times as fast
        return counts, values.mean(0, float), values.var(0, float), values.min(0), values.max(0)
    mean, variance = np.nanmean(values, 0, float), np.nanvar(values, 0, float)
    return counts, mean, variance, np.nanmin(values, 0), np.nanmax(values, 0)


def _merge(first: Moments, second: Moments) -> Moments:
    """Those of two sets of rows together (Chan et al., 1979)."""
    (a, var_a), (b, var_b) = (np.nan_to_num(each[1:3]) for each in (first, second))
    counts = first[0] + second[0]
    share = second[0] / counts.clip(1)
    variance = var_a + share * (var_b - var_a) + share * (1 - share) * (b - a) ** 2
    low, high = np.fmin(first[3], second[3]), np.fmax(first[4], second[4])
    return counts, a + share * (b - a), variance, low, high


def is_mostly_zero(view: View) -> bool:
    sample = view.take(np.flatnonzero(view.present)[:SAMPLED_ROWS]).values
    n_gaps, n_cells = count_gaps(sample).sum(), sample.shape[0] * view.width
    return bool(n_cells - (sample != 0).sum() > (n_cells - n_gaps) / 2)


def is_counts(view: View, summary: Summary) -> bool:
    """Whether a view looks like word or read counts: never negative, and mostly zero.

    A narrow table is not, nor is one of up to 500 columns that are mostly indicators.
    """
    if view.width < MIN_COUNT_WIDTH or not is_mostly_zero(view):
        return False
    stored = view.measured()
    if summary.low.min() < 0 and (stored < 0).sum() > max(MAX_NEGATIVE * (stored > 0).sum(), 1):
        return False
    # Only a feature with two values has the largest variance that its range and its mean allow.
    largest = (summary.high - summary.mean) * (summary.mean - summary.low)
    is_indicator = np.isclose(summary.std**2, largest, atol=0) & (summary.high == 1)
    return bool(view.width > WIDE or is_indicator.sum() <= summary.varies.sum() / 2)
