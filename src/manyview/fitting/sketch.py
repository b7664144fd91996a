"""A few numbers for each row, between which distances are about those between the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.data.matrices import Array, as_dense, row_chunks, stack_rows
from manyview.data.sampling import subsample
from manyview.data.views import View

N_DIMENSIONS = 32  # keep a distance to within about an eighth (Johnson and Lindenstrauss, 1984)
MAX_COLUMNS = 256  # of one view: more would not change the distances
MAX_ROWS = 500  # suffice for a column's mean and spread
MAX_INDICATORS = 16  # of one column of words; further words share them
MAX_DEVIATIONS = 5.0  # so that one wild cell does not decide a distance


@dataclass(frozen=True, eq=False)
class ScaledView:
    """Some columns of a view as it was read: numbers standardised, and words as indicators.

    Attributes:
        numbers, words: the positions of the columns of each kind.
        mean, scale: of each column of numbers.
    """

    view: View
    numbers: Array
    words: Array
    mean: Array
    scale: Array

    @classmethod
    def fit(cls, view: View) -> Self:
        """Choose the columns, and learn their scales from a sample of the rows."""
        columns = subsample(view.width, MAX_COLUMNS)
        is_word = np.isin(columns, list(view.categories))
        numbers = columns[~is_word]
        cells = read_cells(view, subsample(np.flatnonzero(view.present), MAX_ROWS), numbers)
        counts = np.isfinite(cells).sum(axis=0).clip(min=1)
        mean = np.nansum(cells, axis=0) / counts
        scale = np.sqrt(np.nansum(np.square(cells - mean), axis=0) / counts)
        return cls(view, numbers, columns[is_word], mean, np.where(scale > 0, scale, 1))

    @property
    def n_indicators(self) -> list[int]:
        return [min(len(self.view.categories[j]), MAX_INDICATORS) for j in self.words]

    @property
    def width(self) -> int:
        return len(self.numbers) + sum(self.n_indicators)

    def without(self, column: int) -> Self:
        """Return the same without one column, given by its position in the view."""
        is_kept = self.numbers != column
        return replace(
            self,
            numbers=self.numbers[is_kept],
            words=self.words[self.words != column],
            mean=self.mean[is_kept],
            scale=self.scale[is_kept],
        )

    def __call__(self, rows: Array) -> Array:
        """Return (rows, width), with 0 for a gap."""
        scaled = (read_cells(self.view, rows, self.numbers) - self.mean) / self.scale
        parts = [np.where(np.isnan(scaled), 0, scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS))]
        if len(self.words):
            codes = read_cells(self.view, rows, self.words)
            for column, count in zip(codes.T, self.n_indicators, strict=True):
                parts.append(column[:, None] % count == np.arange(count))
        return np.hstack(parts)


def read_cells(view: View, rows: Array, columns: Array) -> Array:
    """Return a float64 copy of some cells, and of no others; NaN where the view is missing."""
    if isinstance(view.values, np.ndarray):
        cells = view.values[np.ix_(rows, columns)]
    else:
        cells = as_dense(view.values[rows][:, columns])
    return np.where(view.present[rows, None], cells.astype(float), np.nan)


def count_values(cells: Array) -> Array:
    """Return (d,) how many distinct values each column has, not counting gaps; at least 1."""
    return 1 + (np.diff(np.sort(cells, axis=0), axis=0) > 0).sum(axis=0)


def sketch(views: Sequence[ScaledView], rows: Array) -> Array:
    """Return (rows, at most `N_DIMENSIONS`) a random projection that is the same at every call.

    It is a rotation where the views have no more columns than that. A large one lies on disk.
    """
    width = sum(view.width for view in views)
    directions = np.random.default_rng(0).normal(size=(width, min(width, N_DIMENSIONS)))
    basis = np.linalg.qr(directions)[0]
    runs = (np.hstack([view(rows[run]) for view in views]) for run in row_chunks(len(rows), width))
    return as_dense(stack_rows((run @ basis).astype(np.float32) for run in runs))
