"""Bringing genes' counts to the scale of training: raw, or normalised and logged."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array, Matrix, map_rows
from manyview.data.views import View
from manyview.encoding.constants import MIN_COUNT_WIDTH
from manyview.encoding.counts import LARGEST_LOG, usual_total
from manyview.encoding.steps import Log, Unlog, positive_values, row_totals, scale_rows
from manyview.encoding.summary import sample_rows
from manyview.messages import notify

BASES = (np.e, 2.0, 10.0)  # of the logarithm: Scanpy and Seurat have the first, scran the second
TELLING_ROWS = 50  # are enough to show the scale
ROUNDING = 0.01  # by which a count of 2 may be missed, as its logarithm is undone


@dataclass(frozen=True)
class CountScale:
    """How a view of genes was given in training.

    Attributes:
        base: that of the logarithm in log(1 + normalised counts); None for raw counts.
        total: what the usual row summed to, before any logarithm.
    """

    base: float | None
    total: float

    @classmethod
    def fit(cls, view: View, has_genes: bool) -> Self | None:
        """Return the scale of a view, if it `has_genes`, or if its values show logged counts."""
        if view.categories or view.width < MIN_COUNT_WIDTH:
            return None
        rows = _positive_rows(view)
        if _are_whole(rows):
            return cls(None, usual_total(rows)) if has_genes else None
        base = _base_of(rows)
        if base is None and has_genes and not view.transform:
            base = np.e  # corrected counts are no longer multiples of one
        return None if base is None else cls(base, usual_total(_unlogged(rows, base)))

    def applied_to(self, view: View, columns: Array) -> View:
        """Return a view as raw counts if training had those, and else as logs like training's.

        `columns` are the training features' places in the view, or -1.
        """
        columns = columns[columns >= 0]
        rows = _positive_rows(view)[:, columns]
        if self.base is not None and _are_whole(rows):
            notify(
                f"View {view.name!r} holds raw counts, and the model learnt from log-normalised "
                "ones, so they are normalised alike."
            )
            logs = map_rows(view.values, lambda counts, _: self._logged(counts, columns))
            return replace(view, values=logs)
        if self.base is None and not _are_whole(rows) and (base := _base_of(rows)):
            notify(
                f"View {view.name!r} is log-normalised, and the model learnt from raw counts, so "
                "that is undone."
            )
            return replace(view, values=map_rows(view.values, lambda x, _: _counts(x, base)))
        return view

    def _logged(self, counts: Matrix, columns: Array) -> Matrix:
        assert self.base is not None
        normalised = scale_rows(counts, self.total / row_totals(counts[:, columns]).clip(1))
        return (Log()(normalised) / np.log(self.base)).astype(counts.dtype)


def _positive_rows(view: View) -> sparse.csr_array:
    return positive_values(sample_rows(view, TELLING_ROWS).values)


def _are_whole(rows: sparse.csr_array) -> bool:
    return bool(rows.nnz) and not (rows.data % 1).any()


def _base_of(rows: sparse.csr_array) -> float | None:
    """Return the base in which most rows' two least values are the logs of counts of 1 and 2."""
    if not rows.nnz or rows.data.max() >= LARGEST_LOG:
        return None
    by_row = (np.unique(row)[:2] for row in np.split(rows.data, rows.indptr[1:-1]))
    least = np.array([pair for pair in by_row if len(pair) == 2])
    if not len(least):
        return None

    def miss(pairs: Array) -> float:
        return float(np.median(abs(pairs[:, 1] / pairs[:, 0] - 2)))

    base = min(BASES, key=lambda base: miss(_unlogged(least, base)))
    # Small multiples of a unit, as pixels and proportions are, are nearly their own logarithms.
    return base if miss(_unlogged(least, base)) < min(ROUNDING, miss(least) / 2) else None


def _unlogged(logs: Matrix, base: float) -> Matrix:
    return Unlog()(logs * np.log(base))


def _counts(logs: Matrix, base: float) -> Matrix:
    """Undo the logarithm and the scaling of rows, whose least positive value was a count of 1."""
    normalised = _unlogged(logs, base)
    counts = scale_rows(normalised, _largest_reciprocals(normalised))
    return np.rint(counts).astype(logs.dtype)


def _largest_reciprocals(values: Matrix) -> Array:
    """Return (n,) one over each row's least positive value, or 0 if it has none."""
    reciprocals = positive_values(values)
    reciprocals.data = 1 / reciprocals.data
    return reciprocals.max(axis=1).toarray().ravel()
