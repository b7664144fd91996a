"""Statistics of each feature over the training rows."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from manyview.data.views import Array, Matrix, View, count_gaps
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
            if isinstance(values, np.ndarray) and not np.isnan(values).any():  # four times as fast
                mean, variance = values.mean(0, float), values.var(0, float)
                low, high = values.min(0), values.max(0)
            elif isinstance(values, np.ndarray):
                mean, variance = np.nanmean(values, 0, float), np.nanvar(values, 0, float)
                low, high = np.nanmin(values, 0), np.nanmax(values, 0)
            else:
                mean, variance = mean_variance_axis(values.astype(float, copy=False), 0)
                low, high = min_max_axis(values, 0, ignore_nan=True)
        statistics = (mean, np.sqrt(variance), low, high)
        return cls(*(np.nan_to_num(x).astype(float) for x in statistics))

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
