"""From a view's scaled form back to its own features."""

from dataclasses import replace
from typing import Self

import numpy as np

from manyview.parts import part
from manyview.views.balance import Balancer, fill_gaps
from manyview.views.data import Array, View
from manyview.views.scaling import Scaler, Summary

MAX_FIT_ROWS = 5000


@part
class Restorer:
    """A linear map back to the features, kept within their training range.

    Balancing forgets each row's length and has no inverse, so the map is fitted by least
    squares. A plain scaler has one, and `weights` is then its diagonal.
    """

    weights: Array
    offset: Array
    low: Array
    high: Array

    @classmethod
    def fit(cls, view: View, scaler: Scaler | Balancer, rng: np.random.Generator) -> Self:
        summary = Summary.of(view)
        if isinstance(scaler, Scaler):
            offset = scaler.invert(np.zeros(view.width))
            weights = scaler.invert(np.ones(view.width)) - offset
            return cls(weights, offset, summary.low, summary.high)
        rows = rng.permutation(np.flatnonzero(view.present))[:MAX_FIT_ROWS]
        values = fill_gaps(view.values[rows], summary.mean)
        design = np.pad(scaler(view.take(rows)), ((0, 0), (0, 1)), constant_values=1)
        solution = np.linalg.pinv(design) @ values
        return cls(solution[:-1], solution[-1], summary.low, summary.high)

    def complete(self, view: View, scaled: Array) -> View:
        """The view with all that it lacks filled in from `scaled` estimates."""
        restored = scaled @ self.weights if self.weights.ndim == 2 else scaled * self.weights
        values = view.dense()
        values = np.where(
            np.isnan(values), (restored + self.offset).clip(self.low, self.high), values
        )
        return replace(view, values=values, present=np.ones(len(values), bool))
