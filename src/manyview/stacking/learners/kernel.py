"""The base learner `kernel`."""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from manyview.outcomes.base import Outcome
from manyview.parts import part
from manyview.stacking.constants import (
    KERNELS,
    LANDMARK_RIDGE,
    MAX_EXACT_ROWS,
    N_LANDMARKS,
    NOISY_RIDGE,
    ROUNDING,
)
from manyview.stacking.learners.base import Prediction, TrainingSet
from manyview.stacking.learners.cholesky import solve
from manyview.stacking.projection import Features


@part("kernel-ridge")
class KernelRidge:
    """Kernel ridge regression, w = (K + λI)⁻¹ t, which says nothing far from all training rows.

    It is exact up to 4,000 rows. Beyond, it rests on 2,000 landmarks, and its cost is linear in
    the rows (Nyström's method; Williams and Seeger, 2001).

    Attributes:
        form: the field of `Features` that it reads.
        weights: (R, m, T) for R penalties.
    """

    name: ClassVar[str] = "kernel"
    joins_views: ClassVar[bool] = True
    is_costly: ClassVar[bool] = False
    suits_few_rows: ClassVar[bool] = True

    form: str
    landmarks: Tensor
    weights: Tensor
    width: float
    rounding: float

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> list[Self]:
        fitted = []
        for form in KERNELS if rows.is_small or not rows.is_joint else ["white"]:
            (width, ridge), x = KERNELS[form], vars(rows.features)[form]
            method = _exact if len(x) <= MAX_EXACT_ROWS else _nystrom
            landmarks, weights = method(
                x, rows.targets, width, (ridge, NOISY_RIDGE)[: 1 + rows.is_small]
            )
            fitted.append(cls(form, landmarks.cpu(), weights.cpu(), width, ROUNDING))
        return fitted

    def __call__(self, features: Features, outcome: Outcome) -> Prediction:
        x = vars(features)[self.form]
        similarity = laplace(x, self.landmarks.to(x), self.width, self.rounding)
        estimates = torch.einsum("nm,rmt->nrt", similarity, self.weights.to(x))
        return Prediction(outcome.from_estimates(estimates), similarity.amax(1))


def laplace(a: Tensor, b: Tensor, width: float, rounding: float = ROUNDING) -> Tensor:
    """exp(-√(‖a - b‖² + rounding) / width). Its heavy tail makes the width matter little."""
    squares = torch.addmm(b.square().sum(1) + rounding, a, b.T, alpha=-2)
    distances = (
        squares.add_(a.square().sum(1, True)).clamp_min_(rounding / 2 * a.requires_grad).sqrt_()
    )
    return (distances / -width if a.requires_grad else distances.div_(-width)).exp_()


def _exact(
    x: Tensor, targets: Tensor, width: float, ridges: tuple[float, ...]
) -> tuple[Tensor, Tensor]:
    return x, solve(laplace(x, x, width), targets, ridges)


def _nystrom(
    x: Tensor, targets: Tensor, width: float, ridges: tuple[float, ...]
) -> tuple[Tensor, Tensor]:
    landmarks = x[:N_LANDMARKS].clone()
    # In the basis where the landmarks' kernel is the identity, float32 is precise enough.
    jitter = min(ridges) * torch.eye(N_LANDMARKS).to(x)
    root = torch.linalg.cholesky(laplace(landmarks, landmarks, width) + jitter)
    gram, moment = torch.zeros_like(root), targets.new_zeros(N_LANDMARKS, targets.shape[1])
    for chunk, wanted in zip(x.split(N_LANDMARKS), targets.split(N_LANDMARKS), strict=True):
        basis = torch.linalg.solve_triangular(root, laplace(landmarks, chunk, width), upper=False)
        gram.addmm_(basis, basis.T)
        moment.addmm_(basis, wanted)
    weights = solve(gram, moment, tuple(LANDMARK_RIDGE * ridge for ridge in ridges))
    return landmarks, torch.linalg.solve_triangular(root.T, weights, upper=True)
