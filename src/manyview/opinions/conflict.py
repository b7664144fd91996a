"""The conflict between opinions as a loss. `opinion.conflict_matrix` has its definition."""

from typing import Any

import torch
from torch import Tensor


def conflict_loss(evidence: Tensor, pairs: Tensor) -> Tensor:
    """The conflict within chosen pairs of opinions, with its analytic gradient, for training.

    Args:
        evidence: (M, n, K).
        pairs: (P, M), in which each row marks the two opinions of a pair with 1 and -1.

    Returns:
        (P, n) conflicts.
    """
    return _ConflictLoss.apply(evidence, pairs)


class _ConflictLoss(torch.autograd.Function):
    """With p = (e + 1) / S and c = 1 - K / S: ∂p_j/∂e_k = (δ_jk - p_j) / S, ∂c/∂e_k = K / S²."""

    @staticmethod
    def forward(ctx: Any, evidence: Tensor, pairs: Tensor) -> Tensor:
        n_classes = evidence.shape[-1]
        total = evidence.sum(-1).add_(1e-12)  # so that c has a logarithm
        inverse = (total + n_classes).reciprocal_()
        probability, certainty = (evidence + 1).mul_(inverse[..., None]), total * inverse
        difference = (pairs @ probability.flatten(1)).unflatten(1, evidence.shape[1:])
        both_sure = (pairs.abs() @ certainty.log()).exp_().mul_(0.5)
        sign = difference.sign()
        conflict = difference.mul_(sign).sum(-1).mul_(both_sure)
        ctx.save_for_backward(pairs, probability, inverse, total, sign, both_sure, conflict)
        return conflict

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        pairs, probability, inverse, total, sign, both_sure, conflict = ctx.saved_tensors
        by_pair = sign * (upstream * both_sure)[..., None]
        by_probability = (pairs.T @ by_pair.flatten(1)).view_as(probability)
        by_certainty = pairs.abs().T @ (upstream * conflict) * probability.shape[-1] / total
        shift = by_certainty - torch.linalg.vecdot(by_probability, probability)
        return by_probability.add_(shift[..., None]).mul_(inverse[..., None]), None
