"""Attention between the views' evidence, in the two forms that GTMC-HOA's authors give.

Both map (V, n, l) features, (V, n, K) evidence and (V, n) presence to (V, n, K) evidence.
"""

from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.nn.layers import dropout, uniform
from manyview.opinions.losses import at_least_float32

EPSILON = 1e-6  # so that affinities of zero give equal weights
DROPOUT = 0.1  # as in the authors' program


def attention_weights(affinity: Tensor, presence: Tensor) -> Tensor:
    """Make (V, V, n) affinities sum to one over the views that each row has (Eq. 10)."""
    weights = (at_least_float32(affinity) + EPSILON) * presence  # 1 / EPSILON overflows float16
    total = weights.sum(1, keepdim=True)
    return (weights / total.where(total > 0, 1)).to(affinity.dtype)


def mix(weights: Tensor, values: Tensor) -> Tensor:
    """Apply (V, V, n) weights to (V, n, K) values."""
    return (weights[..., None] * values).sum(1)


class PrintedAttention(nn.Module):
    """Attention as printed in Eq. 7 to 10: V × V maps mix the views, and a ReLU scores them.

    The maps start as the identity. The paper does not keep the result from going below zero,
    as evidence must not, so it is clipped there.
    """

    def __init__(self, n_views: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.eye(n_views))
        self.key = nn.Parameter(torch.eye(n_views))
        self.value = nn.Parameter(torch.eye(n_views))

    def forward(
        self, features: Tensor, evidence: Tensor, presence: Tensor, generator: Generator | None
    ) -> Tensor:
        features = presence[..., None] * features
        evidence = presence[..., None] * evidence
        queries = torch.tensordot(self.query, features, 1)
        keys = torch.tensordot(self.key, features, 1)
        scores = _Scores.apply(queries, keys) / features.shape[-1] ** 0.5
        weights = attention_weights(scores.relu(), presence)
        return mix(weights, torch.tensordot(self.value, evidence, 1)).relu()


class ReleasedAttention(nn.Module):
    """Attention as in the authors' program.

    It maps features and classes, not views, and has softplus, dropout and a residual connection.
    """

    def __init__(self, latent_dim: int, n_classes: int, generator: Generator | None) -> None:
        super().__init__()
        self.query = uniform(latent_dim, latent_dim, fan_in=latent_dim, generator=generator)
        self.key = uniform(latent_dim, latent_dim, fan_in=latent_dim, generator=generator)
        self.value = uniform(n_classes, n_classes, fan_in=n_classes, generator=generator)

    def forward(
        self, features: Tensor, evidence: Tensor, presence: Tensor, generator: Generator | None
    ) -> Tensor:
        """Return the attended evidence. In training, dropout draws from `generator`."""
        queries = torch.linalg.multi_dot([features.flatten(0, 1), self.query, self.key.T])
        scores = _Scores.apply(queries.view_as(features), features) / features.shape[-1] ** 0.5
        weights = attention_weights(F.softplus(scores), presence)
        if self.training:
            weights = dropout(weights, DROPOUT, generator)
        return F.softplus(evidence + mix(weights, evidence @ self.value))


class _Scores(torch.autograd.Function):
    """(V, V, n) products of (V, n, l) queries and keys.

    Autograd's own gradient for the keys is an l × V product, which PyTorch runs five times slower.
    """

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor) -> Tensor:
        ctx.save_for_backward(queries, keys)  # as given, so that `backward` can be differentiated
        return (queries.transpose(0, 1) @ keys.permute(1, 2, 0)).permute(1, 2, 0).contiguous()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        queries, keys = (saved.transpose(0, 1) for saved in ctx.saved_tensors)
        by_row = upstream.permute(2, 0, 1).contiguous()
        return (by_row @ keys).transpose(0, 1), (by_row.mT @ queries).transpose(0, 1)
