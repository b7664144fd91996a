"""Whether there are any clusters at all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from manyview.data.matrices import Array
from manyview.encoding.steps import Sphere
from manyview.engine.clusters.placer import LandmarkIndex
from manyview.fitting.graphs.knn import Graphs
from manyview.fitting.graphs.landmarks import NEARLY_COMPLETE, landmark_graphs, with_landmarks
from manyview.fitting.graphs.levels import ROWS_PER_CLUSTER
from manyview.fitting.graphs.spectrum import spectrum

MAX_ROWS = 2000  # show any structure that is worth a cluster
N_EIGENVALUES = 30
NULL_ROWS, FEWEST_NULLS, MOST_NULLS = 5000, 4, 20
OFFSET = 0.005  # eigenvalues below this are all "cut off", and their ratios mean nothing
LEAST_NOISE = 0.015  # of a log eigenvalue, as a few nulls may agree by chance
DEEP = 0.15  # in log eigenvalue: a skewed or a square cloud is less than this from a Gaussian
CLEAR = 3.0  # deviations, which one cloud seldom reaches at any of its eigenvalues


@dataclass(frozen=True, eq=False)
class StructureTest:
    """Compares the graphs' low eigenvalues with those of one cloud. Clusters make them smaller.

    The cloud is Gaussian, with the rows' covariance. Its rows are given the real ones' gaps, which
    are filled in the same way, and where those have heavier tails, their lengths too.

    Attributes:
        points, shares: some landmarks as they were measured, as `LandmarkIndex.locate` has them.
    """

    points: tuple[Array, ...]
    shares: Array

    @classmethod
    def of(cls, points: list[Array], shares: Array) -> Self:
        rows = slice(None, None, len(shares) // MAX_ROWS + 1)
        return cls(tuple(view[rows].astype(np.float32) for view in points), shares[rows])

    def is_clear(
        self, index: LandmarkIndex, device: torch.device, rng: np.random.Generator
    ) -> bool:
        n_rows = len(self.shares)
        count = min(N_EIGENVALUES, n_rows // ROWS_PER_CLUSTER)
        if count < 2:
            return False

        def level(points: list[Array]) -> Array:
            filled = with_landmarks(index, points, self.shares, device)
            graphs = landmark_graphs(filled, points, self.shares, device, rng)
            return _log_eigenvalues(graphs, count, rng)

        measured = [view.astype(float) for view in self.points]
        n_nulls = int(np.clip(NULL_ROWS // n_rows, FEWEST_NULLS, MOST_NULLS))
        nulls = np.array([level(self._draw_cloud(index, rng)) for _ in range(n_nulls)])
        depth, spread = nulls.mean(axis=0) - level(measured), nulls.std(axis=0, ddof=1)
        noise = np.maximum(spread, spread.mean()) + LEAST_NOISE
        return bool(((depth > CLEAR * noise) & (depth > DEEP)).any())

    def _draw_cloud(self, index: LandmarkIndex, rng: np.random.Generator) -> list[Array]:
        spheres = [
            step for chain in index.chains for step in chain.steps if isinstance(step, Sphere)
        ]
        complete = self.shares >= NEARLY_COMPLETE
        views = [
            s.invert(points.astype(float)) for s, points in zip(spheres, self.points, strict=True)
        ]
        widths = [view.shape[1] for view in views]
        known = complete.repeat(widths, axis=1).astype(float)
        joined = np.hstack(views) * known
        joined = known * (joined - joined.sum(axis=0) / known.sum(axis=0).clip(1))
        variance, axes = np.linalg.eigh(joined.T @ joined / (known.T @ known).clip(1))
        # Orthonormal draws have just that covariance, where free ones would stretch it further.
        rank = min(len(joined) - 1, len(variance))
        draws = rng.standard_normal((len(joined), rank))
        scores = np.linalg.qr(draws - draws.mean(axis=0))[0] * len(joined) ** 0.5
        cloud = scores * variance[-rank:].clip(0) ** 0.5 @ axes[:, -rank:].T
        cuts = np.cumsum(widths)[:-1]
        drawn, real = np.split(cloud, cuts, axis=1), np.split(joined, cuts, axis=1)
        points = []
        for v, sphere in enumerate(spheres):
            share = self.shares[:, [v]]
            view = _with_tails(drawn[v], real[v][complete[:, v]])
            points.append(sphere(view * share**0.5) * (share > 0))
        return points


def _with_tails(drawn: Array, real: Array) -> Array:
    """The longer half of the rows are stretched as far as real rows of the same rank are longer."""
    if len(real) < 2:
        return drawn
    lengths, theirs = np.linalg.norm(drawn, axis=1).clip(1e-12), np.linalg.norm(real, axis=1)
    ranks = (lengths.argsort().argsort() + 0.5) / len(lengths)
    wanted = np.quantile(theirs, ranks) * np.median(lengths) / max(np.median(theirs), 1e-12)
    stretched = drawn * np.where(ranks > 0.5, np.maximum(wanted / lengths, 1), 1)[:, None]
    return stretched * np.sqrt(np.square(drawn).sum() / max(np.square(stretched).sum(), 1e-24))


def _log_eigenvalues(graphs: Graphs, count: int, rng: np.random.Generator) -> Array:
    values = np.array([spectrum(graph, count + 1, rng)[0] for graph in graphs.candidates()])
    return np.log(values[:, 1:] + OFFSET).mean(axis=0)
