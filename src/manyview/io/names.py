"""Finding the samples' names in tables, and which way round each table lies."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from manyview.data.validate import as_word
from manyview.io.cells import MISSING, is_number, tidy
from manyview.io.layout import ID_HEADER, SAMPLE_HEADER, names_rows
from manyview.io.settings import Settings
from manyview.io.text import Table
from manyview.messages import InputError, listing

MOSTLY = 0.9
FOOTER = re.compile(r"(?i)(?:grand )?totals?:?|sum|mean|average|summe|gesamt")


def is_named(axis: pd.Index) -> bool:
    return not isinstance(axis, pd.RangeIndex)


def name_rows(tables: Sequence[Table], settings: Settings) -> None:
    """Move each table's column of names, if it has one, into its index."""
    firsts = [table.frame.columns[0] for table in tables if table.frame.shape[1]]
    for table in tables:
        frame = table.frame
        if is_named(frame.index) or not frame.shape[1]:
            continue
        j = _id_column(
            table, settings.of("id_column", table.name), firsts.count(frame.columns[0]) > 1
        )
        rest = [k for k in range(frame.shape[1]) if k != j]
        if j and frame.columns[0] == "":
            rest.remove(0)  # the row numbers that pandas and R write beside real names
        table.frame = frame.iloc[:, rest].copy(deep=False)
        if not is_named(frame.columns):
            table.frame.columns = pd.RangeIndex(len(rest))
        for k, header in enumerate(table.frame.columns):
            column = (
                table.frame.iloc[:, k] if rest[k] == 0 or ID_HEADER.fullmatch(str(header)) else None
            )
            if column is not None and pd.api.types.infer_dtype(column) == "string":
                table.frame.isetitem(
                    k, tidy(column, table.decimal, MISSING | set(settings.missing))
                )
        if j is None:
            table.notes.append("no sample names")
        else:
            _set_names(
                table, _words(frame.iloc[:, j]), frame.columns[j] if is_named(frame.columns) else ""
            )


def _words(column: pd.Series) -> pd.Index:
    return pd.Index(
        ["" if pd.isna(cell) else as_word(cell).strip() for cell in column], dtype=object
    )


def _id_column(table: Table, wanted: str | None, shared_header: bool) -> int | None:
    frame, headers = table.frame, [str(header) for header in table.frame.columns]
    if wanted == "none":
        return None
    if wanted is not None:
        if is_named(frame.columns) and wanted in headers:
            return headers.index(wanted)
        if str(wanted).isdigit() and 0 < int(wanted) <= len(headers):
            return int(wanted) - 1
        raise InputError(f"{table.where} has no column {wanted!r}. It has {listing(headers)}.")
    if len(headers) == 1:
        return None

    def filled(j: int) -> pd.Index:
        words = _words(frame.iloc[:, j])
        return words[words != ""]

    first = filled(0)
    counts = list(first) in ([str(i + start) for i in range(len(first))] for start in (0, 1))
    ids = [
        j for j, header in enumerate(headers) if ID_HEADER.fullmatch(header) and filled(j).is_unique
    ]
    is_text = (
        sum(not is_number(word) and word not in MISSING for word in first[:200])
        > len(first[:200]) / 2
    )
    if names_rows(headers[0]) and not (
        ids and (first.has_duplicates or (counts and not headers[0]))
    ):
        return 0
    if ids:
        return ids[0]
    if is_text and first.nunique() >= MOSTLY * len(first):
        return 0
    is_key = shared_header and is_named(frame.columns) and first.is_unique and len(first) >= 10
    return 0 if is_key and first.str.isdigit().all() else None


def _set_names(table: Table, names: pd.Index, header: object) -> None:
    nameless = np.asarray(names == "")
    if (filled := nameless & table.frame.notna().any(axis=1).to_numpy()).any():
        raise InputError(
            f"Row {filled.argmax() + 1} of the data in {table.where} has values but no name. Name "
            f"it, or pass --id-column {table.name}=none if that column does not hold names."
        )
    table.frame = table.frame.set_axis(names.rename(header or None))
    if nameless.any():
        table.frame = table.frame[~nameless]
    if len(table.frame) > 2 and FOOTER.fullmatch(last := table.frame.index[-1]):
        table.frame = table.frame.iloc[:-1]
        table.notes.append(f"the last row, {last!r}, skipped")
    table.notes.append(f"names from {f'column {header!r}' if header else 'the first column'}")


def shorten(names: pd.Index, pattern: str | None) -> pd.Index:
    """The part of each name that `--id-pattern` picks: its groups joined by `-`, or all of it."""
    if pattern is None or not is_named(names):
        return names

    def part(name: object) -> object:
        match = re.search(pattern, str(name))
        return name if match is None else "-".join(filter(None, match.groups())) or match[0]

    return pd.Index([part(name) for name in names], dtype=object)


def orient(
    tables: Sequence[Table],
    known: Sequence[pd.Index],
    features: Collection[str],
    settings: Settings,
) -> None:
    """Turn the tables whose samples lie in columns.

    `known` are lists of sample names from elsewhere, such as the labels, and `features` are the
    names that a model expects.
    """

    def axes(table: Table) -> list[set[object]]:
        return [
            set(shorten(a, settings.id_pattern)) if is_named(a) else set() for a in table.frame.axes
        ]

    def decide(table: Table, turn: bool) -> None:
        if turn:
            table.frame = table.frame.T
            table.notes.append("turned, as its samples are in columns")
        samples.update(axes(table)[0])

    samples = {
        name for names in known if is_named(names) for name in shorten(names, settings.id_pattern)
    }
    undecided = []
    for table in tables:
        rows, columns = (len(set(axis).intersection(features)) for axis in table.frame.axes)
        if side := settings.of("samples_in", table.name):
            decide(table, side == "columns")
        elif rows != columns:
            decide(table, rows > columns)
        else:
            undecided.append(table)
    while undecided:
        table = max(undecided, key=lambda each: max(len(axis & samples) for axis in axes(each)))
        undecided.remove(table)
        rows, columns = (len(axis & samples) for axis in axes(table))
        if not samples:
            others = set().union(*(axis for other in undecided for axis in axes(other)))
            rows, columns = (len(axis & others) for axis in axes(table))
            columns *= not rows and _may_be_turned(table, undecided)
        decide(
            table,
            columns > rows and columns >= min(table.frame.shape[1], len(samples) or np.inf) / 2,
        )


def _may_be_turned(table: Table, others: Sequence[Table]) -> bool:
    """Views of the same genes share column names too. Their rows then look like samples."""
    if not is_named(table.frame.index) or SAMPLE_HEADER.fullmatch(str(table.frame.index.name)):
        return False
    own = [str(name) for name in table.frame.index[:20]]
    theirs = [str(name) for other in others for name in other.frame.index[:2000]]
    akin = sum(any(a.startswith(b) or b.startswith(a) for b in theirs) for a in own)
    return akin <= len(own) / 2
