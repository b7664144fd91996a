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
    """A partition that the scan met. Its score is modularity times mean stability."""

    labels: Array
    stability: Array
    score: float


def scan(graphs: Graphs, most: int | None, rng: np.random.Generator) -> dict[int, Level]:
    """Run Leiden at ever higher resolutions, for at `most` so many clusters.

    Returns:
        The best level for each number of clusters that it gave, the highest score first.
    """
    graph = graphs.mixed
    n_rows = graph.shape[0]
    most = min(most or n_rows, n_rows // ROWS_PER_CLUSTER)
    levels: dict[int, Level] = {}
    resolution = LOWEST_RESOLUTION
    best_modularity = 0.0
    while most > 1 and resolution < n_rows:
        communities = cuts.leiden(graph, resolution, rng, rounds=2)
        labels = cuts.vote(graph, cuts.merge(graph, communities, most))
        modularity = cuts.modularity(graphs.combined, labels)
        best_modularity = max(best_modularity, modularity)
        count = int(labels.max()) + 1
        if count > 1:
            recluster = partial(_recluster, graph, resolution, most, rng)
            stabilities = stability(labels, recluster, rng)
            level = Level(labels, stabilities, modularity * stabilities.mean())
            if count not in levels or level.score > levels[count].score:
                levels[count] = level
        is_too_fine = communities.max() + 1 > most
        has_fallen = modularity < FALLEN * best_modularity and resolution > 1
        if is_too_fine or has_fallen:
            break
        resolution *= STEP
    return dict(sorted(levels.items(), key=lambda item: -item[1].score))


def choose(levels: dict[int, Level], graphs: Graphs) -> list[Partition]:
    """Return the levels to show, coarse to fine: each the best of about so many clusters."""
    best_score = next(iter(levels.values())).score
    counts: list[int] = []
    for count, level in levels.items():
        is_new = all(max(count, other) >= APART * min(count, other) for other in counts)
        if is_new and (level.score >= WORTH_A_LOOK * best_score or not counts):
            counts.append(count)
    partitions = []
    for count in sorted(counts[:MAX_LEVELS]):
        level = levels[count]
        finer = [other.labels for k, other in levels.items() if count <= k <= 2 * count]
        partitions.append(Partition.of(level.labels, level.stability, finer, graphs))
    return partitions


def _recluster(
    graph: Graph, resolution: float, most: int, rng: np.random.Generator, rows: Array
) -> Array:
    subgraph = graph[rows][:, rows]
    return cuts.merge(subgraph, cuts.leiden(subgraph, resolution, rng), most)
