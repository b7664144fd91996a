"""Calibrating a fitted engine on the labelled rows of another population."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from manyview.engine.conformal.calibration import Calibration
from manyview.engine.constants import RECALIBRATION_PENALTY
from manyview.engine.fusion import Fusion
from manyview.engine.scored import Scored
from manyview.engine.survival import Recalibration
from manyview.fitting.optimise import minimise
from manyview.messages import Option, warn
from manyview.outcomes.base import Target
from manyview.outcomes.survival import Survival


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
    scores = replace(scored.views.in_float32(), present=scored.usable)
    return replace(
        Calibration.fit(scores, y, predictor.outcome.strata(y), target.subjects),
        presence=scored.presence.astype(np.float32),
        descriptors=predictor.ensemble.describe(data),
        samples=data.samples.to_numpy(),
    )


def fit_recalibration(fusion: Fusion, calibration: Calibration) -> Recalibration:
    """Fit the curves to the rows that `calibration_on` was given."""
    outcome = fusion.outcome
    assert isinstance(outcome, Survival)
    fused = fusion(calibration.scores, calibration.presence).mixture
    scores, y = torch.tensor(fused), torch.tensor(calibration.y)

    def loss(weights: Tensor) -> Tensor:
        misfit = outcome.log_loss(Recalibration(outcome, weights)(scores), y).sum()
        return (misfit + RECALIBRATION_PENALTY * weights.square().sum()) / len(y)

    with torch.inference_mode(False), torch.enable_grad():
        best = minimise(loss, weights=torch.zeros(3))["weights"]
    return Recalibration(outcome, best.numpy())
