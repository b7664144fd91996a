"""Test rows made worse on purpose. A (n, V) mask `hit` says which views of which rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.encoding.summary import Summary


def random_views(present: Array, counts: Array | int, rng: np.random.Generator) -> Array:
    """Return a mask of `counts` views in each row, drawn from those that the row has."""
    ranks = (rng.random(present.shape) + ~present).argsort(axis=1).argsort(axis=1)
    return present & (ranks < np.reshape(counts, (-1, 1)))


def random_gaps(present: Array, share: float, rng: np.random.Generator) -> Array:
    """Return a mask that hits each view with probability `share`, but never all of a row's."""
    hit = present & (rng.random(present.shape) < share)
    emptied = (hit == present).all(axis=1)
    return hit & ~random_views(present, emptied, rng)


def own_donors(present: Array) -> Array:
    """Return (n, V) donors that leave each row its own views."""
    return np.tile(np.arange(len(present))[:, None], present.shape[1])


def choose_donors(present: Array, labels: Array, hit: Array, rng: np.random.Generator) -> Array:
    """Return (n, V) the row from which each view is to come.

    Where a view is hit, that is a row of another class; or any other row, if none of another class
    has the view.
    """
    donors = own_donors(present)
    for v in range(present.shape[1]):
        having = np.flatnonzero(present[:, v])
        for label in np.unique(labels[hit[:, v]]):
            rows = np.flatnonzero(hit[:, v] & (labels == label))
            other_classes = having[labels[having] != label]
            if len(other_classes):
                donors[rows, v] = rng.choice(other_classes, len(rows))
            elif len(having) > 1:
                steps = rng.integers(1, len(having), len(rows))  # never 0, which is the row itself
                donors[rows, v] = having[(np.searchsorted(having, rows) + steps) % len(having)]
    return donors


def fixed_donors(present: Array, labels: Array, hit: Array) -> Array:
    """Return (n, V) the row from which each view is to come, with one donor for each class.

    Where a view is hit, that is the first row of the next class that has the view. `labels` number
    the classes from 0, and the first class follows the last.
    """
    donors = own_donors(present)
    next_class = (labels + 1) % (labels.max() + 1)
    for v in range(present.shape[1]):
        for label in np.unique(next_class[hit[:, v]]):
            candidates = np.flatnonzero(present[:, v] & (labels == label))
            if len(candidates):
                donors[hit[:, v] & (next_class == label), v] = candidates[0]
    return donors


def shuffled_donors(present: Array, unpaired: Array, rng: np.random.Generator) -> Array:
    """Return (n, V) donors that shuffle each view but the first among the `unpaired` rows."""
    donors = own_donors(present)
    for v in range(1, present.shape[1]):
        rows = np.flatnonzero(unpaired & present[:, 0] & present[:, v])
        donors[rows, v] = rng.permutation(rows)
    return donors


def swap(data: MultiViewData, donors: Array) -> MultiViewData:
    """Give each row the views of its donors."""
    views = [view.take(rows) for view, rows in zip(data.views, donors.T, strict=True)]
    return replace(data, views=tuple(views))


def add_noise(
    data: MultiViewData, hit: Array, sigma: float, training: MultiViewData, rng: np.random.Generator
) -> MultiViewData:
    """Add Gaussian noise with a deviation of `sigma` times each feature's training range.

    A sparse view keeps its zeros, counts stay positive, and categories are drawn anew.
    """
    views = []
    for view, known, rows in zip(data.views, training.views, hit.T, strict=True):
        summary = Summary.of(known.measured())
        views.append(_noisy(view, rows, sigma * summary.span, rng))
    return replace(data, views=tuple(views))


def _noisy(view: View, rows: Array, deviation: Array, rng: np.random.Generator) -> View:
    if isinstance(view.values, np.ndarray):
        values = view.values + rows[:, None] * deviation * rng.standard_normal(view.values.shape)
        for j, words in view.categories.items():
            values[rows, j] = rng.integers(len(words), size=rows.sum())
    else:
        noise = sparse.coo_array(view.values, dtype=float)
        noise.data = rows[noise.row] * deviation[noise.col] * rng.standard_normal(noise.nnz)
        values = sparse.csr_array(view.values + noise)
    return replace(view, values=abs(values) if view.transform else values)


def random_grains(shape: tuple[int, int], share: float, rng: np.random.Generator) -> Array:
    """Return zeros, but in that share of cells: -1 for pepper and 1 for salt, equally often."""
    return rng.choice(np.array([-1, 0, 1], np.int8), shape, p=[share / 2, 1 - share, share / 2])


def salt_and_pepper(data: MultiViewData, grains: Array) -> MultiViewData:
    """Set cells to their column's minimum or maximum. `grains` has the views side by side."""
    views = []
    ends = np.cumsum([view.width for view in data.views])
    for view, view_grains in zip(data.views, np.split(grains, ends[:-1], axis=1), strict=True):
        summary = Summary.of(view.measured())
        values = np.choose(view_grains + 1, [summary.low, view.dense(), summary.high])
        views.append(replace(view, values=values))
    return replace(data, views=tuple(views))
