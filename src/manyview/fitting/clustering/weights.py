"""How much structure each view carries, judged without labels."""

from collections.abc import Sequence

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.recipes import balanced
from manyview.engine.clusters.neighbours import nearest_others

MAX_ROWS = 1500
N_NEIGHBOURS = 5
OWN_SHARE = 0.1  # the weight of a view's own structure, beside that which it shares
LEAST = 1e-3  # a sample that has only a useless view is still placed by it


def weigh_views(
    views: Sequence[View], points: Sequence[Array], is_complete: Array, rng: np.random.Generator
) -> Array:
    """Return (V,) weights of the views, which sum to one.

    A view counts as far as neighbours in the other views are alike in it. If that is little, it
    counts for its own structure: as far as neighbours in one half of its features are alike in the
    other half. Two views of one column do not vouch for each other.

    Args:
        views: without ties, and with their rows in random order.
        points: the same rows on each view's unit sphere.
        is_complete: (n, V) whether a row has enough of a view to speak for it.
    """
    if len(views) == 1:
        return np.ones(1)
    points = [view_points[:MAX_ROWS] for view_points in points]
    sources = [view.source or view.name for view in views]
    strength = np.zeros(len(views))
    for v, has_view in enumerate(is_complete[:MAX_ROWS].T):
        rest = np.hstack(
            [x * (source != sources[v]) for source, x in zip(sources, points, strict=True)]
        )
        rows = has_view & rest.any(axis=1)
        strength[v] = _agreement(points[v][rows], rest[rows], rng)
        if strength[v] < OWN_SHARE:
            own = _own_structure(views[v].take(np.flatnonzero(has_view)), rng)
            strength[v] += (OWN_SHARE - strength[v]) * own
    weights = np.sqrt(strength / (strength.max() or 1)) + LEAST
    return weights / weights.sum()


def _agreement(points: Array, guide: Array, rng: np.random.Generator) -> float:
    """Return the correlation of `points` between neighbours in `guide`, less 3 standard errors."""
    if len(points) <= 2 * N_NEIGHBOURS:
        return 0.0
    centred = points - points.mean(axis=0)
    neighbours = nearest_others(guide, guide, N_NEIGHBOURS, rng)
    around = centred[neighbours].mean(axis=1)
    products = (centred * around).sum(axis=1) / (np.square(centred).sum(axis=1).mean() + 1e-9)
    return max(float(products.mean() - 3 * products.std() / len(products) ** 0.5), 0.0)


def _own_structure(view: View, rng: np.random.Generator) -> float:
    """Return the agreement between the even and the odd features of a view."""
    if view.width < 2 or not len(view.present):
        return 0.0
    halves = [view.select(np.arange(start, view.width, 2)) for start in (0, 1)]
    first, second = (balanced(half, rng, unit="row")(half) for half in halves)
    return _agreement(first, second, rng)
