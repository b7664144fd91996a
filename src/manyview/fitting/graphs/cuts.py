"""Ways to cut a graph into clusters, and measures of a cut."""

import graspologic_native
import numpy as np
from scipy import sparse, special
from sklearn.cluster import KMeans

from manyview.data.matrices import Array
from manyview.encoding.steps import unit_rows
from manyview.fitting.graphs.knn import Graph
from manyview.fitting.graphs.spectrum import spectrum

VOTING_ROUNDS = 3
TRIED_ROWS, MOST_TRIALS = 3000, 8  # on a small graph one run is much a matter of chance, and cheap


def spectral(graph: Graph, n_clusters: int, rng: np.random.Generator) -> list[Array]:
    """Two partitions (Ng et al., 2002): one direct, and one merged from a few clusters more.

    The second survives a small tight group that takes the eigenvector of a real cluster.
    """
    more = min(n_clusters + max(2, n_clusters // 4), graph.shape[0])
    vectors = spectrum(graph, more, rng)[1]

    def kmeans(count: int) -> Array:
        model = KMeans(count, n_init=3, random_state=int(rng.integers(2**31)))
        return model.fit_predict(unit_rows(vectors[:, :count]))

    return [kmeans(n_clusters), merge(graph, kmeans(more), n_clusters)]


def leiden(graph: Graph, resolution: float, rng: np.random.Generator, rounds: int = 1) -> Array:
    """The communities of the Leiden algorithm (Traag et al., 2019): more at a higher resolution."""
    arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.astype(float)
    n_rows, seed = graph.shape[0], int(rng.integers(2**31))
    if not graph.nnz:
        return np.arange(n_rows)
    trials = int(np.clip(TRIED_ROWS // n_rows, 1, MOST_TRIALS))
    _, found = graspologic_native.leiden_csr(
        *arrays, n_rows, resolution=resolution, iterations=rounds, seed=seed, trials=trials
    )
    return np.unique([found[row] for row in range(n_rows)], return_inverse=True)[1]


def merge(graph: Graph, labels: Array, n_clusters: int) -> Array:
    """Join the two clusters whose union gains the most modularity, until few enough are left."""
    shares = between(graph, labels)
    while len(shares) > n_clusters:
        gain = shares - np.outer(shares.sum(axis=0), shares.sum(axis=0))
        gain[np.tril_indices_from(gain)] = -np.inf
        kept, gone = np.unravel_index(gain.argmax(), gain.shape)
        labels = np.where(labels == gone, kept, labels - (labels > gone))
        shares[kept] += shares[gone]
        shares[:, kept] += shares[:, gone]
        shares = np.delete(np.delete(shares, gone, axis=0), gone, axis=1)
    return labels


def vote(graph: Graph, labels: Array) -> Array:
    """Move each row to the cluster of most of its neighbours, unless that would empty a cluster."""
    for _ in range(VOTING_ROUNDS):
        voted = (graph @ members(labels)).toarray().argmax(axis=1)
        if len(np.unique(voted)) <= labels.max():
            break
        labels = voted
    return labels


def modularity(graph: Graph, labels: Array) -> float:
    """The share of edges within clusters, less the share that chance puts there (Newman, 2004)."""
    shares = between(graph, labels)
    return float(np.trace(shares) - np.square(shares.sum(axis=0)).sum())


def support(graph: Graph, labels: Array) -> float:
    """The KL divergence of those two shares (Traag et al., 2015).

    Their difference hardly minds if two of many clusters are merged.
    """
    shares = between(graph, labels)
    within, chance = min(np.trace(shares), 1.0), np.square(shares.sum(axis=0)).sum()
    log_loss = special.rel_entr([within, 1 - within], np.clip([chance, 1 - chance], 1e-12, 1)).sum()
    return float(np.sign(within - chance) * log_loss)


def members(labels: Array, n_clusters: int = 0) -> sparse.csr_array:
    shape = len(labels), max(labels.max() + 1, n_clusters)
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), shape)


def between(graph: Graph, labels: Array) -> Array:
    """(k, k) the share of the edges that join every two clusters."""
    indicators = members(labels)
    return (indicators.T @ graph @ indicators).toarray() / (graph.sum() or 1)


def overlap(first: Array, second: Array, n_clusters: int = 0) -> Array:
    """How many rows each cluster of one partition shares with each of another."""
    return (members(first, n_clusters).T @ members(second)).toarray()


def rand_index(first: Array, second: Array) -> float:
    """The adjusted Rand index (Hubert and Arabie, 1985), without scikit-learn's slow checks."""
    both = overlap(first, second)
    pairs, ours, theirs = (special.comb(x, 2).sum() for x in (both, both.sum(1), both.sum(0)))
    chance = ours * theirs / max(special.comb(len(first), 2), 1)
    room = (ours + theirs) / 2 - chance
    return float((pairs - chance) / room) if room else 1.0
