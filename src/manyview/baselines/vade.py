"""VaDE: variational deep embedding (Jiang et al., 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Generator, Tensor

from manyview.baselines.dmvae import DMVAEClusterer, DMVAENetwork
from manyview.nn.batches import Batch
from manyview.nn.loop import TrainState


class VaDENetwork(DMVAENetwork):
    def embed(self, batch: Batch) -> Tensor:
        return super().embed(batch.joined())

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        return super().loss(batch.joined(), state)


@dataclass(eq=False, repr=False, kw_only=True)
class VaDEClusterer(DMVAEClusterer):
    """A variational autoencoder whose prior is a mixture of Gaussians: DMVAE for one view.

    It takes the views side by side. It cannot use missing views: it warns, and fills them in.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(90, n_features=8, random_state=0)
        >>> sorted(set(VaDEClusterer(3, views=[4, 4], random_state=0).fit_predict(X).tolist()))
        [0, 1, 2]
    """

    allows_missing_views: ClassVar[bool] = False

    hidden: Sequence[int] = (256, 128)
    reconstruction: float = 200.0

    def _make_network(self, generator: Generator) -> VaDENetwork:
        sizes, weights = [*self.hidden, self.latent_dim], (self.reconstruction, self.pretraining)
        return VaDENetwork([sum(self._widths)], self.n_clusters_, sizes, *weights, generator)
