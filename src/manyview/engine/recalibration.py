"""Fitting a model's curves to another population, with the order of its risks kept."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from manyview.engine.constants import RECALIBRATION_PENALTY
from manyview.engine.optimise import minimise
from manyview.outcomes.gaussian import Gaussian, score_of


@dataclass(frozen=True, eq=False)
class Recalibration:
    """μ ↦ offset + e^slope μ and σ ↦ e^spread σ, as in van Houwelingen (2000)."""

    outcome: Gaussian
    weights: Tensor

    @classmethod
    def fit(cls, outcome: Gaussian, scores: Tensor, y: Tensor) -> Self:
        def loss(weights: Tensor) -> Tensor:
            misfit = outcome.log_loss(cls(outcome, weights)(scores), y).sum()
            return (misfit + RECALIBRATION_PENALTY * weights.square().sum()) / len(y)

        return cls(outcome, minimise(loss, weights=torch.zeros(3))["weights"])

    def __call__(self, scores: Tensor) -> Tensor:
        (mean, deviation), (offset, slope, spread) = self.outcome.moments(scores), self.weights
        return score_of(offset + slope.exp() * mean, (spread.exp() * deviation) ** -2)
