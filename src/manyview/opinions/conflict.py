"""The conflict between opinions as a loss. `opinion.conflict_matrix` has its definition."""

from torch import Tensor


def conflict_loss(evidence: Tensor, pairs: Tensor) -> Tensor:
    """The conflict within chosen pairs of opinions, for training.

    Args:
        evidence: (M, n, K).
        pairs: (P, M), in which each row marks the two opinions of a pair with 1 and -1.

    Returns:
        (P, n) conflicts.
    """
    total = evidence.sum(-1) + 1e-12  # so that the certainty has a logarithm
    inverse_strength = (total + evidence.shape[-1]).reciprocal()
    probability = (evidence + 1) * inverse_strength[..., None]
    difference = (pairs @ probability.flatten(1)).unflatten(1, evidence.shape[1:])
    both_sure = (pairs.abs() @ (total * inverse_strength).log()).exp()
    return difference.abs().sum(-1) / 2 * both_sure
