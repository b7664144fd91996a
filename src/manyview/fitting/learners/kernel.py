"""Fitting kernel ridge regression on landmarks (Nyström's method; Williams and Seeger, 2001)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from manyview.data.matrices import Array, row_chunks
from manyview.encoding.microaggregation import group_means, group_rows
from manyview.engine.learners.base import Form
from manyview.engine.learners.kernel import Kernel, Shape, squared_distances
from manyview.fitting.learners.base import Search, TrainingSet, normal_equations, solve

ROWS_A_LANDMARK = 3  # the fewest of which the mean and one row do not give another away
# By whether the shape is Gaussian, which is the smoother and bears a smaller penalty.
PENALTIES = {False: np.logspace(1, -3, 7).tolist(), True: np.logspace(1, -5, 9).tolist()}
JITTER = 1e-5  # on the landmarks' own kernel, which is singular where they coincide

# The relevance of the features
PROBE, PROBE_PENALTY = Shape(is_gaussian=False, width=1.5), 0.1
PROBE_ROWS, PROBE_LANDMARKS, GRADIENT_ROWS = 3000, 250, 500  # rank the features well enough
N_PROBES, RELEVANCE_POWER = 2, 0.7  # a second probe sharpens the first; a power of 1 overfits
MAX_DIRECTIONS = 4  # of the outputs, along which gradients are taken


@dataclass(frozen=True)
class KernelRidge:
    """Minimises ‖Kw - t‖² + λ wᵀMw, for the rows' kernel K and the landmarks' own kernel M.

    A landmark is the mean of three near rows with like outcomes, so no row is kept.

    Attributes:
        shapes: among which the folds choose. Their widths are for rows of length 1.
        stretches: whether each feature is first stretched by its relevance.
    """

    form: Form
    shapes: Sequence[Shape]
    max_landmarks: int
    stretches: bool = False

    def search(self, rows: TrainingSet, held_out: TrainingSet, rng: np.random.Generator) -> Search:
        x, stretch = self._inputs(rows, rng)
        landmarks = find_landmarks(x, rows, self.max_landmarks)
        others = held_out.features[self.form] * (1 if stretch is None else stretch)
        squares = np.concatenate(list(squared_distances(others, landmarks)))
        tried = []
        for shape in self.shapes:
            similarity = shape(squares)
            for weights in _path(x, rows, landmarks, shape, PENALTIES[shape.is_gaussian]):
                learner = Kernel(self.form, shape, landmarks, weights, stretch)
                tried.append((learner, rows.squared_error(similarity @ weights, held_out)))
        return Search.among(tried)

    def fit(
        self, rows: TrainingSet, setting: int, growth: float, rng: np.random.Generator
    ) -> Kernel:
        settings = [
            (shape, penalty) for shape in self.shapes for penalty in PENALTIES[shape.is_gaussian]
        ]
        shape, penalty = settings[setting]
        x, stretch = self._inputs(rows, rng)
        landmarks = find_landmarks(x, rows, self.max_landmarks)
        weights = next(_path(x, rows, landmarks, shape, [penalty]))
        return Kernel(self.form, shape, landmarks, weights, stretch)

    def _inputs(self, rows: TrainingSet, rng: np.random.Generator) -> tuple[Array, Array | None]:
        """Return the rows as the kernel sees them, and the stretch that they were given."""
        x = rows.features[self.form]
        if not self.stretches:
            return x, None
        stretch = _relevance(x[:PROBE_ROWS], rows, rng)
        return x * stretch, stretch


def find_landmarks(x: Array, rows: TrainingSet, count: int) -> Array:
    """Return up to `count` means of near rows, among a set's leading rows. Copies count once."""
    x = x[: ROWS_A_LANDMARK * count]
    chosen = np.flatnonzero(~pd.Index([row.tobytes() for row in x]).duplicated())
    contrasts = rows.outcome.contrasts(rows.y[chosen])
    contrasts = contrasts / (np.sqrt(contrasts.var(axis=0).sum()) or 1.0)
    groups = group_rows(np.hstack([x[chosen], contrasts]), ROWS_A_LANDMARK)
    # A missing view is 0. Where it is so for all but one row, the mean would give that row away.
    n_values = group_means((x[chosen] != 0).astype(float), groups) * np.bincount(groups)[:, None]
    return group_means(x[chosen], groups) * (n_values.round() >= ROWS_A_LANDMARK)


def _path(
    x: Array, rows: TrainingSet, landmarks: Array, shape: Shape, penalties: Sequence[float]
) -> Iterator[Array]:
    """Yield the landmarks' weights at each penalty. `x` may be just the set's leading rows."""

    def similarities(points: Array, centres: Array) -> Array:
        return np.concatenate([shape(squares) for squares in squared_distances(points, centres)])

    blocks = (similarities(x[run], landmarks) for run in row_chunks(len(x), len(landmarks)))
    gram, moment = normal_equations(blocks, rows)
    precise = landmarks.astype(float)
    metric = similarities(precise, precise) + JITTER * np.eye(len(precise))
    gram[np.diag_indices_from(gram)] *= 1 + 1e-13  # for the rounding of its own sums
    for penalty in penalties:
        yield solve(gram + penalty * metric, moment).astype(np.float32)


def _relevance(x: Array, rows: TrainingSet, rng: np.random.Generator) -> Array:
    """Return (d,) factors by how steeply a first kernel model follows each feature.

    This is the diagonal form of the recursive feature machine (Radhakrishnan et al., 2024).
    """
    stretch = np.ones(x.shape[1], np.float32)
    n_outputs = rows.targets.shape[1]
    some = x[:GRADIENT_ROWS]
    squares = np.square(x).mean(axis=0)
    for _ in range(N_PROBES):
        landmarks = find_landmarks(x * stretch, rows, PROBE_LANDMARKS)
        weights = next(_path(x * stretch, rows, landmarks, PROBE, [PROBE_PENALTY]))
        probe = Kernel("plain", PROBE, landmarks, weights, stretch)
        directions = rng.choice([-1.0, 1.0], (min(n_outputs, MAX_DIRECTIONS), len(some), n_outputs))
        steepness = np.mean([probe.gradient(some, way) ** 2 for way in directions], axis=(0, 1))
        relevance = steepness ** (RELEVANCE_POWER / 2)
        length = np.sqrt(squares @ relevance**2)
        if not length:  # nothing varies
            break
        stretch = (relevance / length).astype(np.float32)
    return stretch
