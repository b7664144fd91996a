"""MIB: the multi-view information bottleneck (Federici et al., 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn

from manyview.baselines.pairs import mean_over_pairs, view_pairs
from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork
from manyview.nn.batches import Batch
from manyview.nn.gaussian import Gaussian, jensen_shannon
from manyview.nn.layers import encoders
from manyview.nn.loop import TrainState
from manyview.opinions.fusion import presence_mean

FIRST_BETA = 1e-3  # as a share of the last


class MIBNetwork(EmbeddingNetwork):
    def __init__(
        self,
        widths: Sequence[int],
        n_clusters: int,
        sizes: Sequence[int],
        beta: float,
        generator: Generator,
    ) -> None:
        super().__init__(n_clusters, sizes[-1])
        self.beta = beta
        self.encoders = encoders(widths, [*sizes[:-1], 2 * sizes[-1]], generator)
        self.critic_bias = nn.Parameter(torch.zeros(()))
        self.pairs: Tensor
        self.register_buffer("pairs", view_pairs(len(widths)), persistent=False)

    def embed(self, batch: Batch) -> Tensor:
        return presence_mean(Gaussian.from_output(self.encoders(batch.views)).mean, batch.presence)

    def critic(self, first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(-1) / first.shape[-1] ** 0.5 + self.critic_bias

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        codes = Gaussian.from_output(self.encoders(batch.hot_deck()))
        first, second = (codes[views] for views in self.pairs)
        samples = first.sample(state.generator), second.sample(state.generator)
        divergence = (first.divergence(second) + second.divergence(first)) / 2
        both = batch.presence[self.pairs].prod(0)
        beta = self.beta * FIRST_BETA ** (1 - state.progress)
        return {
            "information": -mean_over_pairs(jensen_shannon(self.critic, *samples), both),
            "divergence": beta * mean_over_pairs(divergence, both),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class MIBClusterer(NeuralClusterer[MIBNetwork]):
    """Gaussian codes that keep what two views share and drop the rest, then k-means.

    Training minimises -I_JS(z₁; z₂) + β × the symmetric KL between the two codes, where β rises
    geometrically from a thousandth of `beta`. With more than two views, that is averaged over the
    pairs, and k-means runs on the mean code. The critic is the codes' inner product, not a network,
    which trains in far fewer steps. The printed sizes are `hidden=(1024, 1024), beta=1,
    batch_size=64, learning_rate=1e-4`.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(90, n_features=8, random_state=0)
        >>> sorted(set(MIBClusterer(3, views=[4, 4], random_state=0).fit_predict(X).tolist()))
        [0, 1, 2]
    """

    hidden: Sequence[int] = (256,)
    latent_dim: int = 64
    beta: float = 0.1
    learning_rate: float = 1e-3

    def _make_network(self, generator: Generator) -> MIBNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return MIBNetwork(self._widths, self.n_clusters_, sizes, self.beta, generator)
