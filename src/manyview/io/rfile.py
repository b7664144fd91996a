"""The objects in an R file, as pandas and SciPy hold them.

The package rdata parses the file. Its own conversion is not used: that knows no dates, value labels
or sparse matrices, and it fails on a workspace that also holds a function.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.convert import default_name
from manyview.data.matrices import Array
from manyview.data.raw import distinct
from manyview.io.decoding import decode
from manyview.io.failures import is_out_of_memory
from manyview.io.limits import SPARSE_COST, check_cells, read_unpacked
from manyview.io.statistical import DAY, LabelReader, as_dates
from manyview.messages import InputError

START = re.compile(rb"(RD[XAB][23]\r?\n)?[XAB]\r?\n")  # the group marks a workspace
MAX_CALLS = 20_000  # the parser nests a call for each object of a workspace
MAX_DEPTH = 20  # of lists in lists
SEQUENCE_COST = 10  # a number of `a:b` takes no room in the file, so it counts as so many cells
ATOMIC = {"LGL", "INT", "REAL", "STR"}
SPARSE = re.compile(r"[dln]g([CRT])Matrix")
LATIN1 = 1 << 2  # a string's flags
UTF8 = 1 << 3
Node = Any  # rdata's RObject

_decode = lru_cache(maxsize=2**16)(decode)  # the words of a column repeat


@dataclass(frozen=True)
class SparseMatrix:
    """A matrix of the package Matrix. An axis without names is a plain range."""

    values: Any
    index: pd.Index
    columns: pd.Index

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def axes(self) -> list[pd.Index]:
        return [self.index, self.columns]


@dataclass(frozen=True)
class Unread:
    """An object that is no table, vector or plain list."""

    r_class: str


RValue: TypeAlias = pd.DataFrame | pd.Series | SparseMatrix | Unread


def read_objects(
    path: Path, labels: LabelReader
) -> tuple[dict[tuple[str, ...], RValue], list[str]]:
    """Return each object by its name after those of the lists around it, and notes for the user.

    The lone object of an .rds file has no name. This is for a child process, whose limit of
    recursion it raises.
    """
    content = read_unpacked(path)
    start = START.match(content)
    if start is None:
        raise InputError(
            f"{path} is no R file, or is packed with other than gzip, bzip2 or xz. Save it again "
            "with saveRDS."
        )
    parsed = _parse(content, path, ".rda" if start[1] else ".rds")
    converter = _Converter(path, parsed.extra.encoding, labels)
    roots: dict[tuple[str, ...], Node] = {(): parsed.object}
    if start[1]:
        roots = {(name,): node for name, node in converter.pairs(parsed.object).items()}
    objects = dict(leaf for key, node in roots.items() for leaf in converter.leaves(key, node))
    return objects, [*labels.notes, *converter.notes]


def _parse(content: bytes, path: Path, ending: str) -> Any:
    from rdata import parser

    constructors = parser.DEFAULT_ALTREP_MAP
    n_expanded = 0

    def sequence(state: Node) -> tuple[Any, Array]:
        """Expand `a:b`, within the limit. rdata would drop the end of one that counts down."""
        nonlocal n_expanded
        length, first, step = state.value
        n_expanded += int(length)
        check_cells(path, [(SEQUENCE_COST, n_expanded)])
        info, _ = constructors[b"compact_intseq"](replace(state, value=[1, 0, 1]))
        return info, int(first) + int(step) * np.arange(int(length))

    def numbers_as_text(state: Node) -> tuple[Any, list[Node]]:
        """Expand `as.character(numbers)`. rdata would make a word of NA."""
        numbers, *rest = state.value
        floats = _floats(numbers.value)
        filled = replace(numbers, value=np.nan_to_num(floats))
        info, words = constructors[b"deferred_string"](replace(state, value=(filled, *rest)))
        is_gap = np.isnan(floats)
        return info, [replace(x, value=None) if is_gap[i] else x for i, x in enumerate(words)]

    mended: dict[bytes, Any] = {
        **constructors,
        b"compact_intseq": sequence,
        b"compact_realseq": sequence,
        b"deferred_string": numbers_as_text,
        b"wrap_list": constructors[b"wrap_real"],
    }
    sys.setrecursionlimit(MAX_CALLS)
    try:
        return parser.parse_data(content, altrep_constructor_dict=mended, extension=ending)
    except Exception as error:
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        raise InputError(
            f"Cannot read {path}: it is damaged, or holds an object that only R can read, such as "
            f"a Seurat object or a plot ({type(error).__name__}: {str(error)[:100]}). In R, save "
            "just the data frames and matrices, as in saveRDS(list(rna = x, clinic = y), FILE)."
        ) from error


def _floats(values: Array) -> Array:
    return np.ma.filled(values.astype(float), np.nan)


def _type(node: Node) -> str:
    return node.info.type.name


class _Converter:
    """Turns the nodes of one parsed file into values."""

    def __init__(self, path: Path, encoding: str | None, labels: LabelReader) -> None:
        self.path = path
        self.encoding = encoding
        self.labels = labels
        self.notes: list[str] = []

    def pairs(self, node: Node | None) -> dict[str, Node]:
        """Return a pairlist's items by their tags, as of attributes or of a workspace."""
        items = {}
        while node is not None and _type(node) == "LIST":
            symbol = node.tag.referenced_object or node.tag
            item, node = node.value
            items[self._word(symbol.value) or ""] = item
        return items

    def leaves(self, key: tuple[str, ...], node: Node) -> Iterator[tuple[tuple[str, ...], RValue]]:
        """Yield an object, or else all that a plain list holds."""
        attributes = self.pairs(node.attributes)
        classes = self._words(attributes.get("class"))
        if _type(node) != "VEC" or set(classes) - {"list", "AsIs"}:
            yield key, self._value(node, "".join(key[-1:]))
            return
        if len(key) > MAX_DEPTH:
            raise InputError(
                f"{self.path} nests lists more than {MAX_DEPTH} deep. Save a flat one."
            )
        given = self._words(attributes.get("names")) or [None] * len(node.value)
        names = distinct(name or default_name(j) for j, name in enumerate(given))
        for name, item in zip(names, node.value, strict=True):
            yield from self.leaves((*key, name), item)

    def _value(self, node: Node, name: str) -> RValue:
        attributes = self.pairs(node.attributes)
        classes = [str(word) for word in self._words(attributes.get("class"))]
        n_axes = len(attributes["dim"].value) if "dim" in attributes else 1
        if _type(node) == "VEC" and "data.frame" in classes:
            return self._data_frame(node, attributes)
        if _type(node) in ATOMIC and n_axes == 1:
            return self._vector(node, name, classes, attributes)
        if _type(node) in ATOMIC and n_axes == 2:
            cells = self._cells(node, classes)
            return self._matrix(cells, attributes["dim"], attributes.get("dimnames"))
        if _type(node) == "S4" and classes == ["dgeMatrix"]:
            return self._matrix(attributes["x"].value, attributes["Dim"], attributes["Dimnames"])
        if _type(node) == "S4" and (match := SPARSE.fullmatch("".join(classes))):
            return self._sparse(match[1], attributes)
        return Unread(classes[0] if classes else "array" if n_axes > 2 else _type(node).lower())

    def _data_frame(self, node: Node, attributes: dict[str, Node]) -> pd.DataFrame:
        """Return a data frame, in which a column that is a table itself is several columns."""
        index = self._row_names(attributes["row.names"])
        names = []
        columns = []
        for name, item in zip(self._words(attributes.get("names")), node.value, strict=True):
            value = self._value(item, name or "")
            if isinstance(value, pd.DataFrame):
                is_unnamed = isinstance(value.columns, pd.RangeIndex)
                parts = value.columns + 1 if is_unnamed else value.columns
                names += [f"{name}.{part}" for part in parts] if len(parts) != 1 else [name or ""]
                columns += [column.array for _, column in value.items()]
            elif isinstance(value, pd.Series):
                names.append(name or "")
                columns.append(value.array)
            else:
                self.notes.append(f"the column {name!r} left out, as it holds no plain values")
        check_cells(self.path, [(len(index),)])
        return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)

    def _row_names(self, node: Node) -> pd.Index:
        """Return a data frame's row names. R stores the numbers 1 to n as NA and n."""
        if _type(node) == "STR":
            return self._axis(node, len(node.value))
        if np.ma.is_masked(node.value):
            return pd.RangeIndex(abs(int(node.value[1])))
        if np.array_equal(node.value, np.arange(1, len(node.value) + 1)):
            return pd.RangeIndex(len(node.value))
        return pd.Index(node.value.astype(str), dtype=object)

    def _vector(
        self, node: Node, name: str, classes: list[str], attributes: dict[str, Node]
    ) -> pd.Series:
        cells = self._cells(node, classes)
        names = attributes["dimnames"].value[0] if "dimnames" in attributes else None
        index = self._axis(attributes.get("names", names), len(cells))
        if "Date" in classes:
            cells = as_dates(_floats(cells) * DAY, "D")
        elif "POSIXct" in classes:
            zone = next(filter(None, self._words(attributes.get("tzone"))), "UTC")
            cells = as_dates(_floats(cells), "s", zone)
        vector = pd.Series(cells, index, cells.dtype, name)
        if "factor" in classes:
            return vector.astype("category")
        if "na_values" in attributes:  # these three are haven's
            vector = vector.mask(vector.isin(self._cells(attributes["na_values"], [])))
        if "na_range" in attributes:
            vector = vector.mask(vector.between(*attributes["na_range"].value))
        if "labels" in attributes and _type(attributes["labels"]) in ATOMIC:
            codes = self._cells(attributes["labels"], [])
            words = self._words(self.pairs(attributes["labels"].attributes).get("names"))
            return self.labels.apply(vector, dict(zip(codes, map(str, words), strict=False)))
        return vector

    def _cells(self, node: Node, classes: list[str]) -> Array:
        """Return an atomic vector's values, with None or NaN for NA, and a factor's as words."""
        if _type(node) == "STR":
            return np.array(self._words(node), object)
        if "factor" in classes:
            levels = self._words(self.pairs(node.attributes)["levels"])
            return np.array([None, *levels], object)[np.ma.filled(node.value, 0)]
        if "integer64" in classes:  # bit64 keeps its bits in doubles
            whole = node.value.view(np.int64)
            is_gap = whole == np.iinfo(np.int64).min
            return np.where(is_gap, np.nan, whole.astype(object)) if is_gap.any() else whole
        return _floats(node.value) if np.ma.is_masked(node.value) else np.asarray(node.value)

    def _matrix(self, cells: Array, sizes: Node, names: Node | None) -> pd.DataFrame:
        return pd.DataFrame(cells.reshape(sizes.value, order="F"), *self._axes(sizes, names))

    def _sparse(self, layout: str, slots: dict[str, Node]) -> SparseMatrix:
        """Return a matrix that is stored by columns (`C`), by rows (`R`) or as triplets (`T`)."""
        shape = tuple(map(int, slots["Dim"].value))
        check_cells(self.path, [(SPARSE_COST, size) for size in shape])
        places = slots["j" if layout == "R" else "i"].value
        cells = _floats(slots["x"].value) if "x" in slots else np.ones(len(places))
        if layout == "T":
            values = sparse.csr_array((cells, (places, slots["j"].value)), shape)
        else:
            compressed = sparse.csr_array if layout == "R" else sparse.csc_array
            values = compressed((cells, places, slots["p"].value), shape)
        values.check_format(full_check=True)
        return SparseMatrix(values, *self._axes(slots["Dim"], slots["Dimnames"]))

    def _axes(self, sizes: Node, names: Node | None) -> list[pd.Index]:
        by_axis = [None, None] if names is None else names.value
        return [self._axis(x, int(size)) for x, size in zip(by_axis, sizes.value, strict=True)]

    def _axis(self, names: Node | None, size: int) -> pd.Index:
        words = [word or "" for word in self._words(names)]
        if words and len(words) != size:
            raise ValueError(f"{len(words):,} names stand for {size:,} values")
        return pd.Index(words, dtype=object) if words else pd.RangeIndex(size)

    def _words(self, node: Node | None) -> list[str | None]:
        if node is None or _type(node) != "STR":
            return []
        return [self._word(string) for string in node.value]

    def _word(self, string: Node) -> str | None:
        flags = string.info.gp
        declared = "utf-8" if flags & UTF8 else "cp1252" if flags & LATIN1 else self.encoding
        return None if string.value is None else _decode(string.value, declared)
