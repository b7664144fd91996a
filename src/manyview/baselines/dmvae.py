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
from manyview.nn.network import TrainState

LEAST_PRESENCE = 1e-30  # so that an absent view's presence has a logarithm
LEAST_VARIANCE = 1e-4  # with which the mixture starts


class DMVAENetwork(EmbeddingNetwork):
    """A variational autoencoder whose prior is a mixture of Gaussians around `centres`."""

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
        self.reconstruction = reconstruction
        self.pretraining = pretraining
        self.encoders = encoders(widths, [*sizes[:-1], 2 * sizes[-1]], generator)
        self.decoders = decoders(sizes[::-1], widths, generator)
        self.view_logits = nn.Parameter(torch.zeros(len(widths), 1))
        self.cluster_logits = nn.Parameter(torch.zeros(n_clusters))
        self.log_variances = nn.Parameter(torch.zeros_like(self.centres))
        self.placed: Tensor  # whether k-means has started the mixture
        self.register_buffer("placed", torch.tensor(False), persistent=False)

    def posterior(self, batch: Batch) -> Gaussian:
        """Average the views' means, and their variances, with learnt weights."""
        views = Gaussian.from_output(self.encoders(batch.views))
        log_presence = (batch.presence + LEAST_PRESENCE).log()
        log_weight = (self.view_logits + log_presence).log_softmax(0)[..., None]
        mean = (log_weight.exp() * views.mean).sum(0)
        return Gaussian(mean, (log_weight + views.log_variance).logsumexp(0))

    def embed(self, batch: Batch) -> Tensor:
        return self.posterior(batch).mean

    def log_membership(self, batch: Batch) -> Tensor:
        return self._responsibility(self.embed(batch))

    def begin_epoch(self, dataset: ViewDataset, state: TrainState) -> None:
        """Once pretraining is over, start the mixture from k-means on the embedding."""
        if state.progress > self.pretraining and not self.placed:
            embedding = self.embed_all(dataset)
            self.place_centres(embedding, state.generator)
            nearest = torch.cdist(embedding, self.centres).argmin(1)
            residual = embedding - self.centres[nearest]
            self.log_variances.copy_((residual.square().mean(0) + LEAST_VARIANCE).log())
            self.placed.fill_(True)

    def end_training(self, dataset: ViewDataset, generator: Generator) -> None:
        """Leave the centres as they were learnt, without a last k-means."""

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Return minus the evidence lower bound; in pretraining, a plain autoencoder's error."""
        posterior = self.posterior(batch)
        if state.progress > self.pretraining:
            z = posterior.sample(state.generator)
            log_q = self._responsibility(z)
            components = Gaussian(self.centres, self.log_variances)
            within_cluster = posterior[:, None].divergence(components)
            by_cluster = within_cluster + log_q - self.cluster_logits.log_softmax(0)
            divergence = (log_q.exp() * by_cluster).sum(1).mean()
        else:
            z = posterior.mean
            divergence = z.new_zeros(())
        errors = squared_errors(self.decoders(z), batch.views)
        error = (batch.presence * errors).sum(0).mean()
        return {"reconstruction": self.reconstruction * error, "prior": divergence}

    def _responsibility(self, z: Tensor) -> Tensor:
        """Return (n, k) log p(c | z)."""
        distances = (z[:, None] - self.centres).square() * (-self.log_variances).exp()
        return (self.cluster_logits - (distances + self.log_variances).sum(2) / 2).log_softmax(1)


@dataclass(eq=False, repr=False, kw_only=True)
class DMVAEClusterer(NeuralClusterer[DMVAENetwork]):
    """DMVAE: cluster with a variational autoencoder of all the views.

    Each view has an encoder, and their posteriors are fused by learnt weights. The prior is a
    mixture of Gaussians, one for each cluster. The network is first trained as a plain autoencoder;
    k-means then starts the mixture, and training maximises the evidence lower bound.

    Paper: Yin, Huang and Gao (2020), "Shared generative latent representation learning for
    multi-view clustering".

    Departures from the paper: views are balanced, and may be missing. The printed sizes are
    `hidden=(500, 500, 2000)`.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoders' layer sizes; the decoders mirror them.
        latent_dim: the size of the embedding.
        reconstruction: the weight of each view's mean squared error.
        pretraining: the share of the epochs that train a plain autoencoder.
        scaling: `balanced` gives each view equal weight in at most 64 principal components;
            `standard`, `minmax` and `none` keep the features.
        epochs: passes over the data; `auto` takes about 25 √rows steps.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> from sklearn.metrics import adjusted_rand_score
        >>> from manyview.baselines import DMVAEClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = DMVAEClusterer(3, views=[4, 4], epochs=30, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    hidden: Sequence[int] = (128, 128)
    latent_dim: int = 10
    reconstruction: float = 50.0
    pretraining: float = 0.5
    batch_size: int = 200

    def _make_network(self, generator: Generator) -> DMVAENetwork:
        sizes = [*self.hidden, self.latent_dim]
        return DMVAENetwork(
            self._widths, self.n_clusters_, sizes, self.reconstruction, self.pretraining, generator
        )
