"""The one validator: it makes a checked `View` of an array, a sparse matrix or a DataFrame."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.kinds import infer_kind
from manyview.data.matrices import Array, Matrix, blocks, count_gaps, is_on_disk, map_rows
from manyview.data.views import TO_READER, View, as_word
from manyview.messages import InputError, Option

# A column of numbers and words is a set of categories, such as the stages 1, 2, 3a and 3b,
# only if it has few distinct numbers and its words are more than a stray one.
MAX_NUMBERED_CATEGORIES = 10
STRAY_SHARE = 0.05
MAX_STRAY_WORDS = 3  # distinct ones, such as `haemolysed`, however often they stand among numbers


def make_view(name: str, block: Any, features: Iterable[str] | None = None) -> View:
    """Check one block of values. A row that is all NaN, or all masked, lacks this view."""
    if isinstance(block, pd.Series):
        block = block.to_frame()
    if isinstance(block, pd.DataFrame):
        values, categories = _frame_values(name, block)
        names = column_names(block)
        samples = block.index
        kinds = _kinds(block, categories)
    else:
        values = as_matrix(block)
        categories = {}
        kinds = {}
        names = None if features is None else distinct(features)
        samples = pd.RangeIndex(1, values.shape[0] + 1)
    if 0 in values.shape:
        raise InputError(f"View {name!r} is empty: its shape is {values.shape}.")
    view = View(name, values, has_values(values), names, categories, kinds=kinds)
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
    if isinstance(block, np.ma.MaskedArray):
        block = np.ma.filled(block.astype(float), np.nan)
    try:
        values = check_array(
            block, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite=False
        )
    except ValueError as error:
        raise InputError(str(error)) from error
    return sparse.csr_array(values) if sparse.issparse(values) else values


def column_names(table: Any) -> tuple[str, ...] | None:
    """Return a table's column names, made distinct, or None if they are mere positions."""
    if not isinstance(table, pd.DataFrame) or table.columns.equals(pd.RangeIndex(table.shape[1])):
        return None
    return distinct(
        ":".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table.columns
    )


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Keep repeated names apart, as pandas does: `a`, `a.1`, `a.2`."""
    names = list(names)
    taken = set(names)
    repeats = Counter[str]()
    for j, name in enumerate(names):
        if name in repeats:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            names[j] = f"{name}.{repeats[name]}"
        repeats[name] += 1
    return tuple(names)


def blank_unused(frame: pd.DataFrame, needed: Collection[str]) -> pd.DataFrame:
    """Empty the columns that could hold a fault, and are not among a model's `needed` features.

    A table that has none of those features is left alone, as it may be matched by position.
    """
    names = column_names(frame) or ()
    unused = [
        j
        for j, name in enumerate(names)
        if name not in needed and name.partition(":")[2] not in needed
    ]
    if len(unused) in (0, len(names)):
        return frame
    dtypes = frame.dtypes.tolist()
    floats = [j for j in unused if dtypes[j].kind == "f"]
    is_infinite = np.isinf(frame.iloc[:, floats].to_numpy(float, na_value=np.nan)).any(axis=0)
    others = [j for j in unused if dtypes[j].kind not in "biuf"]
    frame = frame.copy(deep=False)
    for j in (*others, *compress(floats, is_infinite)):
        frame.isetitem(j, np.full(len(frame), np.nan))
    return frame


def has_values(values: Matrix) -> Array:
    """Return (n,) whether each row holds anything but NaN."""
    return count_gaps(values) < values.shape[1]


def _frame_values(name: str, frame: pd.DataFrame) -> tuple[Matrix, dict[int, tuple[str, ...]]]:
    """Return a table's values as numbers, and the words of each column of codes."""
    if {getattr(dtype, "fill_value", None) for dtype in frame.dtypes} == {0}:  # pandas' sparse type
        return as_matrix(frame.sparse.to_coo()), {}
    others = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    categories = {}
    if others:
        frame = frame.copy(deep=False)
    for j in others:
        numbers, words = _column_values(name, frame.iloc[:, j])
        frame.isetitem(j, numbers)
        if words:
            categories[j] = words
    single = all(dtype == np.float32 for dtype in frame.dtypes)
    return frame.to_numpy(np.float32 if single else np.float64, na_value=np.nan), categories


def _kinds(frame: pd.DataFrame, categories: dict[int, tuple[str, ...]]) -> dict[int, str]:
    """Infer the kind of each column of words, unless it has pandas' type `category`."""
    kinds = {
        j: infer_kind(str(frame.columns[j]), words, frame.iloc[:, j].count())
        for j, words in categories.items()
        if not isinstance(frame.iloc[:, j].dtype, pd.CategoricalDtype)
    }
    return {j: kind for j, kind in kinds.items() if kind != "category"}


def _column_values(view: str, column: pd.Series) -> tuple[Array, tuple[str, ...]]:
    """Return a column's numbers, or else its codes and the words that they stand for."""
    if column.dtype.kind == "M":
        column = column.astype(object).map(str, na_action="ignore")
    if column.dtype.kind in "mc":
        raise InputError(
            f"View {view!r}, column {column.name!r} holds {column.dtype} values. "
            "Turn them into real numbers, such as an age in days, or drop the column."
        )
    if blanks := {x for x in column.tolist() if isinstance(x, str) and not x.strip()}:
        column = column.mask(column.isin(blanks))
    if not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
        is_word = (numbers.isna() & column.notna()).to_numpy()
        if not is_word.any():
            exact = column.astype(object).where(column.notna(), np.nan)  # to_numeric rounds text
            return exact.to_numpy().astype(float), ()
        if _are_stray(column[is_word], numbers.dropna()):
            row = is_word.argmax()
            raise InputError(
                f"View {view!r}, row {str(column.index[row])!r}, column {column.name!r} holds "
                f"{column.iloc[row]!r} among numbers. Correct that cell, or pass ",
                Option("missing", [str(column.iloc[row])]),
                TO_READER,
                " to make it a gap. If the column holds categories, name it in ",
                Option("categorical"),
                ", or give it pandas' type `category`.",
            )
    cells = column.astype(object).map(as_word, na_action="ignore")
    codes, words = pd.factorize(cells, sort=True)
    return np.where(codes < 0, np.nan, codes), tuple(words)


def _are_stray(words: pd.Series, numbers: pd.Series) -> bool:
    """Return whether a column's words are slips among numbers, and not categories."""
    n_distinct = numbers.nunique()
    are_many = n_distinct > MAX_NUMBERED_CATEGORIES
    are_measured = are_many or (n_distinct > max(2, len(numbers) / 2) and (numbers % 1).any())
    if are_measured and words.astype(str).nunique() <= MAX_STRAY_WORDS:
        return True
    is_rare = len(words) <= max(1, STRAY_SHARE * (len(words) + len(numbers)))
    return len(numbers) >= max(len(words), 2) and (is_rare or are_many)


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
