"""From a view's scaled form back to its own features."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.chain import Chain, apply_steps
from manyview.encoding.constants import MAX_FIT_ROWS
from manyview.encoding.steps import Impute
from manyview.encoding.summary import Summary


@dataclass(frozen=True, eq=False)
class Restorer:
    """A linear map back to the features, kept within their training range.

    Balancing forgets each row's length and has no inverse, so the map is fitted by least
    squares. A plain scaling has one, and `weights` is then its diagonal.
    """

    weights: Array
    offset: Array
    low: Array
    high: Array

    @classmethod
    def of_scaled(cls, view: View, chain: Chain) -> Self:
        """Return the exact inverse of a chain that only scales."""
        summary = Summary.of(view.measured())
        low, high = apply_steps(chain.steps, np.stack([summary.low, summary.high]))
        weights = summary.span * summary.reciprocal(high - low)
        return cls(weights, summary.low - weights * low, summary.low, summary.high)

    @classmethod
    def of_balanced(cls, view: View, chain: Chain, rng: np.random.Generator) -> Self:
        """Fit the map back from a chain that balances, by least squares."""
        summary = Summary.of(view.measured())
        view = view.take(rng.permutation(np.flatnonzero(view.present))[:MAX_FIT_ROWS])
        design = np.pad(chain(view), ((0, 0), (0, 1)), constant_values=1)
        solution = np.linalg.pinv(design) @ Impute(summary.mean)(view.values)
        return cls(solution[:-1], solution[-1], summary.low, summary.high)

    def complete(self, view: View, scaled: Array) -> View:
        """Return the view with all that it lacks filled in from `scaled` estimates."""
        restored = scaled @ self.weights if self.weights.ndim == 2 else scaled * self.weights
        values = view.dense()
        estimates = (restored + self.offset).clip(self.low, self.high)
        values = np.where(np.isnan(values), estimates, values)
        return replace(view, values=values, present=np.ones(len(values), bool))
