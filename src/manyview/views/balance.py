"""Giving every view the same weight, whatever its width and units, without labels."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from manyview.parts import part
from manyview.views.data import Array, Matrix, View, row_chunks
from manyview.views.projection import principal_axes
from manyview.views.scaling import LIMIT, Summary, reciprocal

MAX_COMPONENTS = 64
LIFT = 2.0  # over the effective dimension
SKEWED = 0.2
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
class Normaliser:
    """Fills gaps, then takes counts to square roots at unit length. In any other view, skewed
    features are rooted and all are scaled to unit variance. Sparse rows stay sparse."""

    fill: Array
    rooted: Array
    factor: Array | None

    @classmethod
    def fit(cls, view: View) -> Self:
        """Learn from rows that all have the view."""
        summary = Summary.of(view)
        if is_counts(view, summary):
            return cls(summary.mean, np.ones(view.width, bool), None)
        inverse = reciprocal(summary.std, summary.varies)
        chunks = (view.dense(rows) for rows in row_chunks(len(view.present), view.width))
        cubes = sum(np.nansum(((x - summary.mean) * inverse) ** 3, axis=0) for x in chunks)
        by_chance = 2 * (6 / len(view.present)) ** 0.5
        rooted = (cubes / len(view.present) > SKEWED + by_chance) & (summary.low >= 0)
        shaped = Summary.of(replace(view, values=_root(view.values, rooted)))
        return cls(summary.mean, rooted, reciprocal(shaped.std, shaped.varies))

    def __call__(self, values: Matrix) -> Matrix:
        shaped = _root(fill_gaps(values, self.fill), self.rooted)
        return unit_rows(shaped) if self.factor is None else scale(shaped, self.factor)


@part
class Balancer:
    """Maps a view to at most 64 principal components, and its rows onto a sphere.

    The strongest components are damped, so that one or two do not decide every distance, and so
    are those at the level of the noise. In many dimensions a row's direction says more than its
    length. In few, the length is needed too, so rows are first lifted by a constant coordinate.
    """

    normalise: Normaliser
    mean: Array
    axes: Array
    lift: float

    @classmethod
    def fit(cls, view: View, rng: np.random.Generator) -> Self:
        view = view.take(np.sort(rng.permutation(np.flatnonzero(view.present))[:MAX_FIT_ROWS]))
        normalise = Normaliser.fit(view)
        mean, axes, variance = principal_axes(normalise(view.values), MAX_COMPONENTS, rng)
        variance = variance + 1e-12
        weights = (variance + max(variance[:10][-1], 20 * variance[-1])) ** -0.5
        if len(variance) > 16:  # only then is the weakest component likely to be mere noise
            weights *= 1 - 0.7 * variance[-1] / variance
        axes = axes * np.sqrt(weights / (weights @ variance))  # rows have a mean square length of 1
        return cls(normalise, mean, axes, float(LIFT * np.square(variance / variance.sum()).sum()))

    def __call__(self, view: View) -> Array:
        """Coordinates with a mean square of 1, for a network."""
        return self.on_sphere(view) * (self.axes.shape[1] + 1) ** 0.5

    def on_sphere(self, view: View) -> Array:
        """Rows of length 1, or of zeros where the view is missing."""
        return self.lifted(self.components(view)) * view.present[:, None]

    def components(self, view: View) -> Array:
        scores = self.normalise(view.values) @ self.axes - self.mean @ self.axes
        return np.where(view.present[:, None], scores.clip(-LIMIT, LIMIT), 0)

    def lifted(self, components: Array) -> Array:
        return unit_rows(np.pad(components, ((0, 0), (0, 1)), constant_values=self.lift))


def _root(values: Matrix, rooted: Array) -> Matrix:
    """Square roots of the marked columns."""
    if isinstance(values, np.ndarray):
        return np.where(rooted, np.sqrt(values.clip(0)), values)
    result = values.copy()
    result.data = _root(values.data, rooted[values.indices])
    return result
