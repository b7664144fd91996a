"""Cells that are no measurements: codes for a gap, and slips of the hand or of the instrument."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import TO_READER, MultiViewData, View
from manyview.encoding.fences import fences
from manyview.encoding.summary import Summary
from manyview.messages import Message, Option, Part, counted, listing, warn

NINES = 10.0 ** np.arange(1, 10) - 1
GAP_CODES = np.concatenate([NINES[1:], -NINES, [-1, -888, 888, -777, 777, -8888, 8888]])
FEWEST_VALUES = 5  # with fewer other values, -1 is one more level of a scale
FEWEST_REPEATS = 3  # one or two large values may be 99 or 999 by chance
STANDS_APART = 3.0  # times as far from the median as the fence, and as any other cell
WILD_SHARE = 0.02  # where more than this share of the rows is wild, the view just has heavy tails,
FEW_WILD = 3  # unless those rows are as few as this
MAX_COLUMNS = 200  # are looked at closely, which bounds the time
MAX_CELLS = 2**22  # and this bounds the memory


def odd_cells(data: MultiViewData) -> Iterator[str]:
    """Describe each likely code for a gap in a view, and its wild cells."""
    return (str(message) for view in data.views for message in _messages(view, data.samples))


def warn_of_odd_cells(data: MultiViewData) -> None:
    """Give each of the `odd_cells` as a warning."""
    for view in data.views:
        for message in _messages(view, data.samples):
            warn(message, topic=message.topic)


def _messages(view: View, samples: pd.Index) -> Iterator[Message]:
    if not view.present.any():
        return
    summary = Summary.of(view.measured())
    fence = fences(view)
    ends = np.stack([summary.low, summary.high])
    is_far = (ends < fence.low) | (ends > fence.high)
    suspects = np.flatnonzero((is_far | np.isin(ends, GAP_CODES)).any(axis=0))
    most = min(MAX_COLUMNS, MAX_CELLS // len(view.present) + 1)
    columns = np.setdiff1d(suspects, list(view.categories))[:most]
    if not len(columns):
        return
    values = view.select(columns).dense()
    names = np.array(view.feature_names)[columns]
    coded = np.column_stack([_is_code(column) for column in values.T])
    yield from _of_codes(view, names, values, coded)

    half_low = fence.low[columns] / 2
    half_high = fence.high[columns] / 2
    with np.errstate(invalid="ignore"):  # a feature without fences has no wild cell
        distances = np.nan_to_num(np.abs(values - (half_low + half_high)) / (half_high - half_low))
    distances *= ~coded & ~_is_log_normal_tail(values)
    yield from _of_wild(view, samples, names, values, distances)


def _is_code(column: Array) -> Array:
    """Mark the cells of a column that hold a code for a gap.

    A code lies further from the other values than they spread, or is the one negative value.
    """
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
    """Mark the high values that are ordinary on a logarithmic scale.

    Concentrations and counts have many such values.
    """
    logs = np.log(np.where(values > 0, values, np.nan))
    fence = fences(View("logs", logs, np.ones(len(logs), bool)))
    is_high = values > np.nanmedian(values, axis=0)
    return is_high & (logs < fence.high) & (np.nanmin(values, axis=0) >= 0)


def _of_codes(view: View, names: Array, values: Array, coded: Array) -> Iterator[Message]:
    for code in np.unique(values[coded]):
        cells = coded & (values == code)
        features = names[cells.any(axis=0)]
        problem = (
            f"View {view.name!r} holds {code:.0f} in {counted(cells.sum(), 'cell')} of "
            f"{listing(features, 3)}, apart from the other values. If it marks a gap, "
        )
        advice: tuple[Part, ...] = ("make it NaN",)
        if view.format:  # it came from a file
            # In another column the same number may be a measurement, so each has its own entry.
            entries = [f"{view.name}:{name}={code:.0f}" for name in features[:3]]
            rest = ", and the like for the others" if len(features) > len(entries) else ""
            advice = ("pass ", Option("missing", entries), TO_READER, rest)
        yield Message((problem, *advice, "."), topic=f"gap code {code:.0f} in {view.name}")


def _of_wild(
    view: View, samples: pd.Index, names: Array, values: Array, distances: Array
) -> Iterator[Message]:
    """Describe a view's wild cells, if it has some and they are few.

    `distances` are from the middle of each feature, in units of the distance to its fences.
    """
    usual = np.where(distances > STANDS_APART, 0, distances).max(axis=0)
    wild = distances > STANDS_APART * usual.clip(1)
    wild_rows = np.flatnonzero(wild.any(axis=1))
    if not 0 < len(wild_rows) <= max(FEW_WILD, WILD_SHARE * view.present.sum()):
        return
    i, j = np.unravel_index((distances * wild).argmax(), wild.shape)
    others = np.setdiff1d(wild_rows, i)
    also = f" The other outliers are {listing(samples[others], 10)}." if len(others) else ""
    text = (
        f"View {view.name!r} has {counted(wild.sum(), 'wild cell')}, far beyond the rest: "
        f"{str(names[j])!r} is {values[i, j]:g} in sample {str(samples[i])!r}.{also} Check "
        "them against their source."
    )
    yield Message((text,), topic=f"wild cells in {view.name}")
