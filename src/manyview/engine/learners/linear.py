"""The base learner `linear`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from manyview.engine.constants import DISCRIMINANT_WIDTH, LINEAR_RIDGES
from manyview.engine.learners.base import BaseLearner, Prediction, TrainingSet
from manyview.engine.learners.cholesky import solve
from manyview.engine.learners.network import Perceptron
from manyview.engine.projection import Features
from manyview.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class Ridge:
    """Ridge regression at R penalties: w = (XᵀX + λI)⁻¹ Xᵀt (Hoerl and Kennard, 1970).

    Among three classes or more, least squares can mask one that lies between others (Hastie et
    al., 2009, section 4.2). So a view's linear discriminant is fitted beside it.

    Attributes:
        weights: (R, d, T).
    """

    joins_views: ClassVar[bool] = True

    weights: Tensor

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> list[BaseLearner]:
        x = rows.features.plain.double()
        targets = rows.targets.double()
        if len(x) < x.shape[1]:  # the dual form is the smaller
            weights = x.T @ solve(x @ x.T, targets, LINEAR_RIDGES)
        else:
            weights = solve(x.T @ x, x.T @ targets, LINEAR_RIDGES)
        ridge = cls(weights.float().cpu())
        return [ridge] if rows.is_joint or targets.shape[1] < 3 else [ridge, _discriminant(rows)]

    def __call__(self, features: Features, outcome: Outcome) -> Prediction:
        weights = self.weights.transpose(0, 1).flatten(1).to(features.plain)
        estimates = (features.plain @ weights).unflatten(1, (len(self.weights), -1))
        return Prediction(outcome.from_estimates(estimates))


def _discriminant(rows: TrainingSet) -> Perceptron:
    """Fit (x · m - ‖m‖² / 2) / σ² for each class's mean m, where the scatter has been whitened."""
    x = rows.features.white
    targets = rows.targets
    members = F.one_hot(targets.argmax(1), targets.shape[1]).to(x)
    means = members.T @ x / members.sum(0).clamp_min(1)[:, None]
    residual = x - members @ means
    squares = means.square().sum(1)
    along_means = (residual @ means.T).square().mean(0).sum() / squares.sum().clamp_min(1e-12)
    variance = DISCRIMINANT_WIDTH * along_means.maximum(residual.square().mean())
    variance = variance + 1e-4 / x.shape[1]
    layer = (means / variance).cpu(), (-squares / 2 / variance).cpu()
    return Perceptron((layer,))
