"""How well each view of a training row is predicted from the row's other views.

Scores of the outcome cannot see a swap between two samples with one outcome. This can.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array

N_FOLDS = 20  # nearly leaves one out, at the cost of twenty small solves
ROWS_PER_COMPONENT = 4  # with fewer, whitening would magnify noise
NORMAL_FROM = 8  # components. With fewer, an own view's cosine is often low, and proves less.
RIDGE = 1.5  # for each whitened input, most of which predict nothing


@dataclass(frozen=True)
class Mismatch:
    """Log odds that a view is not of the same sample as the others; 0 if it cannot be told.

    Ridge regression predicts each view's principal components from those of the others, for
    subjects that it was not fitted on. The cosine between prediction and view is about normal:
    around its median for a row's own view, and around 0 for another row's.

    Attributes:
        factor: (V, r) whitens the components.
        weights: (V r, V r) predict each view from those of other sources.
        usual, variance: (V,) of the cosine.
        discount: (V,) how far odds against a view count.
    """

    same_source: Array
    factor: Array
    weights: Array
    usual: Array
    variance: Array
    discount: Array

    @classmethod
    def fit(
        cls, components: Array, present: Array, subjects: Array, same_source: Array
    ) -> tuple[Self, Array]:
        """From (V, n, r) components. Also returns the (n, V) odds of these rows, each held out."""
        components = components[..., : max(len(present) // ROWS_PER_COMPONENT, 1)]
        each = zip(components, present.T, strict=True)
        spread = np.array([x[has].std(axis=0) if has.any() else 0 * x[0] for x, has in each])
        factor = 1 / (spread + 0.03 * spread.mean(axis=1, keepdims=True) + 1e-9)
        own = _whitened(components, present, factor)
        x, predicted = own.reshape(len(own), -1), np.zeros_like(own)
        gram = x.T @ x + RIDGE * (x.shape[1] - factor.shape[1] + 1) * np.eye(x.shape[1])
        for rows in (subjects % N_FOLDS == fold for fold in np.unique(subjects % N_FOLDS)):
            weights = _regressions(gram - x[rows].T @ x[rows], same_source)
            predicted[rows] = (x[rows] @ weights).reshape(-1, *factor.shape)

        usual, variance = np.zeros((2, len(factor)))
        for v, rows in enumerate(map(np.flatnonzero, _checkable(present, same_source).T)):
            if len(rows):
                partners = rows, np.roll(rows, len(rows) // 3)
                matched, unmatched = (_cosine(predicted[rows, v], own[r, v]) for r in partners)
                usual[v] = max(np.median(matched), 0)
                variance[v] = (1.5 * np.median(np.abs(matched - usual[v]))) ** 2 + unmatched.var()
        discount = np.minimum(own.any(axis=0).sum(axis=1) / NORMAL_FROM, 1)
        fitted = cls(
            same_source, factor, _regressions(gram, same_source), usual, variance / 2, discount
        )
        return fitted, fitted._odds(predicted, own, present)

    def __call__(self, components: Array, present: Array) -> Array:
        """(n, V) for other rows."""
        own = _whitened(components[..., : self.factor.shape[1]], present, self.factor)
        return self._odds(
            (own.reshape(len(own), -1) @ self.weights).reshape(own.shape), own, present
        )

    def _odds(self, predicted: Array, own: Array, present: Array) -> Array:
        odds = self.usual * (self.usual / 2 - _cosine(predicted, own)) / (self.variance + 1e-3)
        return _checkable(present, self.same_source) * np.where(
            odds > 0, self.discount * odds, odds
        )


def _whitened(components: Array, present: Array, factor: Array) -> Array:
    """(n, V, r), and 0 for a missing view."""
    return np.ascontiguousarray(components.swapaxes(0, 1) * factor * present[..., None], float)


def _checkable(present: Array, same_source: Array) -> Array:
    return present & (present @ ~same_source)


def _regressions(gram: Array, same_source: Array) -> Array:
    """With P the inverse of the Gram matrix, block b is predicted by the weights -P_:b P_bb⁻¹."""
    precision, weights = np.linalg.inv(gram), np.zeros_like(gram)
    for block in np.unique(same_source, axis=0).repeat(len(gram) // len(same_source), axis=1):
        weights[:, block] = -np.linalg.solve(precision[block][:, block], precision[block]).T
        weights[np.ix_(block, block)] = 0
    return weights


def _cosine(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1) + 1e-12)
