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
N_AGREEING = 3  # finer cuts, which must keep the parts of such a cluster
AGREED = 0.9  # with this Jaccard index
NEARBY = np.array([-2, 1, 2])  # steps of resolution over which a cluster should persist
# These, like those steps, chose best on public sets. Support goes on rising with many clusters.
PERSISTENCE_POWER, SUPPORT_POWER = 2.5, 0.15
SEPARATION_POWER = 1.75
WELL_SEPARATED = 0.8  # more separation than this is no more evidence


def ranked_cuts(
    graphs: Graphs, most: int | None, is_cloud: CloudTest, rng: np.random.Generator
) -> dict[Cut, float]:
    """Return the best cut into each number of clusters that was met, with its score, best first.

    Modularity alone would rather split a large cluster. But real clusters are also separate, and
    they persist: they come back at nearby resolutions, where a cut through one cloud does not. So
    a cut scores modularity × separation^1.75 × persistence^2.5 × support^0.15, and each cluster
    counts equally in its separation and its persistence.

    Args:
        most: the most clusters that a cut may have, if there is a limit.
    """
    n_rows = graphs.mixed.shape[0]
    most = min(most or n_rows, n_rows // ROWS_PER_CLUSTER)
    if most < 2:
        return {}
    scan, has_fallen = _scan(graphs, most, rng)
    scan = [
        replace(cut, labels=cuts.merge(graphs.mixed, cut.labels, most))
        for cut in with_bulk_whole(scan, graphs, is_cloud, rng)
    ]
    support = np.clip([cuts.support(graphs.mixed, cut.labels) for cut in scan], 0, None)
    scores = [_sharpness(graphs, cut) for cut in scan] * support**SUPPORT_POWER
    scores *= _persistence(scan, has_fallen) ** PERSISTENCE_POWER
    order = np.argsort(-scores, kind="stable")
    winner = order[0]
    divided = _with_rare_clusters(scan[winner:])
    if divided.n_clusters <= most:
        scan[winner] = divided
    scan[winner] = polished(graphs, scan[winner], scan[-1].resolution, rng)
    best: dict[int, int] = {}
    for position in order:
        best.setdefault(scan[position].n_clusters, position)
    return {scan[position]: float(scores[position]) for k, position in best.items() if k > 1}


def _scan(graphs: Graphs, most: int, rng: np.random.Generator) -> tuple[list[Cut], bool]:
    """Return cuts at rising resolutions, and whether they ended because they had grown poor."""
    scan = []
    sharpness = []
    for cut in rising(graphs.mixed, LOWEST_RESOLUTION, rng):
        scan.append(Cut(cuts.merge(graphs.mixed, cut.labels, most), cut.resolution))
        sharpness.append(_sharpness(graphs, scan[-1]))
        has_fallen = sharpness[-1] < FALLEN * max(sharpness) and cut.resolution > 1
        if cut.n_clusters > most or has_fallen:
            break
    return scan, has_fallen


def _sharpness(graphs: Graphs, cut: Cut) -> float:
    """Return the part of the score that a cut has by itself: modularity and separation."""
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
    labels = cut.labels.copy()
    resolution = cut.resolution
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
