"""The landmarks among which every sample, old or new, finds its neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from scipy import sparse

from manyview.data.views import Array, MultiViewData
from manyview.graphs.neighbours import nearest
from manyview.graphs.weights import weigh_views
from manyview.parts import part
from manyview.preprocessing.chain import Chain
from manyview.preprocessing.recipes import balanced
from manyview.preprocessing.steps import Sphere, unit_rows

MAX_LANDMARKS = 5000
NEARLY_COMPLETE = 0.7  # with less of a view than this, a landmark has it imputed
N_DONORS = 3


@part("landmark-index")
class LandmarkIndex:
    """Finds each sample's nearest landmarks, by just the views that the sample has.

    Every landmark has all views: one that it lacks is imputed from the landmarks most like it.
    So lacking the same view, or the same cells, draws no two samples together.

    Attributes:
        usual: (V,) the share of each view's cells that a complete sample has.
        weights: (V,) of the views.
        landmarks: for each view, (m, d) points on its sphere.
    """

    chains: tuple[Chain, ...]
    usual: Array
    weights: Array
    landmarks: tuple[Array, ...]

    @classmethod
    def fit(
        cls, data: MultiViewData, device: torch.device, rng: np.random.Generator
    ) -> tuple[Self, MultiViewData]:
        """The index, and the distinct rows that are its landmarks."""
        chains = tuple(balanced(view, rng, unit="row") for view in data.views)
        usual = np.array([np.quantile(v.completeness()[v.present], 0.9) for v in data.views])
        index = cls(chains, usual, np.ones(len(usual)), ())
        sample = data.take(rng.permutation(len(data))[:MAX_LANDMARKS])
        first = np.unique(
            np.hstack(index.locate(sample)[0]).round(6) + 0.0, axis=0, return_index=True
        )[1]
        sample = sample.take(np.sort(first))

        points, shares = index.locate(sample)
        complete = (shares >= NEARLY_COMPLETE).T
        views = [
            replace(view, present=has) for view, has in zip(sample.views, complete, strict=True)
        ]
        index = replace(index, weights=weigh_views(views, points, device, rng))
        landmarks = [index._impute(points, shares, v, device) for v in range(len(points))]
        return replace(
            index, landmarks=tuple(each.astype(np.float32) for each in landmarks)
        ), sample

    def locate(self, data: MultiViewData) -> tuple[list[Array], Array]:
        """Each view's points, and (n, V) how much of each view a row has, from 0 to 1."""
        points = [chain(view) for chain, view in zip(self.chains, data.views, strict=True)]
        shares = np.column_stack([view.completeness() for view in data.views]) / self.usual
        return points, shares.clip(max=1)

    def query(self, points: Sequence[Array], shares: Array) -> Array:
        """Rows whose inner product with a landmark is 1 if they agree in every shared view."""
        weights = shares * self.weights
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-12)
        return np.hstack([each * weights[:, [v]] for v, each in enumerate(points)])

    def neighbour_weights(
        self, points: Sequence[Array], shares: Array, count: int, device: torch.device
    ) -> sparse.csr_array:
        """(n, m) weights of each row's nearest landmarks. A landmark's weight is all on itself."""
        landmarks = np.hstack(self.landmarks)
        # A ramp far above rounding settles ties, so that they fall alike in any batch.
        ramp = np.linspace(0, -1e-9, len(landmarks))
        queries = np.pad(self.query(points, shares), ((0, 0), (0, 1)), constant_values=1)
        similarity, found = nearest(queries, np.column_stack([landmarks, ramp]), count, device)
        weights = 1 / np.arange(1, found.shape[1] + 1) / (1 - similarity).clip(1e-6)
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(len(found) + 1) * found.shape[1]
        return sparse.csr_array(
            (weights.ravel(), found.ravel(), starts), (len(found), len(landmarks))
        )

    def draw_gaussian(self, rng: np.random.Generator) -> list[Array]:
        """As many points as there are landmarks, from one Gaussian with their covariance."""
        spheres = [step for c in self.chains for step in c.steps if isinstance(step, Sphere)]
        components = [s.invert(points) for s, points in zip(spheres, self.landmarks, strict=True)]
        joined = np.hstack(components)
        root = np.linalg.qr(joined - joined.mean(axis=0), mode="r") / len(joined) ** 0.5
        cloud = rng.standard_normal((len(joined), len(root))) @ root
        views = np.split(cloud, np.cumsum([c.shape[1] for c in components])[:-1], axis=1)
        return [sphere(view) for sphere, view in zip(spheres, views, strict=True)]

    def _impute(
        self, points: Sequence[Array], shares: Array, v: int, device: torch.device
    ) -> Array:
        donors = shares[:, v] >= NEARLY_COMPLETE
        if donors.all() or not donors.any():
            return points[v]
        asking = self.query([each[~donors] for each in points], shares[~donors])
        found = nearest(asking, np.hstack(points)[donors], N_DONORS, device)[1]
        completed = points[v].copy()
        completed[~donors] = unit_rows(points[v][donors][found].mean(axis=1))
        return completed
