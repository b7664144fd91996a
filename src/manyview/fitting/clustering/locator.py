"""Fitting the joint space: its views' components and weights, its batches, and stray views."""

from dataclasses import replace

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import components
from manyview.engine.clusters.batches import MAX_BATCH_ROWS, Integration, rows_by_batch
from manyview.engine.clusters.placer import Locator
from manyview.engine.clusters.space import JointSpace, Located
from manyview.fitting.clustering.agreement import fit_agreement
from manyview.fitting.clustering.integration import find_kinds, integrate
from manyview.fitting.clustering.landmarks import MAX_LANDMARKS, NEARLY_COMPLETE, distinct
from manyview.fitting.clustering.weights import own_structure, weigh_views

BATCH_ROWS = 30_000  # over all the batches,
FEWEST_BATCH_ROWS = 200  # but each gives so many, if it has them


def fit_locator(data: MultiViewData, order: Array, rng: np.random.Generator) -> Locator:
    """Learn from rows without ties, and a random `order` of them."""
    chains, spheres = zip(*(components(view, rng) for view in data.views), strict=True)
    usual = np.array([np.quantile(view.completeness()[view.present], 0.9) for view in data.views])
    space = JointSpace(chains, spheres, usual, np.full(len(usual), 1 / len(usual)))
    sample = data.take(order[:MAX_LANDMARKS])
    rows = locate_all(Locator(space), sample)
    is_first = distinct(rows)
    sample, rows = sample.take(is_first), rows.take(is_first)
    is_complete = rows.shares >= NEARLY_COMPLETE

    def weighed(rows: Located) -> JointSpace:
        return replace(
            space, weights=weigh_views(sample.views, space.points(rows), is_complete, rng)
        )

    space = weighed(rows)
    batches = rows_by_batch(data)
    if batches:
        most = int(np.clip(BATCH_ROWS // len(batches), FEWEST_BATCH_ROWS, MAX_BATCH_ROWS))
        samples = {name: data.take(subsample(places, most)) for name, places in batches.items()}
        located = {name: locate_all(Locator(space), x) for name, x in samples.items()}
        integration = integrate(space, located, rng)
        rows = integration(space, rows, rows_by_batch(sample))
        space = weighed(rows)  # since views also agree by their batch
    else:
        integration = Integration(find_kinds(space, rows, rng), {})

    def structures() -> Array:
        views = zip(sample.views, is_complete.T, strict=True)
        return np.array([own_structure(view, has_view, rng) for view, has_view in views])

    agreement = fit_agreement(space.points(rows), rows.shares > 0, space.weights, structures, rng)
    return Locator(space, integration, agreement)


def locate_all(locator: Locator, data: MultiViewData) -> Located:
    runs = (locator(chunk)[0] for chunk in locator.space.chunks(data, "Embedding"))
    return Located.stack(runs, len(data.views))
