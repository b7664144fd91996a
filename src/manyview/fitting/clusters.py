"""Finding the default clusterer's clusters, and their number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.device import choose_device
from manyview.encoding.pca import principal_axes
from manyview.engine.clusters.placer import LandmarkIndex, Placer
from manyview.fitting.graphs import levels
from manyview.fitting.graphs.knn import n_neighbours
from manyview.fitting.graphs.landmarks import (
    MAX_LANDMARKS,
    choose_landmarks,
    landmark_graphs,
    refined,
)
from manyview.fitting.graphs.partition import Partition
from manyview.fitting.graphs.structure import StructureTest
from manyview.messages import InputError, counted, notify, warn

EMBEDDING_SIZE = 16
REFINED_FROM = 4 * MAX_LANDMARKS  # rows; with fewer, most landmarks have none to average


@dataclass(frozen=True, eq=False)
class ClusterSearch:
    """What the search for the clusters showed. Placing samples needs none of it.

    Attributes:
        scores: of each number of clusters that was tried, if the number was not given.
        is_clear: whether the samples divide more sharply than one cloud; None if not tested.
        structure: the means to test that. A model of format 1 lacks them.
        stabilities: for each level, the stability of each of its clusters.
    """

    scores: Mapping[int, float]
    is_clear: bool | None
    structure: StructureTest | None
    stabilities: Sequence[Array]

    def has_clusters(self, index: LandmarkIndex, device: str) -> bool:
        """Return whether there are real clusters, also where their number was given."""
        if self.is_clear is not None or self.structure is None:
            return self.is_clear is not False
        return _is_clear(self.structure, index, device)


def find_clusters(
    data: MultiViewData,
    n_clusters: int | Literal["auto"],
    max_clusters: int | None,
    device_name: str,
    rng: np.random.Generator,
) -> tuple[Placer, ClusterSearch]:
    """Choose landmarks among prepared rows, and partition their neighbour graphs."""
    device = choose_device(device_name)
    index, points, shares = choose_landmarks(data, device, rng)
    n_landmarks, fewest = len(shares), 2 if n_clusters == "auto" else max(n_clusters, 2)
    if n_landmarks < fewest:
        raise InputError(
            f"Cannot find {fewest} clusters among {counted(n_landmarks, 'distinct sample')}. "
            "Ask for fewer clusters, or bring more varied data."
        )
    structure = StructureTest.of(points, shares)
    if len(data) >= REFINED_FROM:
        index = refined(index, data, device)
        points, shares = list(index.landmarks), np.ones_like(shares)
    graphs = landmark_graphs(index, points, shares, device, rng)

    scores, is_clear = {}, None
    if n_clusters == "auto":
        scanned = levels.scan(graphs, max_clusters, rng)
        scores = {count: level.score for count, level in scanned.items()}
        is_clear = bool(scanned) and _is_clear(structure, index, device_name)
        n_clusters = _announce(list(scanned), is_clear)
        partitions = levels.choose(scanned, graphs) if is_clear else [Partition.whole(n_landmarks)]
    else:
        partitions = [Partition.find(graphs, n_clusters, rng)]

    centre, axes, _ = principal_axes(index.side_by_side(index.landmarks), EMBEDDING_SIZE, rng)
    placer = Placer(
        index=index,
        n_neighbours=n_neighbours(n_landmarks)[1],
        memberships=[partition.membership for partition in partitions],
        chosen=[partition.n_clusters for partition in partitions].index(n_clusters),
        centre=centre,
        axes=axes,
    )
    stabilities = [partition.stability for partition in partitions]
    return placer, ClusterSearch(scores, is_clear, structure, stabilities)


def _is_clear(structure: StructureTest, index: LandmarkIndex, device: str) -> bool:
    return structure.is_clear(index, choose_device(device), np.random.default_rng(0))


def _announce(ranked: list[int], is_clear: bool) -> int:
    """Tell the user of the number of clusters, and return it."""
    if is_clear:
        best, *others = ranked
        runners_up = f" The runners-up are {', '.join(map(str, others[:3]))}." if others else ""
        notify(f"Chose {best} clusters, of {min(ranked)} to {max(ranked)} tried.{runners_up}")
        return best
    advice = f"; {ranked[0]} scored best" if ranked else ""
    warn(
        "The data has no clear clusters: one cloud would look much the same, so all samples are "
        f"put in one cluster. To divide them anyway, give the number{advice}."
    )
    return 1
