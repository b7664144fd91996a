"""Ways to cut a graph into clusters, and measures of a cut."""

import graspologic_native
import numpy as np
from scipy import sparse, special

from manyview.data.matrices import Array
from manyview.fitting.graphs.knn import Graph

VOTING_ROUNDS = 3
NEAR_TIE = 0.7  # of its links to its own cluster, which a part needs to another to be moved there
# On a small graph one run of Leiden is cheap and much a matter of chance, so several are tried.
TRIED_ROWS = 2000  # over all the runs
MOST_TRIALS = 8


def leiden(graph: Graph, resolution: float, rng: np.random.Generator, rounds: int = 1) -> Array:
    """Find communities by the Leiden algorithm (Traag et al., 2019): more at higher resolution.

    It maximises modularity, so the scale of the weights does not matter. The graph must be
    symmetric. A row without links is a community by itself.
    """
    n_rows = graph.shape[0]
    seed = int(rng.integers(2**31))
    if not graph.nnz:
        return np.arange(n_rows)
    _, communities = graspologic_native.leiden_csr(
        graph.indptr.astype(np.int64),
        graph.indices.astype(np.int32),
        graph.data.astype(float),
        n_rows,
        resolution=resolution,
        iterations=rounds,
        seed=seed,
        trials=int(np.clip(TRIED_ROWS // n_rows, 1, MOST_TRIALS)),
    )
    return np.unique([communities[row] for row in range(n_rows)], return_inverse=True)[1]


def merge(graph: Graph, labels: Array, n_clusters: int, power: float = 1.0) -> Array:
    """Join the two clusters that are linked most for their sizes, until few enough are left.

    Their link is divided by the product of their sizes to the `power`. At 1, that is the resolution
    at which modularity would join them (Bonald et al., 2018). A lower power joins large clusters
    sooner, and so keeps small ones apart.
    """
    shares = between(graph, labels)
    merged = np.arange(len(shares))
    while len(shares) > n_clusters:
        sizes = shares.sum(axis=0) + 1e-12
        closeness = (shares + 1e-12) / np.outer(sizes, sizes) ** power
        target, absorbed = np.unravel_index(np.triu(closeness, 1).argmax(), shares.shape)
        merged = np.where(merged == absorbed, target, merged - (merged > absorbed))
        shares[target] += shares[absorbed]
        shares[:, target] += shares[:, absorbed]
        shares = np.delete(np.delete(shares, absorbed, axis=0), absorbed, axis=1)
    return merged[labels]


def vote(graph: Graph, labels: Array) -> Array:
    """Move each row to the cluster of most of its neighbours, unless that would empty a cluster."""
    for _ in range(VOTING_ROUNDS):
        voted = (graph @ members(labels)).toarray().argmax(axis=1)
        if len(np.unique(voted)) <= labels.max():
            break
        labels = voted
    return labels


def move_parts(graph: Graph, labels: Array, finer: Array) -> Array:
    """Move small communities whole to a cluster that is about as near, if modularity rises.

    Each row of a misplaced community is held by the others, so no vote could move it.
    """
    parts = np.unique(finer * (labels.max() + 1) + labels, return_inverse=True)[1]
    cluster_of = parents(parts, labels)
    shares = between(graph, parts)
    sizes = shares.sum(axis=0)
    np.fill_diagonal(shares, 0)
    every = np.arange(len(shares))
    for _ in every:
        indicators = members(cluster_of)
        links, totals = shares @ indicators, sizes @ indicators
        kept_edges = links - links[every, cluster_of][:, None]
        gain = kept_edges - sizes[:, None] * (totals - (totals[cluster_of] - sizes)[:, None])
        is_alone = np.bincount(cluster_of)[cluster_of] == 1
        gain[(links <= NEAR_TIE * links[every, cluster_of][:, None]) | is_alone[:, None]] = 0
        if gain.max() <= 0:
            break
        part, target = np.unravel_index(gain.argmax(), gain.shape)
        cluster_of[part] = target
    return cluster_of[parts]


def modularity(graph: Graph, labels: Array) -> float:
    """Return the share of edges within clusters, less that expected by chance (Newman, 2004)."""
    shares = between(graph, labels)
    return float(np.trace(shares) - np.square(shares.sum(axis=0)).sum())


def separation(graph: Graph, labels: Array) -> Array:
    """Return (k,) the share of each cluster's edges that stay within it, beyond chance.

    It is 1 for a cluster that no edge leaves, whatever its size.
    """
    shares = between(graph, labels)
    sizes = shares.sum(axis=0)
    return ((np.diag(shares) / sizes.clip(1e-12) - sizes) / (1 - sizes).clip(1e-12)).clip(0)


def support(graph: Graph, labels: Array) -> float:
    """Return the KL divergence of the share of edges within clusters from that expected by chance.

    This is the asymptotic surprise of Traag et al. (2015), negative if the share is below chance.
    Modularity, the difference of the two shares, hardly changes if two of many clusters are merged.
    """
    shares = between(graph, labels)
    within = min(np.trace(shares), 1.0)
    chance = np.square(shares.sum(axis=0)).sum()
    expected = np.clip([chance, 1 - chance], 1e-12, 1)
    divergence = special.rel_entr([within, 1 - within], expected).sum()
    return float(np.sign(within - chance) * divergence)


def members(labels: Array, n_clusters: int = 0) -> sparse.csr_array:
    """Return (n, k) indicators of each row's cluster, with at least `n_clusters` columns."""
    shape = len(labels), max(labels.max() + 1, n_clusters)
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), shape)


def between(graph: Graph, labels: Array) -> Array:
    """Return (k, k) the share of the edges that join every two clusters."""
    indicators = members(labels)
    return (indicators.T @ graph @ indicators).toarray() / (graph.sum() or 1)


def overlap(first: Array, second: Array, n_clusters: int = 0) -> Array:
    """Count the rows that each cluster of one partition shares with each of another."""
    shape = max(first.max() + 1, n_clusters), second.max() + 1
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def parents(labels: Array, above: Array) -> Array:
    """Return (k,) the cluster of a coarser partition that has most of each cluster."""
    return overlap(labels, above).argmax(axis=1)


def jaccard(labels: Array, other: Array, n_clusters: int = 0) -> Array:
    """Return (k,) each cluster's Jaccard index with its best match in another partition."""
    both = overlap(labels, other, n_clusters)
    either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
    return (both / either.clip(1)).max(axis=1)


def rand_index(first: Array, second: Array) -> float:
    """Return the adjusted Rand index (Hubert and Arabie, 1985), without scikit-learn's checks."""
    counts = overlap(first, second)
    pairs_in_both = special.comb(counts, 2).sum()
    pairs_in_first = special.comb(counts.sum(1), 2).sum()
    pairs_in_second = special.comb(counts.sum(0), 2).sum()
    chance = pairs_in_first * pairs_in_second / max(special.comb(len(first), 2), 1)
    most_above_chance = (pairs_in_first + pairs_in_second) / 2 - chance
    return float((pairs_in_both - chance) / most_above_chance) if most_above_chance else 1.0
