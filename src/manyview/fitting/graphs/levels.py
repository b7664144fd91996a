"""Nested partitions, from lineages to subtypes, around the one that was chosen."""

from dataclasses import replace

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.graphs import cuts
from manyview.fitting.graphs.knn import Graph
from manyview.fitting.graphs.scan import Cut

MAX_LEVELS = 8
APART = 1.25  # times as many clusters, for a level to show something new
WORTH_A_LOOK = 0.15  # of the best score


def nested_levels(ranked: dict[Cut, float], graph: Graph) -> dict[Cut, float]:
    """Return the best cut and the others that are worth a look, made to nest, coarse to fine.

    Each keeps its score.
    """
    best, *others = _worth_a_look(ranked)
    levels = [best]
    scores = {best: ranked[best]}
    for cut in sorted(others, key=lambda cut: abs(cut.n_clusters - best.n_clusters)):
        if cut.n_clusters < best.n_clusters:
            coarser = replace(cut, labels=cuts.merge(graph, levels[0].labels, cut.n_clusters))
            levels.insert(0, coarser)
            scores[coarser] = ranked[cut]
        else:
            finer = replace(cut, labels=_within(graph, cut.labels, levels[-1].labels))
            if finer.n_clusters > levels[-1].n_clusters:
                levels.append(finer)
                scores[finer] = ranked[cut]
    return {level: scores[level] for level in levels}


def _worth_a_look(ranked: dict[Cut, float]) -> list[Cut]:
    """Return the best cut, and then those that score well with another number of clusters."""
    best, *others = ranked
    shown = [best]
    for cut in others:
        counts = [sorted((cut.n_clusters, other.n_clusters)) for other in shown]
        is_new = all(more >= APART * fewer for fewer, more in counts)
        if is_new and ranked[cut] >= WORTH_A_LOOK * ranked[best]:
            shown.append(cut)
    return shown[:MAX_LEVELS]


def _within(graph: Graph, labels: Array, above: Array) -> Array:
    """Return a partition like `labels`, in which no cluster reaches into two of those `above`.

    A row outside its cluster's parent joins the cluster of its own parent that it is linked to
    most. A parent that has no cluster stays whole.
    """
    parent = cuts.parents(labels, above)
    childless = np.setdiff1d(above, parent)
    parent = np.concatenate([parent, childless])
    links = (graph @ cuts.members(labels, len(parent))).toarray()
    joined = np.where(parent == above[:, None], links, -1).argmax(axis=1)
    return np.where(parent[labels] == above, labels, joined)
