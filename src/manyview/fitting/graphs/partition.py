"""A partition of the landmarks, with how sure each landmark and each cluster is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graph, Graphs
from manyview.fitting.graphs.scan import Cut

RESAMPLED_SHARE = 0.8
RESAMPLED_ROWS = 2000  # over all the resamples, since a result on many rows varies less
MOST_RESAMPLES = 5
LEAD = 1.05  # times its highest vote, which a row gives its own cluster


@dataclass(frozen=True, eq=False)
class Partition:
    """Clusters of the landmarks, numbered from the largest down.

    Attributes:
        labels: (m,) each landmark's cluster.
        membership: (m, k) of each landmark.
        stability: (k,) the mean Jaccard index of each cluster with its best match in resamples.
    """

    labels: Array
    membership: Array
    stability: Array

    @classmethod
    def whole(cls, n_rows: int) -> Self:
        """Put all the rows in one cluster."""
        return cls(np.zeros(n_rows, int), np.ones((n_rows, 1)), np.ones(1))

    @classmethod
    def of(cls, cut: Cut, others: Sequence[Cut], graphs: Graphs, rng: np.random.Generator) -> Self:
        """Give a cut its memberships and its stability.

        Membership is the mean of three votes: by the joint neighbours, by each view's neighbours,
        and by the rows that share a cluster with this one in the `others`. It ranks the rows, and
        is no calibrated probability.
        """
        order = np.argsort(-np.bincount(cut.labels), kind="stable")
        labels = order.argsort()[cut.labels]
        indicators = cuts.members(labels)
        by_cut = (_shares(cuts.overlap(other.labels, labels))[other.labels] for other in others)
        votes = [
            (graphs.joint_ranked @ indicators).toarray(),
            (graphs.by_view_ranked @ indicators).toarray(),
            sum(by_cut, start=np.zeros(indicators.shape)),
        ]
        membership = np.mean([_shares(vote) for vote in votes], axis=0)
        # Whatever the votes say, a row's own cluster must be its most probable.
        membership[np.arange(len(labels)), labels] = LEAD * membership.max(axis=1)
        return cls(labels, _shares(membership), _stability(cut, graphs.mixed, rng)[order])


def _stability(cut: Cut, graph: Graph, rng: np.random.Generator) -> Array:
    """Return (k,) each cluster's mean Jaccard index with its best match in resamples.

    This follows Hennig (2007).
    """
    n_rows = len(cut.labels)
    size = max(round(RESAMPLED_SHARE * n_rows), cut.n_clusters)
    jaccard = []
    for _ in range(np.clip(round(RESAMPLED_ROWS / n_rows), 1, MOST_RESAMPLES)):
        rows = np.sort(rng.permutation(n_rows)[:size])
        again = cut.again(graph[rows][:, rows], rng)
        jaccard.append(cuts.jaccard(cut.labels[rows], again, cut.n_clusters))
    return np.mean(jaccard, axis=0)


def _shares(amounts: Array) -> Array:
    return amounts / amounts.sum(axis=1, keepdims=True).clip(1e-12)
