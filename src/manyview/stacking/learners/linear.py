"""The base learner `linear`."""

from typing import ClassVar, Self

import numpy as np
from torch import Tensor

from manyview.outcomes.base import Outcome
from manyview.parts import part
from manyview.stacking.constants import LINEAR_RIDGES
from manyview.stacking.learners.base import Prediction, TrainingSet
from manyview.stacking.learners.cholesky import solve
from manyview.stacking.projection import Features


@part("ridge")
class Ridge:
    """Ridge regression at R penalties: w = (XᵀX + λI)⁻¹ Xᵀt (Hoerl and Kennard, 1970).

    Attributes:
        weights: (R, d, T).
    """

    name: ClassVar[str] = "linear"
    joins_views: ClassVar[bool] = True
    is_costly: ClassVar[bool] = False
    suits_few_rows: ClassVar[bool] = True

    weights: Tensor

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> list[Self]:
        x, targets = rows.features.plain.double(), rows.targets.double()
        if len(x) < x.shape[1]:  # the dual form is the smaller
            weights = x.T @ solve(x @ x.T, targets, LINEAR_RIDGES)
        else:
            weights = solve(x.T @ x, x.T @ targets, LINEAR_RIDGES)
        return [cls(weights.float().cpu())]

    def __call__(self, features: Features, outcome: Outcome) -> Prediction:
        estimates = features.plain @ self.weights.to(features.plain)
        return Prediction(outcome.from_estimates(estimates.transpose(0, 1)))
