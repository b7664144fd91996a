"""Partitions of the landmarks at ever finer resolutions, and the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graph, Graphs

LOWEST_RESOLUTION = 2.0**-4
STEP = 2.0**0.5  # the factor from one of Leiden's resolutions to the next
ROWS_PER_CLUSTER = 4  # the fewest, on average, at the finest level
FALLEN = 0.6  # of the best sharpness: a finer partition could no longer score well
N_MERGED = 5  # of the partitions that have enough clusters, to be merged down to a given number
MERGING_POWERS = (1.0, 0.5)
N_NATURAL = 4  # partitions of the scan, whose agreement with a candidate counts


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


def ranked_cuts(graphs: Graphs, most: int | None, rng: np.random.Generator) -> dict[Cut, float]:
    """Return the best cut into each number of clusters that was met, with its score, best first.

    A real partition is sharp, and persists: it comes back at the resolutions on either side, where
    a cut through one cloud falls differently each time.
    """
    n_rows = graphs.mixed.shape[0]
    most = min(most or n_rows, n_rows // ROWS_PER_CLUSTER)
    if most < 2:
        return {}
    scan: list[Cut] = []
    sharpness = []
    for cut in _rising(graphs.mixed, LOWEST_RESOLUTION, rng):
        scan.append(Cut(cuts.merge(graphs.mixed, cut.labels, most), cut.resolution))
        sharpness.append(_sharpness(graphs, scan[-1].labels))
        has_fallen = sharpness[-1] < FALLEN * max(sharpness) and cut.resolution > 1
        if cut.n_clusters > most or has_fallen:
            break
    scores = np.multiply(sharpness, _persistence(scan))
    best: dict[int, int] = {}
    for position in np.argsort(-scores, kind="stable"):
        best.setdefault(scan[position].n_clusters, position)
    return {scan[position]: float(scores[position]) for k, position in best.items() if k > 1}


def cuts_into(graphs: Graphs, n_clusters: int, rng: np.random.Generator) -> list[Cut]:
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
    candidates = [
        Cut(
            cuts.vote(graph, cuts.merge(graph, cut.labels, n_clusters, power)),
            cut.resolution,
            power,
        )
        for cut in enough or [Cut(np.arange(graph.shape[0]), scan[-1].resolution)]
        for power in MERGING_POWERS
    ]

    def score(candidate: Cut) -> float:
        likeness = np.sort([cuts.rand_index(candidate.labels, cut.labels) for cut in scan])
        support = cuts.support(graphs.combined, candidate.labels)
        separation = cuts.separation(graphs.combined, candidate.labels)
        return support * separation**2 * max(likeness[-N_NATURAL:].mean(), 0) ** 0.5

    return sorted(candidates, key=score, reverse=True)


def _rising(graph: Graph, resolution: float, rng: np.random.Generator) -> Iterator[Cut]:
    """Yield Leiden's partitions from a resolution up, until each row could be alone."""
    while resolution < 2 * graph.shape[0]:
        yield Cut(cuts.vote(graph, cuts.leiden(graph, resolution, rng, rounds=2)), resolution)
        resolution *= STEP


def _sharpness(graphs: Graphs, labels: Array) -> float:
    """Return modularity times separation. The first alone would rather split a large cluster."""
    return cuts.modularity(graphs.mixed, labels) * cuts.separation(graphs.combined, labels)


def _persistence(scan: Sequence[Cut]) -> Array:
    """Return for each cut the mean Jaccard index of a row's cluster in the two cuts beside it."""
    persistence = np.zeros(len(scan))
    for position, cut in enumerate(scan):
        sizes = np.bincount(cut.labels)
        for beside in np.clip([position - 1, position + 1], 0, len(scan) - 1):
            jaccard = cuts.jaccard(cut.labels, scan[beside].labels)
            persistence[position] += np.average(jaccard, weights=sizes) / 2
    return persistence
