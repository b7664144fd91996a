"""Statistics of each feature over the training rows."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array, Matrix, blocks, count_gaps
from manyview.data.sampling import subsample
from manyview.data.views import View
from manyview.encoding.constants import MAX_NEGATIVE, MIN_COUNT_WIDTH, SAMPLED_ROWS, WIDE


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
        moments = reduce(Moments.merge, map(Moments.of, blocks(values)))
        statistics = moments.mean, np.sqrt(moments.variance), moments.low, moments.high
        return cls(*(np.nan_to_num(x).astype(float) for x in statistics))

    def select(self, columns: Array) -> Self:
        """Return the statistics of some of the features."""
        return type(self)(
            self.mean[columns], self.std[columns], self.low[columns], self.high[columns]
        )

    @property
    def varies(self) -> Array:
        """Whether each feature differs between rows by more than rounding."""
        return self.high - self.low > 1e-12 * np.abs(self.mean)

    @property
    def is_two_valued(self) -> Array:
        """Whether each feature has just two values.

        Only such a feature has the largest variance that its range and its mean allow.
        """
        return np.isclose(self.std**2, (self.high - self.mean) * (self.mean - self.low), atol=0)

    @property
    def span(self) -> Array:
        return (self.high - self.low) * self.varies

    def reciprocal(self, spread: Array) -> Array:
        """Return 1 / spread; or 0 for a constant feature, of which training could learn nothing."""
        return np.divide(1, spread, out=np.zeros_like(spread), where=self.varies & (spread > 0))


@dataclass(frozen=True)
class Moments:
    """The moments of each feature in some rows. One that none of them has gets zeros."""

    count: Array
    mean: Array
    variance: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, values: Matrix) -> Self:
        if not isinstance(values, np.ndarray):
            return cls._of_sparse(values)
        count = len(values) - np.isnan(values).sum(axis=0)
        low = np.fmin.reduce(values)
        high = np.fmax.reduce(values)
        if (count == len(values)).all():  # four times as fast
            return cls(count, values.mean(0, float), values.var(0, float), low, high)
        mean = np.nansum(values, 0, float) / count.clip(1)
        return cls(count, mean, np.nansum((values - mean) ** 2, 0) / count.clip(1), low, high)

    @classmethod
    def _of_sparse(cls, values: sparse.csr_array) -> Self:
        n_rows, width = values.shape
        cells, columns = values.data, values.indices.astype(np.intp)
        n_zeros = n_rows - np.bincount(columns, minlength=width)
        count = np.full(width, n_rows)
        if (is_gap := np.isnan(cells)).any():
            count -= np.bincount(columns[is_gap], minlength=width)
            cells, columns = cells[~is_gap], columns[~is_gap]
        low, high = np.where(n_zeros > 0, 0, [[np.inf], [-np.inf]]).astype(cells.dtype)
        np.minimum.at(low, columns, cells)
        np.maximum.at(high, columns, cells)
        mean = np.bincount(columns, cells, width) / count.clip(1)
        squares = np.bincount(columns, np.square(cells - mean[columns]), width) + n_zeros * mean**2
        low, high = np.where(count > 0, [low, high], np.nan)
        return cls(count, mean, squares / count.clip(1), low, high)

    def merge(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows together (Chan et al., 1979)."""
        count = self.count + other.count
        gap = other.mean - self.mean
        share = other.count / count.clip(1)
        within = self.variance + share * (other.variance - self.variance)
        low = np.fmin(self.low, other.low)
        high = np.fmax(self.high, other.high)
        variance = within + share * (1 - share) * gap**2
        return Moments(count, self.mean + share * gap, variance, low, high)


def sample_rows(view: View, count: int) -> View:
    """Return at most `count` of the rows that have a view, and the same ones at every call."""
    return view.take(subsample(np.flatnonzero(view.present), count))


def is_mostly_zero(view: View) -> bool:
    """Return whether more than half of a view's measured cells are zero."""
    sample = sample_rows(view, SAMPLED_ROWS).values
    n_gaps = count_gaps(sample).sum()
    n_cells = sample.shape[0] * view.width
    return bool(n_cells - (sample != 0).sum() > (n_cells - n_gaps) / 2)


def is_counts(view: View, summary: Summary) -> bool:
    """Return whether a view looks like word or read counts: never negative, and mostly zero.

    A narrow table is not, nor is one of up to 500 columns that are mostly indicators.
    """
    if view.width < MIN_COUNT_WIDTH or not is_mostly_zero(view):
        return False
    stored = view.measured()
    if summary.low.min() < 0 and (stored < 0).sum() > max(MAX_NEGATIVE * (stored > 0).sum(), 1):
        return False
    is_indicator = summary.is_two_valued & (summary.high == 1)
    return bool(view.width > WIDE or is_indicator.sum() <= summary.varies.sum() / 2)
