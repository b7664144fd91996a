"""How much measuring one more view is expected to tell."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from manyview.data.matrices import Array, row_chunks
from manyview.data.sampling import subsample
from manyview.encoding.microaggregation import group_means
from manyview.engine.answers import indexed_by_sample
from manyview.engine.engine import Engine
from manyview.engine.scored import Scored
from manyview.messages import one_thread_at_a_time
from manyview.outcomes.base import Outcome

MAX_DONORS, MAX_LENDERS = 1500, 300  # held-out rows that teach the forest; that lend their view
N_TREES, MIN_LEAF = 30, 12  # of the forest. A leaf is counted in held-out rows
FEWEST_LEAVES = 4  # rows that would fill fewer teach the forest nothing


@one_thread_at_a_time
def next_view_gains(scored: Scored[Any, Any]) -> pd.DataFrame:
    """Return samples by views: the nats that each view would bring; NaN if the sample has it."""
    data = scored.prepared.data
    descriptors = scored.predictor.describe(data)
    gains = np.full(data.present.shape, np.nan)
    measurable = [v for v, view in enumerate(data.views) if not view.source]
    patterns, pattern_of_row = np.unique(scored.usable, axis=0, return_inverse=True)
    for p, usable in enumerate(patterns):
        for v in measurable:
            rows = np.flatnonzero((pattern_of_row.ravel() == p) & ~data.views[v].present)
            if len(rows):
                described = [of_view[rows] for of_view in descriptors]
                gains[rows, v] = expected_information(
                    scored.engine, scored.fused[rows], usable, described, data.same_source[v]
                )
    names = [view.name for view in scored.prepared.schema.encodings if not view.source]
    return indexed_by_sample(pd.DataFrame(gains, columns=data.view_names)[names], data.samples)


def best_next_view(scored: Scored[Any, Any], is_wanted: Array) -> Array:
    """Return (n,) the best view to measure for each wanted row that lacks one; else no text."""
    best = np.full(len(scored), "", dtype=object)
    is_open = is_wanted & (scored.predictor.all_views & ~scored.views.present).any(axis=1)
    if is_open.any():
        gains = next_view_gains(scored.take(is_open)).fillna(-1)
        best[is_open] = gains.idxmax(axis=1).where(gains.max(axis=1) > 0, "")
    return best


def expected_information(
    engine: Engine[Any], scores: Array, usable: Array, descriptors: Sequence[Array], added: Array
) -> Array:
    """Return (n,) the nats that the (V,) `added` views would bring to rows with `usable` ones.

    This is the expected divergence of the new answer from the present one (Lindley, 1956). Held-out
    rows show how those views move a score. Each lends its move to the row, as far as the row's
    `scores` make its outcome likely. A forest then learns, from the features that the rows have,
    where the gain is larger or smaller than that; it counts as far as it is right out of bag. It
    learns from the means of groups of held-out rows, which are all that a model file has of them.
    """
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import, and seldom needed

    calibration, fusion = engine.calibration, engine.predictor.fusion
    [pool] = calibration.pools((usable | added)[None])
    pattern = calibration.pattern(pool)
    donors = subsample(np.flatnonzero(pattern.presence[:, added].any(axis=1)), MAX_DONORS)
    if not len(donors):
        return np.zeros(len(scores))
    views, presence = pattern.scores[donors], pattern.presence[donors]
    before = fusion(views, presence * ~added).mixture
    after = fusion(views, presence).mixture
    lenders = slice(None, None, len(donors) // MAX_LENDERS + 1)
    moves = (after - before)[lenders]
    outcomes = pattern.y[donors][lenders]
    gain = _lent_gain(fusion.outcome, scores.astype(np.float32), moves, outcomes)
    described = calibration.descriptor_groups
    if described is None or not usable.any():
        return gain
    donor_groups = described.groups[pattern.held_out[donors]]
    is_grouped = donor_groups >= 0
    if is_grouped.sum() < FEWEST_LEAVES * MIN_LEAF:
        return gain

    groups, members = np.unique(donor_groups[is_grouped], return_inverse=True)
    donor_gain = _lent_gain(fusion.outcome, before, moves, outcomes)
    gains = np.column_stack([donor_gain, divergence(fusion.outcome, after, before)])
    expected, brought = group_means(gains[is_grouped], members).T
    residual = brought - expected
    shown = np.flatnonzero(usable).tolist()
    features = [expected, *(described.means[v][groups] for v in shown)]
    groups_per_leaf = math.ceil(MIN_LEAF * len(groups) / len(members))
    forest = ExtraTreesRegressor(
        N_TREES, min_samples_leaf=groups_per_leaf, bootstrap=True, oob_score=True, random_state=0
    )
    out_of_bag = forest.fit(np.column_stack(features), residual).oob_prediction_ - residual.mean()
    trust = np.clip(out_of_bag @ residual / max(out_of_bag @ out_of_bag, 1e-12), 0, 1)
    change = forest.predict(np.column_stack([gain, *(descriptors[v] for v in shown)]))
    return (gain + trust * (change - residual.mean())).clip(0)


def divergence(outcome: Outcome, new: Array, old: Array) -> Array:
    """Return KL(new ‖ old), in an exponential family A(old) - A(new) - ∇A(new) · (old - new)."""
    tangent = (outcome.expected_statistics(new) * (old - new)).sum(-1)
    return (outcome.log_partition(old) - outcome.log_partition(new) - tangent).clip(min=0)


def _lent_gain(outcome: Outcome, scores: Array, moves: Array, y: Array) -> Array:
    """Return (n,) the mean divergence that the lenders' `moves` cause, each by its likelihood."""
    by_chance = outcome.log_loss(np.zeros_like(moves), y)
    gains = []
    for rows in row_chunks(len(scores), moves.size):
        now = np.broadcast_to(scores[rows, None], (len(scores[rows]), *moves.shape))
        weights = special.softmax(by_chance - outcome.log_loss(now, y), axis=1)
        gains.append((weights * divergence(outcome, now + moves, now)).sum(1))
    return np.concatenate(gains).astype(float)
