"""The rows that stand for all in the neighbour graphs, and the centroids that a model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array
from manyview.encoding.microaggregation import group_rows
from manyview.encoding.steps import unit_rows
from manyview.engine.clusters.neighbours import nearest
from manyview.engine.clusters.space import JointSpace, Located
from manyview.fitting.graphs.knn import Graphs

MAX_LANDMARKS = 5000
REFINED_FROM = 2  # rows to a landmark; with fewer, most landmarks have none to average
N_PILOTS = 1000  # random rows, which show what random landmarks would cover
N_COVERING = 400  # landmarks that are kept for the rest: a distinct 50 rows in 100,000 get theirs
POOL_FACTOR = 10  # times as many rows, the worst covered, among which those are chosen
COVERED_BY = 5  # landmarks near a row
ROUND = 50  # rows that are added at a time: enough for a cluster's graph
NEARLY_COMPLETE = 0.7  # with less of a view than this, a landmark has it imputed
N_DONORS = 3
CENTROID_SIZE = 10  # rows. Such means place samples about as well as the rows themselves do.
UNUSED = -1


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Some m distinct rows, or means of rows.

    Every landmark has all views: one that it lacks is imputed from the landmarks most like it. So
    lacking the same view, or the same cells, draws no two samples together.

    Attributes:
        points: for each view, (m, d) on its sphere.
        queries: (m, Σd) by which they look for neighbours, with just the views that they have.
        is_complete: (m, V) where a view was measured.
    """

    points: list[Array]
    queries: Array
    is_complete: Array

    @classmethod
    def of(cls, space: JointSpace, points: Sequence[Array], shares: Array) -> Self:
        """Make landmarks of rows on each view's sphere, which have (m, V) shares of the views."""
        queries = space.query(points, shares)
        is_complete = shares >= NEARLY_COMPLETE
        filled = [_imputed(points, queries, is_complete, v) for v in range(len(points))]
        return cls(filled, queries, is_complete)

    def __len__(self) -> int:
        return len(self.queries)

    def graphs(self, weights: Array, rng: np.random.Generator) -> Graphs:
        return Graphs.build(self.queries, self.points, self.is_complete, weights, rng)


def choose_landmarks(space: JointSpace, rows: Located, order: Array) -> Array:
    """Return the positions of distinct rows: all, or the first in `order` and the worst covered."""
    chosen = order[:MAX_LANDMARKS]
    if len(rows) > MAX_LANDMARKS:
        pilots = rows.take(order[:N_PILOTS])
        covering = _least_covered(
            space, rows, Landmarks.of(space, space.points(pilots), pilots.shares)
        )
        chosen = pd.unique(np.concatenate([order[: MAX_LANDMARKS - len(covering)], covering]))
    return chosen[distinct(rows.take(chosen))]


def distinct(rows: Located) -> Array:
    """Return the positions of the rows that repeat no earlier one."""
    rounded = rows.coordinates.round(5) + 0.0  # the sum turns -0 into 0
    return np.flatnonzero(~pd.DataFrame(rounded).duplicated())


def gather(space: JointSpace, rows: Located, chosen: Array) -> tuple[Landmarks, Array]:
    """Return the landmarks, and (n,) the one for which each row stands, or `UNUSED`.

    Among many rows, each landmark moves to the mean of those that it is nearest to: a step of
    k-means. That averages out noise, so that more rows give a cleaner graph of as many landmarks.
    """
    chosen_rows = rows.take(chosen)
    landmarks = Landmarks.of(space, space.points(chosen_rows), chosen_rows.shares)
    owners = np.full(len(rows), UNUSED)
    if len(rows) < REFINED_FROM * MAX_LANDMARKS:
        owners[chosen] = np.arange(len(chosen))
        return landmarks, owners
    joined = np.hstack(landmarks.points)
    for run, part in rows.runs():
        owners[run] = nearest(space.query_of(part), joined, 1)[1][:, 0]
    owners[chosen] = np.arange(len(chosen))
    means = centroids(space, rows, owners, landmarks, np.arange(len(chosen)))
    return Landmarks.of(space, means, np.ones_like(chosen_rows.shares)), owners


def group_landmarks(
    space: JointSpace, landmarks: Landmarks, clusters: Array, owners: Array
) -> Array:
    """Return (m,) groups of near landmarks of one cluster, which stand for ten rows or more."""
    are_means = np.count_nonzero(owners != UNUSED) > len(landmarks)
    size = CENTROID_SIZE // REFINED_FROM if are_means else CENTROID_SIZE
    joined = space.side_by_side(landmarks.points)
    groups = np.full(len(landmarks), UNUSED)
    for cluster in np.unique(clusters):
        is_member = clusters == cluster
        groups[is_member] = groups.max() + 1 + group_rows(joined[is_member], size)
    return groups


def centroids(
    space: JointSpace, rows: Located, owners: Array, landmarks: Landmarks, groups: Array
) -> list[Array]:
    """Return for each view the mean direction of the rows of each group of landmarks.

    A row's landmark stands in for what the row lacks.
    """
    totals = [np.zeros((groups.max() + 1, view.shape[1])) for view in landmarks.points]
    for run, part in rows.runs():
        is_used = owners[run] != UNUSED
        part = part.take(is_used)
        owner = owners[run][is_used]
        members = sparse.csr_array(
            (np.ones(len(part)), (groups[owner], np.arange(len(part)))), (len(totals[0]), len(part))
        )
        for v, view in enumerate(space.points(part)):
            share = part.shares[:, [v]]
            totals[v] += members @ (share * view + (1 - share) * landmarks.points[v][owner])
    return [unit_rows(total).astype(np.float32) for total in totals]


def _least_covered(space: JointSpace, rows: Located, pilots: Landmarks) -> Array:
    """Return the rows that have the fewest pilots near them, as those of a rare cluster do.

    They are taken in rounds, each of which counts the earlier ones as pilots. So one group does not
    take all the places.
    """
    added = np.hstack(pilots.points)
    reach = [nearest(space.query_of(part), added, COVERED_BY)[0][:, -1] for _, part in rows.runs()]
    pool = np.argsort(np.concatenate(reach), kind="stable")[: POOL_FACTOR * N_COVERING]
    remote = rows.take(pool)
    queries = space.query_of(remote)
    candidates = np.hstack(space.points(remote))

    chosen = np.zeros(0, int)
    similarities = np.zeros((len(pool), 0))
    while len(chosen) < N_COVERING:
        to_added = nearest(queries, added, COVERED_BY)[0]
        similarities = np.sort(np.hstack([similarities, to_added]))[:, -COVERED_BY:]
        similarities[chosen] = np.inf
        least = np.argsort(similarities[:, 0], kind="stable")[:ROUND]
        chosen = np.append(chosen, least)
        added = candidates[least]
    return pool[chosen]


def _imputed(points: Sequence[Array], queries: Array, is_complete: Array, v: int) -> Array:
    """Return view v of the rows, where those that lack it have the mean of their neighbours'."""
    is_donor = is_complete[:, v]
    if is_donor.all() or not is_donor.any():
        return points[v]
    donors = nearest(queries[~is_donor], np.hstack(points)[is_donor], N_DONORS)[1]
    completed = points[v].copy()
    completed[~is_donor] = unit_rows(points[v][is_donor][donors].mean(axis=1))
    return completed
