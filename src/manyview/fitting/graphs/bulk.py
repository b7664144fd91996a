"""Keeping one large cloud whole, beside a few small clusters."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graphs
from manyview.fitting.graphs.scan import Cut, mean_separation, merged

BULK = 0.75  # of the rows, from which one cluster would be divided for its size alone
NEARLY_WHOLE = 0.8  # of the bulk at its largest, which has only lost small clusters
SMALL_RESOLUTION = 0.3  # at which the rows beside the bulk are cut,
CLEARLY_APART = 0.7  # and the separation that each of their clusters then needs
MOST_BESIDE_BULK = 10  # clusters

CloudTest: TypeAlias = Callable[[Array], bool]  # whether the rows that a mask marks are one cloud


def with_bulk_whole(
    scan: list[Cut], graphs: Graphs, is_cloud: CloudTest, rng: np.random.Generator
) -> list[Cut]:
    """Return the cuts with their largest cluster undivided, if that is most rows and one cloud.

    Beside a few small clusters, any measure of a graph would rather divide the large one.
    """
    bulk = _find_bulk(scan, graphs)
    if bulk is None or not is_cloud(bulk):
        return scan
    small = _small_clusters(graphs, ~bulk, rng)
    whole = []
    for cut in scan:
        is_inside = np.bincount(cut.labels, bulk) > np.bincount(cut.labels) / 2
        outside = cut.labels * (small.max() + 1) + small
        labels = np.where(is_inside[cut.labels] | bulk, -1, outside)
        whole.append(replace(cut, labels=np.unique(labels, return_inverse=True)[1]))
    return whole


def _find_bulk(scan: list[Cut], graphs: Graphs) -> Array | None:
    """Return (n,) a mask of one cluster that has most of the rows, if a coarse cut has one."""
    coarse = [cut for cut in scan if cut.n_clusters > 1 and _largest_cluster(cut).mean() > BULK]
    if coarse:
        least = NEARLY_WHOLE * _largest_cluster(coarse[0]).sum()
        coarse = [cut for cut in coarse if _largest_cluster(cut).sum() >= least]
    else:  # in few dimensions, even the lowest resolution divides a cloud
        counts = range(min(scan[0].n_clusters - 1, MOST_BESIDE_BULK), 1, -1)
        joined = [merged(graphs.mixed, scan[0], count, 1.0) for count in counts]
        coarse = [cut for cut in joined if _largest_cluster(cut).mean() > BULK]
        coarse.sort(key=lambda cut: mean_separation(graphs, cut))
    return _largest_cluster(coarse[-1]) if coarse else None


def _small_clusters(graphs: Graphs, is_marked: Array, rng: np.random.Generator) -> Array:
    """Return (m,) the clusters of the marked rows by themselves, if they are clearly several."""
    graph = graphs.joint_ranked[is_marked][:, is_marked]
    clusters = cuts.leiden(graph, SMALL_RESOLUTION, rng, rounds=2)
    labels = np.zeros(len(is_marked), int)
    if cuts.separation(graph, clusters).min() >= CLEARLY_APART:
        labels[is_marked] = clusters
    return labels


def _largest_cluster(cut: Cut) -> Array:
    return cut.labels == np.bincount(cut.labels).argmax()
