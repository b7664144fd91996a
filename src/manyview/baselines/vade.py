"""VaDE: variational deep embedding (Jiang et al., 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Generator, Tensor

from manyview.baselines.dmvae import DMVAEClusterer, DMVAENetwork
from manyview.nn.batches import Batch
from manyview.nn.network import TrainState


class VaDENetwork(DMVAENetwork):
    """DMVAE's network on the views side by side."""

    def embed(self, batch: Batch) -> Tensor:
        return super().embed(batch.joined())

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        return super().loss(batch.joined(), state)


@dataclass(eq=False, repr=False, kw_only=True)
class VaDEClusterer(DMVAEClusterer):
    """Variational deep embedding (VaDE): cluster with a variational autoencoder of one view.

    The prior is a mixture of Gaussians, one for each cluster. The network is first trained as a
    plain autoencoder; k-means then starts the mixture, and training maximises the evidence lower
    bound.

    Paper: Jiang et al. (2017), "Variational deep embedding".

    Departures from the paper: VaDE is a method for one view, so the views are joined. It cannot use
    missing views: it warns, and training means stand in for them. The printed sizes are
    `hidden=(500, 500, 2000)`.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoder's layer sizes; the decoder mirrors them.
        latent_dim: the size of the embedding.
        reconstruction: the weight of the mean squared error.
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
        >>> from manyview.baselines import VaDEClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = VaDEClusterer(3, views=[4, 4], epochs=30, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    allows_missing_views: ClassVar[bool] = False

    hidden: Sequence[int] = (256, 128)
    reconstruction: float = 200.0

    def _make_network(self, generator: Generator) -> VaDENetwork:
        widths = [sum(self._widths)]
        sizes = [*self.hidden, self.latent_dim]
        return VaDENetwork(
            widths, self.n_clusters_, sizes, self.reconstruction, self.pretraining, generator
        )
