"""Calibrating a fitted engine on the labelled rows of another population."""

from dataclasses import replace
from typing import Any

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, at_positions
from manyview.data.matrices import Array
from manyview.engine.cells import Reliance
from manyview.engine.conformal.calibration import Calibration
from manyview.engine.fusion import TINY, ViewFusion
from manyview.engine.opinion import ProbabilityMap
from manyview.engine.scored import Scored
from manyview.engine.survival import Recalibration
from manyview.fitting.optimise import minimise
from manyview.messages import Option, warn
from manyview.outcomes.base import Target
from manyview.outcomes.hazards import TimeOutcome

RECALIBRATION_PENALTY = 1.0  # nats: a few events move the curves little, and a few dozen freely
SLOPE_PENALTY, OFFSET_PENALTY = 1.0, 0.25  # likewise, and a class that no row has stays possible
WEIGHTS_A_CAUSE = 3  # as `TimeOutcome.recalibrated` takes them


def calibration_on(scored: Scored[Any, Any], target: Target) -> Calibration:
    """Return a calibration that rests on these rows alone."""
    if scored.usable.any(axis=1).mean() < 0.5:
        warn(
            "Most of these samples have no familiar view. Check the units, or see ",
            Option("batches"),
            ".",
        )
    predictor, data = scored.predictor, scored.prepared.data
    y = target.encode(predictor.outcome)
    scores = replace(scored.views.in_precision(np.float32), present=scored.usable)
    return replace(
        Calibration.fit(scores, y, predictor.outcome.strata(y), target.subjects),
        presence=scored.presence.astype(np.float32),
        descriptors=predictor.describe(data),
        samples=data.samples.to_numpy(),
    )


def reliance_on(scored: Scored[Any, Any]) -> dict[int, Reliance]:
    """Return the model's reliance, which no longer doubts the columns that these rows shift."""
    reliance = dict(scored.predictor.reliance)
    for v, doubted in scored.doubts.columns.items():
        is_compared = reliance[v].is_compared & ~doubted.is_foreign
        reliance[v] = replace(reliance[v], is_compared=is_compared)
    return reliance


def fit_recalibration(fusion: ViewFusion, calibration: Calibration) -> Recalibration:
    """Fit the curves to the rows that `calibration_on` was given."""
    outcome = fusion.outcome
    assert isinstance(outcome, TimeOutcome)
    assert calibration.presence is not None
    scores = fusion(calibration.scores, calibration.presence).mixture.astype(float)

    def loss(weights: Values) -> Values:
        misfit = fusion.outcome.log_loss(outcome.recalibrated(scores, weights), calibration.y)
        penalty = RECALIBRATION_PENALTY * anp.sum(anp.square(weights))
        return (anp.sum(misfit) + penalty) / len(scores)

    best = minimise(loss, weights=np.zeros(WEIGHTS_A_CAUSE * outcome.n_causes))
    return Recalibration(outcome, best["weights"])


def fit_probability_map(probability: Array, y: Array) -> ProbabilityMap:
    """Fit a slope and the classes' offsets to some rows' (n, K) probabilities and their classes."""

    def loss(log_slope: Values, offsets: Values) -> Values:
        log_p = anp.log(ProbabilityMap(log_slope, offsets)(probability) + TINY)
        penalty = SLOPE_PENALTY * anp.square(log_slope) + OFFSET_PENALTY * anp.sum(offsets**2)
        return (penalty - anp.sum(at_positions(log_p, y))) / len(y)

    best = minimise(loss, log_slope=np.zeros(()), offsets=np.zeros(probability.shape[1]))
    return ProbabilityMap(**best)
