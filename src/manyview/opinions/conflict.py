"""The conflict between opinions as a loss. `opinion.conflict_matrix` has its definition."""

from torch import Tensor

LEAST_EVIDENCE = 1e-12  # so that the certainty of an opinion without evidence has a logarithm


def conflict_loss(evidence: Tensor, pairs: Tensor) -> Tensor:
    """Measure the conflict within chosen pairs of opinions, for training.

    Args:
        evidence: (M, n, K).
        pairs: (P, M), in which each row marks the two opinions of a pair with 1 and -1.

    Returns:
        (P, n) conflicts.
    """
    total = evidence.sum(-1) + LEAST_EVIDENCE
    inverse_strength = (total + evidence.shape[-1]).reciprocal()
    probability = (evidence + 1) * inverse_strength[..., None]
    difference = (pairs @ probability.flatten(1)).unflatten(1, evidence.shape[1:])
    both_sure = (pairs.abs() @ (total * inverse_strength).log()).exp()
    return difference.abs().sum(-1) / 2 * both_sure


def summed_conflict(conflicts: Tensor, presence: Tensor) -> Tensor:
    """Return (n,) each view's mean conflict with the others, summed over the views.

    Args:
        conflicts: (P, n) of every two views, and 0 where a row lacks either.
        presence: (V, n).
    """
    n_other_views = (presence.sum(0) - 1).clamp_min(1)
    return 2 * conflicts.sum(0) / n_other_views  # a pair counts for both of its views
