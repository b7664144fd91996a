"""MIB: the multi-view information bottleneck (Federici et al., 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn

from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork, mean_over_pairs, view_pairs
from manyview.nn.batches import Batch
from manyview.nn.gaussian import Gaussian, jensen_shannon
from manyview.nn.layers import encoders
from manyview.nn.network import TrainState
from manyview.opinions.fusion import presence_mean

FIRST_BETA = 1e-3  # as a share of the last


class MIBNetwork(EmbeddingNetwork):
    """A Gaussian encoder for each view. The embedding is the mean of their codes."""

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
        codes = Gaussian.from_output(self.encoders(batch.views))
        return presence_mean(codes.mean, batch.presence)

    def critic(self, first: Tensor, second: Tensor) -> Tensor:
        """Score how well two codes go together, by their scaled inner product."""
        return (first * second).sum(-1) / first.shape[-1] ** 0.5 + self.critic_bias

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        codes = Gaussian.from_output(self.encoders(batch.hot_deck()))
        first = codes[self.pairs[0]]
        second = codes[self.pairs[1]]
        first_draw = first.sample(state.generator)
        second_draw = second.sample(state.generator)
        divergence = (first.divergence(second) + second.divergence(first)) / 2
        both_present = batch.presence[self.pairs].prod(0)
        information = jensen_shannon(self.critic, first_draw, second_draw)
        beta = self.beta * FIRST_BETA ** (1 - state.progress)
        return {
            "information": -mean_over_pairs(information, both_present),
            "divergence": beta * mean_over_pairs(divergence, both_present),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class MIBClusterer(NeuralClusterer[MIBNetwork]):
    """The multi-view information bottleneck (MIB): cluster by what the views have in common.

    Each view is encoded to a Gaussian code. Training minimises -I_JS(z₁; z₂) + β × the symmetric KL
    divergence between two views' codes, which keeps what the views share and drops the rest.
    k-means then runs on the mean code.

    Paper: Federici et al. (2020), "Learning robust representations via multi-view information
    bottleneck".

    Departures from the paper: with more than two views, the loss is averaged over the pairs. Views
    may be missing. The critic is the codes' inner product, not a network, which trains in far fewer
    steps. The printed setting is `hidden=(1024, 1024), beta=1, batch_size=64, learning_rate=1e-4`.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoders' layer sizes.
        latent_dim: the size of each view's code, and of the embedding.
        beta: the last value of β, which rises geometrically from a thousandth of it.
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
        >>> from manyview.baselines import MIBClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = MIBClusterer(3, views=[4, 4], epochs=30, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    hidden: Sequence[int] = (256,)
    latent_dim: int = 64
    beta: float = 0.1
    learning_rate: float = 1e-3

    def _make_network(self, generator: Generator) -> MIBNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return MIBNetwork(self._widths, self.n_clusters_, sizes, self.beta, generator)
