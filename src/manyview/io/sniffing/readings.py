"""The ways in which one table could be read, each with the clues of that table alone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from manyview.data.decision import Decision
from manyview.data.join import share_most
from manyview.data.views import as_word
from manyview.io.contents import Table, is_named
from manyview.io.names import shorten
from manyview.io.settings import Settings
from manyview.io.sniffing.agreement import BY_ROW_NUMBERS, Samples
from manyview.io.sniffing.clues import Clue, strongest, weigh
from manyview.io.sniffing.direction import BY_EXPECTED_NAMES, direction_clues
from manyview.io.sniffing.names import has_row_numbers, name_columns
from manyview.io.source import view_name

NO_NAMES = Clue(0, "no column has a name for each row")
BY_STACKING = 16  # the weight of what the files of one view share, which outweighs a join
SETTLED = 100  # the weight of what the user or the format says, which has no rival


@dataclass(frozen=True, eq=False)
class Reading:
    """A direction and a column of names.

    Attributes:
        name: the table's, by which options reach it.
        id_column: as that option takes it; None if the rows came with their names.
        names, direction: the clues for each of the two.
    """

    name: str
    id_column: int | str | None
    is_turned: bool
    samples: Samples
    names: Clue = NO_NAMES
    direction: Sequence[Clue] = ()

    @property
    def weight(self) -> float:
        return self.names.weight + weigh(self.direction)

    @cached_property
    def counts_rows(self) -> bool:
        """Whether the samples' names are just the numbers from 0 or from 1, in any order."""
        return self.samples.are_row_numbers or _are_counts(self.samples.names)

    def enter(self, parts: Sequence[Table], join: Clue) -> None:
        """Enter this reading in the tables' plans. `join` is its strongest to another table."""
        by_name = [join] if join.weight >= BY_ROW_NUMBERS else []
        side = "columns" if self.is_turned else "rows"
        direction = strongest([*self.direction, *by_name], "the other files show it")
        names = self.names.reason
        if self.names.weight < 0 and not self.is_turned:
            names = join.reason
        for table in parts:
            table.decide(samples_in=Decision(side, direction))
            if self.id_column is not None:
                table.decide(id_column=Decision(self.id_column, names))


def readings(
    parts: Sequence[Table],
    others: Sequence[Table],
    expected: Collection[str],
    settings: Settings,
) -> list[Reading]:
    """Return the possible readings of a table, or of several that are to be stacked.

    A table of labels or the like is turned only if it has an `expected` row.
    """
    table = parts[0]
    given = settings.decision("samples_in", table.name) or table.plan.samples_in
    id_columns = dict(_id_columns(table, others, settings))
    corner = _header(table, max(id_columns, key=lambda option: id_columns[option].weight))
    possible = []
    for id_column, clue in id_columns.items():
        column = None if id_column is None else table.position(id_column)
        rows = [_row_names(part, id_column) for part in parts]
        if given:
            by_side = {given.value: [Clue(SETTLED, given.reason)]}
        else:
            by_side = direction_clues(table, corner, rows[0], expected)
            for side, stack_clue in _stack_clues(parts, rows, column):
                by_side[side].append(stack_clue)
            if not _may_be_turned(parts, by_side["columns"], settings.is_side):
                del by_side["columns"]
        for side, clues in by_side.items():
            if side == "rows":
                samples = _samples_in_rows(parts, rows, column, settings)
            else:
                samples = _samples_in_columns(parts, column, settings)
            possible.append(Reading(table.name, id_column, side == "columns", samples, clue, clues))
    return possible


def _id_columns(
    table: Table, others: Sequence[Table], settings: Settings
) -> Iterator[tuple[int | str | None, Clue]]:
    """Yield each value that `id_column` could have. Identifiers are never passed over."""
    if is_named(table.frame.index) or not table.frame.shape[1]:
        yield None, NO_NAMES
    elif given := settings.decision("id_column", table.name) or table.plan.id_column:
        yield _as_option(table, table.position(given.value)), Clue(SETTLED, given.reason)
    else:
        candidates = name_columns(table, others, settings)
        yield from ((_as_option(table, j), clue) for j, clue in candidates.items())
        if all(clue.weight < 0 for clue in candidates.values()):
            yield "none", NO_NAMES


def _as_option(table: Table, column: int | None) -> int | str:
    """Return a column's header if that names it without doubt, and else its number."""
    if column is None:
        return "none"
    header = table.frame.columns[column]
    is_plain = isinstance(header, str) and header not in ("", "none")
    return header if is_plain and table.position(header) == column else column + 1


def _header(table: Table, id_column: int | str | None) -> str:
    """Return the header that the rows' names stand under."""
    column = None if id_column is None else table.position(id_column)
    return str((table.frame.index.name if column is None else table.frame.columns[column]) or "")


def _row_names(table: Table, id_column: int | str | None) -> pd.Index | None:
    if id_column is None:
        return table.frame.index if is_named(table.frame.index) else None
    column = table.position(id_column)
    return None if column is None else table.column_words(column)


def _may_be_turned(parts: Sequence[Table], clues: Sequence[Clue], is_side: bool) -> bool:
    if is_side:
        return any(clue.weight == BY_EXPECTED_NAMES for clue in clues)
    return is_named(parts[0].frame.columns) or (len(parts) > 1 and bool(clues))


def _stack_clues(
    parts: Sequence[Table], rows: Sequence[pd.Index | None], column: int | None
) -> Iterator[tuple[str, Clue]]:
    """Yield what the files of one view show: they share their features, and not their samples."""
    if len(parts) == 1 or rows[0] is None or rows[1] is None:
        return
    headers = [_value_headers(part, column) for part in parts[:2]]
    share_rows = share_most(rows[0], rows[1])
    share_headers = share_most(*headers)
    if share_headers and not share_rows:
        yield "rows", Clue(BY_STACKING, "the files of the view share their header")
    elif share_rows and not share_headers:
        yield "columns", Clue(BY_STACKING, "the files of the view share the names of their rows")
    elif share_rows and len(headers[0]) == 1:
        yield "columns", Clue(6, "each file of the view has one value for each of the same rows")


def _value_headers(table: Table, column: int | None) -> pd.Index:
    headers = table.headers
    if column is not None and column < table.frame.shape[1]:
        headers = headers.delete(list(headers).index(table.frame.columns[column]))
    return headers


def _samples_in_rows(
    parts: Sequence[Table], rows: Sequence[pd.Index | None], column: int | None, settings: Settings
) -> Samples:
    table = parts[0]
    count = sum(len(part.frame) for part in parts)
    named = [names for names in rows if names is not None]
    if not named:
        return Samples(table.where, count)
    names = shorten(named[0].append(named[1:]), settings.id_pattern)
    return Samples(
        table.where, count, names, are_row_numbers=column == 0 and has_row_numbers(table)
    )


def _samples_in_columns(parts: Sequence[Table], column: int | None, settings: Settings) -> Samples:
    table = parts[0]
    headers = [_value_headers(part, column) for part in parts]
    if len(parts) > 1 and all(len(names) == 1 and names.equals(headers[0]) for names in headers):
        names = pd.Index([view_name(part.path or Path()) for part in parts], dtype=object)
    elif is_named(table.frame.columns):
        names = pd.Index([as_word(x) for some in headers for x in some], dtype=object)
    else:
        return Samples(table.where, len(headers[0]), are_rows=False)
    return Samples(
        table.where,
        len(names),
        shorten(names, settings.id_pattern),
        are_rows=False,
        are_row_numbers=_are_counts(names),
        has_row_names=column is not None or is_named(table.frame.index),
    )


def _are_counts(names: pd.Index | None) -> bool:
    if names is None or not len(names) or not all(str(name).isdecimal() for name in names):
        return False
    numbers = sorted(map(int, names))
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
