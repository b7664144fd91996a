"""Dense and sparse matrices of any size.

A large one may lie on disk, mapped into memory. What is made from all its rows then goes to disk
too, in temporary files that have no name, so that not even a killed process leaves one behind.
"""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from manyview.messages import InputError, progress

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array
Rows: TypeAlias = Array | slice

CHUNK_CELLS = 2**22
CHUNK_ROWS = 4096
LARGE_CELLS = 2**25  # stored values: 128 MB in float32


def row_chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Return runs of rows that are small enough to make dense, however wide the rows are."""
    size = max(min(CHUNK_CELLS // max(width, 1), CHUNK_ROWS), 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def blocks(values: Matrix) -> Iterator[Matrix]:
    """Return the matrix as one block if it is small, and else as runs of rows."""
    if values.size <= CHUNK_CELLS:
        return iter([values])
    return (values[rows] for rows in row_chunks(values.shape[0], values.size // values.shape[0]))


def as_dense(values: Matrix) -> Array:
    return values if isinstance(values, np.ndarray) else values.toarray()


def count_gaps(values: Matrix) -> Array:
    """Return (n,) how many cells of each row are NaN."""
    if values.size <= CHUNK_CELLS:
        return _count_gaps(values)
    return np.concatenate([_count_gaps(block) for block in blocks(values)])


def _count_gaps(values: Matrix) -> Array:
    if isinstance(values, np.ndarray):
        return np.isnan(values).sum(axis=1)
    gap_rows = np.searchsorted(values.indptr, np.flatnonzero(np.isnan(values.data)), "right") - 1
    return np.bincount(gap_rows, minlength=values.shape[0])


def is_large(n_cells: int) -> bool:
    return n_cells > LARGE_CELLS


def is_on_disk(values: Matrix) -> bool:
    """Return whether a matrix is large, and mapped from a file."""
    base: Any = values if isinstance(values, np.ndarray) else values.data
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, mmap.mmap) and is_large(values.size)


def map_rows(values: Matrix, function: Callable[[Matrix, slice], Matrix]) -> Matrix:
    """Apply a function that treats each row by itself. It is also told which rows it has."""
    if not is_on_disk(values):
        return function(values, slice(None))
    runs = progress(list(row_chunks(*values.shape)), "Preparing")
    return stack_rows(function(values[rows], rows) for rows in runs)


def take_rows(values: Matrix, rows: Rows) -> Matrix:
    """Return `values[rows]`, on disk if the values are and the result is large."""
    if isinstance(rows, slice) or not is_on_disk(values):
        return values[rows]
    rows = np.arange(values.shape[0])[rows]
    if not is_large(len(rows) * values.size // values.shape[0]):
        return values[rows]
    runs = progress(list(row_chunks(len(rows), values.shape[1])), "Arranging")
    return stack_rows(values[rows[run]] for run in runs)


def stack_rows(parts: Iterable[Matrix]) -> Matrix:
    """Stack runs of rows of one type into one matrix, which is on disk if it is large."""
    parts = iter(parts)
    in_memory = []
    n_cells = 0
    for part in parts:
        in_memory.append(part)
        n_cells += part.size
        if is_large(n_cells):
            break
    width = in_memory[0].shape[1]
    dtype = in_memory[0].dtype
    is_dense = isinstance(in_memory[0], np.ndarray)
    if not is_large(n_cells):
        return (
            np.vstack(in_memory) if is_dense else sparse.csr_array(sparse.vstack(in_memory, "csr"))
        )
    released = (in_memory.pop(0) for _ in range(len(in_memory)))  # each is freed once written
    parts = chain(released, parts)
    if is_dense:
        return _spooled(parts, dtype).reshape(-1, width)
    return _spooled_csr(parts, width, dtype)


def _spooled_csr(parts: Iterable[sparse.csr_array], width: int, dtype: DTypeLike) -> Matrix:
    values = _Spool(dtype)
    columns = _Spool(np.int32)
    sizes = [np.zeros(1, np.int64)]
    for part in parts:
        part.sum_duplicates()
        values.add(part.data)
        columns.add(part.indices)
        sizes.append(np.diff(part.indptr))
    starts = np.concatenate(sizes).cumsum()
    indices = columns.mapped()
    if starts[-1] > np.iinfo(np.int32).max:  # SciPy wants one type for both, and would copy
        indices = _spooled(np.array_split(indices, len(indices) // CHUNK_CELLS), np.int64)
    stored = values.mapped(), indices, starts.astype(indices.dtype)
    return sparse.csr_array(stored, (len(starts) - 1, width))


class _Spool:
    """A nameless temporary file, to which values are added until it is mapped into memory."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def add(self, values: Array) -> None:
        try:
            np.ascontiguousarray(values, self.dtype).tofile(self.file)
        except OSError as error:
            raise InputError(
                f"{tempfile.gettempdir()} has no room for a working copy of the data ({error}). "
                "Set TMPDIR to a folder on a larger disk."
            ) from error

    def mapped(self) -> Array:
        with self.file:
            return np.asarray(np.memmap(self.file, self.dtype, "r+"))


def _spooled(parts: Iterable[Array], dtype: DTypeLike) -> Array:
    spool = _Spool(dtype)
    for part in parts:
        spool.add(part)
    return spool.mapped()


def take_columns(values: Matrix, columns: Array, fill: float) -> Matrix:
    """Return columns by position, with `fill` where the position is -1."""
    if isinstance(values, np.ndarray):
        return np.where(columns < 0, fill, values[:, columns])
    gaps = sparse.csr_array(np.full((values.shape[0], 1), fill, float))
    return sparse.hstack([values, gaps], format="csr")[:, columns]
