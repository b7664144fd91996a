"""The base learner `linear`."""

from dataclasses import dataclass

from manyview.arrays import cast
from manyview.data.matrices import Array
from manyview.engine.learners.base import Form, Output


@dataclass(frozen=True, eq=False)
class Linear:
    """x · weights + bias: a ridge, logistic or Cox regression, or a linear discriminant."""

    form: Form
    weights: Array
    bias: Array
    is_least_squares: bool

    def __call__(self, x: Array) -> Output:
        return Output(x @ cast(self.weights, x) + cast(self.bias, x))

    def baseline(self, width: int) -> Array:
        return self.bias[None].astype(float)

    def slopes(self, x: Array, direction: Array) -> Array:
        return direction @ self.weights.T
