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
LEAST_SPREAD = 0.03  # of the components' mean, so that whitening does not magnify an empty one
LEAST_VARIANCE = 1e-3  # of the cosine, which bounds the odds where views predict each other exactly
TO_DEVIATION = 1.5  # times the median absolute deviation is about a normal standard deviation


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
        """Learn from the (V, n, r) principal components of the training rows.

        Returns:
            The fitted model, and the (n, V) log odds of these rows, each one held out.
        """
        components = components[..., : max(len(present) // ROWS_PER_COMPONENT, 1)]
        factor = _whitening_factor(components, present)
        observed = _whitened(components, present, factor)
        x = observed.reshape(len(observed), -1)
        n_inputs = x.shape[1] - factor.shape[1]  # the components of all views but one
        gram = x.T @ x + RIDGE * (n_inputs + 1) * np.eye(x.shape[1])

        predicted = np.zeros_like(observed)
        folds = subjects % N_FOLDS
        for fold in np.unique(folds):
            rows = folds == fold
            weights = _regressions(gram - x[rows].T @ x[rows], same_source)
            predicted[rows] = (x[rows] @ weights).reshape(-1, *factor.shape)

        usual, variance = _cosine_distribution(
            predicted, observed, _checkable(present, same_source)
        )
        n_components = observed.any(axis=0).sum(axis=1)
        discount = np.minimum(n_components / NORMAL_FROM, 1)
        fitted = cls(
            same_source, factor, _regressions(gram, same_source), usual, variance, discount
        )
        return fitted, fitted._odds(predicted, observed, present)

    def __call__(self, components: Array, present: Array) -> Array:
        """Return the (n, V) log odds of rows that the model was not fitted on."""
        observed = _whitened(components[..., : self.factor.shape[1]], present, self.factor)
        predicted = observed.reshape(len(observed), -1) @ self.weights
        return self._odds(predicted.reshape(observed.shape), observed, present)

    def _odds(self, predicted: Array, observed: Array, present: Array) -> Array:
        cosine = _cosine(predicted, observed)
        odds = self.usual * (self.usual / 2 - cosine) / (self.variance + LEAST_VARIANCE)
        discounted = np.where(odds > 0, self.discount * odds, odds)
        return _checkable(present, self.same_source) * discounted


def _whitening_factor(components: Array, present: Array) -> Array:
    """Return (V, r) one over each component's deviation, held back where that is tiny."""
    spread = np.zeros_like(components[:, 0])
    for v, has_view in enumerate(present.T):
        if has_view.any():
            spread[v] = components[v][has_view].std(axis=0)
    return 1 / (spread + LEAST_SPREAD * spread.mean(axis=1, keepdims=True) + 1e-9)


def _whitened(components: Array, present: Array, factor: Array) -> Array:
    """Return the (n, V, r) whitened components, which are 0 for a missing view."""
    return np.ascontiguousarray(components.swapaxes(0, 1) * factor * present[..., None], float)


def _checkable(present: Array, same_source: Array) -> Array:
    """Return (n, V) whether a row has the view, and also one from another source."""
    return present & (present @ ~same_source)


def _cosine_distribution(
    predicted: Array, observed: Array, checkable: Array
) -> tuple[Array, Array]:
    """Return each view's median cosine, and the pooled variance for matched and unmatched rows."""
    usual, variance = np.zeros((2, checkable.shape[1]))
    for v, is_checkable in enumerate(checkable.T):
        rows = np.flatnonzero(is_checkable)
        if not len(rows):
            continue
        other_rows = np.roll(rows, len(rows) // 3)
        matched = _cosine(predicted[rows, v], observed[rows, v])
        unmatched = _cosine(predicted[rows, v], observed[other_rows, v])
        usual[v] = max(np.median(matched), 0)
        # The spread is a robust one, since some of the matched rows may be swapped.
        robust_deviation = TO_DEVIATION * np.median(np.abs(matched - usual[v]))
        variance[v] = (robust_deviation**2 + unmatched.var()) / 2
    return usual, variance


def _regressions(gram: Array, same_source: Array) -> Array:
    """Return the weights that predict each source's components from those of the others.

    With P the inverse of the Gram matrix, block b is predicted by the weights -P_:b P_bb⁻¹.
    """
    precision = np.linalg.inv(gram)
    weights = np.zeros_like(gram)
    for block in np.unique(same_source, axis=0).repeat(len(gram) // len(same_source), axis=1):
        weights[:, block] = -np.linalg.solve(precision[block][:, block], precision[block]).T
        weights[np.ix_(block, block)] = 0
    return weights


def _cosine(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1) + 1e-12)
