"""Judging a new row cell by cell, and by how much the answer rests on each feature.

A value a little past the training range follows the model's trend. One that cannot be believed is
unknown, as a gap is. Either way the row's other values stay in use.

    A value that                               counts as
    lies past the range of an idle feature     the end of the range; or, far out, the median
    lies less than one range past it           the end of the range, plus the model's own trend;
                                               from 0.4 ranges on, sets also allow for an unknown
    lies farther out, or is nearly 0 in a      unknown
      feature that was always far from it
    is missing, or a new category              unknown, unless training had enough such gaps

For an unknown value, the answer is the mean over eight usual values of its feature. A view with
more than a few strange values is judged as a whole, and counts as missing if it is unfamiliar.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from manyview.data.matrices import Array, Rows
from manyview.data.views import View
from manyview.encoding.ranges import LITTLE, FeatureRanges

TREND_SPAN = 0.4  # of the range, from its end inwards: trees and kernels level off in a shorter run
FARTHEST = 3.0  # ranges: a trend is followed no farther, even as one possibility
NEAR = 0.25  # ranges: up to here an idle feature's value stops at the extreme; beyond, it is usual
UNLEARNT_GAPS = 0.01  # of the training rows: with fewer gaps, the learners know nothing of them
UNCALIBRATED_GAPS = 0.1  # and with fewer, the held-out rows do not speak for a row that has one
FEW = 2, 0.1  # features, or such a share, may be strange in a sound view; noise moves them all
FEW_IDLE = 6, 0.25  # and so many, if the answer rests on none of them


@dataclass(frozen=True, eq=False)
class Reliance:
    """How much a model's answers rest on each of the d columns that it reads of one view.

    The fields with a default are this module's constants.

    Attributes:
        weights: (d,) how far the answers move if a column takes other usual values, in units of
            the least move that matters. A category's indicators share its weight.
        is_compared: (d,) whether many new rows are to be compared with training in this column.
    """

    ranges: FeatureRanges
    weights: Array
    is_compared: Array
    trend_span: float = TREND_SPAN
    farthest: float = FARTHEST
    near: float = NEAR
    unlearnt_gaps: float = UNLEARNT_GAPS
    few: tuple[int, float] = FEW
    few_idle: tuple[int, float] = FEW_IDLE
    uncalibrated_gaps: float = UNCALIBRATED_GAPS
    little: float = LITTLE

    @property
    def matters(self) -> Array:
        """(d,) whether the answers rest on each column. If not, it is idle."""
        return self.weights >= 1

    @property
    def trend_lengths(self) -> Array:
        """(d,) how far into each column's range its trend is measured; 0 if it has no range."""
        return self.trend_span * np.nan_to_num(self.ranges.span, posinf=0)

    def telling(self, columns: Array) -> Array:
        """Return the view's `columns` but for idle dates and words, which tell of no bad view.

        They cannot be in other units, or noisy. New dates are always unlike the old.
        """
        idle = self.ranges.columns[~self.ranges.is_measured & ~self.matters]
        others = np.setdiff1d(columns, idle)
        return others if len(others) else columns[:1]

    def cells(self, view: View) -> "Cells":
        """Return the values that the model reads of some rows, to be judged."""
        return Cells(self, view, self.ranges.values_of(view))


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of one view, with the (n, d) `values` that the model reads."""

    reliance: Reliance
    view: View
    values: Array

    def take(self, rows: Rows) -> Self:
        return replace(self, view=self.view.take(rows), values=self.values[rows])

    @cached_property
    def is_unbelievable(self) -> Array:
        """(n, d) the values that no sample like those in training could have."""
        return self.reliance.ranges.unbelievable(self.values)

    @cached_property
    def is_strange(self) -> Array:
        """(n, d) the values outside the training range."""
        ranges = self.reliance.ranges
        return (self.values < ranges.low) | (self.values > ranges.high) | self.is_unbelievable

    @cached_property
    def has_strange(self) -> bool:
        return bool(self.is_strange.any())

    @cached_property
    def is_gap(self) -> Array:
        """(n, d) the missing values, in the rows that have the view."""
        return np.isnan(self.values) & self.view.present[:, None]

    @property
    def is_unknown(self) -> Array:
        """(n, d) the cells for which the answer is the mean over their usual values."""
        is_unlearnt = self.reliance.ranges.gaps < self.reliance.unlearnt_gaps
        return self.is_unbelievable | (self.is_gap & is_unlearnt)

    @property
    def is_in_doubt(self) -> Array:
        """(n, d) the cells for which sets and intervals must allow for any usual value."""
        ranges = self.reliance.ranges
        is_uncalibrated = ranges.gaps < self.reliance.uncalibrated_gaps
        is_in_doubt = self.is_gap & is_uncalibrated
        if self.has_strange:
            is_unlikely = ranges.is_measured & (np.abs(self._overshoot) > self.reliance.little)
            is_in_doubt |= self.is_unbelievable | is_unlikely
        return is_in_doubt

    def rest_on(self, is_marked: Array) -> Array:
        """Return (n,) whether the marked cells of each row matter, all together."""
        return is_marked @ self.reliance.weights >= 1

    def share_of(self, is_marked: Array) -> Array:
        """Return (n,) the share of the view's weight in each row's marked cells, if they matter."""
        weights = self.reliance.weights
        return self.rest_on(is_marked) * (is_marked @ weights) / max(weights.sum(), 1)

    def for_familiarity(self) -> View:
        """Return the view as its familiarity is judged: settled, in rows with few strange cells."""
        if not self.has_strange:
            return self.view
        ranges = self.reliance.ranges
        n_features = ranges.n_origins
        few, few_idle = (
            max(count, share * n_features)
            for count, share in (self.reliance.few, self.reliance.few_idle)
        )
        n_strange = ranges.n_features(self.is_strange)
        are_few = n_strange <= np.clip(n_features / 2, 1, few)
        are_few &= ranges.n_features(self.is_unbelievable) < n_features
        is_near = self.is_strange & ~self._is_far & self.reliance.matters
        are_idle = ~self.rest_on(self.is_strange & ~is_near) & (n_strange <= few_idle)
        are_idle &= ranges.n_features(is_near) <= 1
        return self.with_values(np.where((are_few | are_idle)[:, None], self.settled, self.values))

    @cached_property
    def settled(self) -> Array:
        """(n, d) the values within the training range. Those of no use stand at the median."""
        if not self.has_strange:
            return self.values
        ranges = self.reliance.ranges
        is_idle_and_far = ranges.with_siblings(self._is_far) & ~self.reliance.matters
        is_useless = self.is_unbelievable | is_idle_and_far
        inside = self.values.clip(ranges.low, ranges.high)
        return np.where(is_useless, ranges.median, inside)

    def believed(self) -> tuple[Array, Array]:
        """Return (n, d) values within the range, and how many of its spans a trend is to go on."""
        return self._with_trend(~self.is_unbelievable)

    def taken_at_face_value(self) -> tuple[Array, Array]:
        """Return the same, with the trend followed also to values that are hard to believe."""
        if not self.has_strange:
            return self.believed()
        is_nothing = self.reliance.ranges.are_tiny(self.values) | (self.values == 0)
        is_conceivable = (np.abs(self._overshoot) <= self.reliance.farthest) & ~is_nothing
        return self._with_trend(~self.is_unbelievable | is_conceivable)

    def drawn(self, draw: int, is_marked: Array) -> tuple[Array, Array]:
        """Return the same as `believed`, with one draw of usual values in the marked cells."""
        values, overshoot = self.believed()
        return np.where(is_marked, self.reliance.ranges.draws[draw], values), overshoot * ~is_marked

    def with_values(self, values: Array) -> View:
        """Return the view with other (n, d) values in the columns that the model reads."""
        if values is self.values:
            return self.view
        if values.shape[1] == self.view.width:
            return replace(self.view, values=values)
        whole = self.view.dense()
        whole[:, self.reliance.ranges.columns] = values
        return replace(self.view, values=whole)

    @cached_property
    def _overshoot(self) -> Array:
        """(n, d) how many ranges each value lies above the highest; or, negative, below."""
        ranges = self.reliance.ranges
        with np.errstate(over="ignore"):
            excess = self.values - self.values.clip(ranges.low, ranges.high)
            excess[~self.is_strange] = 0
            return np.divide(excess, ranges.span, out=excess)

    @cached_property
    def _is_far(self) -> Array:
        return self.is_unbelievable | (np.abs(self._overshoot) > self.reliance.near)

    def _with_trend(self, is_believed: Array) -> tuple[Array, Array]:
        """Return the settled values, and the overshoot of the believed ones that matter."""
        follows_trend = self.is_strange & is_believed & self.reliance.matters
        if not follows_trend.any():
            return self.settled, np.zeros(self.values.shape)
        ranges = self.reliance.ranges
        values = np.where(follows_trend, self.values.clip(ranges.low, ranges.high), self.settled)
        overshoot = self._overshoot.clip(-self.reliance.farthest, self.reliance.farthest)
        return values, follows_trend * overshoot / self.reliance.trend_span
