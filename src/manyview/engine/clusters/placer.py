"""Placing samples in the default clusterer's clusters, by their neighbours among its landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from manyview.data.matrices import Array, stack_rows
from manyview.data.views import MultiViewData
from manyview.device import choose_device
from manyview.encoding.chain import Chain
from manyview.engine.clusters.neighbours import nearest
from manyview.engine.clusters.placed import Placement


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

    def locate(self, data: MultiViewData) -> tuple[list[Array], Array]:
        """Return each view's points, and (n, V) how much of each view a row has, from 0 to 1."""
        points = [chain(view) for chain, view in zip(self.chains, data.views, strict=True)]
        shares = np.column_stack([view.completeness() for view in data.views]) / self.usual
        return points, shares.clip(max=1)

    def query(self, points: Sequence[Array], shares: Array) -> Array:
        """Return rows whose inner product with a landmark is 1 if all shared views agree."""
        weights = shares * self.weights
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-12)
        return np.hstack([view * weights[:, [v]] for v, view in enumerate(points)])

    def side_by_side(self, points: Sequence[Array]) -> Array:
        """Return the views' points as one matrix, in which each view has its weight."""
        pairs = zip(self.weights, points, strict=True)
        return np.hstack([weight**0.5 * view for weight, view in pairs])

    def neighbour_weights(
        self, points: Sequence[Array], shares: Array, count: int, device: torch.device
    ) -> sparse.csr_array:
        """Return (n, m) weights of each row's nearest landmarks. A landmark's are all on itself."""
        landmarks = np.hstack(self.landmarks)
        # A ramp far above rounding settles ties, so that they fall alike in any batch.
        ramp = np.linspace(0, -1e-9, len(landmarks))
        queries = np.pad(self.query(points, shares), ((0, 0), (0, 1)), constant_values=1)
        similarity, neighbours = nearest(queries, np.column_stack([landmarks, ramp]), count, device)
        n_rows, n_neighbours = neighbours.shape
        weights = 1 / np.arange(1, n_neighbours + 1) / (1 - similarity).clip(1e-6)
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(n_rows + 1) * n_neighbours
        return sparse.csr_array(
            (weights.ravel(), neighbours.ravel(), starts), (n_rows, len(landmarks))
        )


@dataclass(frozen=True, eq=False)
class Placer:
    """The fitted default clusterer.

    Attributes:
        n_neighbours: how many landmarks place a sample.
        memberships: for each level, coarse to fine, (m, k) the landmarks' memberships.
        chosen: the position of the level whose clusters are the answer.
        centre, axes: the principal components of the landmarks, which give the embedding.
    """

    index: LandmarkIndex
    n_neighbours: int
    memberships: Sequence[Array]
    chosen: int
    centre: Array
    axes: Array

    @property
    def n_clusters(self) -> int:
        return self.memberships[self.chosen].shape[1]

    def place(self, data: MultiViewData, device: str, embed: bool) -> Placement:
        """Find the rows' neighbours, a few rows at a time, and take their memberships' mean."""
        levels = self.memberships if len(self.memberships) > 1 else []
        runs = (self._place(chunk, levels, device, embed) for chunk in data.chunks("Placing"))
        stacked = stack_rows(runs)  # one matrix, so that it goes to disk if it is large
        membership, labels, embedding = np.hsplit(
            stacked, np.cumsum([self.n_clusters, len(levels)])
        )
        by_count = {level.shape[1]: labels[:, i].astype(np.int32) for i, level in enumerate(levels)}
        return Placement(membership, by_count, embedding if embed else None)

    def _place(
        self, chunk: MultiViewData, levels: Sequence[Array], device: str, embed: bool
    ) -> Array:
        """Return side by side the membership, the cluster at each level, and any embedding."""
        points, shares = self.index.locate(chunk)
        neighbours = self.index.neighbour_weights(
            points, shares, self.n_neighbours, choose_device(device)
        )
        columns = [neighbours @ self.memberships[self.chosen]]
        columns += [(neighbours @ level).argmax(axis=1) for level in levels]
        if embed:
            columns.append(self._embed(points, shares, neighbours))
        return np.column_stack(columns)

    def _embed(self, points: Sequence[Array], shares: Array, neighbours: sparse.csr_array) -> Array:
        """Return principal components of the views. Neighbours stand in for what a row lacks."""
        filled = [
            share[:, None] * view + (1 - share[:, None]) * (neighbours @ landmarks)
            for view, share, landmarks in zip(points, shares.T, self.index.landmarks, strict=True)
        ]
        has_view = shares.any(axis=1, keepdims=True)
        return (self.index.side_by_side(filled) - self.centre) @ self.axes * has_view
