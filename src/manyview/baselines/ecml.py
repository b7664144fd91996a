"""ECML: evidential conflictive multi-view learning (Xu et al., 2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.estimators.neural.evidential import EvidentialClassifier
from manyview.layers.evidential import Evidence, EvidentialNetwork, linear_heads
from manyview.nn.batches import Batch
from manyview.nn.network import TrainState
from manyview.opinions.conflict import conflict_loss, summed_conflict
from manyview.opinions.fast_loss import fast_dirichlet_loss
from manyview.opinions.fusion import presence_mean, with_fused_presence
from manyview.opinions.losses import annealed_kl_weight


class ECMLNetwork(EvidentialNetwork):
    """A linear evidence head for each view, fused by the mean."""

    def __init__(
        self, widths: Sequence[int], n_classes: int, gamma: float, generator: Generator
    ) -> None:
        super().__init__()
        self.heads = linear_heads(widths, n_classes, generator)
        self.gamma = gamma
        n_views = len(widths)
        first, second = torch.eye(n_views)[torch.triu_indices(n_views, n_views, 1)]
        self.pairs: Tensor  # (P, V) every two views, marked with 1 and -1
        self.register_buffer("pairs", first - second, persistent=False)

    def evidence(self, batch: Batch) -> Evidence:
        local = F.softplus(self.heads(batch.views))
        return Evidence(local, presence_mean(local, batch.presence))

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        assert batch.labels is not None
        evidence = self.evidence(batch)
        stack = torch.cat([evidence.overall[None], evidence.local])
        losses = fast_dirichlet_loss(stack, batch.labels, annealed_kl_weight(state.progress))
        weights = with_fused_presence(batch.presence)

        both_present = self.pairs.abs() @ batch.presence == 2
        conflicts = conflict_loss(evidence.local, self.pairs) * both_present
        conflict = summed_conflict(conflicts, batch.presence)
        return {
            "classification": (weights * losses).sum() / weights.sum(),
            "conflict": self.gamma * conflict.mean(),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class ECMLClassifier(EvidentialClassifier):
    """Evidential conflictive multi-view learning (ECML): average the views' evidence.

    A linear layer for each view gives evidence for each class. Training minimises the mean
    Dirichlet loss of the views and their fusion, plus `gamma` times each view's mean conflict with
    the others, summed over the views.

    Paper: Xu et al. (2024), "Reliable conflictive multi-view learning".

    Departures from the paper: views may be missing. The authors' program halves the evidence pair
    by pair, which favours the last view; this takes the true mean. Their own setting is
    `scaling="minmax", epochs=500`.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        gamma: the weight of the conflict between views.
        scaling: `standard`, `minmax` or `none`, fitted on the training rows.
        discount_unfamiliar: whether a view unlike any training row counts as missing. The model
            then stores up to 1,000 training rows.
        epochs: passes over the data; `auto` takes about 100 √rows steps.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam.
        weight_decay: the L2 penalty on the weights.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> from manyview.baselines import ECMLClassifier
        >>> X, y = load_wine(return_X_y=True)
        >>> model = ECMLClassifier(views=[6, 7], epochs=100, random_state=0)
        >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
        True
    """

    _effort: ClassVar[float] = 100

    gamma: float = 1.0
    batch_size: int = 200

    def _make_network(self, generator: Generator) -> ECMLNetwork:
        return ECMLNetwork(self._widths, len(self.classes_), self.gamma, generator)
