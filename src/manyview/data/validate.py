"""The one validator: it makes a checked `View` of an array, a sparse matrix or a DataFrame."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.cells import Cells
from manyview.data.classes import usual_spellings
from manyview.data.dates import undo_swap
from manyview.data.inference import infer_kind
from manyview.data.kinds import DATES
from manyview.data.matrices import Array, Matrix, blocks, count_gaps, is_on_disk, map_rows
from manyview.data.raw import FrameTable, RawTable, blanked, distinct, header_names
from manyview.data.views import TO_READER, View
from manyview.messages import InputError, Option, listing, notify


def make_view(name: str, block: Any, features: Iterable[str] | None = None) -> View:
    """Check one block of values. A row that is all NaN, or all masked, lacks this view."""
    if isinstance(block, pd.Series):
        block = block.to_frame()
    if isinstance(block, pd.DataFrame):
        return raw_view(name, RawTable.of(block), {})
    values = as_matrix(block)
    view = View(name, values, has_values(values), None if features is None else distinct(features))
    return _checked(view, pd.RangeIndex(1, values.shape[0] + 1))


def raw_view(name: str, table: RawTable, kinds: Mapping[int, str]) -> View:
    """Check a table. The kind of a column of words is inferred, unless `kinds` has its position.

    A column of pandas' type `category` stays as it was typed. In any other, categories that differ
    in spelling alone become one.
    """
    features, dtypes, samples = table.names, table.dtypes, table.samples
    if isinstance(table, FrameTable) and {getattr(x, "fill_value", None) for x in dtypes} == {0}:
        values = as_matrix(table.frame.sparse.to_coo())  # all are of pandas' sparse type
        return _checked(View(name, values, has_values(values), features), samples)

    of_words = {}
    categories = {}
    word_kinds = {}
    with_limits = []
    for j in (j for j, dtype in enumerate(dtypes) if dtype.kind not in "biuf"):
        cells = _cells(name, table, j)
        is_as_typed = isinstance(dtypes[j], pd.CategoricalDtype)
        kind = kinds.get(j) or ("category" if is_as_typed else infer_kind(cells).value)
        if kind == "number" or not cells.words:
            _refuse_words(name, cells, samples)
            of_words[j] = cells.as_numbers()
            with_limits += [cells.header] if cells.limits else []
            continue
        if kind in DATES:
            cells = _with_days_and_months_as_typed(name, cells)
        elif kind in ("category", "string") and not is_as_typed:
            cells = _in_one_spelling(name, cells)
        of_words[j] = np.where(cells.codes < 0, np.nan, cells.codes)
        categories[j] = tuple(cells.words)
        if kind != "category":
            word_kinds[j] = kind
    if with_limits:
        notify(
            f"View {name!r}: in {listing(with_limits)}, a value below a limit is taken as half of "
            "it, and one above a limit as just above it."
        )
    values = _as_floats(table, of_words)
    view = View(name, values, has_values(values), features, categories, kinds=word_kinds)
    return _checked(view, samples)


def _as_floats(table: RawTable, of_words: Mapping[int, Array]) -> Array:
    """Return a table's numbers, with the given ones for its columns of words."""
    if not of_words:
        is_single = all(dtype == np.float32 for dtype in table.dtypes)
        return table.numbers(slice(None), np.float32 if is_single else np.float64)
    values = np.empty(table.shape, order="F")
    others = [j for j in range(table.shape[1]) if j not in of_words]
    values[:, others] = table.numbers(others, np.float64)
    for j, numbers in of_words.items():
        values[:, j] = numbers
    return values


def _checked(view: View, samples: pd.Index) -> View:
    if 0 in view.values.shape:
        raise InputError(f"View {view.name!r} is empty: its shape is {view.values.shape}.")
    _refuse_infinity(view, samples)
    return view


def as_matrix(block: Any) -> Matrix:
    """Return a block as floats in two dimensions. A sparse one stays sparse."""
    is_table = type(block) in (np.ndarray, np.memmap) and block.ndim == 2 and block.size
    if is_table and block.dtype in (np.float64, np.float32):
        return block
    if is_table and is_on_disk(block):
        return map_rows(block, lambda values, _: as_matrix(np.array(values)))
    from sklearn.utils import check_array  # slow to import, and tables do not need it

    if block is None:
        raise InputError("Expected a table of samples by features, but got None.")
    if isinstance(block, np.matrix):  # as a sparse matrix's `todense` gives
        block = np.asarray(block)
    if isinstance(block, np.ma.MaskedArray):
        block = np.ma.filled(block.astype(float), np.nan)
    try:
        values = check_array(
            block, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite=False
        )
    except ValueError as error:
        raise InputError(str(error)) from error
    return _in_order(sparse.csr_array(values)) if sparse.issparse(values) else values


def _in_order(values: sparse.csr_array) -> sparse.csr_array:
    """Return a matrix whose cells are sorted within each row, as a copy if they were not.

    SciPy would sort them in place later, and so scramble every matrix that shares their indices.
    """
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def column_names(table: Any) -> tuple[str, ...] | None:
    """Return a table's column names, made distinct, or None if they are mere positions."""
    return header_names(table.columns) if isinstance(table, pd.DataFrame) else None


def columns_among(names: Iterable[str], features: Collection[str]) -> list[int]:
    """Return the positions of the columns that are these features, with or without `view:`."""
    return [
        j for j, name in enumerate(names) if name in features or name.partition(":")[2] in features
    ]


def unused_columns(names: tuple[str, ...], needed: Collection[str]) -> list[int]:
    """Return the positions of the columns that are not among a model's `needed` features.

    A table that has none of those features has no such column, as it may be matched by position.
    """
    used = set(columns_among(names, needed))
    return [j for j in range(len(names)) if j not in used] if used else []


def blank_unused(frame: pd.DataFrame, needed: Collection[str]) -> pd.DataFrame:
    """Empty the columns that could hold a fault, and that a model does not read."""
    unused = unused_columns(column_names(frame) or (), needed)
    return blanked(frame, RawTable.of(frame).faulty(unused)) if unused else frame


def has_values(values: Matrix) -> Array:
    """Return (n,) whether each row holds anything but NaN."""
    return count_gaps(values) < values.shape[1]


def _cells(view: str, table: RawTable, column: int) -> Cells:
    header = table.names[column] if table.names else str(column)
    dtype = table.dtypes[column]
    if dtype.kind in "mc":
        raise InputError(
            f"View {view!r}, column {header!r} holds {dtype} values. "
            "Turn them into real numbers, such as an age in days, or drop the column."
        )
    return Cells.of_objects(header, table.objects(column))


def _refuse_words(view: str, cells: Cells, samples: pd.Index) -> None:
    """Refuse a column of numbers that also holds a word with no plain meaning."""
    if not cells.is_other.any():
        return
    row = np.append(cells.is_other, False)[cells.codes].argmax()
    word = cells.words[cells.codes[row]]
    raise InputError(
        f"View {view!r}, row {str(samples[row])!r}, column {cells.header!r} holds {word!r} among "
        "numbers. Correct that cell, or leave it empty. In a file, pass ",
        Option("missing", [word]),
        TO_READER,
        " to make it a gap. If the column holds categories, name it in ",
        Option("categorical"),
        ", or give it pandas' type `category`.",
    )


def _in_one_spelling(view: str, cells: Cells) -> Cells:
    """Write each category as most of its rows do."""
    renamed = usual_spellings(dict(zip(cells.words, cells.counts.tolist(), strict=True)))
    if not renamed:
        return cells
    rare, usual = next(iter(renamed.items()))
    notify(
        f"View {view!r}, column {cells.header!r}: categories that differ in spelling alone are "
        f"one, such as {rare!r} and {usual!r}. To keep them apart, name the column in ",
        Option("categorical"),
        ".",
    )
    return cells.respelt([renamed.get(word, word) for word in cells.words])


def _with_days_and_months_as_typed(view: str, cells: Cells) -> Cells:
    restored = undo_swap(cells.words)
    if restored is None:
        return cells
    notify(
        f"View {view!r}, column {cells.header!r}: a spreadsheet has converted just the dates up to "
        "the 12th, and so swapped their days and months. They are swapped back."
    )
    return cells.respelt(restored)


def _refuse_infinity(view: View, samples: pd.Index) -> None:
    values = view.values
    if not any(np.isinf(x if isinstance(x, np.ndarray) else x.data).any() for x in blocks(values)):
        return
    rows, columns = map_rows(values, lambda x, _: sparse.csr_array(abs(x) == np.inf)).nonzero()
    raise InputError(
        f"View {view.name!r}, row {str(samples[rows[0]])!r}, column "
        f"{view.feature_names[columns[0]]!r} holds infinity. Correct that cell, or mark it as a "
        "gap: make it NaN, or pass ",
        Option("missing", ["inf"]),
        TO_READER,
        ".",
    )
