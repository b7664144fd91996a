"""What values each feature had in training, and which new values can be believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.fences import end_of_tail, quantiles
from manyview.encoding.summary import Summary, sample_rows
from manyview.memo import Memoising

MAX_ROWS = 2000  # place the quantiles well enough
N_DRAWS = 8  # of a feature's usual values, which then reach from its 6th percentile to its 94th
LIGHT_TAIL = 4.5  # times as far from the median as the 90th percentile: an exponential's extreme
LITTLE = 0.4  # ranges past the end: up to here a value is taken for what it seems
TINY = 0.1  # of the least positive value; nothing nearer to it is taken for other units


@dataclass(frozen=True, eq=False)
class FeatureRanges(Memoising):
    """The training values of the d encoded columns that a model reads of one view.

    Attributes:
        columns: their positions in the view.
        origins: the user's column that each comes from.
        is_measured: whether each is a number of the user's own, and so could be in other units.
        low, high: the extremes. On the side of a long tail, which new rows soon pass, its end.
        least, most: from these on, a value cannot be believed. Nor can 0, far from all others.
        tiny: nor can one between 0 and this, which is positive only if all values were.
        draws: (8, d) usual values: each column's quantiles, in an order of its own.
        gaps: the share of the training rows with the view that had no value.
    """

    columns: Array
    origins: Array
    is_measured: Array
    low: Array
    high: Array
    least: Array
    most: Array
    tiny: Array
    draws: Array
    gaps: Array

    @classmethod
    def fit(
        cls,
        view: View,
        columns: Array,
        origins: Array,
        is_measured: Array,
        categories: Sequence[Array],
        rng: np.random.Generator,
    ) -> Self:
        """Describe some columns of a view.

        Args:
            view: all the training rows, encoded.
            columns: those to describe. The next three arguments are about these alone.
            origins: the user's column that each comes from.
            is_measured: whether each is a number of the user's own.
            categories: for each category, the positions of its indicators.
            rng: for the order of the draws.
        """
        summary = Summary.of(view.measured()).select(columns)
        values = sample_rows(view, MAX_ROWS).select(columns).dense()
        filled = np.where(np.isnan(values), summary.mean, values)
        # Dates, categories and spellings have no units, so any value of theirs is what it seems.
        reach = np.where(is_measured & summary.varies, summary.span, np.inf)
        high, most = _upper_limits(filled, summary.high, reach, summary.is_two_valued)
        low, least = np.negative(_upper_limits(-filled, -summary.low, reach, summary.is_two_valued))
        is_positive = is_measured & summary.varies & (summary.low > 0)
        ratio = np.divide(summary.low, summary.high, out=np.zeros(len(columns)), where=is_positive)
        tiny = summary.low * ratio.clip(max=TINY)
        is_far_from_zero = is_positive & (summary.low > LITTLE * summary.span)
        return cls(
            columns=columns,
            origins=origins,
            is_measured=is_measured,
            low=np.where(summary.varies, low, -np.inf),
            high=np.where(summary.varies, high, np.inf),
            least=np.where(is_far_from_zero, least.clip(0), least),
            most=most,
            tiny=tiny,
            draws=_draws(values, categories, rng),
            gaps=np.isnan(values).mean(axis=0),
        )

    @property
    def span(self) -> Array:
        return self.high - self.low

    @cached_property
    def median(self) -> Array:
        return np.median(self.draws, 0)

    @property
    def n_origins(self) -> int:
        """How many of the user's columns these come from."""
        return len(self._firsts)

    def values_of(self, view: View) -> Array:
        """Return (n, d) these columns of a view, with NaN in the rows that lack it."""
        return view.select(self.columns).dense()

    def unbelievable(self, values: Array) -> Array:
        """Mark the values that lie a whole range past the training range, or past its logarithm."""
        return (values <= self.least) | (values >= self.most) | self.are_tiny(values)

    def are_tiny(self, values: Array) -> Array:
        return (values > 0) & (values < self.tiny)

    def n_features(self, is_marked: Array) -> Array:
        """Return (n,) how many of the user's columns have a marked cell, in each row."""
        return self._by_origin(is_marked).sum(axis=1)

    def with_siblings(self, is_marked: Array) -> Array:
        """Also mark the other cells that come from the same value, as a date's season does."""
        return self._by_origin(is_marked)[:, self._origin_places]

    def _by_origin(self, is_marked: Array) -> Array:
        return np.logical_or.reduceat(is_marked, self._firsts, axis=1)

    @cached_property
    def _firsts(self) -> Array:
        return np.flatnonzero(np.diff(self.origins, prepend=-1))

    @cached_property
    def _origin_places(self) -> Array:
        return np.unique(self.origins, return_inverse=True)[1]


def _upper_limits(
    cells: Array, extreme: Array, reach: Array, is_two_valued: Array
) -> tuple[Array, Array]:
    """Return (d,) the highest usual values, and those from which none can be believed.

    The latter lie one `reach` past the training `extreme`, or at the end of a long tail.
    """
    median, bulk = quantiles(cells, [0.5, 0.9])
    is_long = (extreme - median > LIGHT_TAIL * (bulk - median)) & ~is_two_valued
    is_long &= np.isfinite(reach)
    most = np.where(is_long, np.maximum(extreme + reach, end_of_tail(cells)), extreme + reach)
    return np.where(is_long, most, extreme), most


def _draws(values: Array, categories: Sequence[Array], rng: np.random.Generator) -> Array:
    """Return a Latin hypercube of the columns' quantiles. A category has one level in each draw."""
    levels = (np.arange(N_DRAWS) + 0.5) / N_DRAWS
    draws = rng.permuted(np.nan_to_num(quantiles(values, levels.tolist())), axis=0)
    for indicators in categories:
        reached = np.cumsum(np.nansum(values[:, indicators], axis=0))
        chosen = np.searchsorted(reached, rng.permutation(levels) * reached[-1])
        draws[:, indicators] = chosen[:, None] == np.arange(len(indicators))
    return draws
