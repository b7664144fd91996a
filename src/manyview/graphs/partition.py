"""Many candidate partitions of the landmarks, and the one that the views support best."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special
from sklearn.cluster import KMeans

from manyview.data.views import Array
from manyview.graphs.knn import Graph, Graphs
from manyview.graphs.spectrum import spectrum
from manyview.preprocessing.steps import unit_rows

VOTING_ROUNDS = 3
RESAMPLES, RESAMPLED_SHARE = 6, 0.8


@dataclass(frozen=True)
class Partition:
    """Attributes:
    membership: (m, k) of each landmark. Clusters are numbered from the largest down.
    stability: (k,) the mean Jaccard index of each cluster with its best match in resamples.
    """

    membership: Array
    stability: Array

    @classmethod
    def find(cls, graphs: Graphs, n_clusters: int, rng: np.random.Generator) -> Self:
        mixed, combined = graphs.mixed, graphs.combined
        if n_clusters == 1:
            return cls(np.ones((mixed.shape[0], 1)), np.ones(1))
        found = [
            (g, labels) for g in graphs.candidates() for labels in _cut(g, mixed, n_clusters, rng)
        ]
        graph, best = max(found, key=lambda each: support(combined, each[1]))
        best = np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]

        jaccard = []
        for _ in range(RESAMPLES):  # as in Hennig (2007)
            size = max(round(RESAMPLED_SHARE * len(best)), n_clusters)
            rows = np.sort(rng.permutation(len(best))[:size])
            part, voters, scoring = (g[rows][:, rows] for g in (graph, mixed, combined))
            again = max(
                _cut(part, voters, n_clusters, rng), key=lambda each: support(scoring, each)
            )
            jaccard.append(_jaccard(best[rows], again, n_clusters).max(axis=1))
        return cls(
            _membership(best, [labels for _, labels in found], graphs), np.mean(jaccard, axis=0)
        )


def support(graph: Graph, labels: Array) -> float:
    """How surprising the share of edges within clusters is, given the share that chance puts there.

    It is the KL divergence of the two (Traag et al., 2015). Modularity is their difference,
    which hardly minds if two of many clusters are merged.
    """
    between = _between(graph, labels)
    within, chance = min(np.trace(between), 1.0), np.square(between.sum(axis=0)).sum()
    log_loss = special.rel_entr([within, 1 - within], np.clip([chance, 1 - chance], 1e-12, 1)).sum()
    return float(np.sign(within - chance) * log_loss)


def _cut(graph: Graph, voters: Graph, n_clusters: int, rng: np.random.Generator) -> list[Array]:
    """Two spectral partitions: one direct, and one merged from a few clusters more.

    The second survives a small tight group that takes the eigenvector of a real cluster.
    """
    more = min(n_clusters + max(2, n_clusters // 4), graph.shape[0])
    vectors = spectrum(graph, more, rng)[1]

    def kmeans(count: int) -> Array:
        model = KMeans(count, n_init=3, random_state=int(rng.integers(2**31)))
        return model.fit_predict(unit_rows(vectors[:, :count]))

    cuts = kmeans(n_clusters), _merge(graph, kmeans(more), n_clusters)
    return [_vote(voters, labels) for labels in cuts]


def _merge(graph: Graph, labels: Array, n_clusters: int) -> Array:
    """Join the two clusters whose union gains the most modularity, until few enough are left."""
    while labels.max() >= n_clusters:
        between = _between(graph, labels)
        gain = between - np.outer(between.sum(axis=0), between.sum(axis=0))
        gain[np.tril_indices_from(gain)] = -np.inf
        kept, gone = np.unravel_index(gain.argmax(), gain.shape)
        labels = np.where(labels == gone, kept, labels - (labels > gone))
    return labels


def _vote(graph: Graph, labels: Array) -> Array:
    """Move each row to the cluster of most of its neighbours, unless that would empty a cluster."""
    for _ in range(VOTING_ROUNDS):
        voted = (graph @ _members(labels)).toarray().argmax(axis=1)
        if len(np.unique(voted)) <= labels.max():
            break
        labels = voted
    return labels


def _membership(best: Array, candidates: list[Array], graphs: Graphs) -> Array:
    """The mean vote of the joint neighbours, each view's neighbours, and the other partitions."""
    members = _members(best)
    votes = [(graph @ members).toarray() for graph in (graphs.joint_ranked, graphs.own_ranked)]
    votes.append(sum(_shares((_members(each).T @ members).toarray())[each] for each in candidates))
    membership = np.mean([_shares(vote) for vote in votes], axis=0)
    membership[np.arange(len(best)), best] = 1.05 * membership.max(axis=1)  # its own cluster leads
    return _shares(membership)


def _members(labels: Array, n_clusters: int = 0) -> sparse.csr_array:
    shape = len(labels), max(labels.max() + 1, n_clusters)
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), shape)


def _between(graph: Graph, labels: Array) -> Array:
    """(k, k) the share of the edges that join every two clusters."""
    members = _members(labels)
    return (members.T @ graph @ members).toarray() / (graph.sum() or 1)


def _jaccard(first: Array, second: Array, n_clusters: int) -> Array:
    both = (_members(first, n_clusters).T @ _members(second)).toarray()
    return both / (both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both).clip(1)


def _shares(amounts: Array) -> Array:
    return amounts / amounts.sum(axis=1, keepdims=True).clip(1e-12)
