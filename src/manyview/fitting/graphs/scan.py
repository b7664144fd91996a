"""Partitions of the landmarks at ever finer resolutions, and ways to mend one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graph, Graphs

LOWEST_RESOLUTION = 2.0**-4
STEP = 2.0**0.5  # the factor from one of Leiden's resolutions to the next
ROWS_PER_CLUSTER = 4  # the fewest, on average, at the finest level
FINE_RESOLUTION = 1 / 300  # for each row, which gives communities of about 30 rows
SMALL_KEEPING = 0.5  # a power of merging that keeps small clusters apart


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


def rising(graph: Graph, resolution: float, rng: np.random.Generator) -> Iterator[Cut]:
    """Yield Leiden's partitions from a resolution up, until each row could be alone."""
    while resolution < 2 * graph.shape[0]:
        yield Cut(cuts.vote(graph, cuts.leiden(graph, resolution, rng, rounds=2)), resolution)
        resolution *= STEP


def merged(graph: Graph, cut: Cut, n_clusters: int, power: float) -> Cut:
    """Return the cut with its clusters joined down to so many, and then voted on."""
    labels = cuts.vote(graph, cuts.merge(graph, cut.labels, n_clusters, power))
    return Cut(labels, cut.resolution, power)


def polished(graphs: Graphs, cut: Cut, finest: float, rng: np.random.Generator) -> Cut:
    """Return the cut with misplaced small communities moved, if that makes it better."""
    parts = cuts.leiden(graphs.mixed, max(finest, len(cut.labels) * FINE_RESOLUTION), rng)
    labels = cuts.vote(graphs.mixed, cuts.move_parts(graphs.combined, cut.labels, parts))
    return max(cut, replace(cut, labels=labels), key=partial(quality, graphs))


def quality(graphs: Graphs, cut: Cut) -> float:
    """Return a measure by which to compare cuts into the same number of clusters."""
    return cuts.support(graphs.combined, cut.labels) * mean_separation(graphs, cut) ** 2


def mean_separation(graphs: Graphs, cut: Cut) -> float:
    """Return the clusters' mean separation, in which each counts equally."""
    return float(cuts.separation(graphs.combined, cut.labels).mean())
