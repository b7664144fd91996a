"""After CMIB-Nets: collaborative multi-view information bottlenecks (Wan et al., 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork
from manyview.nn.batches import Batch
from manyview.nn.gaussian import Gaussian
from manyview.nn.layers import decoders, encoders, squared_errors
from manyview.nn.network import TrainState
from manyview.opinions.fusion import presence_mean, with_fused_presence


class CMIBNetwork(EmbeddingNetwork):
    """A shared code and a specific one for each view, which a bottleneck joins."""

    def __init__(
        self,
        widths: Sequence[int],
        n_clusters: int,
        sizes: Sequence[int],
        beta: float,
        generator: Generator,
    ) -> None:
        *hidden, size = sizes
        super().__init__(n_clusters, size)
        self.beta = beta
        n_codes = len(widths) + 1
        self.encoders = encoders(widths, [*hidden, 2 * size], generator)
        self.decoders = decoders(sizes[::-1], widths, generator)
        self.shared_decoders = decoders(sizes[::-1], widths, generator)
        self.bottleneck = encoders([n_codes * size], [hidden[-1], 2 * size], generator)
        self.code_decoders = decoders([size, hidden[-1]], [size] * n_codes, generator)

    def codes(self, batch: Batch) -> Tensor:
        """Return (1 + V, n, l) the shared code, then each view's specific one, at a length of 1."""
        shared, specific = self.encoders(batch.views).chunk(2, dim=-1)
        codes = torch.cat([presence_mean(shared, batch.presence)[None], specific])
        return torch.nn.functional.normalize(codes, dim=-1)

    def posterior(self, codes: Tensor, code_presence: Tensor) -> Gaussian:
        """Return the distribution of the bottleneck z, given the codes that are present."""
        joined = (code_presence[..., None] * codes).transpose(0, 1).flatten(1)
        return Gaussian.from_output(self.bottleneck([joined])[0])

    def embed(self, batch: Batch) -> Tensor:
        return self.posterior(self.codes(batch), with_fused_presence(batch.presence)).mean

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        codes = self.codes(batch)
        specific_errors = squared_errors(self.decoders(codes[1:]), batch.views)
        shared_errors = squared_errors(self.shared_decoders(codes[0]), batch.views)

        code_presence = with_fused_presence(batch.presence)
        posterior = self.posterior(codes.detach(), code_presence)
        recovered = torch.stack(self.code_decoders(posterior.sample(state.generator)))
        code_errors = (recovered - codes.detach()).square().sum(2)
        return {
            "specific": (batch.presence * specific_errors).mean(),
            "shared": (batch.presence * shared_errors).mean(),
            "relevance": (code_presence * code_errors).mean(),
            "compression": self.beta * posterior.rate().mean(),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class CMIBClusterer(NeuralClusterer[CMIBNetwork]):
    """A method after CMIB-Nets: cluster in a bottleneck of shared and view-specific codes.

    One shared code rebuilds every view, and each view's autoencoder gives a specific code. A
    variational bottleneck z must recover all these codes. Training minimises the squared errors of
    the three, plus `beta` times KL(z ‖ N(0, I)). k-means then runs on z.

    Paper: Wan et al. (2021), "Multi-view information-bottleneck representation learning".

    Departures from the paper: this is built from the method's outline, and not from its authors'
    program, so its results are not theirs. Views may be missing.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoders' layer sizes; the decoders mirror them.
        latent_dim: the size of each code, and of the embedding z.
        beta: the weight of the compression of z.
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
        >>> from manyview.baselines import CMIBClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = CMIBClusterer(3, views=[4, 4], epochs=30, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    hidden: Sequence[int] = (128,)
    latent_dim: int = 10
    beta: float = 0.01

    def _make_network(self, generator: Generator) -> CMIBNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return CMIBNetwork(self._widths, self.n_clusters_, sizes, self.beta, generator)
