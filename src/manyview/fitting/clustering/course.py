"""One smooth course through the rows, such as age or a cycle, and whether it has a break."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats
from scipy.interpolate import BSpline

from manyview.data.matrices import Array
from manyview.encoding.pca import principal_axes

N_AXES = 5  # hold a course's bends, and little of the noise
N_PIECES = 3  # of a cubic spline
N_VERTICES = 200
MOSTLY_NOISE = 0.6  # of an axis's variance, left by the first curve
ROUNDS = 2  # of fitting the curve and projecting the rows on it
ROUND_ENOUGH = 0.25  # the spread of a ring's radii, over their mean; a cloud's is twice that
N_BESIDE = 5  # gaps on each side of an empty stretch, with which it is compared
EMPTY = 0.01  # the level of that test
N_BINS = 24
WINDOWS = (2, 3, 4, 6, 8)  # bins
RCOND = 1e-3  # of the splines' singular values: a piece with next to no rows is not fitted


@dataclass(frozen=True, eq=False)
class Course:
    """A principal curve (Hastie and Stuetzle, 1989).

    Attributes:
        positions: (n,) of the rows along it, by length, from 0 to 1.
    """

    positions: Array

    @classmethod
    def through(cls, rows: Array, slowest: Array, rng: np.random.Generator) -> Self:
        """Fit the curve, starting from the (n, 2) slowest eigenvectors of the rows' graph."""
        mean, axes, _ = principal_axes(rows, N_AXES, rng)
        rows = (rows - mean) @ axes
        radii = np.linalg.norm(slowest, axis=1)
        is_ring = radii.std() < ROUND_ENOUGH * radii.mean()
        positions = stats.rankdata(_angles(slowest) if is_ring else slowest[:, 0]) / len(rows)
        residuals = _residuals(_splines(positions), rows)
        unexplained = residuals.var(axis=0) / rows.var(axis=0).clip(1e-24)
        # Axes of mere noise are left out, or the curve would follow them.
        rows = rows[:, unexplained <= max(MOSTLY_NOISE, unexplained.min())]
        grid = _splines(np.linspace(0, 1, N_VERTICES))
        for _ in range(ROUNDS):
            vertices = grid @ np.linalg.lstsq(_splines(positions), rows, rcond=RCOND)[0]
            steps = np.linalg.norm(np.diff(vertices, axis=0), axis=1)
            lengths = np.concatenate([[0], np.cumsum(steps)]) / max(steps.sum(), 1e-12)
            distances = np.square(vertices).sum(axis=1) - 2 * rows @ vertices.T
            positions = lengths[distances.argmin(axis=1)].clip(0, 1)
        return cls(positions)

    def has_break(self, is_counted: Array, n_errors: float) -> bool:
        """Return whether a stretch has fewer rows than its neighbours imply, by so many errors.

        Without a break the density is log-concave, as even, normal and exponential ones are. So of
        three windows in a row, the middle one has at least the geometric mean of the other two.
        Only the marked rows count, and none beyond the ends.
        """
        if _has_empty_stretch(np.sort(self.positions[is_counted])):
            return True
        is_inner = (self.positions > 0) & (self.positions < self.positions.max())
        inner = self.positions[is_inner & is_counted]
        totals = np.concatenate([[0], np.histogram(inner, N_BINS, (0, 1))[0].cumsum()])
        for width in WINDOWS:
            counts = totals[width:] - totals[:-width] + 0.5
            for step in range(width, (len(counts) + 1) // 2):
                left, middle, right = counts[: -2 * step], counts[step:-step], counts[2 * step :]
                implied = np.sqrt(left * right)
                error = np.sqrt(1 + implied * (1 / left + 1 / right) / 4)
                if (2 * (np.sqrt(implied) - np.sqrt(middle)) > n_errors * error).any():
                    return True
        return False

    def residuals(self, rows: Array) -> Array:
        """Return the rows less their smooth trend along the course."""
        return _residuals(_splines(self.positions, 2 * N_PIECES), rows)


def _has_empty_stretch(positions: Array) -> bool:
    """Return whether a gap between sorted positions is far wider than those beside it.

    This shows a break among too few rows to fill windows.
    """
    spans = positions[N_BESIDE:] - positions[:-N_BESIDE] + 1 / N_VERTICES
    gaps = np.diff(positions)[N_BESIDE:-N_BESIDE]
    beside = 2 * np.maximum(spans[: len(gaps)], spans[N_BESIDE + 1 :])
    chances = (1 + gaps / beside) ** (-2 * N_BESIDE)  # of such a gap among even rows
    return bool((len(gaps) * chances < EMPTY).any())


def _residuals(basis: Array, rows: Array) -> Array:
    return rows - basis @ np.linalg.lstsq(basis, rows, rcond=RCOND)[0]


def _angles(points: Array) -> Array:
    """Return (n,) angles around the origin, counted from the widest gap between the points."""
    angles = np.arctan2(points[:, 1], points[:, 0])
    ordered = np.sort(angles)
    start = ordered[np.diff(ordered, prepend=ordered[-1] - 2 * np.pi).argmax()]
    return (angles - start) % (2 * np.pi)


def _splines(positions: Array, n_pieces: int = N_PIECES) -> Array:
    """Return (n, n_pieces + 3) the cubic B-splines at positions from 0 to 1."""
    knots = np.concatenate([np.zeros(3), np.linspace(0, 1, n_pieces + 1), np.ones(3)])
    return BSpline.design_matrix(positions, knots, 3).toarray()
