"""Numbers such as -999 that mark a gap, and the limits beyond which they are taken for one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.data.matrices import Array, Matrix, blocks, map_rows, row_chunks
from manyview.data.validate import has_values
from manyview.data.views import View
from manyview.encoding.constants import FENCE_REACH
from manyview.encoding.fences import fences
from manyview.encoding.steps import Columns, Elementwise
from manyview.encoding.summary import Summary, is_counts
from manyview.messages import counted, listing, notify

NINES = 10.0 ** np.arange(1, 10) - 1
CODES = np.concatenate([NINES[1:], -NINES, [-1, -888, 888, -777, 777, -8888, 8888]])
FAR = 2.0  # ranges of the other values, from which a code stands apart from them
FAR_IF_SPARSE = 10.0  # where most cells are zero, so that few values show how long the tail is
FEWEST_REPEATS = 3  # one or two large values may be 99 or 999 by chance


@dataclass(frozen=True, eq=False)
class GapCodes(Elementwise):
    """Makes a gap of each of the `codes` that lies below its feature's `low` or above its `high`.

    The limits rest on the training rows alone, and serve for codes that those never had. They lie
    two ranges beyond the other values, and farther if the feature has a long tail, unless training
    has shown the code to recur. Where no other value is negative, a negative code need not be far:
    it is a gap from more than 1 below the lowest value. Counts have no upper limit.
    """

    codes: Array
    low: Array
    high: Array

    @classmethod
    def fit(cls, view: View) -> Self:
        """Set the limits from a view's raw training values, which may hold codes themselves."""
        summary = Summary.of(view.measured())
        others, recurs_below, recurs_above = _without_codes(view, summary)
        reach = _reach(view, others)
        low = others.low - others.span * np.where(recurs_below | (others.low >= 0), FAR, reach)
        high = others.high + others.span * np.where(recurs_above, FAR, reach)
        # Just below the lowest value, or beside only two others, -1 may be a level of a scale.
        is_never_negative = (others.low >= 0) & ~others.is_two_valued
        low = np.where(is_never_negative, np.maximum(low, (others.low - 1).clip(max=0)), low)
        if view.transform or is_counts(view, others):  # any feature may have a large count
            high[:] = np.inf
        is_judged = others.varies & ~np.isin(np.arange(view.width), list(view.categories))
        return cls(CODES, np.where(is_judged, low, -np.inf), np.where(is_judged, high, np.inf))

    def select(self, columns: Array) -> Self:
        """Return the limits of some of the features."""
        return replace(self, low=self.low[columns], high=self.high[columns])

    def placed(self, view: View, columns: Array) -> Self:
        """Return the limits for a view that has each training feature at `columns`, or at -1."""
        has_numbers = np.ones(view.width + 1, bool)
        has_numbers[[*view.categories, -1]] = False
        is_number = has_numbers[columns]
        low, high = np.full(view.width, -np.inf), np.full(view.width, np.inf)
        low[columns[is_number]] = self.low[is_number]
        high[columns[is_number]] = self.high[is_number]
        return replace(self, low=low, high=high)

    def describe(self, view: View) -> str | None:
        """Return a sentence on the codes that a view holds, if it holds any."""
        by_block = [self._find(block) for block in blocks(view.values)]
        if not any(len(codes) for codes, _ in by_block):
            return None
        codes, columns = (np.concatenate(parts) for parts in zip(*by_block, strict=True))
        spelt = ", ".join(f"{code:.0f}" for code in np.unique(codes))
        features = [view.feature_names[j] for j in np.unique(columns)]
        return (
            f"View {view.name!r} holds {spelt} in {counted(len(codes), 'cell')} of "
            f"{listing(features, 3)}, apart from the other values. A model takes such a code for "
            "a missing value."
        )

    def removed_from(self, view: View) -> View:
        """Return the view with gaps for its codes, and give a notice if it had any."""
        notice = self.describe(view)
        if notice is None:
            return view
        notify(notice)
        values = map_rows(view.values, lambda block, _: self(block))
        return replace(view, values=values, present=view.present & has_values(values))

    def _map(self, cells: Array, columns: Columns) -> Array:
        return np.where(self._is_code(cells, columns), np.nan, cells)

    def _is_code(self, cells: Array, columns: Columns) -> Array:
        is_code = (cells < self.low[columns]) | (cells > self.high[columns])
        if is_code.any():
            is_code[is_code] = np.isin(cells[is_code], self.codes.astype(cells.dtype))
        return is_code

    def _find(self, values: Matrix) -> tuple[Array, Array]:
        """Return the codes among some rows, and the column of each."""
        if isinstance(values, np.ndarray):
            places = np.flatnonzero(self._is_code(values, slice(None)))
            return values.flat[places], places % values.shape[1]
        is_code = self._is_code(values.data, values.indices)
        return values.data[is_code], values.indices[is_code]


def _without_codes(view: View, summary: Summary) -> tuple[Summary, Array, Array]:
    """Return the statistics of the other values, and (d,) whether codes recur below and above."""
    codes = CODES.astype(view.values.dtype)
    ends = np.stack([summary.low, summary.high])
    suspects = np.flatnonzero(np.isin(ends, codes).any(axis=0))
    mean, std, low, high = np.array([summary.mean, summary.std, summary.low, summary.high])
    n_below, n_above = np.zeros((2, view.width), int)
    for run in row_chunks(len(suspects), len(view.present)):
        columns = suspects[run]
        values = view.select(columns).dense()
        is_listed = np.isin(values, codes) & ~((values > 0) & _are_prices(values, codes))
        others = Summary.of(np.where(is_listed, np.nan, values))
        mean[columns], std[columns] = others.mean, others.std
        low[columns], high[columns] = others.low, others.high
        n_below[columns] = (is_listed & (values < others.low)).sum(axis=0)
        n_above[columns] = (is_listed & (values > others.high)).sum(axis=0)
    return Summary(mean, std, low, high), n_below >= FEWEST_REPEATS, n_above >= FEWEST_REPEATS


def _are_prices(values: Array, codes: Array) -> Array:
    """Return (d,) whether most other values end in 9 too, as 49 and 199 do beside 999."""
    is_other = (values > 10) & ~np.isin(values, codes)
    return (is_other & (values % 10 == 9)).sum(axis=0) > is_other.sum(axis=0) / 2


def _reach(view: View, others: Summary) -> Array:
    """Return (d,) how many ranges past its ends a feature may honestly go.

    That is its range over that of its bulk, from the 10th to the 90th percentile: under 3 for a
    normal feature, and about 10 for a log-normal one.
    """
    fence = fences(view)
    bulk = (fence.high - fence.low) / (1 + 2 * FENCE_REACH)
    has_bulk = np.isfinite(bulk) & (bulk > 0)
    reach = np.divide(others.span, bulk, out=np.full(view.width, FAR_IF_SPARSE), where=has_bulk)
    return reach.clip(FAR)
