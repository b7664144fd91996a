"""The chain of fitted steps through which every estimator sees a view."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array, Matrix, as_dense
from manyview.data.views import View
from manyview.encoding.steps import PerTotal, Select

Step: TypeAlias = Callable[[Matrix], Matrix]

FEW_CELLS = 2**13  # up to here, making a sparse matrix at each step costs more than the zeros do


@dataclass(frozen=True, eq=False)
class Chain:
    """Takes a view's encoded features to finite, dense numbers. `recipes` fits such chains.

    Attributes:
        absent: the result for a row that lacks the view.
    """

    steps: tuple[Step, ...]
    absent: Array

    @property
    def width(self) -> int:
        return len(self.absent)

    @property
    def columns(self) -> Array | None:
        """The positions of the features that it keeps; None if it keeps them all."""
        return next((x.columns for x in self.steps if isinstance(x, Select | PerTotal)), None)

    def __call__(self, view: View) -> Array:
        """Return the view as (n, width) numbers in float64."""
        if sparse.issparse(view.values) and math.prod(view.values.shape) <= FEW_CELLS:
            view = replace(view, values=as_dense(view.values))
        if view.present.all():
            return np.array(as_dense(apply_steps(self.steps, view.values)), float, order="C")
        result = np.tile(self.absent, (len(view.present), 1))
        result[view.present] = as_dense(apply_steps(self.steps, view.measured()))
        return result


def apply_steps(steps: Iterable[Step], values: Matrix) -> Matrix:
    for step in steps:
        values = step(values)
    return values
