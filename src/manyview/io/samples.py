"""Giving every table its samples in rows, as planned, under names that agree between the files."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd

from manyview.data.spelling import r_name, unpadded
from manyview.io.contents import Table, is_named
from manyview.io.names import set_names, shorten
from manyview.io.orientation import turn
from manyview.io.settings import Settings
from manyview.messages import InputError, Option, counted

CHANGES = {"R": r_name, "a spreadsheet": unpadded}
FOOTER = re.compile(r"(?i)(?:grand )?totals?:?|sum|mean|average|summe|gesamt")


def put_samples_in_rows(
    tables: Sequence[Table], known: Sequence[pd.Index], settings: Settings
) -> None:
    """Name the rows of every table and turn those that lie sideways, as their plans say.

    `known` are the names of the samples in the files that are no tables.
    """
    for table in tables:
        set_names(table, settings)
        _drop_footer(table)
    upright = [table.frame.index for table in tables if not table.plan.is_turned]
    if turned := [table for table in tables if table.plan.is_turned]:
        samples = {x for names in (*known, *upright) for x in shorten(names, settings.id_pattern)}
        for table in turned:
            turn(table, samples, settings)
    for table in tables:
        if is_named(table.frame.index):
            _drop_nameless_rows(table)


def reconcile_samples(
    tables: Sequence[Table], known: Sequence[pd.Index], settings: Settings
) -> None:
    """Make the tables' names agree where a program changed them, and drop rows that are none."""
    named = [table for table in tables if is_named(table.frame.index)]
    if not any(table.deferred for table in tables):
        counts = {len(names) for names in (*known, *(table.frame.index for table in named))}
        _drop_empty_rows([table for table in tables if table not in named], counts)
    if len(named) + len(known) > 1:
        for program, change in CHANGES.items():
            _restore_names(named, known, program, change)
    for table in named:
        table.frame = table.frame.set_axis(shorten(table.frame.index, settings.id_pattern))
    if settings.missing:
        gaps = [*settings.missing, *settings.gap_codes]
        for table in tables:
            table.frame = table.frame.mask(table.frame.isin(gaps))
    _refuse_shifted_row_numbers(named)


def _drop_footer(table: Table) -> None:
    """Drop a last row of totals or means."""
    rows = table.frame.index
    if is_named(rows) and len(rows) > 2 and FOOTER.fullmatch(str(rows[-1])):
        table.load()
        table.frame = table.frame.iloc[:-1]
        table.notes.append(f"the last row, {rows[-1]!r}, skipped")


def _drop_nameless_rows(table: Table) -> None:
    """Drop the empty rows that have no name, and refuse one that has values."""
    is_nameless = np.asarray(table.frame.index == "")
    if not is_nameless.any():
        return
    table.load()
    is_filled = is_nameless & table.frame.notna().any(axis=1).to_numpy()
    if is_filled.any():
        raise InputError(
            f"Sample {is_filled.argmax() + 1} of {table.where} has values but no name. Name it, or "
            "pass ",
            Option("id_column", {table.name: "none"}),
            " if the first column does not hold names.",
        )
    table.frame = table.frame[~is_nameless]


def _drop_empty_rows(tables: list[Table], named_counts: Collection[int]) -> None:
    """Drop the empty rows of tables without sample names, unless they stand for samples.

    An empty row is a sample that lacks the view if the rows then line up, with each other or with
    one of the `named_counts` of the other files. So is a row whose gaps are written out, as `NA`.
    """
    empty = [table.frame.isna().all(axis=1).to_numpy() for table in tables]
    counts = {len(rows) for rows in empty}
    if len(counts) == 1:
        if counts.issubset(named_counts) or not any(table.has_blank_rows for table in tables):
            return
        empty = [np.all(empty, axis=0)] * len(tables)
    elif len({np.sum(~rows) for rows in empty}) > 1:
        return
    for table, rows in zip(tables, empty, strict=True):
        if rows.any():
            table.frame = table.frame[~rows].reset_index(drop=True)
            if table.sources is not None:
                table.sources = table.sources[~rows]
            table.notes.append(f"{counted(rows.sum(), 'empty row')} skipped")


def _restore_names(
    tables: list[Table], known: Sequence[pd.Index], program: str, change: Callable[[str], str]
) -> None:
    """Give a name that a program changed its spelling in another file, where that is one to one."""
    lists = [set(names) for names in (*known, *(table.frame.index for table in tables))]
    unshared = set().union(*lists) - set.intersection(*lists) if lists else set()
    changed = {name: change(name) for name in unshared if isinstance(name, str)}
    claims = Counter(new for name, new in changed.items() if new != name)
    originals = {
        new: name
        for name, new in changed.items()
        if new != name and claims[new] == 1 and not any({name, new} <= names for names in lists)
    }
    for table in tables:
        restored = table.frame.index.intersection(list(originals))
        if len(restored):
            table.frame = table.frame.rename(index=originals)
            table.notes.append(
                f"{counted(len(restored), 'name')} that {program} changed restored, as "
                f"{restored[0]!r} to {originals[restored[0]]!r}"
            )


def _refuse_shifted_row_numbers(tables: list[Table]) -> None:
    """Refuse tables whose sample names are row numbers, from 0 in one and from 1 in another."""
    by_start = {}
    for table in tables:
        names = table.frame.index
        if len(names) > 2 and names[0] in ("0", "1"):
            start = int(names[0])
            if names.equals(pd.RangeIndex(start, start + len(names)).astype(str)):
                by_start[start, len(names)] = table
    for (start, size), table in by_start.items():
        if other := by_start.get((start + 1, size)):
            raise InputError(
                f"{table.where} numbers its samples from 0, and {other.where} from 1, so a join "
                "would be off by one. Number them alike."
            )
