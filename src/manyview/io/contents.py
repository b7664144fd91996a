"""What a file holds, once its format has been read."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from manyview.data.amounts import shows_thousands
from manyview.data.decision import GIVEN, Decision
from manyview.data.matrices import Array
from manyview.data.numerals import Numerals
from manyview.data.views import View, as_word
from manyview.io.cells import tidy
from manyview.io.limits import check_cells
from manyview.io.plan import ReadPlan
from manyview.messages import InputError, listing

BY_FORMAT = "as the format has it"


def is_named(axis: pd.Index) -> bool:
    return not isinstance(axis, pd.RangeIndex)


@dataclass(frozen=True)
class Deferred:
    """The columns of plain numbers in a large table, which are not in its frame.

    Attributes:
        headers: those of all the table's columns, in order.
        unread: those that are deferred.
        read: gives the named ones, in runs of rows.
    """

    headers: pd.Index
    unread: frozenset[str]
    read: Callable[[Sequence[str]], Iterator[pd.DataFrame]]


@dataclass(eq=False)
class Table:
    """A table on its way to being a view, or the labels.

    Attributes:
        name: the view's name, by which options reach it.
        where: the file or sheet, for messages.
        frame: its index and its columns are a plain range where they have no names. Columns that
            may turn out to name the rows are still text, as typed.
        plan: what has been decided about it so far.
        notes: what was done in reading it.
        categorical: the columns that the file declares to be categories.
        about: the columns that the file declares to describe its features.
        annotations: those columns, by the features' names, once the table is turned.
        path: that of its file, unless it was given in memory.
        origin: the wide table that it was split from.
        sources: each row's file, if it was stacked from several.
        subjects: each row's subject, if those were its names.
        deferred: its further columns, if it is too large to be held.
        words: for each column, the values that are words in it, though elsewhere they mark a gap.
        has_blank_rows: whether its text has lines of separators alone, which may be no samples.
        has_thousands: whether its text parts some number's thousands by a comma or a point.
    """

    name: str
    where: str
    frame: pd.DataFrame
    plan: ReadPlan = field(default_factory=ReadPlan)
    notes: list[str] = field(default_factory=list)
    categorical: frozenset[str] = frozenset()
    about: frozenset[Hashable] = frozenset()
    annotations: pd.DataFrame | None = None
    path: Path | None = None
    origin: str | None = None
    sources: pd.Series | None = None
    subjects: pd.Series | None = None
    deferred: Deferred | None = None
    words: Mapping[Hashable, Collection[str]] = field(default_factory=dict)
    has_blank_rows: bool = False
    has_thousands: bool = False

    @property
    def decimal(self) -> str:
        return self.plan.decimal.value if self.plan.decimal else "."

    @property
    def numerals(self) -> Numerals | None:
        """How its numbers are written; None if as in Python, and the user has said nothing."""
        if self.decimal == ",":
            return "1.234,5" if self.has_thousands else "1234,5"
        is_given = self.plan.decimal is not None and self.plan.decimal.reason == GIVEN
        return "1,234.5" if self.has_thousands or is_given else None

    @property
    def folder(self) -> Path:
        """That to which its paths of pictures are relative."""
        return self.path.parent if self.path else Path()

    def decide(self, **decisions: Any) -> None:
        """Enter decisions in the plan."""
        self.plan = replace(self.plan, **decisions)

    def tidy_column(self, column: int, missing: Collection[str] = ()) -> None:
        """Read a column's text by the table's decimal mark, and note if it parts thousands."""
        cells = self.frame.iloc[:, column].astype(object)
        distinct = cells.dropna().unique()
        self.has_thousands |= shows_thousands(distinct, self.decimal)
        tidied = {cell: tidy(cell, self.decimal, missing) for cell in distinct}
        self.frame.isetitem(column, cells.map(tidied))

    def column_words(self, column: int) -> pd.Index:
        """Return a column's cells as names, with an empty one for a gap."""
        cells = self.frame.iloc[:, column].to_numpy(object)
        if pd.api.types.infer_dtype(cells, skipna=False) != "string":
            cells = ["" if pd.isna(cell) else as_word(cell) for cell in cells]
        return pd.Index(list(map(str.strip, cells)), dtype=object)

    def position(self, id_column: int | str) -> int | None:
        """Return the place from 0 of the column that a value of `id_column` names, if it is one."""
        headers = [str(header) for header in self.frame.columns]
        if id_column == "none":
            return None
        if is_named(self.frame.columns) and isinstance(id_column, str) and id_column in headers:
            return headers.index(id_column)
        if str(id_column).isdigit() and 0 < int(id_column) <= len(headers):
            return int(id_column) - 1
        raise InputError(f"{self.where} has no column {id_column!r}. It has {listing(headers)}.")

    @property
    def headers(self) -> pd.Index:
        if self.deferred is None:
            return self.frame.columns
        every = self.deferred.headers
        return every[every.isin(self.frame.columns) | every.isin(self.deferred.unread)]

    def only(self, wanted: Array) -> "Table":
        """Return the table with just those of its `headers` that a mask marks."""
        if self.deferred is None:
            return replace(self, frame=self.frame.loc[:, wanted])
        names = self.headers[wanted]
        deferred = replace(self.deferred, unread=self.deferred.unread.intersection(names))
        return replace(
            self, frame=self.frame.loc[:, self.frame.columns.isin(names)], deferred=deferred
        )

    def load(self) -> None:
        """Bring any deferred columns into the frame."""
        if self.deferred is not None:
            check_cells(Path(self.where), [(len(self.frame), len(self.headers))])
            rest = pd.concat(self.deferred.read([*self.deferred.unread])).set_axis(self.frame.index)
            self.frame = pd.concat([self.frame, rest], axis=1)[self.headers]
            self.deferred = None

    def with_features_in_rows(self, about: Collection[Hashable] = ()) -> "Table":
        """Say that the first column names features, and the header samples.

        The columns `about` describe the features, and so may give them other names.
        """
        self.decide(samples_in=Decision("columns", BY_FORMAT))
        self.about = frozenset(about)
        return self.named_by(0)

    def with_samples_in_rows(self, names: int | None = None) -> "Table":
        """Say that each row is a sample, and which column, from 0, `names` it if that is known."""
        self.decide(samples_in=Decision("rows", BY_FORMAT))
        return self if names is None else self.named_by(names)

    def named_by(self, column: int) -> "Table":
        """Say which column, from 0, names the rows, be they samples or features."""
        self.decide(id_column=Decision(column + 1, BY_FORMAT))
        return self


@dataclass
class Contents:
    """The views of one file or sheet, and what it says about their samples.

    Attributes:
        tables: tables whose names and orientation are still to be found.
        views: views that are ready, with their `samples` if they have names.
        labels: the labels that the file carries, by position.
        annotations: other columns about the samples, by name.
        unread: the views that were dropped, and so not read.
        format: the name of the format that it was read as.
        layer: the option of that name, if it chose the values.
        plan: what was decided about the file as a whole.
        path: the file's, unless it was given in memory.
        sources: each sample's file, if the `views` were stacked from several.
    """

    tables: list[Table] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    samples: pd.Index | None = None
    labels: pd.Series | None = None
    annotations: pd.DataFrame | None = None
    unread: list[str] = field(default_factory=list)
    format: str = ""
    layer: str | None = None
    plan: ReadPlan = field(default_factory=ReadPlan)
    path: Path | None = None
    sources: pd.Series | None = None

    @property
    def names(self) -> list[str]:
        return [*(t.name for t in self.tables), *(v.name for v in self.views), *self.unread]
