"""Kernel ridge regression onto the classes."""

from typing import Self

import torch
from scipy import linalg
from torch import Tensor

from manyview.parts import part

MAX_EXACT_ROWS = 4000
N_LANDMARKS = 2000
ROUNDING = 1e-3  # blunts the kernel's cusp, where rounding in float32 would be magnified


def laplace(a: Tensor, b: Tensor, width: float) -> Tensor:
    """exp(-‖a - b‖ / width). Its heavy tail makes the choice of width matter little."""
    squares = torch.addmm(b.square().sum(1) + ROUNDING, a, b.T, alpha=-2)
    return squares.add_(a.square().sum(1, True)).clamp_min_(0).sqrt_().div_(-width).exp_()


@part
class KernelRidge:
    """Predicts class indicators less the base rate, so that far from all rows it says nothing.

    It is exact up to 4,000 rows. Beyond, it rests on 2,000 landmarks (Nyström's method), and its
    cost is linear in the rows.
    """

    landmarks: Tensor
    weights: Tensor
    width: float

    @classmethod
    def fit(cls, rows: Tensor, targets: Tensor, width: float, ridge: float) -> Self:
        """Learn from (n, d) rows in random order, at a mean square length of 1."""
        if len(rows) <= MAX_EXACT_ROWS:
            return cls(rows.cpu(), _solve(laplace(rows, rows, width), targets, ridge).cpu(), width)
        landmarks = rows[:N_LANDMARKS].clone()
        # In the basis where the landmarks' kernel is the identity, float32 is precise enough.
        root = _factor(laplace(landmarks, landmarks, width), ridge)
        gram, moment = torch.zeros_like(root), targets.new_zeros(N_LANDMARKS, targets.shape[1])
        for chunk, wanted in zip(rows.split(N_LANDMARKS), targets.split(N_LANDMARKS), strict=True):
            basis = torch.linalg.solve_triangular(
                root, laplace(landmarks, chunk, width), upper=False
            )
            gram.addmm_(basis, basis.T)
            moment.addmm_(basis, wanted)
        weights = torch.linalg.solve_triangular(
            root.T, _solve(gram, moment, 10 * ridge), upper=True
        )
        return cls(landmarks.cpu(), weights.cpu(), width)

    def __call__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """(n, K) scores, and (n,) the similarity of the nearest landmark."""
        similarity = laplace(rows, self.landmarks.to(rows), self.width)
        return similarity @ self.weights.to(rows), similarity.amax(1)


def _factor(gram: Tensor, ridge: float) -> Tensor:
    """The lower Cholesky factor of `gram` plus a ridge. It overwrites `gram`."""
    gram.diagonal().add_(ridge)
    if gram.is_cuda:
        return torch.linalg.cholesky(gram)
    # Most of a fit is spent here, and on a CPU SciPy takes half of PyTorch's time.
    factor = linalg.cholesky(gram.numpy().T, lower=True, overwrite_a=True, check_finite=False)
    return torch.from_numpy(factor)


def _solve(gram: Tensor, targets: Tensor, ridge: float) -> Tensor:
    return torch.cholesky_solve(targets, _factor(gram, ridge))
