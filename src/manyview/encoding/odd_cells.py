"""Cells that are no measurements: codes for a gap, and slips of the hand or of the instrument."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.encoding.fences import fences
from manyview.encoding.gap_codes import GapCodes
from manyview.encoding.summary import Summary, is_mostly_zero
from manyview.messages import counted, listing, notify, warn

STANDS_APART = 3.0  # times as far from the median as the fence, and as any other cell
WILD_SHARE = 0.02  # where more than this share of the rows is wild, the view just has heavy tails,
FEW_WILD = 3  # unless those rows are as few as this
MAX_COLUMNS = 200  # are looked at closely, which bounds the time
MAX_CELLS = 2**22  # and this bounds the memory


def odd_cells(data: MultiViewData) -> Iterator[str]:
    """Describe each view's codes for a gap, and its wild cells."""
    for view in data.views:
        codes = GapCodes.fit(view)
        if notice := codes.describe(view):
            yield notice
        if warning := _wild_cells(view, data.samples, codes):
            yield warning


def tell_of_gap_codes(data: MultiViewData) -> None:
    """Give a notice of the codes that a model of these rows takes for gaps."""
    for view in data.views:
        if notice := GapCodes.fit(view).describe(view):
            notify(notice)


def warn_of_wild_cells(view: View, samples: pd.Index, codes: GapCodes) -> None:
    """Warn of a view's cells that lie far beyond the rest, and are none of its `codes`."""
    if warning := _wild_cells(view, samples, codes):
        warn(warning, topic=f"wild cells in {view.name}")


def _wild_cells(view: View, samples: pd.Index, codes: GapCodes) -> str | None:
    """Describe a view's wild cells, if it has some and they are few."""
    if not view.present.any() or is_mostly_zero(view):  # which has no fences
        return None
    summary = Summary.of(view.measured())
    fence = fences(view)
    suspects = np.flatnonzero((summary.low < fence.low) | (summary.high > fence.high))
    most = min(MAX_COLUMNS, MAX_CELLS // len(view.present) + 1)
    columns = np.setdiff1d(suspects, list(view.categories))[:most]
    if not len(columns):
        return None
    values = codes.select(columns)(view.select(columns).dense())
    names = np.array(view.feature_names)[columns]

    half_low = fence.low[columns] / 2
    half_high = fence.high[columns] / 2
    with np.errstate(invalid="ignore"):  # a feature without fences has no wild cell
        distances = np.nan_to_num(np.abs(values - (half_low + half_high)) / (half_high - half_low))
    distances *= ~_is_log_normal_tail(values)
    return _describe_wild(view, samples, names, values, distances)


def _is_log_normal_tail(values: Array) -> Array:
    """Mark the high values that are ordinary on a logarithmic scale.

    Concentrations and counts have many such values.
    """
    logs = np.log(np.where(values > 0, values, np.nan))
    fence = fences(View("logs", logs, np.ones(len(logs), bool)))
    is_high = values > np.nanmedian(values, axis=0)
    return is_high & (logs < fence.high) & (np.nanmin(values, axis=0) >= 0)


def _describe_wild(
    view: View, samples: pd.Index, names: Array, values: Array, distances: Array
) -> str | None:
    """Name the wildest cell and the other samples with such, unless they are none or many.

    `distances` are from the middle of each feature, in units of the distance to its fences.
    """
    usual = np.where(distances > STANDS_APART, 0, distances).max(axis=0)
    wild = distances > STANDS_APART * usual.clip(1)
    wild_rows = np.flatnonzero(wild.any(axis=1))
    if not 0 < len(wild_rows) <= max(FEW_WILD, WILD_SHARE * view.present.sum()):
        return None
    i, j = np.unravel_index((distances * wild).argmax(), wild.shape)
    others = np.setdiff1d(wild_rows, i)
    also = f" The other outliers are {listing(samples[others], 10)}." if len(others) else ""
    return (
        f"View {view.name!r} has {counted(wild.sum(), 'wild cell')}, far beyond the rest: "
        f"{str(names[j])!r} is {values[i, j]:g} in sample {str(samples[i])!r}.{also} Check "
        "them against their source."
    )
