"""Normalising raw counts, row by row. Nothing is fitted, so a row's result is its own."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from manyview.data.matrices import Matrix, as_dense, map_rows
from manyview.data.views import View
from manyview.messages import InputError

MAX_DENSE = 5 * 10**8


def _log1p(counts: Matrix) -> Matrix:
    return np.log1p(counts) if isinstance(counts, np.ndarray) else counts.log1p()


def _logcpm(counts: Matrix) -> Matrix:
    """Return log(1 + counts per million of the row's total)."""
    if isinstance(counts, np.ndarray):
        return np.log1p(1e6 * counts / np.nansum(counts, axis=1, keepdims=True).clip(1e-12))
    measured = sparse.csr_array(
        (np.nan_to_num(counts.data), counts.indices, counts.indptr), counts.shape
    )
    return sparse.csr_array(counts * (1e6 / measured.sum(axis=1).clip(1e-12))[:, None]).log1p()


def _clr(counts: Matrix) -> Matrix:
    """Return log(1 + counts), less its mean in the row. The result has no zeros, so it is dense."""
    logs = np.log1p(as_dense(counts))
    measured = np.isfinite(logs).sum(axis=1, keepdims=True).clip(1)
    return logs - np.nansum(logs, axis=1, keepdims=True) / measured


TRANSFORMS: dict[str, Callable[[Matrix], Matrix]] = {
    "log1p": _log1p,
    "logcpm": _logcpm,
    "clr": _clr,
}


def apply_transform(view: View, name: str | None) -> View:
    """Return the view with its counts normalised by the named transform, if there is one."""
    if name is None:
        return view
    if name == "clr" and sparse.issparse(view.values) and math.prod(view.values.shape) > MAX_DENSE:
        raise InputError(
            f"clr leaves no zeros, and view {view.name!r} is too large to be made dense. Use "
            "logcpm, which keeps it sparse."
        )

    def transformed(counts: Matrix, run: slice) -> Matrix:
        rows, columns = (counts < 0).nonzero()
        columns = columns[view.present[run][rows]]
        if len(columns):
            raise InputError(
                f"View {view.name!r} is transformed by {name}, which needs raw counts, but its "
                f"feature {view.feature_names[columns[0]]!r} has negative values. Give the counts, "
                "or fit without the transform."
            )
        return TRANSFORMS[name](abs(counts))

    return replace(view, values=map_rows(view.values, transformed))
