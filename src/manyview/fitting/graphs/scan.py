"""Partitions of the landmarks at ever finer resolutions, and the choice among them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graph, Graphs

LOWEST_RESOLUTION = 2.0**-4
STEP = 2.0**0.5  # the factor from one of Leiden's resolutions to the next
ROWS_PER_CLUSTER = 4  # the fewest, on average, at the finest level
FALLEN = 0.45  # of the best sharpness: a finer partition could no longer score well
RARE = 0.05  # of the rows, below which a cluster may be several
N_AGREEING, AGREED = 3, 0.9  # finer cuts, and the Jaccard index with which they keep its parts
N_MERGED = 6  # of the partitions that have enough clusters, to be merged down to a given number
N_ALIKE = 3  # partitions of the scan, those most like a candidate, that vouch for it
MERGING_POWERS = (1.0, 0.5)
FINE_RESOLUTION = 1 / 300  # for each row, which gives communities of about 30 rows
NEARBY = np.array([-2, 1, 2])  # steps of resolution over which a cluster should persist
# These, like those steps, chose best on public sets. Support goes on rising with many clusters.
PERSISTENCE_POWER, SUPPORT_POWER = 2.5, 0.15
SEPARATION_POWER, WELL_SEPARATED = 1.75, 0.8  # more separation than that is no more evidence
BULK = 0.75  # of the rows, from which one cluster would be divided for its size alone
NEARLY_WHOLE = 0.8  # of the bulk at its largest, which has only lost small clusters
SMALL_RESOLUTION, CLEARLY_APART = 0.3, 0.7  # for the rows beside the bulk; and their separation
MOST_BESIDE_BULK = 10  # clusters

CloudTest: TypeAlias = Callable[[Array], bool]  # whether the rows that a mask marks are one cloud


@dataclass(frozen=True, eq=False)
class Cut:
    """A partition, and how it was made: by Leiden at a resolution, and by merging with a power."""

    labels: Array
    resolution: float
    power: float = 1.0

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def again(self, graph: Graph, rng: np.random.Generator) -> Array:
        """Cut another graph in the same way."""
        communities = cuts.leiden(graph, self.resolution, rng)
        return cuts.vote(graph, cuts.merge(graph, communities, self.n_clusters, self.power))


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
    for cut in _rising(graphs.mixed, LOWEST_RESOLUTION, rng):
        scan.append(Cut(cuts.merge(graphs.mixed, cut.labels, most), cut.resolution))
        sharpness.append(_sharpness(graphs, scan[-1]))
        has_fallen = sharpness[-1] < FALLEN * max(sharpness) and cut.resolution > 1
        if cut.n_clusters > most or has_fallen:
            break
    scan = _with_bulk_whole(scan, graphs, is_cloud, rng)
    support = np.clip([cuts.support(graphs.mixed, cut.labels) for cut in scan], 0, None)
    scores = [_sharpness(graphs, cut) for cut in scan] * support**SUPPORT_POWER
    scores *= _persistence(scan, has_fallen) ** PERSISTENCE_POWER
    order = np.argsort(-scores, kind="stable")
    divided = _with_rare_clusters(scan[order[0] :])
    if divided.n_clusters <= most:
        scan[order[0]] = divided
    scan[order[0]] = _polished(graphs, scan[order[0]], scan[-1].resolution, rng)
    best: dict[int, int] = {}
    for position in order:
        best.setdefault(scan[position].n_clusters, position)
    return {scan[position]: float(scores[position]) for k, position in best.items() if k > 1}


def cuts_into(
    graphs: Graphs, n_clusters: int, is_cloud: CloudTest, rng: np.random.Generator
) -> list[Cut]:
    """Return cuts into so many clusters, the best first.

    Partitions that have enough clusters are merged down. A candidate scores by the graphs' support,
    by its separation, which does not favour equal sizes, and by its likeness to the unforced ones.
    """
    graph = graphs.mixed
    scan: list[Cut] = []
    enough: list[Cut] = []
    for cut in _rising(graph, LOWEST_RESOLUTION * max(n_clusters / 5, 1), rng):
        scan.append(cut)
        if cut.n_clusters >= n_clusters:
            enough.append(cut)
        if len(enough) == N_MERGED:
            break
    whole = _with_bulk_whole(scan, graphs, is_cloud, rng)
    if any(cut.n_clusters >= n_clusters for cut in whole):
        scan, enough = whole, [cut for cut in whole if cut.n_clusters >= n_clusters][:N_MERGED]
    candidates = [
        _merged(graph, cut, n_clusters, power)
        for cut in enough or [Cut(np.arange(graph.shape[0]), scan[-1].resolution)]
        for power in MERGING_POWERS
    ]

    fewer = [cut for cut in scan if cut.n_clusters == n_clusters - 1]
    if fewer and enough:
        candidates += _with_one_divided(graph, fewer[-1], enough[-1])

    def likeness(candidate: Cut) -> float:
        indices = np.sort([cuts.rand_index(candidate.labels, cut.labels) for cut in scan])
        return float(indices[-N_ALIKE:].mean())

    best, *others = sorted(candidates, key=lambda x: -_quality(graphs, x) * likeness(x) ** 2)
    return [_polished(graphs, best, scan[-1].resolution, rng), *others]


def _quality(graphs: Graphs, cut: Cut) -> float:
    """Return a measure by which to compare cuts into the same number of clusters."""
    return cuts.support(graphs.combined, cut.labels) * _separation(graphs, cut) ** 2


def _polished(graphs: Graphs, cut: Cut, finest: float, rng: np.random.Generator) -> Cut:
    """Return the cut with misplaced small communities moved, if that makes it better."""
    parts = cuts.leiden(graphs.mixed, max(finest, len(cut.labels) * FINE_RESOLUTION), rng)
    labels = cuts.vote(graphs.mixed, cuts.move_parts(graphs.combined, cut.labels, parts))
    return max(cut, replace(cut, labels=labels), key=partial(_quality, graphs))


def _merged(graph: Graph, cut: Cut, n_clusters: int, power: float) -> Cut:
    labels = cuts.vote(graph, cuts.merge(graph, cut.labels, n_clusters, power))
    return Cut(labels, cut.resolution, power)


def _with_one_divided(graph: Graph, cut: Cut, finer: Cut) -> Iterator[Cut]:
    """Yield the cut with each of its clusters divided in two, along the lines of a finer cut."""
    for cluster in range(cut.n_clusters):
        rows = np.flatnonzero(cut.labels == cluster)
        parts = np.unique(finer.labels[rows], return_inverse=True)[1]
        if parts.max():
            labels = cut.labels.copy()
            labels[rows[cuts.merge(graph[rows][:, rows], parts, 2) == 1]] = cut.n_clusters
            yield Cut(cuts.vote(graph, labels), finer.resolution, MERGING_POWERS[-1])


def _rising(graph: Graph, resolution: float, rng: np.random.Generator) -> Iterator[Cut]:
    """Yield Leiden's partitions from a resolution up, until each row could be alone."""
    while resolution < 2 * graph.shape[0]:
        yield Cut(cuts.vote(graph, cuts.leiden(graph, resolution, rng, rounds=2)), resolution)
        resolution *= STEP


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
    return Cut(labels, resolution, MERGING_POWERS[-1]) if resolution > cut.resolution else cut


def _with_bulk_whole(
    scan: list[Cut], graphs: Graphs, is_cloud: CloudTest, rng: np.random.Generator
) -> list[Cut]:
    """Return the cuts with their largest cluster undivided, if that is most rows and one cloud.

    Beside a few small clusters, any measure of a graph would rather divide the large one.
    """
    coarse = [cut for cut in scan if cut.n_clusters > 1 and _bulk(cut).mean() > BULK]
    coarse = [x for x in coarse if _bulk(x).sum() >= NEARLY_WHOLE * _bulk(coarse[0]).sum()]
    if not coarse:  # in few dimensions, even the lowest resolution divides a cloud
        counts = range(min(scan[0].n_clusters - 1, MOST_BESIDE_BULK), 1, -1)
        merged = [_merged(graphs.mixed, scan[0], count, 1.0) for count in counts]
        coarse = [cut for cut in merged if _bulk(cut).mean() > BULK]
        coarse = sorted(coarse, key=lambda cut: _separation(graphs, cut))
    if not coarse or not is_cloud(bulk := _bulk(coarse[-1])):
        return scan
    small = _small_clusters(graphs, ~bulk, rng)
    whole = []
    for cut in scan:
        is_inside = np.bincount(cut.labels, bulk) > np.bincount(cut.labels) / 2
        # A row of the bulk stays in it. So does a cluster that had few others' rows with it.
        outside = cut.labels * (small.max() + 1) + small
        labels = np.where(is_inside[cut.labels] | bulk, -1, outside)
        whole.append(replace(cut, labels=np.unique(labels, return_inverse=True)[1]))
    return whole


def _small_clusters(graphs: Graphs, is_marked: Array, rng: np.random.Generator) -> Array:
    """Return (m,) the clusters of the marked rows by themselves, if they are clearly several."""
    graph = graphs.joint_ranked[is_marked][:, is_marked]
    clusters = cuts.leiden(graph, SMALL_RESOLUTION, rng, rounds=2)
    labels = np.zeros(len(is_marked), int)
    if cuts.separation(graph, clusters).min() >= CLEARLY_APART:
        labels[is_marked] = clusters
    return labels


def _bulk(cut: Cut) -> Array:
    return cut.labels == np.bincount(cut.labels).argmax()


def _sharpness(graphs: Graphs, cut: Cut) -> float:
    separation = min(_separation(graphs, cut), WELL_SEPARATED)
    return cuts.modularity(graphs.mixed, cut.labels) * separation**SEPARATION_POWER


def _separation(graphs: Graphs, cut: Cut) -> float:
    return float(cuts.separation(graphs.combined, cut.labels).mean())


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
