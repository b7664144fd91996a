"""Solving regularised least squares. Most of a fit is spent here, and on a CPU SciPy is faster."""

import torch
from scipy import linalg
from torch import Tensor


def solve(gram: Tensor, targets: Tensor, ridges: tuple[float, ...]) -> Tensor:
    """Solve (gram + ridge · I) w = targets for each ridge, giving (R, m, T). `gram` is lost."""
    solutions = [_solve(gram.clone(), targets, ridge) for ridge in ridges[:-1]]
    return torch.stack([*solutions, _solve(gram, targets, ridges[-1])])


def add_outer(gram: Tensor, columns: Tensor) -> None:
    """gram += columns · columnsᵀ, at least on the upper triangle, which `solve` reads."""
    if gram.is_cuda:
        gram.addmm_(columns, columns.T)
    else:
        linalg.blas.ssyrk(1.0, columns.numpy(), 1.0, gram.numpy().T, lower=1, overwrite_c=1)


def _solve(gram: Tensor, targets: Tensor, ridge: float) -> Tensor:
    gram.diagonal().add_(ridge)
    if gram.is_cuda:
        return torch.cholesky_solve(targets, torch.linalg.cholesky(gram))
    factor = linalg.cho_factor(gram.numpy().T, lower=True, overwrite_a=True, check_finite=False)
    return torch.from_numpy(linalg.cho_solve(factor, targets.numpy(), check_finite=False))
