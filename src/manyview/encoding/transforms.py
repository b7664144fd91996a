"""Normalising raw counts, or proportions, row by row. A row's result is its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy import sparse

from manyview.data.matrices import Matrix, as_dense, map_rows
from manyview.data.views import View
from manyview.encoding.constants import SAMPLED_ROWS
from manyview.encoding.steps import positive_values
from manyview.encoding.summary import sample_rows
from manyview.messages import InputError

MAX_DENSE = 5 * 10**8  # cells: 4 GB
READ_WHOLE_ROW = ("logcpm", "clr")  # the transforms in which every feature affects the others
WHOLES = (1, 100)  # what proportions sum to
ROUNDING = 0.02  # by which share of the whole a sum of rounded proportions may miss it
LEAST_PERCENT = 80  # of the usual row, for `log1p`: small measurements are no percentages
LEAST_PSEUDO_COUNT = 1e-8  # of the whole. Smaller proportions are the dust of an estimation.


@dataclass(frozen=True)
class PseudoCount:
    """What `log1p` and `clr` add before the logarithm. `logcpm` is the same on any scale.

    Attributes:
        size: 1 for counts. Beside proportions that would drown every value, so they get half the
            smallest in training.
        scale: what the training values were, if that was plain.
        total: the usual sum of a row of proportions.
    """

    size: float = 1.0
    scale: Literal["counts", "proportions"] | None = None
    total: float = 1.0

    @classmethod
    def fit(cls, view: View) -> Self:
        """Tell counts from proportions or percentages, by a view's raw training values."""
        if view.transform not in ("log1p", "clr"):
            return cls()
        rows = _positive_sample(view)
        if not (rows.data % 1).any():
            return cls(scale="counts")
        totals = rows.sum(axis=1)
        usual, most = np.quantile(totals[totals > 0], [0.5, 0.95])
        # A row may sum to less than the whole, since rare parts may have been left out.
        is_share = most <= 1 + ROUNDING
        is_large_enough = view.transform == "clr" or usual >= LEAST_PERCENT
        is_percentage = most <= 100 * (1 + ROUNDING) and is_large_enough
        if not (is_share or is_percentage):
            return cls()
        size = max(float(rows.data.min()) / 2, LEAST_PSEUDO_COUNT * float(usual))
        return cls(size, "proportions", float(usual))

    def in_units(self, values: Matrix, name: str) -> Matrix:
        """Return values as multiples of the pseudo-count, so that a transform can add 1.

        For `clr`, each row of proportions is first given the usual sum. It may then come as
        percentages or counts too.
        """
        if self.scale != "proportions":
            return values
        if name != "clr":
            return values / self.size
        values = as_dense(values)
        totals = np.nansum(values, axis=1, keepdims=True)
        return values / np.where(totals > 0, totals, 1) * (self.total / self.size)

    def refuse_proportions(self, view: View, name: str) -> None:
        """Stop if most rows are proportions, where training had counts, which they cannot tell."""
        if self.scale != "counts" or not view.present.any():
            return
        rows = _positive_sample(view)
        sums_to_whole = np.isclose(rows.sum(axis=1)[:, None], WHOLES, ROUNDING).any(axis=1)
        fractions = sparse.csr_array((rows.data % 1 > 0, rows.indices, rows.indptr), rows.shape)
        is_fractional = fractions.sum(axis=1) > np.diff(rows.indptr) / 2
        if np.mean(sums_to_whole & is_fractional) > 0.5:
            raise InputError(
                f"View {view.name!r} holds proportions, but the model learnt {name} of counts. "
                "Give the counts, or fit on proportions."
            )


ONE_COUNT = PseudoCount()


def _positive_sample(view: View) -> sparse.csr_array:
    return positive_values(sample_rows(view, SAMPLED_ROWS).values)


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


def apply_transform(view: View, name: str | None, pseudo_count: PseudoCount = ONE_COUNT) -> View:
    """Return the view with its counts normalised by the named transform, if there is one."""
    if name is None:
        return view
    if name == "clr" and sparse.issparse(view.values) and math.prod(view.values.shape) > MAX_DENSE:
        raise InputError(
            f"clr leaves no zeros, and view {view.name!r} is too large to be made dense. Use "
            "logcpm, which keeps it sparse."
        )
    pseudo_count.refuse_proportions(view, name)

    def transformed(counts: Matrix, run: slice) -> Matrix:
        rows, columns = (counts < 0).nonzero()
        columns = columns[view.present[run][rows]]
        if len(columns):
            raise InputError(
                f"View {view.name!r} is transformed by {name}, which needs raw counts, but its "
                f"feature {view.feature_names[columns[0]]!r} has negative values. Give the counts, "
                "or fit without the transform."
            )
        return TRANSFORMS[name](pseudo_count.in_units(abs(counts), name))

    return replace(view, values=map_rows(view.values, transformed))
