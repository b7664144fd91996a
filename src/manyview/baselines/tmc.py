"""TMC: trusted multi-view classification (Han, Zhang, Fu and Zhou, 2021)."""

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
from manyview.opinions.fast_loss import fast_dirichlet_loss
from manyview.opinions.fusion import dempster
from manyview.opinions.losses import annealed_kl_weight


class TMCNetwork(EvidentialNetwork):
    """A linear evidence head for each view, fused by Dempster's rule."""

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
        losses = fast_dirichlet_loss(stack, batch.labels, annealed_kl_weight(state.progress))
        return {"fused": losses[0].mean(), "views": (batch.presence * losses[1:]).sum(0).mean()}


@dataclass(eq=False, repr=False, kw_only=True)
class TMCClassifier(EvidentialClassifier):
    """Trusted multi-view classification (TMC): fuse the views' opinions by Dempster's rule.

    A linear layer for each view gives evidence for each class. Training minimises the Dirichlet
    loss of `EDLClassifier`, summed over the views and their fusion.

    Paper: Han, Zhang, Fu and Zhou (2021), "Trusted multi-view classification".

    Departures from the paper: views may be missing, and a missing one gives no evidence. The
    authors' own setting is `scaling="minmax", epochs=500, learning_rate=3e-4`.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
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
        >>> from manyview.baselines import TMCClassifier
        >>> X, y = load_wine(return_X_y=True)
        >>> model = TMCClassifier(views=[6, 7], epochs=100, random_state=0)
        >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
        True
    """

    _effort: ClassVar[float] = 100

    batch_size: int = 200

    def _make_network(self, generator: Generator) -> TMCNetwork:
        return TMCNetwork(self._widths, len(self.classes_), generator)
