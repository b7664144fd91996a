"""The partitions of the landmarks that are worth a look, when no number of clusters is given."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graph, Graphs
from manyview.fitting.graphs.partition import LOWEST_RESOLUTION, STEP, Partition, stability

MAX_LEVELS = 8
ROWS_PER_CLUSTER = 4  # the fewest, on average, at the finest level
FALLEN = 0.85  # of the highest modularity: a finer partition could no longer score well
APART = 1.25  # times as many clusters, for a level to show something new
WORTH_A_LOOK = 0.7  # of the best score


@dataclass(frozen=True)
class Level:
    """Its score is its modularity times its clusters' mean stability."""

    labels: Array
    stability: Array
    score: float


def scan(graphs: Graphs, most: int | None, rng: np.random.Generator) -> dict[int, Level]:
    """The best level for each number of clusters that Leiden gives, at ever higher resolutions."""
    graph, combined = graphs.mixed, graphs.combined
    most = min(most or graph.shape[0], graph.shape[0] // ROWS_PER_CLUSTER)
    found: dict[int, Level] = {}
    resolution, highest, n_found = LOWEST_RESOLUTION, 0.0, 0
    while n_found <= most and most > 1 and resolution < graph.shape[0]:
        communities = cuts.leiden(graph, resolution, rng, 2)
        n_found = communities.max() + 1
        labels = cuts.vote(graph, cuts.merge(graph, communities, most))
        highest = max(highest, quality := cuts.modularity(combined, labels))
        if (count := int(labels.max()) + 1) > 1:
            again = partial(_again, graph, resolution, most, rng)
            steady = stability(labels, again, rng)
            if count not in found or quality * steady.mean() > found[count].score:
                found[count] = Level(labels, steady, quality * steady.mean())
        if quality < FALLEN * highest and resolution > 1:
            break
        resolution *= STEP
    return dict(sorted(found.items(), key=lambda item: -item[1].score))


def choose(levels: dict[int, Level], graphs: Graphs) -> list[Partition]:
    """Coarse to fine. Each is the best among those with about as many clusters."""
    best, counts = next(iter(levels.values())).score, list[int]()
    for count, level in levels.items():
        is_new = all(max(count, other) >= APART * min(count, other) for other in counts)
        if is_new and (level.score >= WORTH_A_LOOK * best or not counts):
            counts.append(count)
    partitions = []
    for count in sorted(counts[:MAX_LEVELS]):
        finer = [each.labels for k, each in levels.items() if count <= k <= 2 * count]
        partitions.append(
            Partition.of(levels[count].labels, levels[count].stability, finer, graphs)
        )
    return partitions


def _again(
    graph: Graph, resolution: float, most: int, rng: np.random.Generator, rows: Array
) -> Array:
    own = graph[rows][:, rows]
    return cuts.merge(own, cuts.leiden(own, resolution, rng), most)
