"""The base learner `network`."""

from dataclasses import dataclass

import numpy as np

from manyview.arrays import cast
from manyview.data.matrices import Array
from manyview.engine.learners.base import PATH, Form, Output


@dataclass(frozen=True, eq=False)
class Network:
    """max(x · first + first_bias, 0) · last + last_bias."""

    is_least_squares = False

    form: Form
    first: Array
    first_bias: Array
    last: Array
    last_bias: Array

    def __call__(self, x: Array) -> Output:
        hidden = np.maximum(x @ cast(self.first, x) + cast(self.first_bias, x), 0)
        return Output(hidden @ cast(self.last, x) + cast(self.last_bias, x))

    def baseline(self, width: int) -> Array:
        return self(np.zeros((1, width))).values

    def slopes(self, x: Array, direction: Array) -> Array:
        """Integrate the gradient on the way from the mean (Sundararajan et al., 2017)."""
        inputs = x @ self.first
        share_active = sum(weight * (t * inputs + self.first_bias > 0) for t, weight in PATH)
        return (share_active * (direction @ self.last.T)) @ self.first.T
