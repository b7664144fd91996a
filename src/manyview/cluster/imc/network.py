"""IMC's network and objective. Equation numbers are the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.cluster.assignment import kmeans_centres, sharpen, student_t
from manyview.nn.batches import Batch, Feed
from manyview.nn.layers import Linear, decoders, encoders
from manyview.nn.loop import Moment, Network

LOG_VARIANCE_START = -4.0  # codes begin nearly deterministic, or the posterior collapses
CRITIC_SIZE = 128


@dataclass(frozen=True)
class Objective:
    """The weights of the terms, and when and how they apply. `IMCClusterer` describes each."""

    reconstruction: float
    beta: float
    gamma: float
    pretraining: float
    view_dropout: float


@dataclass(frozen=True)
class Gaussian:
    """Independent normal distributions along the last axis."""

    mean: Tensor
    log_variance: Tensor

    @classmethod
    def from_output(cls, output: Tensor) -> "Gaussian":
        mean, log_variance = output.chunk(2, dim=-1)
        return cls(mean, log_variance + LOG_VARIANCE_START)

    def sample(self, generator: Generator) -> Tensor:
        """Eq. 12 and 13."""
        noise = torch.empty_like(self.mean, memory_format=torch.contiguous_format)
        return self.mean.addcmul((self.log_variance / 2).exp(), noise.normal_(generator=generator))

    def rate(self) -> Tensor:
        """KL(self ‖ N(0, I))."""
        return (self.mean.square() + self.log_variance.expm1() - self.log_variance).sum(-1) / 2


class IMCNetwork(Network):
    def __init__(
        self,
        widths: Sequence[int],
        n_clusters: int,
        hidden: Sequence[int],
        latent_dim: int,
        objective: Objective,
        generator: Generator,
    ) -> None:
        super().__init__()
        self.objective = objective
        self.encoders = encoders(widths, [*hidden, 2 * latent_dim], generator)
        self.fusion = Linear(len(widths) * latent_dim, 2 * latent_dim, generator)
        self.decoders = decoders([latent_dim, *reversed(hidden)], widths, generator)
        self.critic = nn.Sequential(
            Linear((len(widths) + 1) * latent_dim, CRITIC_SIZE, generator),
            nn.ReLU(),
            Linear(CRITIC_SIZE, 1, generator),
        )
        self.centres = nn.Parameter(torch.zeros(n_clusters, latent_dim))
        self.target: Tensor | None = None  # p(c|X) for every training row, once clustering starts
        self.guide: Tensor | None = None  # memberships from elsewhere, to make that target from

    def embed(self, batch: Batch) -> Tensor:
        """(n, l) the mean of z, from the means of the views' codes."""
        codes = Gaussian.from_output(self.encoders(batch.views)).mean
        return Gaussian.from_output(self.fusion(_side_by_side(codes, batch.presence))).mean

    def embed_all(self, feed: Feed) -> Tensor:
        return torch.cat([self.embed(batch) for batch in feed.in_order()])

    def begin_epoch(self, feed: Feed, moment: Moment) -> None:
        if not self.objective.gamma or moment.progress <= self.objective.pretraining:
            return
        if self.guide is not None:
            if self.target is None:
                self.target = sharpen(self.guide)
                self.centres.copy_(F.normalize(self.target, p=1, dim=0).T @ self.embed_all(feed))
            return
        embedding = self.embed_all(feed)
        if self.target is None:
            self.centres.copy_(kmeans_centres(embedding, len(self.centres), moment.generator))
        self.target = sharpen(student_t(embedding, self.centres).exp())

    def end_training(self, feed: Feed, generator: Generator) -> None:
        if self.target is None:  # γ = 0: k-means on the finished embedding
            self.centres.copy_(kmeans_centres(self.embed_all(feed), len(self.centres), generator))
        self.target = self.guide = None

    def loss(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        """Minus Eq. 14, with one sample. A missing view is neither encoded nor reconstructed."""
        weights, generator = self.objective, moment.generator
        posteriors = Gaussian.from_output(self.encoders(batch.views))
        shown = drop_views(batch.presence, weights.view_dropout, generator)
        codes = _side_by_side(posteriors.sample(generator), shown)
        z = Gaussian.from_output(self.fusion(codes)).sample(generator)

        decoded = zip(self.decoders(z), batch.views, strict=True)
        errors = torch.stack(
            [F.mse_loss(x_hat, x, reduction="none").mean(1) for x_hat, x in decoded]
        )
        divergence = z.new_zeros(())
        if self.target is not None:
            log_q = student_t(z, self.centres)
            divergence = F.kl_div(log_q, self.target[batch.rows], reduction="batchmean")
        return {
            "reconstruction": weights.reconstruction * (batch.presence * errors).sum() / len(z),
            "regularisation": (batch.presence * posteriors.rate()).sum() / len(z),
            "information_shift": -weights.beta * self._information(z, codes),
            "clustering": weights.gamma * divergence,
        }

    def _information(self, z: Tensor, codes: Tensor) -> Tensor:
        """I_JS = E_paired[-softplus(-T)] - E_shuffled[softplus(T)]. A batch is in random order."""
        pairs = torch.cat([torch.stack([z, z.roll(1, 0)]), codes.expand(2, -1, -1)], dim=-1)
        paired, shuffled = self.critic(pairs)
        return -(F.softplus(-paired) + F.softplus(shuffled)).mean()


def drop_views(presence: Tensor, share: float, generator: Generator) -> Tensor:
    """Hide each view with probability `share`, but never all the views of a row."""
    if not share:
        return presence
    kept = presence * (
        torch.rand(presence.shape, generator=generator, device=presence.device) >= share
    )
    return torch.where(kept.any(0), kept, presence)


def _side_by_side(codes: Tensor, presence: Tensor) -> Tensor:
    """(V, n, l) codes as (n, V l). Those that a row has are scaled up to stand in for the rest."""
    weights = presence * len(presence) / presence.sum(0).clamp_min(1)
    return (weights[..., None] * codes).transpose(0, 1).flatten(1)
