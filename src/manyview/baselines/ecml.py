"""ECML: evidential conflictive multi-view learning (Xu et al., 2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.baselines.heads import linear_heads
from manyview.estimators.neural.evidential import EvidentialClassifier
from manyview.layers.evidential import Evidence, EvidentialNetwork
from manyview.nn.batches import Batch
from manyview.nn.loop import TrainState
from manyview.opinions.conflict import conflict_loss
from manyview.opinions.fusion import presence_mean
from manyview.opinions.losses import annealed_kl_weight, dirichlet_loss


class ECMLNetwork(EvidentialNetwork):
    def __init__(
        self, widths: Sequence[int], n_classes: int, gamma: float, generator: Generator
    ) -> None:
        super().__init__()
        self.heads, self.gamma = linear_heads(widths, n_classes, generator), gamma
        first, second = torch.eye(len(widths))[torch.triu_indices(len(widths), len(widths), 1)]
        self.pairs: Tensor
        self.register_buffer("pairs", first - second, persistent=False)

    def evidence(self, batch: Batch) -> Evidence:
        local = F.softplus(self.heads(batch.views))
        return Evidence(local, presence_mean(local, batch.presence))

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        assert batch.labels is not None
        evidence, presence = self.evidence(batch), batch.presence
        stack = torch.cat([evidence.overall[None], evidence.local])
        losses = dirichlet_loss(stack, batch.labels, annealed_kl_weight(state.progress))
        counted = F.pad(presence, (0, 0, 1, 0), value=1.0)
        conflicts = conflict_loss(evidence.local, self.pairs) * (self.pairs.abs() @ presence == 2)
        conflict = 2 * conflicts.sum(0) / (presence.sum(0) - 1).clamp_min(1)
        return {
            "classification": (counted * losses).sum() / counted.sum(),
            "conflict": self.gamma * conflict.mean(),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class ECMLClassifier(EvidentialClassifier):
    """A linear evidence head for each view, fused by the mean of the evidence.

    Training minimises the mean of the V + 1 Dirichlet losses, plus `gamma` times each view's mean
    conflict with the others, summed over the views. The authors' program halves the evidence pair
    by pair, which favours the last view; this takes the true mean. Their own setting is
    `scaling="minmax", epochs=500`.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> ECMLClassifier(views=[6, 7], random_state=0).fit(X[::2], y[::2]).score(X, y) > 0.9
        True
    """

    _effort: ClassVar[float] = 100

    gamma: float = 1.0
    batch_size: int = 200

    def _make_network(self, generator: Generator) -> ECMLNetwork:
        return ECMLNetwork(self._widths, len(self.classes_), self.gamma, generator)
