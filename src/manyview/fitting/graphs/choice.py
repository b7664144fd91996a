"""Choosing the number of clusters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.bulk import CloudTest, with_bulk_whole
from manyview.fitting.graphs.knn import Graphs
from manyview.fitting.graphs.scan import (
    LOWEST_RESOLUTION,
    ROWS_PER_CLUSTER,
    SMALL_KEEPING,
    Cut,
    mean_separation,
    polished,
    rising,
)

FALLEN = 0.45  # of the best sharpness: a finer partition could no longer score well
RARE = 0.05  # of the rows, below which a cluster may be several
N_AGREEING, AGREED = 3, 0.9  # finer cuts, and the Jaccard index with which they keep its parts
NEARBY = np.array([-2, 1, 2])  # steps of resolution over which a cluster should persist
# These, like those steps, chose best on public sets. Support goes on rising with many clusters.
PERSISTENCE_POWER, SUPPORT_POWER = 2.5, 0.15
SEPARATION_POWER, WELL_SEPARATED = 1.75, 0.8  # more separation than that is no more evidence


def ranked_cuts(
    graphs: Graphs, most: int | None, is_cloud: CloudTest, rng: np.random.Generator
) -> dict[Cut, float]:
    """Return the best cut into each number of clusters that was met, with its score, best first.

    Modularity alone would rather split a large cluster. But real clusters are also separate, and
    they persist: they come back at nearby resolutions, where a cut through one cloud does not.
    """
    n_rows = graphs.mixed.shape[0]
    most = min(most or n_rows, n_rows // ROWS_PER_CLUSTER)
    if most < 2:
        return {}
    scan: list[Cut] = []
    sharpness = []
    for cut in rising(graphs.mixed, LOWEST_RESOLUTION, rng):
        scan.append(Cut(cuts.merge(graphs.mixed, cut.labels, most), cut.resolution))
        sharpness.append(_sharpness(graphs, scan[-1]))
        has_fallen = sharpness[-1] < FALLEN * max(sharpness) and cut.resolution > 1
        if cut.n_clusters > most or has_fallen:
            break
    scan = [
        replace(cut, labels=cuts.merge(graphs.mixed, cut.labels, most))
        for cut in with_bulk_whole(scan, graphs, is_cloud, rng)
    ]
    support = np.clip([cuts.support(graphs.mixed, cut.labels) for cut in scan], 0, None)
    scores = [_sharpness(graphs, cut) for cut in scan] * support**SUPPORT_POWER
    scores *= _persistence(scan, has_fallen) ** PERSISTENCE_POWER
    order = np.argsort(-scores, kind="stable")
    divided = _with_rare_clusters(scan[order[0] :])
    if divided.n_clusters <= most:
        scan[order[0]] = divided
    scan[order[0]] = polished(graphs, scan[order[0]], scan[-1].resolution, rng)
    best: dict[int, int] = {}
    for position in order:
        best.setdefault(scan[position].n_clusters, position)
    return {scan[position]: float(scores[position]) for k, position in best.items() if k > 1}


def _sharpness(graphs: Graphs, cut: Cut) -> float:
    separation = min(mean_separation(graphs, cut), WELL_SEPARATED)
    return cuts.modularity(graphs.mixed, cut.labels) * separation**SEPARATION_POWER


def _persistence(scan: Sequence[Cut], has_fallen: bool) -> Array:
    """Return for each cut its clusters' mean Jaccard index with their matches in nearby cuts.

    Past the end of the scan, the last cut stands. If it ended since the cuts had grown poor, the
    last two must not vouch for themselves, and get no more than the one before them.
    """
    persistence = []
    for position, cut in enumerate(scan):
        nearby = np.clip(position + NEARBY, 0, len(scan) - 1)
        jaccard = [cuts.jaccard(cut.labels, scan[other].labels).mean() for other in nearby]
        persistence.append(np.mean(jaccard))
    if has_fallen and len(scan) > 2:
        persistence[-2:] = np.minimum(persistence[-2:], persistence[-3])
    return np.array(persistence)


def _with_rare_clusters(scan: Sequence[Cut]) -> Cut:
    """Return the first cut, with each small cluster divided if the next cuts agree on its parts.

    Modularity joins small clusters that have any link (Fortunato and Barthélemy, 2007).
    """
    cut = scan[0]
    labels, resolution = cut.labels.copy(), cut.resolution
    is_open = np.bincount(cut.labels) < RARE * len(labels)
    for position, finer in enumerate(scan[1:-N_AGREEING], 1):
        later = scan[position + 1 :][:N_AGREEING]
        agreement = np.mean([cuts.jaccard(finer.labels, other.labels) for other in later], axis=0)
        parents = cuts.parents(finer.labels, cut.labels)
        for cluster in np.flatnonzero(is_open & (np.bincount(parents, minlength=len(is_open)) > 1)):
            is_open[cluster] = False
            parts = np.flatnonzero(parents == cluster)
            if agreement[parts].min() >= AGREED:
                resolution = finer.resolution
                for part in parts[1:]:
                    labels[(cut.labels == cluster) & (finer.labels == part)] = labels.max() + 1
    return Cut(labels, resolution, SMALL_KEEPING) if resolution > cut.resolution else cut
