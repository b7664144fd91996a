"""The protocol of a fitted base learner."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np

from manyview.data.matrices import Array

Form: TypeAlias = Literal["plain", "white", "straight", "raw"]  # as `ViewProjection` gives them

# Gauss-Legendre quadrature on [0, 1], which sums a smooth path to well within a percent.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
PATH = list(zip(((_NODES + 1) / 2).tolist(), (_WEIGHTS / 2).tolist(), strict=True))


@dataclass(frozen=True)
class Output:
    """What a base learner says of n rows.

    Attributes:
        values: (n, outputs).
        nearness: (n,) the similarity of the nearest landmark, from a learner that has some.
    """

    values: Array
    nearness: Array | None = None


class BaseLearner(Protocol):
    """A fitted function of one form of the features."""

    @property
    def form(self) -> Form:
        """The form of the features that it takes."""

    @property
    def is_least_squares(self) -> bool:
        """Whether its output estimates the outcome's targets. If not, it is a predictor."""

    def __call__(self, x: Array) -> Output:
        """Return what it says of (n, d) rows, in their precision."""

    def baseline(self, width: int) -> Array:
        """Return (1, outputs) its output for an average row of so many features."""

    def slopes(self, x: Array, direction: Array) -> Array:
        """Share out how far the output lies from the `baseline`, along an (n, outputs) direction.

        Returns:
            (n, d) mean slopes, which times `x` add up to that. For the form `raw`, which has gaps
            and codes, they are the features' shares themselves.
        """
