"""IMC's network and objective. Equation numbers are the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.layers.embedding import EmbeddingNetwork, sharpen, student_t
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.gaussian import Gaussian, jensen_shannon
from manyview.nn.layers import Linear, decoders, dropout_mask, encoders, squared_errors
from manyview.nn.network import TrainState

CRITIC_SIZE = 128  # hidden units of the network that estimates the information shift


@dataclass(frozen=True)
class Objective:
    """The weights of the terms, and when and how they apply. `IMCClusterer` describes each."""

    reconstruction: float
    beta: float
    gamma: float
    pretraining: float
    view_dropout: float


class IMCNetwork(EmbeddingNetwork):
    """The network of IMC. `IMCClusterer` describes the arguments."""

    def __init__(
        self,
        widths: Sequence[int],
        n_clusters: int,
        hidden: Sequence[int],
        latent_dim: int,
        objective: Objective,
        generator: Generator,
    ) -> None:
        super().__init__(n_clusters, latent_dim)
        self.objective = objective
        self.encoders = encoders(widths, [*hidden, 2 * latent_dim], generator)
        self.fusion = Linear(len(widths) * latent_dim, 2 * latent_dim, generator)
        self.decoders = decoders([latent_dim, *reversed(hidden)], widths, generator)
        self.critic = nn.Sequential(
            Linear((len(widths) + 1) * latent_dim, CRITIC_SIZE, generator),
            nn.ReLU(),
            Linear(CRITIC_SIZE, 1, generator),
        )
        self.target: Tensor | None  # p(c|X) for every training row, once clustering starts
        self.register_buffer("target", None, persistent=False)
        self.guide: Tensor | None = None  # memberships from elsewhere, to make that target from

    def embed(self, batch: Batch) -> Tensor:
        """Return the (n, l) mean of z, from the means of the views' codes."""
        codes = Gaussian.from_output(self.encoders(batch.views)).mean
        return Gaussian.from_output(self.fusion(_side_by_side(codes, batch.presence))).mean

    def begin_epoch(self, dataset: ViewDataset, state: TrainState) -> None:
        """After pretraining, place the centres once, and set the target of the clustering term."""
        if not self.objective.gamma or state.progress <= self.objective.pretraining:
            return
        if self.guide is None:
            embedding = self.embed_all(dataset)
            if self.target is None:
                self.place_centres(embedding, state.generator)
            self.target = sharpen(student_t(embedding, self.centres).exp())
        elif self.target is None:  # the guide's target is set once, and never refreshed
            self.target = sharpen(self.guide)
            member_weights = F.normalize(self.target, p=1, dim=0)
            self.centres.copy_(member_weights.T @ self.embed_all(dataset))

    def end_training(self, dataset: ViewDataset, generator: Generator) -> None:
        if self.target is None:  # γ = 0: k-means on the finished embedding
            super().end_training(dataset, generator)
        self.target = None
        self.guide = None

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Return minus Eq. 14, from one draw. A missing view is neither encoded nor decoded."""
        weights = self.objective
        generator = state.generator
        posteriors = Gaussian.from_output(self.encoders(batch.views))
        shown = drop_views(batch.presence, weights.view_dropout, generator)
        codes = _side_by_side(posteriors.sample(generator), shown)
        z = Gaussian.from_output(self.fusion(codes)).sample(generator)

        errors = squared_errors(self.decoders(z), batch.views)
        divergence = z.new_zeros(())
        if self.target is not None:
            log_q = student_t(z, self.centres)
            divergence = F.kl_div(log_q, self.target[batch.rows], reduction="batchmean")
        return {
            "reconstruction": weights.reconstruction * (batch.presence * errors).sum() / len(z),
            "regularisation": (batch.presence * posteriors.rate()).sum() / len(z),
            "information_shift": -weights.beta * jensen_shannon(self._score, z, codes).mean(),
            "clustering": weights.gamma * divergence,
        }

    def _score(self, z: Tensor, codes: Tensor) -> Tensor:
        return self.critic(torch.cat([z, codes], dim=-1))[..., 0]


def drop_views(presence: Tensor, share: float, generator: Generator) -> Tensor:
    """Hide each view with probability `share`, but never all the views of a row."""
    if not share:
        return presence
    remaining = presence * dropout_mask(presence, share, generator)
    return torch.where(remaining.any(0), remaining, presence)


def _side_by_side(codes: Tensor, presence: Tensor) -> Tensor:
    """Join (V, n, l) codes into (n, V l), scaling up those present to stand in for the rest."""
    weights = presence * len(presence) / presence.sum(0).clamp_min(1)
    return (weights[..., None] * codes).transpose(0, 1).flatten(1)
