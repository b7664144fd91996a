"""Neighbour graphs of the landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array
from manyview.engine.clusters.neighbours import link_matrix, nearest_others

Graph: TypeAlias = sparse.csr_array

MOST_NEAR = 12  # neighbours
REACH = 2.5  # times as many are in reach
SHARE_OF_VIEWS = 0.3  # the weight of the single views' graph, beside 1 for the joint one


def n_neighbours(n_rows: int) -> tuple[int, int]:
    """Return how many neighbours are near, and how many in reach: 12 and 30 from 144 rows on."""
    near = int(np.clip(n_rows**0.5, 1, MOST_NEAR))
    return near, int(REACH * near)


@dataclass(frozen=True)
class Graphs:
    """Symmetric graphs with a mean degree of 2, by all views at once and by each view alone.

    Attributes:
        joint, by_view: link the near neighbours equally.
        joint_ranked: links all that are in reach, by one over their rank.
        by_view_ranked: links the near ones in that way.
    """

    joint: Graph
    by_view: Graph
    joint_ranked: Graph
    by_view_ranked: Graph

    @classmethod
    def build(
        cls,
        queries: Array,
        landmarks: Sequence[Array],
        complete: Array,
        weights: Array,
        rng: np.random.Generator,
    ) -> Self:
        """Link each landmark to its neighbours.

        Args:
            queries: (m, d) the landmarks in all views, as they look for their joint neighbours.
            landmarks: each view's (m, width) points.
            complete: (m, V). Where it is false, a row's joint neighbours stand in for the view's.
            weights: (V,) of the views.
        """
        near, reach = n_neighbours(len(queries))
        joint = nearest_others(queries, np.hstack(landmarks), reach, rng)
        by_view = []
        for v, points in enumerate(landmarks):
            neighbours = nearest_others(points, points, near, rng) if len(landmarks) > 1 else joint
            by_view.append(np.where(complete[:, [v]], neighbours[:, :near], joint[:, :near]))
        equal = np.ones(min(near, joint.shape[1]))
        ranked = 1 / np.arange(1, joint.shape[1] + 1)

        def mean_over_views(by_rank: Array) -> Graph:
            pairs = zip(weights, by_view, strict=True)
            return sum(weight * _link(neighbours, by_rank) for weight, neighbours in pairs)

        return cls(
            joint=_link(joint, equal),
            by_view=mean_over_views(equal),
            joint_ranked=_link(joint, ranked),
            by_view_ranked=mean_over_views(ranked[:near]),
        )

    @cached_property
    def mixed(self) -> Graph:
        """The best single graph, on which neighbours vote."""
        return self.joint_ranked + SHARE_OF_VIEWS * self.by_view_ranked

    @cached_property
    def combined(self) -> Graph:
        """The graph on which partitions are scored. The joint one and the views count equally."""
        return self.joint + self.by_view


def neighbour_graph(queries: Array, rows: Array, rng: np.random.Generator) -> Graph:
    """Link each row, equally, to its near neighbours by inner product. Query i stands for row i."""
    neighbours = nearest_others(queries, rows, n_neighbours(len(rows))[0], rng)
    return _link(neighbours, np.ones(neighbours.shape[1]))


def _link(neighbours: Array, by_rank: Array) -> Graph:
    """Make a symmetric graph from each row's neighbours, nearest first, weighted `by_rank`."""
    directed = link_matrix(neighbours[:, : len(by_rank)], by_rank / by_rank.sum(), len(neighbours))
    return directed + directed.T
