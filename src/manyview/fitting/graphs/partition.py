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
RESAMPLED_ROWS, FEWEST_RESAMPLES, MOST_RESAMPLES = 12_000, 2, 6  # many rows vary less
LOWEST_RESOLUTION, STEP = 2.0**-4, 2.0**0.5

Method: TypeAlias = Callable[[Graph], list[Array]]  # from a graph to some partitions of it


@dataclass(frozen=True, eq=False)
class Partition:
    """Attributes:
    membership: (m, k) of each landmark. Clusters are numbered from the largest down.
    stability: (k,) the mean Jaccard index of each cluster with its best match in resamples.
    """

    membership: Array
    stability: Array

    @classmethod
    def whole(cls, n_rows: int) -> Self:
        return cls(np.ones((n_rows, 1)), np.ones(1))

    @classmethod
    def of(cls, labels: Array, stability: Array, others: Sequence[Array], graphs: Graphs) -> Self:
        """Membership is the mean vote of joint neighbours, each view's, and `others` partitions."""
        order = np.argsort(-np.bincount(labels), kind="stable")
        indicators = cuts.members(labels := order.argsort()[labels])
        votes = [
            (graph @ indicators).toarray() for graph in (graphs.joint_ranked, graphs.own_ranked)
        ]
        votes.append(sum(_shares(cuts.overlap(each, labels))[each] for each in others))
        membership = np.mean([_shares(vote) for vote in votes], axis=0)
        membership[np.arange(len(labels)), labels] = 1.05 * membership.max(axis=1)  # its own leads
        return cls(_shares(membership), stability[order])

    @classmethod
    def find(cls, graphs: Graphs, n_clusters: int, rng: np.random.Generator) -> Self:
        """The candidate with the greatest support · √(its agreement with the others)."""
        mixed, combined = graphs.mixed, graphs.combined
        if n_clusters == 1:
            return cls.whole(mixed.shape[0])
        found = [
            (graph, method, cuts.vote(mixed, labels))
            for graph, method, partitions in _candidates(graphs, n_clusters, rng)
            for labels in partitions
        ]
        every = [labels for *_, labels in found]
        agreement = [np.mean([cuts.rand_index(a, b) for b in every]) for a in every]
        scores = np.multiply(
            [cuts.support(combined, labels) for labels in every], np.sqrt(np.clip(agreement, 0, 1))
        )
        graph, method, best = found[scores.argmax()]

        def again(rows: Array) -> Array:
            own, voters, scoring = (g[rows][:, rows] for g in (graph, mixed, combined))
            return max(
                (cuts.vote(voters, x) for x in method(own)), key=partial(cuts.support, scoring)
            )

        return cls.of(best, stability(best, again, rng), every, graphs)

    @property
    def n_clusters(self) -> int:
        return len(self.stability)


def stability(labels: Array, again: Callable[[Array], Array], rng: np.random.Generator) -> Array:
    """(k,) as in Hennig (2007). `again` clusters some of the rows anew."""
    n_clusters, jaccard = labels.max() + 1, []
    for _ in range(np.clip(RESAMPLED_ROWS // len(labels), FEWEST_RESAMPLES, MOST_RESAMPLES)):
        size = max(round(RESAMPLED_SHARE * len(labels)), n_clusters)
        rows = np.sort(rng.permutation(len(labels))[:size])
        both = cuts.overlap(labels[rows], again(rows), n_clusters)
        either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
        jaccard.append((both / either.clip(1)).max(axis=1))
    return np.mean(jaccard, axis=0)


def _candidates(
    graphs: Graphs, n_clusters: int, rng: np.random.Generator
) -> Iterator[tuple[Graph, Method, list[Array]]]:
    """Spectral cuts; and Leiden's, merged from the lowest two resolutions that give enough."""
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
        for each in (resolution, STEP * resolution):
            method = partial(_merged_leiden, resolution=each, n_clusters=n_clusters, rng=rng)
            yield graph, method, [x for x in method(graph) if x.max() + 1 == n_clusters]


def _merged_leiden(
    graph: Graph, resolution: float, n_clusters: int, rng: np.random.Generator
) -> list[Array]:
    return [cuts.merge(graph, cuts.leiden(graph, resolution, rng, 2), n_clusters)]


def _shares(amounts: Array) -> Array:
    return amounts / amounts.sum(axis=1, keepdims=True).clip(1e-12)
