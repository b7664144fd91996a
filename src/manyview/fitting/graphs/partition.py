"""A partition of the landmarks into a given number of clusters, chosen among many candidates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graph, Graphs

RESAMPLED_SHARE = 0.8
RESAMPLED_ROWS = 12_000  # over all the resamples, since a result on many rows varies less
FEWEST_RESAMPLES = 2
MOST_RESAMPLES = 6
LOWEST_RESOLUTION = 2.0**-4
STEP = 2.0**0.5  # the factor from one of Leiden's resolutions to the next

Method: TypeAlias = Callable[[Graph], list[Array]]  # from a graph to some partitions of it


@dataclass(frozen=True, eq=False)
class Partition:
    """Clusters of the landmarks.

    Attributes:
        membership: (m, k) of each landmark. Clusters are numbered from the largest down.
        stability: (k,) the mean Jaccard index of each cluster with its best match in resamples.
    """

    membership: Array
    stability: Array

    @classmethod
    def whole(cls, n_rows: int) -> Self:
        """Put all the rows in one cluster."""
        return cls(np.ones((n_rows, 1)), np.ones(1))

    @classmethod
    def of(cls, labels: Array, stability: Array, others: Sequence[Array], graphs: Graphs) -> Self:
        """Make a partition from hard labels.

        Membership is the mean of three votes: by the joint neighbours, by each view's neighbours,
        and by the rows that share a cluster with this one in the `others` partitions.
        """
        order = np.argsort(-np.bincount(labels), kind="stable")
        labels = order.argsort()[labels]
        indicators = cuts.members(labels)
        by_partition = (_shares(cuts.overlap(other, labels))[other] for other in others)
        votes = [
            (graphs.joint_ranked @ indicators).toarray(),
            (graphs.by_view_ranked @ indicators).toarray(),
            sum(by_partition, start=np.zeros(indicators.shape)),
        ]
        membership = np.mean([_shares(vote) for vote in votes], axis=0)
        # Whatever the votes say, a row's own cluster must be its most probable.
        membership[np.arange(len(labels)), labels] = 1.05 * membership.max(axis=1)
        return cls(_shares(membership), stability[order])

    @classmethod
    def find(cls, graphs: Graphs, n_clusters: int, rng: np.random.Generator) -> Self:
        """Choose the candidate with the greatest support · √(its agreement with the others)."""
        if n_clusters == 1:
            return cls.whole(graphs.mixed.shape[0])
        origins: list[tuple[Graph, Method]] = []
        candidates: list[Array] = []
        for graph, method, partitions in _candidates(graphs, n_clusters, rng):
            for labels in partitions:
                origins.append((graph, method))
                candidates.append(cuts.vote(graphs.mixed, labels))
        support = np.array([cuts.support(graphs.combined, labels) for labels in candidates])
        agreement = [np.mean([cuts.rand_index(a, b) for b in candidates]) for a in candidates]
        best = np.argmax(support * np.sqrt(np.clip(agreement, 0, 1)))
        recluster = partial(_recluster, graphs, *origins[best])
        stabilities = stability(candidates[best], recluster, rng)
        return cls.of(candidates[best], stabilities, candidates, graphs)

    @property
    def n_clusters(self) -> int:
        return len(self.stability)


def stability(
    labels: Array, recluster: Callable[[Array], Array], rng: np.random.Generator
) -> Array:
    """Return (k,) each cluster's mean Jaccard index with its best match in resamples.

    This follows Hennig (2007). `recluster` takes the positions of some rows and clusters them anew.
    """
    n_clusters = labels.max() + 1
    n_resamples = np.clip(RESAMPLED_ROWS // len(labels), FEWEST_RESAMPLES, MOST_RESAMPLES)
    size = max(round(RESAMPLED_SHARE * len(labels)), n_clusters)
    jaccard = []
    for _ in range(n_resamples):
        rows = np.sort(rng.permutation(len(labels))[:size])
        both = cuts.overlap(labels[rows], recluster(rows), n_clusters)
        either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
        jaccard.append((both / either.clip(1)).max(axis=1))
    return np.mean(jaccard, axis=0)


def _recluster(graphs: Graphs, graph: Graph, method: Method, rows: Array) -> Array:
    """Cluster some of the rows as all were clustered: by a method, a vote, and the best support."""
    voting_graph = graphs.mixed[rows][:, rows]
    scoring_graph = graphs.combined[rows][:, rows]
    partitions = [cuts.vote(voting_graph, labels) for labels in method(graph[rows][:, rows])]
    return max(partitions, key=partial(cuts.support, scoring_graph))


def _candidates(
    graphs: Graphs, n_clusters: int, rng: np.random.Generator
) -> Iterator[tuple[Graph, Method, list[Array]]]:
    """Yield each graph and method, with the partitions that they give.

    The methods are spectral cuts, and Leiden at the lowest two resolutions that give enough
    communities, which are then merged.
    """
    for graph in graphs.candidates():
        method = partial(cuts.spectral, n_clusters=n_clusters, rng=rng)
        yield graph, method, method(graph)
    resolution = 2 * LOWEST_RESOLUTION * max(n_clusters / 5, 1)
    for graph in (graphs.joint_ranked, graphs.mixed):
        while (
            resolution < graph.shape[0]
            and cuts.leiden(graph, resolution, rng).max() + 1 < n_clusters
        ):
            resolution *= STEP
        for tried in (resolution, STEP * resolution):
            method = partial(_merged_leiden, resolution=tried, n_clusters=n_clusters, rng=rng)
            partitions = [labels for labels in method(graph) if labels.max() + 1 == n_clusters]
            yield graph, method, partitions


def _merged_leiden(
    graph: Graph, resolution: float, n_clusters: int, rng: np.random.Generator
) -> list[Array]:
    return [cuts.merge(graph, cuts.leiden(graph, resolution, rng, rounds=2), n_clusters)]


def _shares(amounts: Array) -> Array:
    return amounts / amounts.sum(axis=1, keepdims=True).clip(1e-12)
