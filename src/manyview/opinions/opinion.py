"""Opinions, and the evidence that they stand for."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from manyview.messages import InputError

Values: TypeAlias = Any  # an array or a tensor. All the arguments of one call are of one kind.


@dataclass(frozen=True)
class Opinion:
    """Belief in each of K classes, and the mass that is left uncommitted. They sum to one.

    It holds tensors or NumPy arrays, and any leading axes are kept.

    Attributes:
        belief: (..., K).
        uncertainty: (...,), which is 1 where there is no evidence.

    Examples:
        >>> import torch
        >>> from manyview.opinions import Opinion
        >>> opinion = Opinion.from_evidence(torch.tensor([6.0, 0.0]))
        >>> opinion.uncertainty, opinion.probability()
        (tensor(0.2500), tensor([0.8750, 0.1250]))
    """

    belief: Values
    uncertainty: Values

    @classmethod
    def from_evidence(cls, evidence: Values) -> Self:
        """Make the opinion of (..., K) evidence e: b = e / S and u = K / S, with S = Σ (e + 1)."""
        n_classes = evidence.shape[-1]
        inverse_strength = 1 / (evidence.sum(-1) + n_classes)
        return cls(evidence * inverse_strength[..., None], n_classes * inverse_strength)

    def probability(self, base_rate: Values | None = None) -> Values:
        """Give (..., K) p = b + u a. The (K,) base rate a is uniform unless it is given."""
        share = 1 / self.belief.shape[-1] if base_rate is None else base_rate
        return self.belief + self.uncertainty[..., None] * share


def conflict_matrix(opinions: Opinion, base_rate: Values | None = None) -> Values:
    """Measure the conflict between every two views' opinions (Xu et al., 2024).

    C(a, b) = ½ ‖p_a - p_b‖₁ (1 - u_a) (1 - u_b): two opinions conflict as far as they differ and
    are both sure.

    Args:
        opinions: of V views on n rows, as `Opinion.from_evidence` makes of (V, n, K) evidence.
        base_rate: (K,) the prior probability of each class; by default uniform.

    Returns:
        (n, V, V) conflicts from 0 to 1.

    Examples:
        >>> import torch
        >>> from manyview.opinions import Opinion, conflict_matrix
        >>> opinions = Opinion.from_evidence(torch.tensor([[[8.0, 0.0]], [[0.0, 8.0]]]))
        >>> conflict_matrix(opinions)[0, 0, 1]
        tensor(0.5120)
    """
    if not isinstance(opinions, Opinion) or opinions.belief.ndim != 3:
        raise InputError(
            "`opinions` must be those of V views on n rows. Pass `Opinion.from_evidence(e)`, for "
            "evidence e of shape (V, n, K)."
        )
    probability = opinions.probability(base_rate)
    distances = [abs(probability - of_view).sum(-1).T for of_view in probability]
    certainty = 1 - opinions.uncertainty.T
    both_sure = certainty[..., None] * certainty[:, None]
    return _stacked(distances) / 2 * both_sure


def _stacked(columns: list[Values]) -> Values:
    if isinstance(columns[0], np.ndarray):
        return np.stack(columns, 1)
    import torch  # the default classifier gives arrays, and must not load it

    return torch.stack(columns, 1)
