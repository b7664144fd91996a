"""Finding the training rows whose label, or one of whose views, belongs to another sample.

These are the hypotheses of `Fusion` once more, with the label as a further view that may be
swapped. The evidence that some views belong with the label y is log p(y | s) / p₀(y).
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special, stats

from manyview.data.matrices import Array, row_chunks
from manyview.data.views import MultiViewData
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.fusion import Fusion
from manyview.engine.records import TrainingRecords
from manyview.engine.stacker import ViewScores, ViewStacker
from manyview.fitting.crossfit import OutOfFoldScores
from manyview.fitting.mismatch import Mismatch
from manyview.messages import progress
from manyview.outcomes.base import Outcome, Target
from manyview.outcomes.numbers import Numbers

WRONG_LABEL, WRONG_VIEW = 0.02, 0.03  # prior chances, for a row of curated training data


def audit(
    data: MultiViewData,
    target: Target,
    subjects: Array,
    scores: OutOfFoldScores,
    final: ViewEnsemble,
    stacker: ViewStacker,
    fusion: Fusion,
    verbose: bool,
) -> TrainingRecords:
    """Weigh every training row. Those that cross-fitting has not scored are scored here."""
    y = target.encode(fusion.outcome)
    predicted = np.empty(len(y))
    worst_mismatch = np.empty(len(y), np.float32)
    doubts = np.empty((len(y), 1 + len(data.views)), np.float32)

    def record(rows: Array, views: ViewScores, mismatches: Array) -> None:
        fused, doubts[rows] = _weigh(views, y[rows], mismatches.astype(np.float32), fusion)
        predicted[rows] = fusion.outcome.predict(fused)
        worst_mismatch[rows] = np.where(views.present, mismatches, -np.inf).max(axis=1)

    scored = data.take(scores.rows)
    views = stacker(scores.held_out)
    mismatch, mismatches = Mismatch.fit(
        final.components(scored), scored.present, subjects[scores.rows], data.same_source
    )
    for chunk in row_chunks(len(scored), views.scores[0].size):
        record(scores.rows[chunk], views[chunk], mismatches[chunk])
    unscored = list(scores.unscored(sum(view.width for view in data.views)))
    for rows, ensemble in progress(unscored, "Auditing", verbose):
        some = data.take(rows)
        mismatches = mismatch(final.components(some), some.present)
        record(rows, stacker(ensemble(some, np.float32)), mismatches)
    outcomes = replace(target, groups=None, weights=None)
    return TrainingRecords(data.samples.to_numpy(), outcomes, predicted, doubts, worst_mismatch)


def audit_labels(
    data: MultiViewData, target: Target, outcome: Outcome, scores: Array
) -> TrainingRecords:
    """Weigh only the rows' labels, by their held-out scores, for a model that compares no views."""
    doubts = np.zeros((len(data), 1 + len(data.views)), np.float32)
    doubts[:, 0] = special.expit(_label_odds(outcome, scores, target.encode(outcome)))
    outcomes = replace(target, groups=None, weights=None)
    unknown = np.full(len(data), np.nan)
    return TrainingRecords(
        data.samples.to_numpy(), outcomes, outcome.predict(scores), doubts, unknown
    )


def _label_odds(outcome: Outcome, scores: Array, y: Array) -> Array:
    """Return (n,) the log odds that each row's label is another sample's, given its score."""
    by_chance = _log_loss(outcome, np.zeros_like(scores), y)
    return math.log(WRONG_LABEL) - (by_chance - _log_loss(outcome, scores, y))


def _weigh(views: ViewScores, y: Array, mismatches: Array, fusion: Fusion) -> tuple[Array, Array]:
    """Return the rows' fused scores, and (n, 1 + V) the doubt of the label and of each view."""
    presence = views.present.astype(np.float32)
    log_loss = partial(_log_loss, fusion.outcome)
    hypotheses = fusion(views, presence)
    by_chance = log_loss(np.zeros_like(hypotheses.mixture), y)

    by_view = np.swapaxes(fusion.by_source(views.weighted(presence), presence), 0, 1)
    agreement = (by_chance - log_loss(by_view, y)).T
    # Canonical correlation and mismatch measure one thing in two ways, so each counts for half.
    correlation = (fusion.correlation(views, presence) - mismatches) / 2
    view_odds = fusion.log_prior(presence) + fusion.swap_evidence(agreement, correlation)
    view_odds = view_odds + math.log(WRONG_VIEW / fusion.prior)
    of_label = _label_odds(fusion.outcome, hypotheses.scores[:, 0], y)

    log_odds = np.column_stack([np.zeros_like(of_label), of_label, view_odds])
    doubts = special.softmax(log_odds, axis=1)
    # The doubt of a column goes to the first of its views.
    to_first = np.eye(presence.shape[1])[fusion.same_source.argmax(axis=0)]
    return hypotheses.mixture, np.column_stack([doubts[:, 1], doubts[:, 2:] @ to_first])


def _log_loss(outcome: Outcome, scores: Array, y: Array) -> Array:
    """Return the outcome's log loss. For a number with a long tail, it is a t distribution's.

    A normal one would take every honest value in the tail for another sample's.
    """
    if not isinstance(outcome, Numbers) or outcome.compression is None:
        return outcome.log_loss(scores, y)
    return -stats.t.logpdf(y, outcome.compression.degrees, *outcome.moments(scores))
