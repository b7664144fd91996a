"""DMVAE: a shared generative latent for multi-view clustering (Yin, Huang and Gao, 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn

from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.gaussian import Gaussian
from manyview.nn.layers import decoders, encoders, squared_errors
from manyview.nn.loop import TrainState


class DMVAENetwork(EmbeddingNetwork):
    """The prior is a mixture of Gaussians around `centres`."""

    def __init__(
        self,
        widths: Sequence[int],
        n_clusters: int,
        sizes: Sequence[int],
        reconstruction: float,
        pretraining: float,
        generator: Generator,
    ) -> None:
        super().__init__(n_clusters, sizes[-1])
        self.reconstruction, self.pretraining = reconstruction, pretraining
        self.encoders = encoders(widths, [*sizes[:-1], 2 * sizes[-1]], generator)
        self.decoders = decoders(sizes[::-1], widths, generator)
        self.view_logits = nn.Parameter(torch.zeros(len(widths), 1))
        self.cluster_logits = nn.Parameter(torch.zeros(n_clusters))
        self.log_variances = nn.Parameter(torch.zeros_like(self.centres))
        self.placed: Tensor
        self.register_buffer("placed", torch.tensor(False), persistent=False)

    def posterior(self, batch: Batch) -> Gaussian:
        """The views' means and variances, each averaged with learnt weights."""
        views = Gaussian.from_output(self.encoders(batch.views))
        log_weight = (self.view_logits + (batch.presence + 1e-30).log()).log_softmax(0)[..., None]
        mean = (log_weight.exp() * views.mean).sum(0)
        return Gaussian(mean, (log_weight + views.log_variance).logsumexp(0))

    def embed(self, batch: Batch) -> Tensor:
        return self.posterior(batch).mean

    def log_membership(self, batch: Batch) -> Tensor:
        return self._responsibility(self.embed(batch))

    def begin_epoch(self, dataset: ViewDataset, state: TrainState) -> None:
        if state.progress > self.pretraining and not self.placed:
            embedding = self.embed_all(dataset)
            self.place_centres(embedding, state.generator)
            residual = embedding - self.centres[torch.cdist(embedding, self.centres).argmin(1)]
            self.log_variances.copy_((residual.square().mean(0) + 1e-4).log())
            self.placed.fill_(True)

    def end_training(self, dataset: ViewDataset, generator: Generator) -> None:
        """The centres were learnt."""

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Minus the evidence lower bound; in pretraining, the error of a plain autoencoder."""
        posterior = self.posterior(batch)
        z, divergence = posterior.mean, self.centres.new_zeros(())
        if state.progress > self.pretraining:
            z = posterior.sample(state.generator)
            log_q, prior = self._responsibility(z), Gaussian(self.centres, self.log_variances)
            each = posterior[:, None].divergence(prior) + log_q - self.cluster_logits.log_softmax(0)
            divergence = (log_q.exp() * each).sum(1).mean()
        error = (batch.presence * squared_errors(self.decoders(z), batch.views)).sum(0).mean()
        return {"reconstruction": self.reconstruction * error, "prior": divergence}

    def _responsibility(self, z: Tensor) -> Tensor:
        """(n, k) log p(c | z)."""
        distances = (z[:, None] - self.centres).square() * (-self.log_variances).exp()
        return (self.cluster_logits - (distances + self.log_variances).sum(2) / 2).log_softmax(1)


@dataclass(eq=False, repr=False, kw_only=True)
class DMVAEClusterer(NeuralClusterer[DMVAENetwork]):
    """A variational autoencoder of all the views, whose prior is a mixture of Gaussians.

    The views' posteriors are fused by learnt weights. After `pretraining` as a plain autoencoder,
    k-means starts the mixture, and the evidence lower bound is maximised. `reconstruction` weighs
    each view's mean squared error. The printed sizes are `hidden=(500, 500, 2000)`.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(90, n_features=8, random_state=0)
        >>> sorted(set(DMVAEClusterer(3, views=[4, 4], random_state=0).fit_predict(X).tolist()))
        [0, 1, 2]
    """

    hidden: Sequence[int] = (128, 128)
    latent_dim: int = 10
    reconstruction: float = 50.0
    pretraining: float = 0.5
    batch_size: int = 200

    def _make_network(self, generator: Generator) -> DMVAENetwork:
        sizes, weights = [*self.hidden, self.latent_dim], (self.reconstruction, self.pretraining)
        return DMVAENetwork(self._widths, self.n_clusters_, sizes, *weights, generator)
