"""TMC: trusted multi-view classification (Han, Zhang, Fu and Zhou, 2021)."""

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
from manyview.opinions.fusion import dempster
from manyview.opinions.losses import annealed_kl_weight, dirichlet_loss


class TMCNetwork(EvidentialNetwork):
    def __init__(self, widths: Sequence[int], n_classes: int, generator: Generator) -> None:
        super().__init__()
        self.heads = linear_heads(widths, n_classes, generator)

    def evidence(self, batch: Batch) -> Evidence:
        local = F.softplus(self.heads(batch.views))
        return Evidence(local, dempster(local, batch.presence))

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        assert batch.labels is not None
        evidence = self.evidence(batch)
        stack = torch.cat([evidence.overall[None], evidence.local])
        losses = dirichlet_loss(stack, batch.labels, annealed_kl_weight(state.progress))
        return {"fused": losses[0].mean(), "views": (batch.presence * losses[1:]).sum(0).mean()}


@dataclass(eq=False, repr=False, kw_only=True)
class TMCClassifier(EvidentialClassifier):
    """A linear evidence head for each view, fused by Dempster's rule.

    The Dirichlet loss is summed over the views and their fusion. A missing view is a vacuous
    opinion. The authors' own setting is `scaling="minmax", epochs=500, learning_rate=3e-4`.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> TMCClassifier(views=[6, 7], random_state=0).fit(X[::2], y[::2]).score(X, y) > 0.9
        True
    """

    _effort: ClassVar[float] = 100

    batch_size: int = 200

    def _make_network(self, generator: Generator) -> TMCNetwork:
        return TMCNetwork(self._widths, len(self.classes_), generator)
