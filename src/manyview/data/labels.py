"""Lining labels up with samples."""

from collections.abc import Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyview.data.classes import clean_labels, without_printed_gaps
from manyview.data.columns import Column, find_column, side_columns
from manyview.data.event_codes import Cause
from manyview.data.events import CAUSE_COLUMN, VALUE_COLUMN, events_in, split_event
from manyview.data.frames import as_pandas
from manyview.data.join import has_names, is_keyed, is_renumbered, refuse_repeats
from manyview.data.matrices import Array
from manyview.data.spelling import naming_advice
from manyview.data.subjects import with_independent_rows
from manyview.data.views import MultiViewData
from manyview.messages import InputError, Option, listing


def align(values: Any, samples: pd.Index, by_name: bool, what: str) -> pd.Series:
    """Return one value for each sample, such as its label or its group, with NaN where it has none.

    A Series is joined on its index if `by_name`, or if it has the samples' own text names.
    Anything else is taken by position, as in scikit-learn. So is a Series whose index was reset,
    which shows in that it has a row for each sample but lacks some of their numbers.
    """
    values = _in_pandas(values, samples, what)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    values = _in_native_order(values)
    if isinstance(values, pd.Series) and not values.index.equals(samples):
        shares_names = samples.isin(values.index).any()
        by_name = by_name and is_keyed(samples) and not is_renumbered(values.index, samples)
        if shares_names and (by_name or not pd.api.types.is_numeric_dtype(samples)):
            refuse_repeats(values.index, what)
            # In a nullable type, whole numbers stay whole beside the gaps.
            nullable = values.convert_dtypes() if values.dtype.kind in "biuf" else values
            return nullable.reindex(samples)
        if by_name and has_names(values.index):
            raise InputError(
                f"{what} and the views have no sample name in common: {values.index.tolist()[0]!r} "
                f"against {samples.tolist()[0]!r}. ",
                naming_advice(values.index, samples),
            )
    column = values.array if isinstance(values, pd.Series) else _one_column(values, what)
    _check_length(column, samples, what)
    return pd.Series(column, index=samples)


def annotated(
    data: MultiViewData,
    by_name: bool,
    *,
    y: Any = None,
    groups: Any = None,
    batches: Any = None,
    metadata: pd.DataFrame | None = None,
    cause: Cause | None = None,
) -> MultiViewData:
    """Return the data with the given columns in place of its own, each lined up as by `align`.

    A string names a column of the metadata, such as an AnnData's `obs`. For survival, `y` may be
    a pair of them: the time and the event. `groups` may also name a feature, which is then left
    out, or be False for rows that are independent.
    """
    if all(side is None for side in (y, groups, batches, metadata)):
        return data
    y = _by_sample_column(_in_pandas(y, data.samples, "y"), data.samples)
    metadata = _by_sample_column(_in_pandas(metadata, data.samples, "metadata"), data.samples)
    if metadata is not None:
        metadata = _align_columns(dict(metadata.items()), data.samples, by_name, "metadata")
        data = replace(data, metadata=metadata)
    y = _named_labels(data, y, cause)
    if isinstance(groups, str):
        column = named_column(data, groups, "groups")
        data, groups = column.removed_from(data), column.values
    batch_column = batches if isinstance(batches, str) else None
    if batch_column is not None:
        batches = _require_column(data, batch_column, "batches")

    events = _time_and_event(y)
    if events is not None:
        data = replace(data, y=_align_columns(events, data.samples, by_name, "y"))
    elif y is not None:
        data = replace(data, y=without_printed_gaps(align(y, data.samples, by_name, "y")))
    if groups is False:
        data = with_independent_rows(data)
    elif groups is not None:
        groups = align(groups, data.samples, by_name, "groups")
        data = replace(data, groups=groups, are_independent=False)
    if batches is not None:
        batches = align(batches, data.samples, by_name, "batches")
        data = replace(data, batches=batches.rename(batch_column))
    return data


def named_column(data: MultiViewData, name: str, what: str) -> Column:
    """Return the feature or other column that the parameter `what` names."""
    column = find_column(data, name)
    if column is None:
        known = listing((side.name for side in side_columns(data)), 12) or "none"
        raise InputError(
            Option(what),
            f" names the column {name!r}, but no feature has that name, and the columns about the "
            f"samples are {known}. Name one of them, or give a value for each sample.",
        )
    return column


def _in_pandas(values: Any, samples: pd.Index, what: str) -> Any:
    """Return polars, Arrow or records as pandas, by a column of names or else by position."""
    converted = as_pandas(values)
    if converted is values or has_names(converted.index):
        return converted
    by_column = _by_sample_column(converted, samples)
    if by_column is not converted:
        return by_column
    _check_length(converted, samples, what)
    if what == "y" and converted.shape[1:] == (2,):  # perhaps one column of structs
        converted = converted.rename(columns=_without_struct_name)
    return converted.set_axis(samples)


def _in_native_order(values: Any) -> Any:
    """Return big-endian numbers, as FITS files hold them, in the byte order that pandas needs."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        return values.astype(dtype.newbyteorder("="))
    return values


def _without_struct_name(header: Any) -> Any:
    field = str(header).rpartition(".")[2]
    return field if field in ("time", "event") else header


def _check_length(values: Sized, samples: pd.Index, what: str) -> None:
    if len(values) != len(samples):
        raise InputError(
            f"{what} has {len(values)} values for {len(samples)} samples. Give one for each "
            "sample, or name the samples in both."
        )


def _named_labels(data: MultiViewData, y: Any, cause: Cause | None) -> Any:
    """Return the labels that `y` names in the metadata, or `y` itself if it holds them."""
    if isinstance(y, str):
        return clean_labels(_require_column(data, y, "y"))
    if not (isinstance(y, tuple) and len(y) == 2 and _names_columns(data, y)):
        return y
    time, event = y
    event_column, _ = split_event(event, () if data.metadata is None else data.metadata)
    for name in (time, event_column):
        _require_column(data, name, "y")
    return events_in(data.metadata, time, event, parameter="y", cause=cause)


def _by_sample_column(table: Any, samples: pd.Index) -> Any:
    """Index a table by its column of sample names, which `read_csv` leaves among the others."""
    if not isinstance(table, pd.DataFrame) or table.shape[1] < 2 or not has_names(samples):
        return table
    are_words = not pd.api.types.is_numeric_dtype(samples)
    if table.index.equals(samples) or (are_words and samples.isin(table.index).any()):
        return table
    for name, column in table.items():
        if (are_words or name == samples.name) and column.is_unique and samples.isin(column).any():
            return table.set_index(name)
    return table


def _names_columns(data: MultiViewData, names: tuple[Any, ...]) -> bool:
    """Return whether these are the names of columns, and not a label for each sample."""
    return len(data) != len(names) and all(isinstance(name, str) for name in names)


def _require_column(data: MultiViewData, name: str, what: str) -> pd.Series:
    if data.metadata is None or name not in data.metadata:
        known = "none" if data.metadata is None else listing(data.metadata, 12)
        raise InputError(
            Option(what),
            f" names the column {name!r}, but the columns about the samples are {known}. "
            "Name one of them, or give a value for each sample.",
        )
    return data.metadata[name]


def _align_columns(
    columns: dict[Any, Any], samples: pd.Index, by_name: bool, what: str
) -> pd.DataFrame:
    return pd.DataFrame({k: align(v, samples, by_name, what) for k, v in columns.items()})


def _time_and_event(y: Any) -> dict[str, Any] | None:
    """Return the columns of survival labels, or None for other labels.

    scikit-survival's may have any names, with the event first.
    """
    fields = list(y.dtype.names or ()) if isinstance(y, np.ndarray) else []
    if {"time", "event"} <= set(y.columns if isinstance(y, pd.DataFrame) else fields):
        read_before = y.filter([CAUSE_COLUMN, VALUE_COLUMN]) if isinstance(y, pd.DataFrame) else ()
        return {name: y[name] for name in ("time", "event", *read_before)}
    if len(fields) == 2 and y.dtype[0].kind == "b":
        return {"time": y[fields[1]], "event": y[fields[0]]}
    return None


def _one_column(values: Any, what: str) -> Array:
    from sklearn.utils import column_or_1d  # slow to import, and reading files does not need it

    array = np.array(values, object) if isinstance(values, list) else np.asarray(values)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise InputError(
            f"{what} has shape {array.shape}, but there must be one value for each sample: "
            "several labels for a sample cannot be used. For survival, name the columns `time` and "
            "`event`."
        )
    return column_or_1d(array, warn=True)
