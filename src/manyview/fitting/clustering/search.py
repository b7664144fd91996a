"""Finding the default clusterer's clusters, and their number."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.encoding.microaggregation import group_means
from manyview.encoding.pca import principal_axes
from manyview.engine.clusters.placer import Placer
from manyview.fitting.clustering import structure
from manyview.fitting.clustering.gradient import Gradient
from manyview.fitting.clustering.landmarks import (
    centroids,
    choose_landmarks,
    distinct,
    gather,
    group_landmarks,
)
from manyview.fitting.clustering.locator import fit_locator, locate_all
from manyview.fitting.clustering.ties import without_ties
from manyview.fitting.graphs.choice import ranked_cuts
from manyview.fitting.graphs.cuts import parents
from manyview.fitting.graphs.given import cuts_into
from manyview.fitting.graphs.levels import nested_levels
from manyview.fitting.graphs.partition import Partition
from manyview.fitting.graphs.scan import Cut
from manyview.messages import InputError, counted, listing, notify, warn

EMBEDDING_SIZE = 16
N_NEIGHBOURS = 5  # centroids, which place a sample
FALLOFF = 2.0  # so that a cluster with one centroid can be sure of its samples


@dataclass(frozen=True, eq=False)
class ClusterSearch:
    """What the search for the clusters showed. Placing samples needs none of it.

    Attributes:
        scores: of each number of clusters that was tried, if the number was not given.
        is_clear: whether the samples form real clusters. A model of format 1 or 2 that was given
            the number has None.
        stabilities: for each level, the stability of each of its clusters.
        gradient: the course along which the samples lie, if that is what they form.
    """

    scores: Mapping[int, float]
    is_clear: bool | None
    stabilities: Sequence[Array]
    gradient: Gradient | None = None


def find_clusters(
    data: MultiViewData,
    n_clusters: int | Literal["auto"],
    max_clusters: int | None,
    first_view: int,
    rng: np.random.Generator,
) -> tuple[Placer, ClusterSearch]:
    """Choose landmarks among prepared rows, and partition their neighbour graphs.

    Of two views that often disagree, that at the position `first_view` is believed. The clusters
    are numbered by how many landmarks they have, the most first.
    """
    untied = replace(data, views=tuple(without_ties(view, rng) for view in data.views))
    order = rng.permutation(len(data))
    locator = fit_locator(untied, order, first_view, rng)
    space = locator.space
    rows = locate_all(locator, untied)
    measured = rows if untied.views == data.views else locate_all(locator, data)
    chosen = choose_landmarks(space, rows, order)
    _check_enough(len(distinct(measured.take(chosen))), n_clusters)
    landmarks, owners = gather(space, rows, chosen)
    graphs = landmarks.graphs(space.weights, rng)

    tested = chosen[subsample(len(chosen), structure.MAX_ROWS)]
    shape = structure.find_shape(space, rows.take(tested), rng)
    is_clear = shape.finding == "clusters"
    gradient = None
    if shape.positions is not None:
        gradient = Gradient.along(shape.positions, data.take(tested))

    def is_cloud(is_marked: Array) -> bool:
        return structure.is_one_cloud(space, rows.take(chosen[is_marked]), rng)

    scores: dict[int, float] = {}
    if n_clusters == "auto":
        ranked = ranked_cuts(graphs, max_clusters, is_cloud, rng)
        scores = {cut.n_clusters: score for cut, score in ranked.items()}
        is_clear = is_clear and bool(ranked)
        if is_clear:
            n_clusters = next(iter(scores))
            _tell_of_choice(list(scores))
            levels = nested_levels(ranked, graphs.mixed)
            scores |= {level.n_clusters: score for level, score in levels.items()}
            partitions = [
                Partition.of(level, _finer(level, ranked), graphs, rng) for level in levels
            ]
        else:
            n_clusters = 1
            _warn_of_no_clusters(list(scores), gradient)
            partitions = [Partition.whole(len(landmarks))]
    elif n_clusters == 1:
        partitions = [Partition.whole(len(landmarks))]
    else:
        candidates = cuts_into(graphs, n_clusters, is_cloud, rng)
        partitions = [Partition.of(candidates[0], candidates, graphs, rng)]

    groups = group_landmarks(space, landmarks, partitions[-1].labels, owners)
    centre, axes, _ = principal_axes(space.side_by_side(landmarks.points), EMBEDDING_SIZE, rng)
    placer = Placer(
        locator=locator,
        centroids=tuple(centroids(space, measured, owners, landmarks, groups)),
        n_neighbours=N_NEIGHBOURS,
        falloff=FALLOFF,
        memberships=[group_means(level.membership, groups) for level in partitions],
        parents=[parents(fine.labels, coarse.labels) for coarse, fine in pairwise(partitions)],
        chosen=[len(level.stability) for level in partitions].index(n_clusters),
        centre=centre,
        axes=axes,
    )
    stabilities = [level.stability for level in partitions]
    return placer, ClusterSearch(scores, is_clear, stabilities, gradient)


def _finer(level: Cut, cuts: Iterable[Cut]) -> list[Cut]:
    """Return the cuts that have as many clusters as a level, or up to twice as many."""
    return [cut for cut in cuts if 1 <= cut.n_clusters / level.n_clusters <= 2]


def _check_enough(n_distinct: int, n_clusters: int | Literal["auto"]) -> None:
    fewest = 2 if n_clusters == "auto" else max(n_clusters, 2)
    if n_distinct < fewest:
        raise InputError(
            f"Cannot find {fewest} clusters among {counted(n_distinct, 'distinct sample')}. "
            "Ask for fewer clusters, or bring more varied data."
        )


def _tell_of_choice(ranked: list[int]) -> None:
    best, *others = ranked
    runners_up = f" The runners-up are {', '.join(map(str, others[:3]))}." if others else ""
    notify(f"Chose {best} clusters, of {min(ranked)} to {max(ranked)} tried.{runners_up}")


def _warn_of_no_clusters(ranked: list[int], gradient: Gradient | None) -> None:
    reason = "one cloud would look much the same"
    if gradient:
        features = listing(gradient.names, 3)
        reason = f"it lies along one gradient with no break, which shows most in {features}"
    advice = f"; {ranked[0]} scored best" if ranked else ""
    warn(
        f"The data has no clear clusters: {reason}. So all samples are put in one cluster. To "
        f"divide them anyway, give the number{advice}."
    )
