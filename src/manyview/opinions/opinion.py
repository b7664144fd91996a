"""Opinions, and the evidence that they stand for."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

Values: TypeAlias = Any  # an array or a tensor. All the arguments of one call are of one kind.


@dataclass(frozen=True)
class Opinion:
    """Belief in each of K classes, and the mass that is left uncommitted. They sum to one.

    Attributes:
        belief: (..., K).
        uncertainty: (...,), which is 1 where there is no evidence.
    """

    belief: Values
    uncertainty: Values

    @classmethod
    def from_evidence(cls, evidence: Values) -> Self:
        """b = e / S and u = K / S, where S = Σ (e + 1) is the Dirichlet strength."""
        n_classes = evidence.shape[-1]
        inverse_strength = 1 / (evidence.sum(-1) + n_classes)
        return cls(evidence * inverse_strength[..., None], n_classes * inverse_strength)

    def probability(self, base_rate: Values | None = None) -> Values:
        """p = b + u a. The base rate a is uniform unless it is given."""
        share = 1 / self.belief.shape[-1] if base_rate is None else base_rate
        return self.belief + self.uncertainty[..., None] * share


def conflict_matrix(opinions: Opinion, base_rate: Values | None = None) -> Values:
    """Return (n, V, V) the conflict between every two of the (V, n) opinions (Xu et al., 2024).

    C(a, b) = ½ ‖p_a - p_b‖₁ (1 - u_a) (1 - u_b): two opinions conflict as far as they differ and
    are both sure.
    """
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
