"""Moving the column that names a table's rows into its index."""

import numpy as np
import pandas as pd

from manyview.data.classes import GAP_WORDS
from manyview.data.spelling import part_of
from manyview.io.contents import Table, is_named
from manyview.io.identifiers import may_hold_names
from manyview.io.settings import Settings
from manyview.io.sniffing.names import is_leftover


def shorten(names: pd.Index, pattern: str | None) -> pd.Index:
    """Return the part of each sample's name that the option `id_pattern` picks."""
    if pattern is None or not is_named(names):
        return names
    return pd.Index([part_of(name, pattern) for name in names], dtype=object, name=names.name)


def set_names(table: Table, settings: Settings) -> None:
    """Move the plan's `id_column` into the index, and drop the row numbers before it.

    The columns that were kept as typed, and have turned out to be values, are then read.
    """
    if table.plan.id_column is None:
        return
    frame = table.frame
    has_header = is_named(frame.columns)
    position = table.position(table.plan.id_column.value)
    leftover = [j for j in range(position or 0) if is_leftover(table, j) or frame.columns[j] == ""]
    dropped = list(leftover)
    if position is not None:
        header = frame.columns[position]
        frame = frame.copy(deep=False)
        frame.index = table.column_words(position).rename((header or None) if has_header else None)
        if not _is_wanted_as_feature(header, settings):
            dropped.append(position)
    rest = np.delete(np.arange(frame.shape[1]), dropped)

    frame = table.frame = frame.iloc[:, rest].copy(deep=False)
    for j, (header, dtype) in enumerate(frame.dtypes.items()):
        was_kept_as_typed = dtype.kind == "O" and (rest[j] == 0 or may_hold_names(header))
        if was_kept_as_typed and pd.api.types.infer_dtype(frame.iloc[:, j]) == "string":
            missing = GAP_WORDS.union(settings.missing).difference(table.words.get(header, ()))
            table.tidy_column(j, missing)
    if not has_header:
        frame.columns = pd.RangeIndex(len(rest))
    if leftover:
        table.notes.append("row numbers left out")


def _is_wanted_as_feature(header: object, settings: Settings) -> bool:
    named = {entry.rpartition(":")[2] for entry in (*settings.keep, *settings.kinds)}
    return header in named or header in settings.model_features
