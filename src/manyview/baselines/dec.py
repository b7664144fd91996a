"""DEC: deep embedded clustering (Xie, Girshick and Farhadi, 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork, sharpen, student_t
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.layers import decoders, dropout, encoders
from manyview.nn.network import TrainState

CORRUPTION = 0.2  # the share of the autoencoder's inputs that are set to zero


class DECNetwork(EmbeddingNetwork):
    """An autoencoder of the joined views, whose encoder is then trained on its own assignments."""

    def __init__(
        self,
        width: int,
        n_clusters: int,
        sizes: Sequence[int],
        pretraining: float,
        generator: Generator,
    ) -> None:
        super().__init__(n_clusters, sizes[-1])
        self.pretraining = pretraining
        self.encoder = encoders([width], sizes, generator)
        self.decoder = decoders(sizes[::-1], [width], generator)
        self.target: Tensor | None  # p for every training row, once pretraining is over
        self.register_buffer("target", None, persistent=False)

    def embed(self, batch: Batch) -> Tensor:
        return self.encoder(batch.joined().views)[0]

    def begin_epoch(self, dataset: ViewDataset, state: TrainState) -> None:
        if state.progress > self.pretraining:
            embedding = self.embed_all(dataset)
            if self.target is None:
                self.place_centres(embedding, state.generator)
            self.target = sharpen(student_t(embedding, self.centres).exp())

    def end_training(self, dataset: ViewDataset, generator: Generator) -> None:
        self.target = None

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        zero = self.centres.new_zeros(())
        if self.target is None:
            x = batch.joined().views[0]
            corrupted = dropout(x, CORRUPTION, state.generator)
            rebuilt = self.decoder(self.encoder([corrupted]))[0]
            return {"reconstruction": F.mse_loss(rebuilt, x), "clustering": zero}
        target = self.target[batch.rows]
        divergence = F.kl_div(self.log_membership(batch), target, reduction="batchmean")
        return {"reconstruction": zero, "clustering": divergence}


@dataclass(eq=False, repr=False, kw_only=True)
class DECClusterer(NeuralClusterer[DECNetwork]):
    """Deep embedded clustering (DEC): cluster in an embedding trained on its own assignments.

    A denoising autoencoder is trained first, and k-means places centres in its embedding. The
    decoder is then dropped, and training minimises KL(p ‖ q), where q assigns samples to the
    centres by Student's t, and p is q sharpened.

    Paper: Xie, Girshick and Farhadi (2016), "Unsupervised deep embedding for clustering analysis".

    Departures from the paper: DEC is a method for one view, so the views are joined. It cannot use
    missing views: it warns, and training means stand in for them. The autoencoder is trained whole,
    not a layer at a time. The printed sizes are `hidden=(500, 500, 2000)`.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoder's layer sizes; the decoder mirrors them.
        latent_dim: the size of the embedding.
        pretraining: the share of the epochs that train the autoencoder.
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
        >>> from manyview.baselines import DECClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = DECClusterer(3, views=[4, 4], epochs=30, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    allows_missing_views: ClassVar[bool] = False

    hidden: Sequence[int] = (256, 128)
    latent_dim: int = 10
    pretraining: float = 0.7
    learning_rate: float = 1e-3

    def _make_network(self, generator: Generator) -> DECNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return DECNetwork(sum(self._widths), self.n_clusters_, sizes, self.pretraining, generator)
