"""How much structure each view carries, judged without labels."""

from collections.abc import Sequence

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.recipes import balanced
from manyview.engine.clusters.neighbours import nearest_others

MAX_ROWS = 1500
N_NEIGHBOURS = 5
N_ERRORS = 3  # standard errors, which chance could give a correlation
OWN_SHARE = 0.1  # the weight of a view's own structure, beside that which it shares
LEAST = 1e-3  # a sample that has only a useless view is still placed by it


def weigh_views(
    views: Sequence[View], points: Sequence[Array], is_complete: Array, rng: np.random.Generator
) -> Array:
    """Return (V,) weights of the views, which sum to one.

    A view counts as far as neighbours in the other views are alike and near in it. If that is
    little, it counts for its own structure: as far as neighbours in one half of its features are
    alike in the other half. Two views of one column do not vouch for each other.

    Args:
        views: without ties, and with their rows in random order.
        points: the same rows on each view's unit sphere.
        is_complete: (n, V) whether a row has enough of a view to speak for it.
    """
    if len(views) == 1:
        return np.ones(1)
    points = [view_points[:MAX_ROWS] for view_points in points]
    sources = [view.source or view.name for view in views]
    agreement, overlap = np.zeros((2, len(views)))
    for v, has_view in enumerate(is_complete[:MAX_ROWS].T):
        others = [x for x, source in zip(points, sources, strict=True) if source != sources[v]]
        rest = np.hstack([points[v][:, :0], *others])
        rows = has_view & rest.any(axis=1)
        agreement[v], overlap[v] = _shared(points[v][rows], rest[rows], rng)
    strength = agreement * overlap / (overlap.max() or 1)
    for v in np.flatnonzero(strength < OWN_SHARE).tolist():
        strength[v] += (OWN_SHARE - strength[v]) * _own_structure(views[v], is_complete[:, v], rng)
    weights = np.sqrt(strength / (strength.max() or 1)) + LEAST
    return weights / weights.sum()


def _shared(points: Array, guide: Array, rng: np.random.Generator) -> tuple[float, float]:
    """Return how much of the guide's neighbourhoods the points have, beyond chance.

    Returns:
        Their correlation between neighbours in the guide, less what chance could give; and the
        share of those neighbours that are their own too. A smooth view has much of the first alone.
    """
    if len(points) <= 2 * N_NEIGHBOURS:
        return 0.0, 0.0
    centred = points - points.mean(axis=0)
    by_guide = nearest_others(guide, guide, 2 * N_NEIGHBOURS, rng)
    by_points = nearest_others(points, points, 2 * N_NEIGHBOURS, rng)
    around = centred[by_guide[:, :N_NEIGHBOURS]].mean(axis=1)
    products = (centred * around).sum(axis=1) / (np.square(centred).sum(axis=1).mean() + 1e-9)
    agreement = products.mean() - N_ERRORS * products.std() / len(products) ** 0.5
    in_both = (by_guide[:, :, None] == by_points[:, None]).sum() / by_points.size
    overlap = in_both - by_points.shape[1] / len(points)
    return max(float(agreement), 0.0), max(float(overlap), 0.0)


def _own_structure(view: View, is_complete: Array, rng: np.random.Generator) -> float:
    """Return the agreement between the even and the odd features of a view."""
    view = view.take(np.flatnonzero(is_complete[:MAX_ROWS]))
    if view.width < 2 or not len(view.present):
        return 0.0
    halves = [view.select(np.arange(start, view.width, 2)) for start in (0, 1)]
    first, second = (balanced(half, rng, unit="row")(half) for half in halves)
    return _shared(first, second, rng)[0]
