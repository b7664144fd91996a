"""The base learner `kernel`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from manyview.engine.constants import (
    BLOCK_CELLS,
    FEW_LANDMARKS,
    KERNELS,
    LANDMARK_RIDGE,
    MAX_EXACT_ROWS,
    MIN_BLOCK_ROWS,
    N_LANDMARKS,
    NOISY_RIDGE,
    ROUNDING,
)
from manyview.engine.learners.base import Prediction, TrainingSet
from manyview.engine.learners.cholesky import add_outer, solve
from manyview.engine.projection import Features
from manyview.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """Kernel ridge regression, w = (K + λI)⁻¹ t, which says nothing far from all training rows.

    It is exact up to 4,000 rows. Beyond, it rests on 2,000 landmarks, and its cost is linear in
    the rows (Nyström's method; Williams and Seeger, 2001).

    Attributes:
        form: the field of `Features` that it reads.
        weights: (R, m, T) for R penalties.
    """

    joins_views: ClassVar[bool] = True

    form: str
    landmarks: Tensor
    weights: Tensor
    width: float
    rounding: float

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> "list[KernelRidge]":
        fitted = []
        for form in KERNELS if rows.is_small or not rows.is_joint else ["white"]:
            (width, ridge), x = KERNELS[form], vars(rows.features)[form]
            ridges = (ridge, NOISY_RIDGE)[: 1 + rows.is_small]
            if len(x) <= MAX_EXACT_ROWS:
                landmarks, weights = x, solve(laplace(x, x, width), rows.targets, ridges)
            else:
                landmarks, weights = _nystrom(x, rows.targets, width, ridges, N_LANDMARKS)
            fitted.append(cls(form, landmarks.cpu(), weights.cpu(), width, ROUNDING))
        return fitted

    def __call__(self, features: Features, outcome: Outcome) -> Prediction:
        x = vars(features)[self.form]
        landmarks, weights = self.landmarks.to(x), self.weights.to(x).transpose(0, 1).flatten(1)
        blocks = laplace_blocks(x, landmarks, self.width, self.rounding)
        estimates, nearness = zip(*((each @ weights, each.amax(1)) for each in blocks), strict=True)
        by_penalty = torch.cat(estimates).unflatten(1, (len(self.weights), -1))
        return Prediction(outcome.from_estimates(by_penalty), torch.cat(nearness))


class SmallKernel(KernelRidge):
    """One kernel on 200 landmarks. On many rows, it stays where the others gain little."""

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> list[KernelRidge]:
        (width, ridge), x = KERNELS["white"], rows.features.white
        landmarks, weights = _nystrom(x, rows.targets, width, (ridge,), FEW_LANDMARKS)
        return [KernelRidge("white", landmarks.cpu(), weights.cpu(), width, ROUNDING)]


def laplace(a: Tensor, b: Tensor, width: float) -> Tensor:
    similarity, start = a.new_empty(len(a), len(b)), 0
    for block in laplace_blocks(a, b, width, ROUNDING):
        similarity[start : (start := start + len(block))] = block
    return similarity


def laplace_blocks(a: Tensor, b: Tensor, width: float, rounding: float) -> Iterator[Tensor]:
    """exp(-√(‖a - b‖² + rounding) / width). Its heavy tail makes the width matter little.

    On a CPU, it comes in runs of rows that stay in the cache, and through NumPy's roots and powers,
    which unlike PyTorch's are as fast on AMD's processors as on Intel's.
    """
    offset, scale = b.square().sum(1) + rounding, width**-2
    for rows in a.split(len(a) if a.is_cuda else max(BLOCK_CELLS // len(b), MIN_BLOCK_ROWS)):
        squares = torch.addmm(offset, rows, b.T, beta=scale, alpha=-2 * scale)
        squares.add_(rows.square().sum(1, True), alpha=scale).clamp_min_(scale * rounding / 2)
        if a.is_cuda or a.requires_grad:
            yield squares.sqrt().neg().exp()
        else:
            cells = squares.numpy()
            np.exp(np.negative(np.sqrt(cells, out=cells), out=cells), out=cells)
            yield squares


def _nystrom(
    x: Tensor, targets: Tensor, width: float, ridges: tuple[float, ...], count: int
) -> tuple[Tensor, Tensor]:
    landmarks = x[:count].clone()
    # In the basis where the landmarks' kernel is the identity, float32 is precise enough.
    jitter = min(ridges) * torch.eye(len(landmarks)).to(x)
    root = torch.linalg.cholesky(laplace(landmarks, landmarks, width) + jitter)
    gram, moment = x.new_zeros(root.shape), x.new_zeros(len(root), targets.shape[1])
    for chunk, wanted in zip(x.split(N_LANDMARKS), targets.split(N_LANDMARKS), strict=True):
        basis = torch.linalg.solve_triangular(root, laplace(chunk, landmarks, width).T, upper=False)
        add_outer(gram, basis)
        moment.addmm_(basis, wanted)
    weights = solve(gram, moment, tuple(LANDMARK_RIDGE * ridge for ridge in ridges))
    return landmarks, torch.linalg.solve_triangular(root.T, weights, upper=True)
