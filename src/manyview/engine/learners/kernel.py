"""The base learner `kernel`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manyview.arrays import cast
from manyview.data.matrices import Array
from manyview.engine.learners.base import PATH, Form, Output
from manyview.memo import Memoising

BLOCK_CELLS, MIN_BLOCK_ROWS = 2**18, 256  # of a kernel: fit in a cache, yet multiply at full speed


@dataclass(frozen=True)
class Shape:
    """The similarity exp(-s / width) at a squared distance s, or exp(-√(s + rounding) / width).

    The second, Laplace's, has a heavy tail, which makes its width matter little.

    Attributes:
        rounding: blunts its cusp, where rounding in float32 would be magnified.
    """

    is_gaussian: bool
    width: float
    rounding: float = 1e-3

    def __call__(self, squares: Array) -> Array:
        return self.in_place(squares.copy(order="K"))

    def in_place(self, squares: Array) -> Array:
        """Return the similarities, which take the place of the squared distances."""
        if not self.is_gaussian:
            squares += self.rounding
            np.sqrt(squares, out=squares)
        squares *= -1 / self.width
        return np.exp(squares, out=squares)

    def slope(self, squares: Array) -> Array:
        """Return the derivative with respect to s."""
        inner = 1 if self.is_gaussian else 0.5 / np.sqrt(squares + self.rounding)
        return self(squares) * inner / -self.width


@dataclass(frozen=True, eq=False)
class Kernel(Memoising):
    """A weighted sum of similarities to landmarks, which says nothing far from all of them.

    Attributes:
        landmarks: (m, d) in the units of the stretched features.
        stretch: (d,) multiplies each feature by its relevance; or None.
    """

    is_least_squares = True

    form: Form
    shape: Shape
    landmarks: Array
    weights: Array
    stretch: Array | None = None

    def __call__(self, x: Array) -> Output:
        weights = cast(self.weights, x)
        estimates, nearness = [], []
        landmarks, lengths = self._in_float64 if x.dtype == float else (self.landmarks, None)
        for squares in squared_distances(self._stretched(x), cast(landmarks, x), lengths):
            similarity = self.shape.in_place(squares)
            estimates.append(similarity @ weights)
            nearness.append(similarity.max(axis=1))
        return Output(np.concatenate(estimates), np.concatenate(nearness))

    def baseline(self, width: int) -> Array:
        return self(np.zeros((1, width))).values

    def slopes(self, x: Array, direction: Array) -> Array:
        """Integrate the gradient on the way from the mean (Sundararajan et al., 2017)."""
        return np.sum([weight * self.gradient(t * x, direction) for t, weight in PATH], axis=0)

    def gradient(self, x: Array, direction: Array) -> Array:
        """Return (n, d) the gradient of the output along an (n, outputs) direction."""
        landmarks = cast(self.landmarks, x)
        x = self._stretched(x)
        squares = np.concatenate(list(squared_distances(x, landmarks)))
        pulls = 2 * self.shape.slope(squares) * cast(direction @ self.weights.T, x)
        return self._stretched(pulls.sum(axis=1, keepdims=True) * x - pulls @ landmarks)

    @cached_property
    def _in_float64(self) -> tuple[Array, Array | None]:
        """The landmarks as prediction takes them, and their squared lengths."""
        landmarks = np.asarray(self.landmarks, float)
        return landmarks, np.einsum("ij,ij->i", landmarks, landmarks)

    def _stretched(self, x: Array) -> Array:
        return x if self.stretch is None else x * cast(self.stretch, x)


def squared_distances(
    rows: Array, landmarks: Array, of_landmarks: Array | None = None
) -> Iterator[Array]:
    """Yield ‖row - landmark‖², for runs of rows that stay in the cache.

    `of_landmarks` are the landmarks' squared lengths, if they are known.
    """
    if of_landmarks is None:
        of_landmarks = np.einsum("ij,ij->i", landmarks, landmarks)
    size = max(BLOCK_CELLS // len(landmarks), MIN_BLOCK_ROWS)
    for start in range(0, max(len(rows), 1), size):
        run = rows[start : start + size]
        squares = (-2 * run) @ landmarks.T
        squares += of_landmarks
        squares += np.einsum("ij,ij->i", run, run)[:, None]
        yield np.maximum(squares, 0, out=squares)
