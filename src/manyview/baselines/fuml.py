"""FUML: deep fuzzy multi-view learning (Duan et al., 2025)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.estimators.neural.evidential import EvidentialClassifier
from manyview.estimators.rules import SIZES, Rule, one_of
from manyview.layers.evidential import Evidence, EvidentialNetwork
from manyview.nn.batches import Batch
from manyview.nn.layers import Linear, dropout
from manyview.nn.network import TrainState
from manyview.opinions.fusion import presence_mean

DROPOUT = 0.1
NORM = 3  # the p of the norm that scales a view's outputs
EPSILON = 1e-7  # keeps a credibility from 0 and 1, where its logarithms have no gradient


class MembershipNetwork(nn.Module):
    """One view's ReLU network, from (n, sizes[0]) features to (n, sizes[-1]) memberships."""

    def __init__(self, sizes: Sequence[int], generator: Generator) -> None:
        super().__init__()
        layers = [Linear(d_in, d_out, generator) for d_in, d_out in pairwise(sizes)]
        self.hidden = nn.ModuleList(layers[:-1])
        self.output = layers[-1]
        # A class whose output is negative in every row gets no gradient, so all start well above 0.
        nn.init.ones_(self.output.bias)

    def forward(self, x: Tensor, generator: Generator | None) -> Tensor:
        """Return m = ReLU(a / ‖a‖₃). In training, dropout draws from `generator`."""
        for layer in self.hidden:
            x = layer(x).relu()
            if self.training:
                x = dropout(x, DROPOUT, generator)
        return F.normalize(self.output(x), p=NORM).relu()


class FUMLNetwork(EvidentialNetwork):
    """A network for each view, whose memberships are fused by their certainty and agreement."""

    def __init__(
        self,
        widths: Sequence[int],
        n_classes: int,
        hidden: Sequence[int] | None,
        generator: Generator,
    ) -> None:
        super().__init__()
        self.networks = nn.ModuleList()
        for width in widths:
            sizes = (width, width) if hidden is None else hidden
            self.networks.append(MembershipNetwork([width, *sizes, n_classes], generator))

    def forward(self, batch: Batch, generator: Generator | None = None) -> tuple[Tensor, Tensor]:
        """Return the (V, n, K) memberships of the views, and their (n, K) fusion."""
        pairs = zip(self.networks, batch.views, strict=True)
        local = torch.stack([network(view, generator) for network, view in pairs])
        trust = (1 - uncertainty(local)) * (1 - conflict(local, batch.presence))
        return local, presence_mean(local, batch.presence * trust.exp())

    def evidence(self, batch: Batch) -> Evidence:
        local, fused = self(batch)
        return Evidence(as_evidence(local), as_evidence(fused))

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        assert batch.labels is not None
        local, fused = self(batch, state.generator)
        losses = credibility_loss(torch.cat([fused[None], local]), batch.labels)
        return {"fused": losses[0].mean(), "views": (batch.presence * losses[1:]).sum(0).mean()}


def largest_other(membership: Tensor) -> Tensor:
    """Return max_{j≠k} m_j for each class k of (..., K) memberships."""
    first, second = membership.topk(2).values.split(1, dim=-1)
    return torch.where(membership == first, second, first)


def credibility(membership: Tensor, rival: Tensor) -> Tensor:
    """Return c_k = (m_k + 1 - rival_k) / 2, the mean of a class's possibility and necessity."""
    return ((membership + 1 - rival) / 2).clamp(EPSILON, 1 - EPSILON)


def uncertainty(membership: Tensor) -> Tensor:
    """Return the mean binary entropy of the credibilities of (..., K) memberships, in bits."""
    c = credibility(membership, largest_other(membership))
    return -(c * c.log() + (1 - c) * (1 - c).log()).mean(-1) / math.log(2)


def conflict(membership: Tensor, presence: Tensor) -> Tensor:
    """Return (V, n) the mean of 1 - cos(m_v, m_w) over the other views w that a row has."""
    unit = F.normalize(membership, dim=-1)
    weighted = presence[..., None] * unit
    n_others = presence.sum(0) - presence
    agreement = (unit * (weighted.sum(0) - weighted)).sum(-1)
    return (n_others - agreement) / n_others.clamp_min(1)


def credibility_loss(membership: Tensor, labels: Tensor) -> Tensor:
    """Return (..., n) the binary cross-entropy of the credibilities, summed over the classes.

    The rival of a wrong class is the true class, whether or not that one leads.
    """
    is_true = F.one_hot(labels, membership.shape[-1]).bool()
    of_true_class = (membership * is_true).sum(-1, keepdim=True)
    rival = torch.where(is_true, largest_other(membership), of_true_class)
    c = credibility(membership, rival)
    return -torch.where(is_true, c, 1 - c).log().sum(-1)


def as_evidence(membership: Tensor) -> Tensor:
    """Return the evidence of the opinion with FUML's uncertainty, and belief in proportion to m."""
    u = uncertainty(membership)[..., None].clamp_max(1)
    belief = (1 - u) * F.normalize(membership, p=1, dim=-1)
    return membership.shape[-1] * belief / u


@dataclass(eq=False, repr=False, kw_only=True)
class FUMLClassifier(EvidentialClassifier):
    """Deep fuzzy multi-view learning (FUML): fuse memberships by their certainty and agreement.

    A network for each view gives a fuzzy membership m of each class. A class's credibility is
    c_k = (m_k + 1 - max_{j≠k} m_j) / 2, and the uncertainty u is the mean binary entropy of the
    credibilities. Memberships are averaged with weights softmax((1 - u)(1 - o)), where o is a
    view's mean cosine distance from the others. Training minimises the binary cross-entropy of the
    credibilities, summed over the classes, the views and their fusion.

    FUML has no probabilities. `predict_proba` and `assess` spread u evenly over the classes and
    share out the rest in proportion to m, so the prediction and the uncertainty are FUML's own.
    The probabilities are not calibrated.

    Paper: Duan et al. (2025), "Deep fuzzy multi-view learning for reliable classification".

    Departures from the paper: views may be missing. The hidden layers have one size for all views,
    so that very narrow and very wide ones can be learnt. The outputs' biases start at 1, since with
    few classes one can otherwise die behind the ReLU. The model is the last epoch's, where the
    authors' program reports its best epoch on the test rows. Their own setting is `hidden=None,
    scaling="minmax", epochs=500`.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the sizes of each view's hidden layers; None gives two as wide as the view.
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
        >>> from manyview.baselines import FUMLClassifier
        >>> X, y = load_wine(return_X_y=True)
        >>> model = FUMLClassifier(views=[6, 7], epochs=30, random_state=0)
        >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
        True
    """

    _rules: ClassVar[dict[str, Rule]] = {"hidden": SIZES | one_of(None)}
    _effort: ClassVar[float] = 100

    hidden: Sequence[int] | None = (256, 256)
    batch_size: int = 100
    learning_rate: float = 1e-3

    def _make_network(self, generator: Generator) -> FUMLNetwork:
        return FUMLNetwork(self._widths, len(self.classes_), self.hidden, generator)
