"""Placing samples in the default clusterer's clusters, by their neighbours among its centroids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array, stack_rows
from manyview.data.views import MultiViewData
from manyview.encoding.steps import unit_rows
from manyview.engine.clusters.agreement import ViewAgreement
from manyview.engine.clusters.batches import Integration, rows_by_batch
from manyview.engine.clusters.neighbours import link_matrix, nearest
from manyview.engine.clusters.placed import Placement
from manyview.engine.clusters.space import JointSpace, Located
from manyview.memo import Memoising

TIE_BREAK = 1e-9  # far above rounding, so that ties fall alike whatever rows are placed together
LEAST_DISTANCE = 1e-6  # keeps the weight of a centroid finite, for a row that lies on it


@dataclass(frozen=True, eq=False)
class Locator:
    """Takes rows to the joint space, without their batches' effects and their stray views.

    Attributes:
        integration: None in a model of format 1 or 2.
        agreement: None there too, and for a single view.
    """

    space: JointSpace
    integration: Integration | None = None
    agreement: ViewAgreement | None = None

    def knowing(self, data: MultiViewData) -> Self:
        """Return the same, able to correct the data's own batches."""
        if self.integration is None:
            return self
        return replace(self, integration=self.integration.knowing(self.space, data))

    def corrected(self, data: MultiViewData) -> Located:
        """Return the rows in the joint space, without the effects of the batches that it knows."""
        rows = self.space.locate(data)
        if self.integration is None:
            return rows
        return self.integration(self.space, rows, rows_by_batch(data))

    def reliability(self, rows: Located) -> Array:
        """Return (n, V) how far each view of each row is believed; 0 if it is missing."""
        present = rows.shares > 0
        if self.agreement is None:
            return present.astype(rows.shares.dtype)
        return self.agreement(self.space.points(rows), present)

    def __call__(self, data: MultiViewData) -> tuple[Located, Array]:
        """Return the rows, in which a doubted view has a smaller share, and the (n, V) reliability.

        A share is multiplied by the square of that, or a sharp view would still overrule the rest.
        """
        rows = self.corrected(data)
        reliability = self.reliability(rows)
        if self.agreement is not None and self.agreement.is_heeded:
            rows = Located(rows.coordinates, rows.shares * reliability**2)
        return rows, reliability


@dataclass(frozen=True, eq=False)
class Placer(Memoising):
    """The fitted default clusterer.

    Attributes:
        centroids: for each view, (m, d) points on its sphere. In a model of format 1 or 2, each is
            a training row.
        n_neighbours: how many centroids place a sample.
        falloff: the power of its squared distance by which a centroid's say falls.
        memberships: for each level, coarse to fine, (m, k) the centroids' memberships.
        parents: for each level but the first, (k,) the cluster above each of its own. None in a
            model of format 1 or 2, whose levels do not nest.
        chosen: the position of the level whose clusters are the answer.
        centre, axes: the principal components of the landmarks, which give the embedding.
    """

    locator: Locator
    centroids: tuple[Array, ...]
    n_neighbours: int
    falloff: float
    memberships: Sequence[Array]
    parents: Sequence[Array] | None
    chosen: int
    centre: Array
    axes: Array

    @property
    def n_clusters(self) -> int:
        return self.memberships[self.chosen].shape[1]

    @property
    def is_aligning(self) -> bool:
        """Whether it corrects batches in the joint space."""
        return self.locator.integration is not None

    def place(self, data: MultiViewData, embed: bool) -> Placement:
        """Find the rows' neighbours, a few rows at a time, and take their memberships' mean."""
        locator = self.locator.knowing(data)
        chunks = locator.space.chunks(data, "Placing")
        runs = (self._place(*locator(chunk), embed) for chunk in chunks)
        stacked = stack_rows(runs)  # one matrix, so that it goes to disk if it is large
        n_views = len(data.views)
        widths = [self.n_clusters, len(self.memberships), n_views, n_views]
        membership, labels, weights, reliability, embedding = np.hsplit(stacked, np.cumsum(widths))
        levels = {x.shape[1]: labels[:, i].astype(np.int32) for i, x in enumerate(self.memberships)}
        return Placement(
            membership=membership,
            levels=levels if len(levels) > 1 else {},
            embedding=embedding if embed else None,
            view_weights=weights,
            view_reliability=reliability,
        )

    def _place(self, rows: Located, reliability: Array, embed: bool) -> Array:
        """Return side by side the parts of a `Placement`."""
        space = self.locator.space
        points = space.points(rows)
        neighbours = self._neighbour_weights(space.query(points, rows.shares))
        memberships = [neighbours @ level for level in self.memberships]
        levels = self._levels(memberships)
        weights = self._deciding_weights(
            points, space.view_weights(rows.shares), levels[self.chosen]
        )
        columns = [memberships[self.chosen], *levels, weights, reliability]
        if embed:
            columns.append(self._embed(points, rows.shares, neighbours))
        return np.column_stack(columns)

    @cached_property
    def _joined_centroids(self) -> Array:
        """(m, Σd + 1) the centroids in all views, and a last column that favours earlier ones."""
        ramp = np.linspace(0, -TIE_BREAK, len(self.centroids[0]))
        return np.column_stack([*self.centroids, ramp])

    @cached_property
    def _cluster_means(self) -> list[Array]:
        """For each view, (k, d) the mean direction of each cluster of the chosen level."""
        membership = self.memberships[self.chosen]
        return [unit_rows(membership.T @ view) for view in self.centroids]

    def _neighbour_weights(self, queries: Array) -> sparse.csr_array:
        """Return (n, m) weights of each row's nearest centroids. A centroid's are all on itself."""
        queries = np.pad(queries, ((0, 0), (0, 1)), constant_values=1)
        similarity, neighbours = nearest(queries, self._joined_centroids, self.n_neighbours)
        ranks = np.arange(1, neighbours.shape[1] + 1)
        weights = 1 / ranks / (1 - similarity).clip(LEAST_DISTANCE) ** self.falloff
        weights /= weights.sum(axis=1, keepdims=True)
        return link_matrix(neighbours, weights, len(self._joined_centroids))

    def _levels(self, memberships: list[Array]) -> list[Array]:
        """Return the rows' clusters at each level, nested around those of the chosen level."""
        labels = [level.argmax(axis=1) for level in memberships]
        if self.parents is None:
            return labels
        for level in range(self.chosen, 0, -1):
            labels[level - 1] = self.parents[level - 1][labels[level]]
        for level in range(self.chosen + 1, len(labels)):
            is_within = self.parents[level - 1] == labels[level - 1][:, None]
            labels[level] = np.where(is_within, memberships[level], -1).argmax(axis=1)
        return labels

    def _deciding_weights(self, points: Sequence[Array], weights: Array, clusters: Array) -> Array:
        """Return (n, V) each view's part in a row's lead for its cluster over the nearest other.

        Where nothing leads, the views' `weights` stand.
        """
        if len(points) < 2 or self.n_clusters < 2:
            return weights
        pairs = zip(points, self._cluster_means, strict=True)
        by_view = np.stack([view @ means.T for view, means in pairs], axis=2)
        by_view *= weights[:, None]  # (n, k, V)
        rows = np.arange(len(clusters))
        overall = by_view.sum(axis=2)
        overall[rows, clusters] = -np.inf
        leads = (by_view[rows, clusters] - by_view[rows, overall.argmax(axis=1)]).clip(0)
        totals = leads.sum(axis=1, keepdims=True)
        return np.where(totals > 0, leads / totals.clip(1e-12), weights)

    def _embed(self, points: Sequence[Array], shares: Array, neighbours: sparse.csr_array) -> Array:
        """Return principal components of the views. Neighbours stand in for what a row lacks."""
        filled = [
            share[:, None] * view + (1 - share[:, None]) * (neighbours @ centroids)
            for view, share, centroids in zip(points, shares.T, self.centroids, strict=True)
        ]
        has_view = shares.any(axis=1, keepdims=True)
        return (self.locator.space.side_by_side(filled) - self.centre) @ self.axes * has_view
