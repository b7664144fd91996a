"""Fitting the joint space: its views' components and weights, its batches, and stray views."""

from dataclasses import replace

import numpy as np
from scipy import stats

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
from manyview.fitting.clustering.structure import is_one_cloud
from manyview.fitting.clustering.weights import weigh_views

BATCH_ROWS = 30_000  # over all the batches,
FEWEST_BATCH_ROWS = 200  # but each gives so many, if it has them
FEW_DIMENSIONS = 24  # in more, a row's direction alone tells a small group from a cloud
REMOTE = 2.5  # deviations of the rows' lengths, from which a row is remote
FEWEST_REMOTE = 5  # rows, which may be a cluster
FLAT_LIFT = 2.0  # twice the length of a usual row


def fit_locator(
    data: MultiViewData, order: Array, first_view: int, rng: np.random.Generator
) -> Locator:
    """Fit the views' components and weights, the batches' offsets, and the views' agreement.

    Args:
        data: prepared rows, without ties.
        order: a random order of the rows, of which the first are learnt from.
        first_view: the position of the view to believe, of two that often disagree.
    """
    chains, spheres = zip(*(components(view, rng) for view in data.views), strict=True)
    completeness = (
        view.completeness(chain.columns)[view.present]
        for chain, view in zip(chains, data.views, strict=True)
    )
    usual = np.array([np.quantile(shares, 0.9) for shares in completeness])
    space = JointSpace(chains, spheres, usual, np.full(len(usual), 1 / len(usual)))
    sample = data.take(order[:MAX_LANDMARKS])
    rows = locate_all(Locator(space), sample)
    is_first = distinct(rows)
    sample = sample.take(is_first)
    rows = rows.take(is_first)
    is_complete = rows.shares >= NEARLY_COMPLETE

    def weighed(space: JointSpace, rows: Located) -> JointSpace:
        weights = weigh_views(sample.views, space.points(rows), is_complete, rng)
        return replace(space, weights=weights)

    space = _keeping_distance(weighed(space, rows), rows, rng)
    batches = rows_by_batch(data)
    if batches:
        most = int(np.clip(BATCH_ROWS // len(batches), FEWEST_BATCH_ROWS, MAX_BATCH_ROWS))
        samples = {name: data.take(subsample(places, most)) for name, places in batches.items()}
        located = {name: locate_all(Locator(space), x) for name, x in samples.items()}
        integration = integrate(space, located, rng)
        rows = integration(space, rows, rows_by_batch(sample))
        space = weighed(space, rows)  # since views also agree by their batch
    else:
        integration = Integration(find_kinds(space, rows, rng), {})
    agreement = fit_agreement(space.points(rows), rows.shares > 0, space.weights, first_view, rng)
    return Locator(space, integration, agreement)


def _keeping_distance(space: JointSpace, rows: Located, rng: np.random.Generator) -> JointSpace:
    """Return the space with flatter spheres, if the rows are one cloud and a few remote ones.

    The origin then lies within the cloud. In few dimensions, many of its rows share their direction
    with a small group, from which only their distance tells them.
    """
    if np.average(space.widths, weights=space.weights) > FEW_DIMENSIONS:
        return space
    weights = space.by_coordinate(space.view_weights(rows.shares))
    lengths = np.sqrt((weights * np.square(rows.coordinates)).sum(axis=1))
    spread = stats.median_abs_deviation(lengths, scale="normal")
    is_remote = lengths > np.median(lengths) + REMOTE * spread
    if is_remote.sum() < FEWEST_REMOTE or not is_one_cloud(space, rows.take(~is_remote), rng):
        return space
    spheres = tuple(replace(sphere, lift=max(sphere.lift, FLAT_LIFT)) for sphere in space.spheres)
    return replace(space, spheres=spheres)


def locate_all(locator: Locator, data: MultiViewData) -> Located:
    """Locate all the rows, a few at a time."""
    runs = (locator(chunk)[0] for chunk in locator.space.chunks(data, "Embedding"))
    return Located.stack(runs, len(data.views))
