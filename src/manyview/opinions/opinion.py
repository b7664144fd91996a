"""Opinions, and the evidence that they stand for."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor


@dataclass(frozen=True)
class Opinion:
    """Belief in each of K classes, and the mass that is left uncommitted. They sum to one.

    Attributes:
        belief: (..., K).
        uncertainty: (...,), which is 1 where there is no evidence.
    """

    belief: Tensor
    uncertainty: Tensor

    @classmethod
    def from_evidence(cls, evidence: Tensor) -> Self:
        """b = e / S and u = K / S, where S = Σ (e + 1) is the Dirichlet strength."""
        n_classes = evidence.shape[-1]
        inverse_strength = (evidence.sum(-1) + n_classes).reciprocal()
        return cls(evidence * inverse_strength[..., None], n_classes * inverse_strength)

    def probability(self, base_rate: Tensor | None = None) -> Tensor:
        """p = b + u a. The base rate a is uniform unless it is given."""
        share = 1 / self.belief.shape[-1] if base_rate is None else base_rate
        return self.belief + self.uncertainty[..., None] * share
