"""Cutting the landmarks into a given number of clusters."""

from collections.abc import Iterator

import numpy as np

from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.bulk import CloudTest, with_bulk_whole
from manyview.fitting.graphs.knn import Graph, Graphs
from manyview.fitting.graphs.scan import (
    LOWEST_RESOLUTION,
    SMALL_KEEPING,
    Cut,
    merged,
    polished,
    quality,
    rising,
)

N_MERGED = 6  # of the partitions that have enough clusters, to be merged down to a given number
N_ALIKE = 3  # partitions of the scan, those most like a candidate, that vouch for it
FEW_CLUSTERS = 5  # for more, the scan starts at a resolution that is higher in proportion
MERGING_POWERS = (1.0, SMALL_KEEPING)


def cuts_into(
    graphs: Graphs, n_clusters: int, is_cloud: CloudTest, rng: np.random.Generator
) -> list[Cut]:
    """Return cuts into so many clusters, the best first.

    Partitions that have enough clusters are merged down. A candidate scores by the graphs' support,
    by its separation, which does not favour equal sizes, and by its likeness to the unforced ones.
    """
    graph = graphs.mixed
    scan: list[Cut] = []
    for cut in rising(graph, LOWEST_RESOLUTION * max(n_clusters / FEW_CLUSTERS, 1), rng):
        scan.append(cut)
        if len(_with_enough(scan, n_clusters)) == N_MERGED:
            break
    whole = with_bulk_whole(scan, graphs, is_cloud, rng)
    if _with_enough(whole, n_clusters):
        scan = whole
    enough = _with_enough(scan, n_clusters)
    single_rows = Cut(np.arange(graph.shape[0]), scan[-1].resolution)
    candidates = [
        merged(graph, cut, n_clusters, power)
        for cut in enough or [single_rows]
        for power in MERGING_POWERS
    ]

    fewer = [cut for cut in scan if cut.n_clusters == n_clusters - 1]
    if fewer and enough:
        candidates += _with_one_divided(graph, fewer[-1], enough[-1])

    def likeness(candidate: Cut) -> float:
        indices = np.sort([cuts.rand_index(candidate.labels, cut.labels) for cut in scan])
        return float(indices[-N_ALIKE:].mean())

    best, *others = sorted(candidates, key=lambda x: -quality(graphs, x) * likeness(x) ** 2)
    return [polished(graphs, best, scan[-1].resolution, rng), *others]


def _with_enough(scan: list[Cut], n_clusters: int) -> list[Cut]:
    """Return the first few cuts that have at least so many clusters."""
    return [cut for cut in scan if cut.n_clusters >= n_clusters][:N_MERGED]


def _with_one_divided(graph: Graph, cut: Cut, finer: Cut) -> Iterator[Cut]:
    """Yield the cut with each of its clusters divided in two, along the lines of a finer cut."""
    for cluster in range(cut.n_clusters):
        rows = np.flatnonzero(cut.labels == cluster)
        parts = np.unique(finer.labels[rows], return_inverse=True)[1]
        if parts.max():
            labels = cut.labels.copy()
            labels[rows[cuts.merge(graph[rows][:, rows], parts, 2) == 1]] = cut.n_clusters
            yield Cut(cuts.vote(graph, labels), finer.resolution, SMALL_KEEPING)
