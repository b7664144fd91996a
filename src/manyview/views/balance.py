"""Giving every view the same weight, whatever its width and units, without labels."""

from typing import Self

import numpy as np
from scipy import sparse

from manyview.parts import part
from manyview.views.data import Array, Matrix, View
from manyview.views.projection import principal_axes
from manyview.views.scaling import LIMIT, Summary, reciprocal

MAX_COMPONENTS = 64
MAX_FIT_ROWS = 5000


def is_counts(view: View, summary: Summary) -> bool:
    """Whether a view looks like word or read counts: never negative, and mostly zero."""
    sample = view.dense(np.flatnonzero(view.present)[:200])
    return bool(summary.low.min() >= 0 and (sample == 0).sum() > np.isfinite(sample).sum() / 2)


def unit_rows(values: Matrix) -> Matrix:
    """Rows at length 1. A row of zeros stays so."""
    length = np.sqrt((values * values).sum(axis=1))
    return scale(values, reciprocal(length, length > 1e-12)[:, None])


def scale(values: Matrix, factor: Array) -> Matrix:
    product = values * factor
    return product if isinstance(product, np.ndarray) else sparse.csr_array(product)


def fill_gaps(values: Matrix, fill: Array) -> Matrix:
    if isinstance(values, np.ndarray):
        return np.where(np.isnan(values), fill, values)
    filled = values.astype(float)
    filled.data = np.where(np.isnan(filled.data), fill[filled.indices], filled.data)
    return filled


@part
class Balancer:
    """Maps a view to at most 64 principal components, with every row at the same length.

    Counts are first taken to square roots at unit length; anything else is z-scored.
    The components have a mean square of 1.
    """

    fill: Array
    factor: Array | None
    mean: Array
    axes: Array

    @classmethod
    def fit(cls, view: View, rng: np.random.Generator) -> Self:
        summary = Summary.of(view)
        factor = None if is_counts(view, summary) else reciprocal(summary.std, summary.varies)
        rows = np.sort(rng.permutation(np.flatnonzero(view.present))[:MAX_FIT_ROWS])
        values = _normalise(view.values[rows], summary.mean, factor)
        mean, axes, _ = principal_axes(values, MAX_COMPONENTS, rng)
        return cls(summary.mean, factor, mean, axes)

    def __call__(self, view: View) -> Array:
        scores = _normalise(view.values, self.fill, self.factor) @ self.axes - self.mean @ self.axes
        scores[~view.present] = 0
        return unit_rows(scores.clip(-LIMIT, LIMIT)) * self.axes.shape[1] ** 0.5


def _normalise(values: Matrix, fill: Array, factor: Array | None) -> Matrix:
    filled = fill_gaps(values, fill)
    return unit_rows(abs(filled) ** 0.5) if factor is None else scale(filled, factor)
