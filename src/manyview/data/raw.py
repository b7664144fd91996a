"""A table's cells before they are checked, as the validator reads them.

Each operation on a DataFrame costs more than a row's own work. So a few rows are held as a plain
array of objects, and only many stay with pandas. All that is decided of them is the same.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array

FEW_CELLS = 2000  # up to here, making an object of each cell is quicker than slicing a DataFrame
LARGEST_EXACT = 2**53  # of the whole numbers in float64
FLOAT, OBJECT, CATEGORY = np.dtype(float), np.dtype(object), pd.CategoricalDtype()
# The type that pandas gives to a column of one such value.
CELL_TYPES: dict[type, np.dtype[Any]] = {
    **dict.fromkeys([str, type(None)], OBJECT),
    **{kind: np.dtype(kind) for kind in (bool, int, float, np.bool_, np.int64, np.float64)},
}


@dataclass(frozen=True, eq=False)
class RawTable(ABC):
    """Columns of any type.

    Attributes:
        names: the columns' distinct names, or None if they are mere positions.
        dtypes: each column's type, as pandas has it.
    """

    names: tuple[str, ...] | None
    samples: pd.Index
    dtypes: Sequence[Any]

    @staticmethod
    def of(frame: pd.DataFrame) -> "RawTable":
        names = header_names(frame.columns)
        dtypes = frame.dtypes.tolist()
        if frame.size <= FEW_CELLS and all(map(_is_plain, dtypes)):
            return ObjectTable(names, frame.index, dtypes, frame.to_numpy(object))
        return FrameTable(names, frame.index, dtypes, frame)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), len(self.dtypes)

    def as_categories(self, columns: Iterable[int]) -> Self:
        """Return the table in which those of these columns that hold words are categories."""
        dtypes = list(self.dtypes)
        for j in columns:
            if dtypes[j].kind == "O":
                dtypes[j] = CATEGORY
        return replace(self, dtypes=dtypes)

    def faulty(self, columns: Sequence[int]) -> list[int]:
        """Return those of these columns that could be refused: for words, or for infinity."""
        faulty = [j for j in columns if self.dtypes[j].kind not in "biuf"]
        if floats := [j for j in columns if self.dtypes[j].kind == "f"]:
            is_infinite = np.isinf(self.numbers(floats, np.float64)).any(axis=0)
            faulty += np.compress(is_infinite, floats).tolist()
        return faulty

    @abstractmethod
    def blanked(self, columns: Sequence[int]) -> Self:
        """Return the table with nothing but gaps in these columns."""

    @abstractmethod
    def with_objects(self, columns: Mapping[int, Array]) -> Self:
        """Return the table with other cells in some of its columns of words."""

    @abstractmethod
    def select(self, columns: Array | slice, names: tuple[str, ...] | None) -> Self:
        """Return some of the columns, under other names."""

    @abstractmethod
    def numbers(self, columns: list[int] | slice, precision: type) -> Array:
        """Return columns of numbers as floats, with NaN for a gap."""

    @abstractmethod
    def objects(self, column: int) -> Array:
        """Return (n,) a column's cells as Python objects."""

    def _dtypes_of(self, columns: Array | slice) -> Sequence[Any]:
        if isinstance(columns, slice):
            return self.dtypes[columns]
        return [self.dtypes[j] for j in columns.tolist()]

    def _dtypes_if_blank(self, columns: Sequence[int]) -> list[Any]:
        blank = set(columns)
        return [FLOAT if j in blank else dtype for j, dtype in enumerate(self.dtypes)]


@dataclass(frozen=True, eq=False)
class FrameTable(RawTable):
    """A table that stays in its DataFrame, whose numbers then need no copy."""

    frame: pd.DataFrame

    def blanked(self, columns: Sequence[int]) -> Self:
        frame = blanked(self.frame, columns)
        return replace(self, dtypes=self._dtypes_if_blank(columns), frame=frame)

    def with_objects(self, columns: Mapping[int, Array]) -> Self:
        frame = self.frame.copy(deep=False)
        for j, cells in columns.items():
            frame.isetitem(j, cells)
        return replace(self, frame=frame)

    def select(self, columns: Array | slice, names: tuple[str, ...] | None) -> Self:
        frame = self.frame.iloc[:, columns]
        return replace(self, names=names, dtypes=self._dtypes_of(columns), frame=frame)

    def numbers(self, columns: list[int] | slice, precision: type) -> Array:
        return self.frame.iloc[:, columns].to_numpy(precision, na_value=np.nan)

    def objects(self, column: int) -> Array:
        return self.frame.iloc[:, column].astype(object).to_numpy()


@dataclass(frozen=True, eq=False)
class ObjectTable(RawTable):
    """A small table, as an (n, d) array of Python objects."""

    cells: Array

    @classmethod
    def of_record(cls, record: Any) -> Self | None:
        """Return a dict of plain numbers and words as one row; None for any other input."""
        if type(record) is not dict or not all(type(key) is str for key in record):
            return None
        values = list(record.values())
        dtypes = [CELL_TYPES.get(type(value)) for value in values]
        if any(dtype is None for dtype in dtypes) or all(value is None for value in values):
            return None
        if any(isinstance(value, int | float) and abs(value) >= LARGEST_EXACT for value in values):
            return None
        return cls(tuple(record), pd.RangeIndex(1), dtypes, np.array([values], object))

    def blanked(self, columns: Sequence[int]) -> Self:
        cells = self.cells.copy()
        cells[:, columns] = np.nan
        return replace(self, dtypes=self._dtypes_if_blank(columns), cells=cells)

    def with_objects(self, columns: Mapping[int, Array]) -> Self:
        cells = self.cells.copy()
        for j, column in columns.items():
            cells[:, j] = column
        return replace(self, cells=cells)

    def select(self, columns: Array | slice, names: tuple[str, ...] | None) -> Self:
        return type(self)(names, self.samples, self._dtypes_of(columns), self.cells[:, columns])

    def numbers(self, columns: list[int] | slice, precision: type) -> Array:
        return self.cells[:, columns].astype(precision)

    def objects(self, column: int) -> Array:
        return self.cells[:, column]


def blanked(frame: pd.DataFrame, columns: Iterable[int]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for j in columns:
        frame.isetitem(j, np.full(len(frame), np.nan))
    return frame


def _is_plain(dtype: Any) -> bool:
    """Return whether a column's cells are the same objects in an array as in their own Series."""
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biufO"
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.dtype.kind == "O"
    return isinstance(dtype, pd.StringDtype)


def header_names(header: pd.Index) -> tuple[str, ...] | None:
    """Return a header's names, made distinct, or None if they are mere positions."""
    labels = header.tolist()
    if all(type(label) is str for label in labels):
        return distinct(labels) or None
    if header.equals(pd.RangeIndex(len(header))):
        return None
    return distinct(":".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in labels)


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Keep repeated names apart, as pandas does: `a`, `a.1`, `a.2`."""
    names = list(names)
    taken = set(names)
    if len(taken) == len(names):
        return tuple(names)
    repeats = Counter[str]()
    for j, name in enumerate(names):
        if name in repeats:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            names[j] = f"{name}.{repeats[name]}"
        repeats[name] += 1
    return tuple(names)
