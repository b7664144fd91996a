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
from manyview.nn.loop import TrainState
from manyview.opinions.fusion import presence_mean


class CMIBNetwork(EmbeddingNetwork):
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
        self.beta, n_codes = beta, len(widths) + 1
        self.encoders = encoders(widths, [*hidden, 2 * size], generator)
        self.decoders = decoders(sizes[::-1], widths, generator)
        self.shared_decoders = decoders(sizes[::-1], widths, generator)
        self.bottleneck = encoders([n_codes * size], [hidden[-1], 2 * size], generator)
        self.code_decoders = decoders([size, hidden[-1]], [size] * n_codes, generator)

    def codes(self, batch: Batch) -> Tensor:
        """(1 + V, n, l) the shared code, then each view's own, at a length of 1."""
        shared, own = self.encoders(batch.views).chunk(2, dim=-1)
        codes = torch.cat([presence_mean(shared, batch.presence)[None], own])
        return torch.nn.functional.normalize(codes, dim=-1)

    def squeeze(self, codes: Tensor, shown: Tensor) -> Gaussian:
        joined = (shown[..., None] * codes).transpose(0, 1).flatten(1)
        return Gaussian.from_output(self.bottleneck([joined])[0])

    def embed(self, batch: Batch) -> Tensor:
        return self.squeeze(self.codes(batch), _shown(batch)).mean

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        codes, shown = self.codes(batch), _shown(batch)
        own = squared_errors(self.decoders(codes[1:]), batch.views)
        shared = squared_errors(self.shared_decoders(codes[0]), batch.views)
        posterior = self.squeeze(codes.detach(), shown)
        recovered = torch.stack(self.code_decoders(posterior.sample(state.generator)))
        return {
            "specific": (batch.presence * own).mean(),
            "shared": (batch.presence * shared).mean(),
            "relevance": (shown * (recovered - codes.detach()).square().sum(2)).mean(),
            "compression": self.beta * posterior.rate().mean(),
        }


def _shown(batch: Batch) -> Tensor:
    """(1 + V, n) the presence of each code. The shared one is always there."""
    return torch.nn.functional.pad(batch.presence, (0, 0, 1, 0), value=1.0)


@dataclass(eq=False, repr=False, kw_only=True)
class CMIBClusterer(NeuralClusterer[CMIBNetwork]):
    """A method after CMIB-Nets, built from its outline and not from its authors' program.

    One shared code rebuilds every view, and each view's autoencoder gives a code of its own. A
    variational bottleneck z must recover all these codes, at a cost of `beta` times
    KL(z ‖ N(0, I)). k-means then runs on z.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(90, n_features=8, random_state=0)
        >>> sorted(set(CMIBClusterer(3, views=[4, 4], random_state=0).fit_predict(X).tolist()))
        [0, 1, 2]
    """

    hidden: Sequence[int] = (128,)
    latent_dim: int = 10
    beta: float = 0.01

    def _make_network(self, generator: Generator) -> CMIBNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return CMIBNetwork(self._widths, self.n_clusters_, sizes, self.beta, generator)
