"""The steps of a preprocessing chain. Each keeps sparse rows sparse, if it maps zero to zero."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array, Matrix, as_dense

Columns = Array | slice


class Elementwise(ABC):
    """A step in which a cell's result depends on its value and its column alone."""

    def __call__(self, values: Matrix) -> Matrix:
        if isinstance(values, np.ndarray):
            return self._map(values, slice(None))
        if self._map(np.zeros(values.shape[1]), slice(None)).any():
            return self._map(values.toarray(), slice(None))
        cells = self._map(values.data, values.indices)
        return sparse.csr_array((cells, values.indices, values.indptr), values.shape)

    @abstractmethod
    def _map(self, cells: Array, columns: Columns) -> Array: ...


@dataclass(frozen=True, eq=False)
class Impute(Elementwise):
    """Puts `fill` in the gaps."""

    fill: Array

    def _map(self, cells: Array, columns: Columns) -> Array:
        is_gap = np.isnan(cells)
        if is_gap.any():
            return np.where(is_gap, self.fill[columns], cells)
        return cells.astype(np.result_type(cells, self.fill), copy=False)


@dataclass(frozen=True, eq=False)
class Clip(Elementwise):
    """Keeps each feature from `low` to `high`."""

    low: Array
    high: Array

    def _map(self, cells: Array, columns: Columns) -> Array:
        return cells.clip(self.low[columns], self.high[columns])


@dataclass(frozen=True, eq=False)
class Scale(Elementwise):
    """Maps x to (x - origin) · factor."""

    origin: Array
    factor: Array

    def _map(self, cells: Array, columns: Columns) -> Array:
        with np.errstate(over="ignore"):  # where a value could overflow, a `Clip` follows
            centred = cells - self.origin[columns]
            return np.multiply(centred, self.factor[columns], out=centred)


@dataclass(frozen=True, eq=False)
class Root(Elementwise):
    """Maps x to √max(x, 0) in the `marked` columns."""

    marked: Array

    def _map(self, cells: Array, columns: Columns) -> Array:
        if not self.marked.any():
            return cells
        roots = np.maximum(cells, 0.0)
        np.sqrt(roots, out=roots)
        return roots if self.marked.all() else np.where(self.marked[columns], roots, cells)


@dataclass(frozen=True, eq=False)
class Log(Elementwise):
    """Maps x to log(1 + x)."""

    def _map(self, cells: Array, columns: Columns) -> Array:
        return np.log1p(cells)


@dataclass(frozen=True, eq=False)
class Unlog(Elementwise):
    """Undoes `Log`."""

    def _map(self, cells: Array, columns: Columns) -> Array:
        return np.expm1(cells)


@dataclass(frozen=True, eq=False)
class Select:
    """Keeps some `columns`."""

    columns: Array

    def __call__(self, values: Matrix) -> Matrix:
        return values[:, self.columns]


@dataclass(frozen=True, eq=False)
class PerTotal:
    """Scales each row's counts to sum to `total`, and keeps some `columns` of them."""

    total: float
    columns: Array

    def __call__(self, values: Matrix) -> Matrix:
        totals = row_totals(values)
        return scale_rows(values[:, self.columns], self.total / np.where(totals > 0, totals, 1))


@dataclass(frozen=True, eq=False)
class CentreRows:
    """Takes each row's mean from it. The result is dense."""

    def __call__(self, values: Matrix) -> Array:
        values = as_dense(values)
        return values - values.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class UnitRows:
    """Maps each row x to x / ‖x‖."""

    def __call__(self, values: Matrix) -> Matrix:
        return unit_rows(values)


@dataclass(frozen=True, eq=False)
class Project:
    """Maps each row x to (x - mean) · axes, without making sparse rows dense on the way."""

    mean: Array
    axes: Array

    def __call__(self, values: Matrix) -> Array:
        return values @ self.axes - self.mean @ self.axes


@dataclass(frozen=True, eq=False)
class Sphere:
    """Maps each row x to radius · (x, lift) / ‖(x, lift)‖.

    In many dimensions a row's direction says more than its length. In few, the length is needed
    too, and the further coordinate keeps it.
    """

    lift: float
    radius: float

    def __call__(self, values: Matrix) -> Array:
        lifted = np.pad(values, ((0, 0), (0, 1)), constant_values=self.lift)
        return self.radius * unit_rows(lifted)


def unit_rows(values: Matrix) -> Matrix:
    """Scale the rows to length 1. A row of zeros stays so."""
    length = np.sqrt((values * values).sum(axis=1))
    return scale_rows(values, np.divide(1, length, out=0 * length, where=length > 1e-12))


def row_totals(counts: Matrix) -> Array:
    """Return (n,) the sum of each row's positive values, without its gaps."""
    if isinstance(counts, np.ndarray):
        return np.fmax(counts, 0).sum(axis=1, dtype=float)
    positive = np.fmax(counts.data, 0), counts.indices, counts.indptr
    return sparse.csr_array(positive, counts.shape).sum(axis=1).astype(float)


def positive_values(values: Matrix) -> sparse.csr_array:
    """Return a copy with the positive values alone, and so without gaps or their codes."""
    rows = sparse.csr_array(values, dtype=float, copy=True)
    rows.data[~(rows.data > 0)] = 0
    rows.eliminate_zeros()
    return rows


def scale_rows(values: Matrix, factor: Array) -> Matrix:
    if isinstance(values, np.ndarray):
        return values * factor[:, None]
    cells = values.data * factor.repeat(np.diff(values.indptr))
    return sparse.csr_array((cells, values.indices, values.indptr), values.shape)
