"""The landmarks among which every sample, old or new, finds its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.chain import Chain
from manyview.encoding.recipes import balanced
from manyview.encoding.steps import unit_rows
from manyview.engine.clusters.neighbours import nearest
from manyview.fitting.graphs.knn import Graphs
from manyview.fitting.graphs.weights import weigh_views

MAX_LANDMARKS = 5000
N_PILOTS, N_COVERING = 1000, 400  # random rows that show who is covered; places kept for the others
COVERED_BY, ROUND = 5, 50  # landmarks near a row; and rows a round, enough for a cluster's graph
NEARLY_COMPLETE = 0.7  # with less of a view than this, a landmark has it imputed
N_DONORS = 3


@dataclass(frozen=True, eq=False)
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
    ) -> tuple[Self, list[Array], Array]:
        """The index; and the distinct rows that are its landmarks, as `locate` gives them."""
        chains = tuple(balanced(view, rng, unit="row") for view in data.views)
        usual = np.array([np.quantile(v.completeness()[v.present], 0.9) for v in data.views])
        index = cls(chains, usual, np.ones(len(usual)), ())
        order = rng.permutation(len(data))
        sample = data.take(order[:MAX_LANDMARKS])
        kept, points, shares = _distinct(*index.locate(sample))
        sample = sample.take(kept)
        complete = (shares >= NEARLY_COMPLETE).T
        views = [
            replace(view, present=has) for view, has in zip(sample.views, complete, strict=True)
        ]
        index = replace(index, weights=weigh_views(views, points, device, rng))
        if len(data) > MAX_LANDMARKS:
            pilot = index.filled([each[:N_PILOTS] for each in points], shares[:N_PILOTS], device)
            covering = replace(index, landmarks=pilot)._least_covered(data, device)
            rows = pd.unique(np.concatenate([order[: MAX_LANDMARKS - len(covering)], covering]))
            _, points, shares = _distinct(*index.locate(data.take(rows)))
        return replace(index, landmarks=index.filled(points, shares, device)), points, shares

    def filled(
        self, points: Sequence[Array], shares: Array, device: torch.device
    ) -> tuple[Array, ...]:
        """Rows as landmarks."""
        return tuple(
            self._impute(points, shares, v, device).astype(np.float32) for v in range(len(points))
        )

    def graphs(
        self, points: Sequence[Array], shares: Array, device: torch.device, rng: np.random.Generator
    ) -> Graphs:
        """Of the landmarks, given them as they were measured."""
        complete = shares >= NEARLY_COMPLETE
        return Graphs.build(
            self.query(points, shares), self.landmarks, complete, self.weights, device, rng
        )

    def refined(self, data: MultiViewData, device: torch.device) -> Self:
        """Each landmark moves to the mean of the rows that it is nearest to: a step of k-means.

        That averages out noise, so that more rows give a cleaner graph of as many landmarks.
        """
        landmarks = np.hstack(self.landmarks)
        sums = [each.astype(float) for each in self.landmarks]
        for chunk in data.chunks("Refining landmarks"):
            points, shares = self.locate(chunk)
            queries = self.query(points, shares).astype(np.float32)
            pairs = nearest(queries, landmarks, 1, device)[1][:, 0], np.arange(len(chunk))
            for total, each, share in zip(sums, points, shares.T, strict=True):
                total += sparse.csr_array((share, pairs), (len(total), len(chunk))) @ each
        return replace(self, landmarks=tuple(unit_rows(total).astype(np.float32) for total in sums))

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

    def _least_covered(self, data: MultiViewData, device: torch.device) -> Array:
        """The rows that have the fewest landmarks near them, as those of a rare cluster do.

        They are taken in rounds, each of which counts the earlier ones as landmarks. So one group
        does not take all the places.
        """
        landmarks = np.hstack(self.landmarks)
        chunks = data.chunks("Choosing landmarks")
        asked = (self.query(*self.locate(chunk)).astype(np.float32) for chunk in chunks)
        reach = [nearest(each, landmarks, COVERED_BY, device)[0].min(axis=1) for each in asked]
        pool = np.argsort(np.concatenate(reach), kind="stable")[: 10 * N_COVERING]
        located, shares = self.locate(data.take(pool))
        queries, points = self.query(located, shares).astype(np.float32), np.hstack(located)
        chosen, similarities, added = np.zeros(0, int), np.zeros((len(pool), 0)), landmarks
        while len(chosen) < N_COVERING:
            to_added = nearest(queries, added, COVERED_BY, device)[0]
            similarities = np.sort(np.hstack([similarities, to_added]))[:, -COVERED_BY:]
            similarities[chosen] = np.inf
            least = np.argsort(similarities[:, 0], kind="stable")[:ROUND]
            chosen, added = np.append(chosen, least), points[least]
        return pool[chosen]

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


def _distinct(points: Sequence[Array], shares: Array) -> tuple[Array, list[Array], Array]:
    """The rows that repeat no earlier one, with their points and shares."""
    rows = np.sort(np.unique(np.hstack(points).round(6) + 0.0, axis=0, return_index=True)[1])
    return rows, [each[rows] for each in points], shares[rows]
