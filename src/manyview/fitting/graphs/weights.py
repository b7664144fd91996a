"""How much structure each view carries, judged without labels."""

from collections.abc import Sequence

import numpy as np
import torch

from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.recipes import balanced
from manyview.engine.clusters.neighbours import nearest_others

MAX_ROWS = 1500
N_NEIGHBOURS = 5
OWN_SHARE = 0.1  # the weight of a view's own structure, beside that which it shares
LEAST = 1e-3  # a sample that has only a useless view is still placed by it


def weigh_views(
    views: Sequence[View], points: Sequence[Array], device: torch.device, rng: np.random.Generator
) -> Array:
    """Return (V,) weights of the views, which sum to one.

    A view counts as far as neighbours in the other views are alike in it. It counts a little for
    its own structure too, which decides where the views share nothing: as far as neighbours in
    one half of its features are alike in the other half. Two views of one column do not vouch for
    each other.

    Args:
        views: with their rows in random order.
        points: the same rows on each view's unit sphere.
    """
    views = [view.take(slice(MAX_ROWS)) for view in views]
    points = [view_points[:MAX_ROWS] for view_points in points]
    sources = [view.source or view.name for view in views]
    strength = np.zeros(len(views))
    for v, view in enumerate(views):
        rest = np.hstack(
            [
                np.zeros_like(view_points) if source == sources[v] else view_points
                for source, view_points in zip(sources, points, strict=True)
            ]
        )
        rows = view.present & rest.any(axis=1)
        shared = _agreement(points[v][rows], rest[rows], device, rng)
        strength[v] = shared + OWN_SHARE * _own_structure(view.take(view.present), device, rng)
    weights = np.sqrt(strength / (strength.max() or 1)) + LEAST
    return weights / weights.sum()


def _agreement(
    points: Array, guide: Array, device: torch.device, rng: np.random.Generator
) -> float:
    """Return the correlation of `points` between neighbours in `guide`, less 3 standard errors."""
    if len(points) <= 2 * N_NEIGHBOURS:
        return 0.0
    centred = points - points.mean(axis=0)
    neighbours = nearest_others(guide, guide, N_NEIGHBOURS, device, rng)
    around = centred[neighbours].mean(axis=1)
    products = (centred * around).sum(axis=1) / (np.square(centred).sum(axis=1).mean() + 1e-9)
    return max(float(products.mean() - 3 * products.std() / len(products) ** 0.5), 0.0)


def _own_structure(view: View, device: torch.device, rng: np.random.Generator) -> float:
    """Return the agreement between the even and the odd features of a view."""
    if view.width < 2 or not len(view.present):
        return 0.0
    halves = [view.select(np.arange(start, view.width, 2)) for start in (0, 1)]
    first, second = (balanced(half, rng, unit="row")(half) for half in halves)
    return _agreement(first, second, device, rng)
