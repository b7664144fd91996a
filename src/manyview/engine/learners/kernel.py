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
        forms = list(KERNELS) if rows.is_small or not rows.is_joint else ["white"]
        fitted = []
        for form in forms:
            x = _in_form(rows.features, form)
            width, ridge = KERNELS[form]
            ridges = (ridge, NOISY_RIDGE) if rows.is_small else (ridge,)
            if len(x) <= MAX_EXACT_ROWS:
                landmarks = x
                weights = solve(laplace(x, x, width), rows.targets, ridges)
            else:
                landmarks, weights = _nystrom(x, rows.targets, width, ridges, N_LANDMARKS)
            fitted.append(cls(form, landmarks.cpu(), weights.cpu(), width, ROUNDING))
        return fitted

    def __call__(self, features: Features, outcome: Outcome) -> Prediction:
        x = _in_form(features, self.form)
        weights = self.weights.to(x).transpose(0, 1).flatten(1)
        estimates = []
        nearness = []
        for similarity in laplace_blocks(x, self.landmarks.to(x), self.width, self.rounding):
            estimates.append(similarity @ weights)
            nearness.append(similarity.amax(1))
        by_penalty = torch.cat(estimates).unflatten(1, (len(self.weights), -1))
        return Prediction(outcome.from_estimates(by_penalty), torch.cat(nearness))


class SmallKernel(KernelRidge):
    """One kernel on 200 landmarks. On many rows, it stays where the others gain little."""

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> list[KernelRidge]:
        x = rows.features.white
        width, ridge = KERNELS["white"]
        landmarks, weights = _nystrom(x, rows.targets, width, (ridge,), FEW_LANDMARKS)
        return [KernelRidge("white", landmarks.cpu(), weights.cpu(), width, ROUNDING)]


def _in_form(features: Features, form: str) -> Tensor:
    return features.white if form == "white" else features.plain


def laplace(a: Tensor, b: Tensor, width: float) -> Tensor:
    """Return the whole kernel matrix between two sets of rows."""
    similarity = a.new_empty(len(a), len(b))
    start = 0
    for block in laplace_blocks(a, b, width, ROUNDING):
        similarity[start : start + len(block)] = block
        start += len(block)
    return similarity


def laplace_blocks(a: Tensor, b: Tensor, width: float, rounding: float) -> Iterator[Tensor]:
    """Yield exp(-√(‖a - b‖² + rounding) / width). Its heavy tail makes the width matter little.

    On a CPU, it comes in runs of rows that stay in the cache, and through NumPy's roots and powers,
    which unlike PyTorch's are as fast on AMD's processors as on Intel's.
    """
    offset = b.square().sum(1) + rounding
    scale = width**-2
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
    gram = x.new_zeros(root.shape)
    moment = x.new_zeros(len(root), targets.shape[1])
    for chunk, wanted in zip(x.split(N_LANDMARKS), targets.split(N_LANDMARKS), strict=True):
        basis = torch.linalg.solve_triangular(root, laplace(chunk, landmarks, width).T, upper=False)
        add_outer(gram, basis)
        moment.addmm_(basis, wanted)
    weights = solve(gram, moment, tuple(LANDMARK_RIDGE * ridge for ridge in ridges))
    return landmarks, torch.linalg.solve_triangular(root.T, weights, upper=True)
