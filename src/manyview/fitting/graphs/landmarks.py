"""Choosing the landmarks among which every sample, old or new, finds its neighbours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import balanced
from manyview.encoding.steps import unit_rows
from manyview.engine.clusters.neighbours import nearest
from manyview.engine.clusters.placer import LandmarkIndex
from manyview.fitting.graphs.knn import Graphs
from manyview.fitting.graphs.weights import weigh_views

MAX_LANDMARKS = 5000
N_PILOTS, N_COVERING = 1000, 400  # random rows that show who is covered; places kept for the others
COVERED_BY, ROUND = 5, 50  # landmarks near a row; and rows a round, enough for a cluster's graph
NEARLY_COMPLETE = 0.7  # with less of a view than this, a landmark has it imputed
N_DONORS = 3


def choose_landmarks(
    data: MultiViewData, device: torch.device, rng: np.random.Generator
) -> tuple[LandmarkIndex, list[Array], Array]:
    """Return the index; and the distinct rows that are its landmarks, as `locate` gives them."""
    chains = tuple(balanced(view, rng, unit="row") for view in data.views)
    usual = np.array([np.quantile(view.completeness()[view.present], 0.9) for view in data.views])
    index = LandmarkIndex(chains, usual, np.ones(len(usual)), ())
    order = rng.permutation(len(data))
    sample = data.take(order[:MAX_LANDMARKS])
    distinct_rows, points, shares = _distinct(*index.locate(sample))
    complete_views = [
        replace(view, present=share >= NEARLY_COMPLETE)
        for view, share in zip(sample.take(distinct_rows).views, shares.T, strict=True)
    ]
    index = replace(index, weights=weigh_views(complete_views, points, device, rng))
    if len(data) > MAX_LANDMARKS:
        pilots = [view[:N_PILOTS] for view in points], shares[:N_PILOTS]
        covering = _least_covered(with_landmarks(index, *pilots, device), data, device)
        rows = pd.unique(np.concatenate([order[: MAX_LANDMARKS - len(covering)], covering]))
        _, points, shares = _distinct(*index.locate(data.take(rows)))
    return with_landmarks(index, points, shares, device), points, shares


def with_landmarks(
    index: LandmarkIndex, points: Sequence[Array], shares: Array, device: torch.device
) -> LandmarkIndex:
    """Return the index with these rows as its landmarks, and the views that they lack imputed."""
    landmarks = (_imputed(index, points, shares, v, device) for v in range(len(points)))
    return replace(index, landmarks=tuple(view.astype(np.float32) for view in landmarks))


def landmark_graphs(
    index: LandmarkIndex,
    points: Sequence[Array],
    shares: Array,
    device: torch.device,
    rng: np.random.Generator,
) -> Graphs:
    """Return the landmarks' neighbour graphs, given the landmarks as they were measured."""
    queries, is_complete = index.query(points, shares), shares >= NEARLY_COMPLETE
    return Graphs.build(queries, index.landmarks, is_complete, index.weights, device, rng)


def refined(index: LandmarkIndex, data: MultiViewData, device: torch.device) -> LandmarkIndex:
    """Move each landmark to the mean of the rows that it is nearest to: a step of k-means.

    That averages out noise, so that more rows give a cleaner graph of as many landmarks.
    """
    landmarks = np.hstack(index.landmarks)
    totals = [view.astype(float) for view in index.landmarks]
    for chunk in data.chunks("Refining landmarks"):
        points, shares = index.locate(chunk)
        queries = index.query(points, shares).astype(np.float32)
        pairs = nearest(queries, landmarks, 1, device)[1][:, 0], np.arange(len(chunk))
        for total, view, share in zip(totals, points, shares.T, strict=True):
            total += sparse.csr_array((share, pairs), (len(total), len(chunk))) @ view
    return replace(index, landmarks=tuple(unit_rows(total).astype(np.float32) for total in totals))


def _least_covered(index: LandmarkIndex, data: MultiViewData, device: torch.device) -> Array:
    """Return the rows that have the fewest landmarks near them, as those of a rare cluster do.

    They are taken in rounds, each of which counts the earlier ones as landmarks. So one group
    does not take all the places.
    """
    landmarks, reach = np.hstack(index.landmarks), []
    for chunk in data.chunks("Choosing landmarks"):
        queries = index.query(*index.locate(chunk)).astype(np.float32)
        reach.append(nearest(queries, landmarks, COVERED_BY, device)[0].min(axis=1))
    pool = np.argsort(np.concatenate(reach), kind="stable")[: 10 * N_COVERING]
    points, shares = index.locate(data.take(pool))
    queries, candidates = index.query(points, shares).astype(np.float32), np.hstack(points)

    chosen, similarities, added = np.zeros(0, int), np.zeros((len(pool), 0)), landmarks
    while len(chosen) < N_COVERING:
        to_added = nearest(queries, added, COVERED_BY, device)[0]
        similarities = np.sort(np.hstack([similarities, to_added]))[:, -COVERED_BY:]
        similarities[chosen] = np.inf
        least = np.argsort(similarities[:, 0], kind="stable")[:ROUND]
        chosen = np.append(chosen, least)
        added = candidates[least]
    return pool[chosen]


def _imputed(
    index: LandmarkIndex, points: Sequence[Array], shares: Array, v: int, device: torch.device
) -> Array:
    """Return view v of the rows, where those that lack it have the mean of their neighbours'."""
    is_donor = shares[:, v] >= NEARLY_COMPLETE
    if is_donor.all() or not is_donor.any():
        return points[v]
    queries = index.query([view[~is_donor] for view in points], shares[~is_donor])
    donors = nearest(queries, np.hstack(points)[is_donor], N_DONORS, device)[1]
    completed = points[v].copy()
    completed[~is_donor] = unit_rows(points[v][is_donor][donors].mean(axis=1))
    return completed


def _distinct(points: Sequence[Array], shares: Array) -> tuple[Array, list[Array], Array]:
    """Return the rows that repeat no earlier one, with their points and shares."""
    rows = np.sort(np.unique(np.hstack(points).round(6) + 0.0, axis=0, return_index=True)[1])
    return rows, [view[rows] for view in points], shares[rows]
