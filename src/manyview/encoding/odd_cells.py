"""Cells that are no measurements: codes for a gap, and slips of the hand or of the instrument."""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.encoding.fences import fences
from manyview.encoding.summary import Summary
from manyview.messages import counted, listing

NINES = 10.0 ** np.arange(1, 10) - 1
GAP_CODES = np.concatenate([NINES[1:], -NINES, [-1, -888, 888, -777, 777, -8888, 8888]])
FEWEST_VALUES = 5  # with fewer other values, -1 is one more level of a scale
FEWEST_REPEATS = 3  # one or two large values may be 99 or 999 by chance
STANDS_APART = 3.0  # times as far from the median as the fence, and as any other cell
WILD_SHARE, FEW_WILD = 0.02, 3  # with more rows than both, the view just has heavy tails
MAX_COLUMNS, MAX_CELLS = 200, 2**22  # are looked at closely, which bounds the time and the memory


def odd_cells(data: MultiViewData) -> Iterator[str]:
    """One message for each likely code for a gap in a view, and one for its wild cells."""
    for view in data.views:
        if not view.present.any():
            continue
        summary, fence = Summary.of(view.measured()), fences(view)
        ends = np.stack([summary.low, summary.high])
        is_far = (ends < fence.low) | (ends > fence.high)
        suspects = np.flatnonzero((is_far | np.isin(ends, GAP_CODES)).any(axis=0))
        most = min(MAX_COLUMNS, MAX_CELLS // len(view.present) + 1)
        if len(columns := np.setdiff1d(suspects, list(view.categories))[:most]):
            values = view.select(columns).dense()
            names = np.array(view.feature_names)[columns]
            coded = np.column_stack([_is_code(column) for column in values.T])
            yield from _of_codes(view, names, values, coded)
            low, high = fence.low[columns] / 2, fence.high[columns] / 2
            with np.errstate(invalid="ignore"):  # a feature without fences has no wild cell
                distances = np.nan_to_num(np.abs(values - (low + high)) / (high - low))
            distances *= ~coded & ~_is_log_normal_tail(values)
            yield from _of_wild(view, data.samples, names, values, distances)


def _is_code(column: Array) -> Array:
    """A code lies further from the other values than they spread, or is the one negative value."""
    is_listed = np.isin(column, GAP_CODES) & np.isin(column, [np.nanmin(column), np.nanmax(column)])
    others = np.unique(column[~is_listed & ~np.isnan(column)])
    if len(others) < 2:
        return np.zeros(len(column), bool)
    gap = np.maximum(others[0] - column, column - others[-1])
    is_only_negative = (column < 0) & (others[0] >= 0) & (len(others) >= FEWEST_VALUES)
    if np.sum(is_listed & (column > 0)) < FEWEST_REPEATS:
        is_listed &= column < 0
    return is_listed & ((gap > 2 * np.ptp(others)) | (is_only_negative & (gap > 1)))


def _is_log_normal_tail(values: Array) -> Array:
    """Concentrations and counts have large values that are ordinary on a logarithmic scale."""
    logs = np.log(np.where(values > 0, values, np.nan))
    fence = fences(View("logs", logs, np.ones(len(logs), bool)))
    is_high = values > np.nanmedian(values, axis=0)
    return is_high & (logs < fence.high) & (np.nanmin(values, axis=0) >= 0)


def _of_codes(view: View, names: Array, values: Array, coded: Array) -> Iterator[str]:
    for code in np.unique(values[coded]):
        cells = coded & (values == code)
        features = names[cells.any(axis=0)]
        # In another column the same number may be a measurement, so each column has its option.
        options = [shlex.quote(f"{view.name}:{name}={code:.0f}") for name in features[:3]]
        rest = ", and the like for the others" if len(features) > len(options) else ""
        yield (
            f"View {view.name!r} holds {code:.0f} in {counted(cells.sum(), 'cell')} of "
            f"{listing(features, 3)}, apart from the other values. If it marks a gap, pass "
            f"--missing {' --missing '.join(options)}{rest} (in Python, make it NaN)."
        )


def _of_wild(
    view: View, samples: pd.Index, names: Array, values: Array, distances: Array
) -> Iterator[str]:
    """`distances` are from the middle of each feature, in units of the distance to its fences."""
    usual = np.where(distances > STANDS_APART, 0, distances).max(axis=0)
    wild = distances > STANDS_APART * usual.clip(1)
    if 0 < wild.any(axis=1).sum() <= max(FEW_WILD, WILD_SHARE * view.present.sum()):
        i, j = np.unravel_index((distances * wild).argmax(), wild.shape)
        others = np.setdiff1d(np.flatnonzero(wild.any(axis=1)), i)
        also = f" The other outliers are {listing(samples[others], 10)}." * bool(len(others))
        yield (
            f"View {view.name!r} has {counted(wild.sum(), 'wild cell')}, far beyond the rest: "
            f"{str(names[j])!r} is {values[i, j]:g} in sample {str(samples[i])!r}.{also} Check "
            "them against their source."
        )
