"""GTMC-HOA's network and objective. Equation numbers are the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import torch
from torch import Generator, Tensor
from torch.linalg import multi_dot
from torch.nn import functional as F

from manyview.layers.attention import PrintedAttention, ReleasedAttention
from manyview.layers.evidential import Evidence, EvidentialNetwork
from manyview.nn.batches import Batch
from manyview.nn.layers import FromViews, Linear, StackedLinear
from manyview.nn.loop import TrainState
from manyview.opinions.conflict import conflict_loss
from manyview.opinions.fusion import presence_mean, with_fused_presence
from manyview.opinions.losses import annealed_kl_weight, dirichlet_loss

Attention: TypeAlias = Literal["released", "printed"] | None


@dataclass(frozen=True)
class Pass:
    """One forward pass over n rows: features of size l, then evidence for K classes."""

    mapped: Tensor  # (V, n, l) φ^i(x^i), from which H_cse makes c^i
    common: Tensor  # (n, l) c
    specific: Tensor  # (V, n, l) s^i
    common_evidence: Tensor  # (V, n, K)
    specific_evidence: Tensor  # (V, n, K)
    local: Tensor  # (V, n, K) after intra-view aggregation
    attended: Tensor  # (V, n, K) after attention
    overall: Tensor  # (n, K) after inter-view aggregation


class GTMCNetwork(EvidentialNetwork):
    """The network of GTMC-HOA. `GTMCClassifier` describes the arguments."""

    def __init__(
        self,
        widths: Sequence[int],
        n_classes: int,
        latent_dim: int,
        *,
        intra_view: bool,
        attention: Attention,
        gamma: float,
        delta: float,
        eta: float,
        generator: Generator,
    ) -> None:
        super().__init__()
        n_views = len(widths)
        self.intra_view = intra_view
        self.gamma = gamma
        self.delta = delta
        self.eta = eta
        self.map_views = FromViews(widths, latent_dim, generator)  # φ
        self.extract_specific = FromViews(widths, latent_dim, generator)  # H_sie
        self.extract_common = Linear(latent_dim, latent_dim, generator)  # H_cse
        self.discriminator = Linear(latent_dim, n_views, generator)
        self.common_classifier = Linear(latent_dim, n_classes, generator)  # H_cml
        self.common_heads = Linear(latent_dim, n_views * n_classes, generator)
        self.specific_heads = StackedLinear(n_views, latent_dim, n_classes, generator)
        self.pairs: Tensor
        self.register_buffer("pairs", _conflict_pairs(n_views), persistent=False)
        self.attention: ReleasedAttention | PrintedAttention | None = None
        if attention == "released":
            self.attention = ReleasedAttention(latent_dim, n_classes, generator)
        elif attention == "printed":
            self.attention = PrintedAttention(n_views)

    def forward(self, batch: Batch, generator: Generator | None = None) -> Pass:
        mapped = self.map_views(batch.views).relu_()
        specific = self.extract_specific(batch.views).relu_()
        # H_cse is linear, so it can run once on the mean of the views, and not on each.
        common = self.extract_common(presence_mean(mapped, batch.presence))
        common_evidence = F.softplus(self.common_heads(common))
        common_evidence = common_evidence.unflatten(1, (len(mapped), -1)).transpose(0, 1)
        specific_evidence = F.softplus(self.specific_heads(specific))
        local = specific_evidence
        if self.intra_view:
            local = specific_evidence.lerp(common_evidence, 0.5)
        attended = local
        if self.attention is not None:
            attended = self.attention(common + specific, local, batch.presence, generator)
        overall = presence_mean(attended, batch.presence)
        return Pass(
            mapped, common, specific, common_evidence, specific_evidence, local, attended, overall
        )

    def evidence(self, batch: Batch) -> Evidence:
        result = self(batch)
        return Evidence(result.local, result.overall)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Return the terms of Eq. 17. A mean over views runs over the views that each row has."""
        assert batch.labels is not None
        result = self(batch, state.generator if self.training else None)
        share = batch.presence / batch.presence.sum()  # (V, n) weights of such a mean
        return {
            **self._opinion_losses(result, batch, share, annealed_kl_weight(state.progress)),
            **self._common_losses(result.mapped, batch.labels, share),
            "specific": self.eta * overlap(result.specific, result.common, share),
        }

    def _opinion_losses(
        self, result: Pass, batch: Batch, share: Tensor, kl_weight: float
    ) -> dict[str, Tensor]:
        """Return L_H1 and L_H2 (Eq. 14 to 16), each as a term for classes and one for conflict."""
        assert batch.labels is not None
        n_views, n_rows = share.shape
        # All the opinions are scored in one call, which is faster than a call for each kind.
        compared = torch.cat([result.attended, result.common_evidence, result.specific_evidence])
        stack = torch.cat([result.overall[None], compared, result.local])
        losses = dirichlet_loss(stack, batch.labels, kl_weight)
        conflicts = conflict_loss(compared, self.pairs)

        inter_presence = with_fused_presence(batch.presence)
        intra_share = share if self.intra_view else torch.zeros_like(share)
        both_present = self.pairs[:-n_views, :n_views].abs() @ batch.presence == 2
        n_other_views = (batch.presence.sum(0) - 1).clamp_min(1)
        weights = {  # in the order of the rows of `losses`, and then of `conflicts`
            "inter_view": inter_presence / inter_presence.sum(),
            "intra_view": (intra_share / 3).repeat(3, 1),
            "inter_conflict": both_present * (2 * self.gamma / n_rows) / n_other_views,
            "intra_conflict": self.gamma * intra_share,
        }
        sums = torch.linalg.vecdot(torch.cat([losses, conflicts]), torch.cat([*weights.values()]))
        terms = sums.split([len(rows) for rows in weights.values()])
        return {name: term.sum() for name, term in zip(weights, terms, strict=True)}

    def _common_losses(self, mapped: Tensor, labels: Tensor, share: Tensor) -> dict[str, Tensor]:
        """Return L_adv and L_cml (Eq. 1 and 2), on telling the view and the class of each c^i."""
        n_views = len(share)
        n_classes = len(self.common_classifier.bias)
        # Both heads are linear like H_cse, so they fold into it and no c^i need be formed.
        heads = self.discriminator, self.common_classifier
        head_weight = torch.cat([head.weight for head in heads])
        head_bias = torch.cat([head.bias for head in heads])
        bias = torch.addmv(head_bias, head_weight, self.extract_common.bias)
        weight = head_weight @ self.extract_common.weight
        logits = torch.addmm(bias[:, None], weight, mapped.flatten(0, 1).T)
        logits = logits.unflatten(1, share.shape)  # (V + K, V, n)
        view_logits, class_logits = logits.split([n_views, n_classes])

        log_right = view_logits.log_softmax(0).diagonal().T  # (V, n) log p of the true view
        at_label = class_logits.gather(0, labels.expand(1, *share.shape))[0]
        cross_entropy = (share * (F.softplus(class_logits).sum(0) - at_label)).sum() / n_classes
        return {
            "adversarial": self.delta * (share * log_right).sum().exp(),
            "common": self.delta * cross_entropy,
        }


def _conflict_pairs(n_views: int) -> Tensor:
    """Return the pairs whose conflict is penalised, among the 3 V compared opinions.

    They are the attended opinions of every two views, then each view's common and specific ones.
    """
    attended, common, specific = torch.eye(3 * n_views).split(n_views)
    first, second = torch.triu_indices(n_views, n_views, 1)
    return torch.cat([attended[first] - attended[second], common - specific])


def overlap(specific: Tensor, common: Tensor, share: Tensor) -> Tensor:
    """Return Eq. 4: the mean of (s_j^i · c_k)² over views and all pairs of rows.

    It equals ⟨S CᵀC, S⟩. `multi_dot` takes the cheaper way to that product: through a matrix of
    l by l, or of rows by rows when l is large.
    """
    return _Overlap.apply(specific.flatten(0, 1), common, share.flatten() / len(common))


class _Overlap(torch.autograd.Function):
    """Σ_jk w_j (s_j · c_k)², whose gradient reuses the forward product."""

    @staticmethod
    def forward(ctx: Any, specific: Tensor, common: Tensor, weights: Tensor) -> Tensor:
        weighted = weights[:, None] * specific
        product = multi_dot([weighted, common.T, common])
        ctx.save_for_backward(specific, common, weighted, product)
        return product.flatten() @ specific.flatten()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        specific, common, weighted, product = ctx.saved_tensors
        twice = 2 * upstream
        return twice * product, twice * multi_dot([common, weighted.T, specific]), None
