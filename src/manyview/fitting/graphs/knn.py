"""Neighbour graphs of the landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import torch
from scipy import sparse

from manyview.data.matrices import Array
from manyview.engine.clusters.neighbours import others

Graph: TypeAlias = sparse.csr_array


def n_neighbours(n_rows: int) -> tuple[int, int]:
    """How many neighbours are near, and how many are in reach: 12 and 30 from 144 rows on."""
    near = int(np.clip(n_rows**0.5, 1, 12))
    return near, int(2.5 * near)


@dataclass(frozen=True)
class Graphs:
    """Symmetric graphs with a mean degree of 2, by all views at once and by each view alone.

    Attributes:
        joint, own: link the near neighbours equally.
        joint_ranked, own_ranked: link all that are in reach, by one over their rank.
    """

    joint: Graph
    own: Graph
    joint_ranked: Graph
    own_ranked: Graph

    @classmethod
    def build(
        cls,
        queries: Array,
        landmarks: Sequence[Array],
        complete: Array,
        weights: Array,
        device: torch.device,
        rng: np.random.Generator,
    ) -> Self:
        """A row that is not (m, V) `complete` in a view has its joint neighbours there too."""
        near, reach = n_neighbours(len(queries))
        joint = others(queries, np.hstack(landmarks), reach, device, rng)
        own = [
            np.where(complete[:, [v]], others(each, each, reach, device, rng), joint)
            for v, each in enumerate(landmarks)
        ]
        equal, ranked = np.ones(min(near, joint.shape[1])), 1 / np.arange(1, joint.shape[1] + 1)

        def mean(by_rank: Array) -> Graph:
            return sum(w * _link(found, by_rank) for w, found in zip(weights, own, strict=True))

        return cls(_link(joint, equal), mean(equal), _link(joint, ranked), mean(ranked))

    @cached_property
    def mixed(self) -> Graph:
        """The best single graph, on which neighbours vote."""
        return self.joint_ranked + 0.3 * self.own_ranked

    @cached_property
    def combined(self) -> Graph:
        """Partitions are scored on this, in which the joint graph and the views count equally."""
        return self.joint + self.own

    def candidates(self) -> list[Graph]:
        """No graph is the best on all data, so each of these is clustered."""
        return [
            self.joint_ranked,
            self.mixed,
            _by_shared_neighbours(self.joint) + 0.02 * self.joint,
        ]


def neighbour_graph(rows: Array, device: torch.device, rng: np.random.Generator) -> Graph:
    """Link each row, equally, to its near neighbours by inner product."""
    found = others(rows, rows, n_neighbours(len(rows))[0], device, rng)
    return _link(found, np.ones(found.shape[1]))


def _link(found: Array, by_rank: Array) -> Graph:
    n_rows, count = len(found), len(by_rank)
    edges = np.tile(by_rank / by_rank.sum(), n_rows), found[:, :count].ravel()
    directed = Graph((*edges, np.arange(n_rows + 1) * count), (n_rows, n_rows))
    return directed + directed.T


def _by_shared_neighbours(graph: Graph) -> Graph:
    """Weigh each edge by how many neighbours its ends share."""
    linked = (graph > 0).astype(float) + sparse.eye_array(graph.shape[0])
    weighted = Graph(graph * (linked @ linked))
    return weighted * (graph.sum() / weighted.sum())
