"""The Dirichlet loss as the networks train on it, with its analytic gradient.

`lgamma`, `digamma` and their gradients would take most of a training step if they ran on every
class of every opinion. They enter only through a few smooth functions of α ≥ 1, each of which
a short polynomial in 1 / α gives to better than 1e-6.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special
from torch import Tensor

from manyview.opinions.losses import HALF_LOG_2PI_E, dirichlet_loss

Floats: TypeAlias = NDArray[np.float64]

DEGREE = 5  # of the interpolating polynomials


def fast_dirichlet_loss(evidence: Tensor, labels: Tensor, kl_weight: float) -> Tensor:
    """Return `dirichlet_loss`, by polynomials where they serve: in float32, for hard labels.

    A compiler gets the plain form, which it can fuse by itself.
    """
    if evidence.dtype != torch.float32 or labels.ndim == 2 or torch.compiler.is_compiling():
        return dirichlet_loss(evidence, labels, kl_weight)
    return _DirichletLoss.apply(evidence, labels.long(), kl_weight)


class _DirichletLoss(torch.autograd.Function):
    """The Dirichlet loss and its gradient in closed form.

    With S̃ = Σ α̃ and H(a) the entropy of Gamma(a, 1):

    KL = H(S̃) - Σ H(α̃_k) + (K - 1) ψ(S̃) - log Γ(K), and
    ∂KL/∂α_k = (α_k - 1) ψ'(α_k) - (S̃ - K) ψ'(S̃) for every class but the true one.
    """

    @staticmethod
    def forward(ctx: Any, evidence: Tensor, labels: Tensor, kl_weight: float) -> Tensor:
        n_classes = evidence.shape[-1]
        true = labels[:, None].expand(*evidence.shape[:-1], 1)
        alpha = evidence + 1
        alpha_true = alpha.gather(-1, true)
        misleading_sum = alpha.scatter_(-1, true, 1.0).sum(-1, keepdim=True)
        totals = torch.stack([misleading_sum + alpha_true - 1, alpha_true, misleading_sum])
        inverse = alpha.reciprocal_()
        inverse_totals = totals.reciprocal()

        digammas = _horner(_DIGAMMA, inverse_totals).add_(totals.log())
        psi_strength, psi_true, psi_misleading = digammas
        kl = _gamma_entropy(inverse_totals[2]) - _gamma_entropy(inverse).sum(-1, keepdim=True)
        kl.add_(psi_misleading, alpha=n_classes - 1).sub_(math.lgamma(n_classes))
        ctx.save_for_backward(evidence, labels, inverse, inverse_totals, misleading_sum, true)
        ctx.kl_weight = kl_weight
        return (psi_strength - psi_true).add_(kl, alpha=kl_weight).squeeze(-1)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        evidence, labels, inverse, inverse_totals, misleading_sum, true = ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient is to be differentiated in turn
            losses = dirichlet_loss(evidence, labels, ctx.kl_weight)
            return torch.autograd.grad(losses, evidence, upstream, create_graph=True)[0], None, None
        upstream = upstream[..., None]
        excess = misleading_sum - inverse.shape[-1]
        at_strength, at_true, at_misleading = _horner(_TRIGAMMA, inverse_totals).mul_(upstream)
        shared = at_strength.addcmul(excess, at_misleading, value=-ctx.kl_weight)
        gradient = _horner(_KL_SLOPE, inverse).mul_(ctx.kl_weight * upstream).add_(shared)
        return gradient.scatter_(-1, true, at_strength - at_true), None, None


def _interpolate(function: Callable[[Floats], Floats]) -> tuple[float, ...]:
    """Fit a polynomial in 1 / α to `function(α)`. Its coefficients come highest power first."""
    fitted = np.polynomial.Chebyshev.interpolate(lambda r: function(1 / r), DEGREE, [0, 1])
    return tuple(fitted.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())


def _entropy_remainder(a: Floats) -> Floats:
    return a + special.gammaln(a) + (1 - a) * special.digamma(a) - np.log(a) / 2 - HALF_LOG_2PI_E


_TRIGAMMA = (*_interpolate(lambda a: a * (a * special.polygamma(1, a) - 1)), 1.0, 0.0)
_DIGAMMA = (*_interpolate(lambda a: a * (special.digamma(a) - np.log(a))), 0.0)  # less log α
_KL_SLOPE = (*_interpolate(lambda a: a * ((a - 1) * special.polygamma(1, a) - 1)), 1.0)
_ENTROPY = (*_interpolate(lambda a: a * _entropy_remainder(a)), HALF_LOG_2PI_E)


@cache
def _constants(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> list[Tensor]:
    return list(torch.tensor(values, dtype=dtype, device=device))


def _horner(coefficients: tuple[float, ...], x: Tensor) -> Tensor:
    """Evaluate a polynomial at `x` by Horner's rule."""
    constants = _constants(coefficients, x.dtype, x.device)
    total = torch.add(constants[1], x, alpha=coefficients[0])
    for constant in constants[2:]:
        torch.addcmul(constant, total, x, out=total)
    return total


def _gamma_entropy(inverse: Tensor) -> Tensor:
    """Return α + log Γ(α) + (1 - α) ψ(α) = ½ log(2πeα) - 1/(3α) - ..., from 1 / α."""
    return _horner(_ENTROPY, inverse).sub_(inverse.log(), alpha=0.5)
