"""DEC: deep embedded clustering (Xie, Girshick and Farhadi, 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork
from manyview.nn.assignment import sharpen, student_t
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.layers import decoders, encoders
from manyview.nn.loop import TrainState

CORRUPTION = 0.2


class DECNetwork(EmbeddingNetwork):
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
        self.target: Tensor | None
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
        error = divergence = self.centres.new_zeros(())
        if self.target is None:
            x = batch.joined().views[0]
            kept = torch.rand(x.shape, generator=state.generator, device=x.device) >= CORRUPTION
            error = F.mse_loss(self.decoder(self.encoder([x * kept / (1 - CORRUPTION)]))[0], x)
        else:
            target = self.target[batch.rows]
            divergence = F.kl_div(self.log_membership(batch), target, reduction="batchmean")
        return {"reconstruction": error, "clustering": divergence}


@dataclass(eq=False, repr=False, kw_only=True)
class DECClusterer(NeuralClusterer[DECNetwork]):
    """A denoising autoencoder, then k-means, then KL(p ‖ q) alone, with the decoder dropped.

    DEC is a method for one view, so it takes the views side by side. It cannot use missing views:
    it warns, and fills them in. The autoencoder is trained whole, not a layer at a time. The
    printed sizes are `hidden=(500, 500, 2000)`.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(90, n_features=8, random_state=0)
        >>> sorted(set(DECClusterer(3, views=[4, 4], random_state=0).fit_predict(X).tolist()))
        [0, 1, 2]
    """

    allows_missing_views: ClassVar[bool] = False

    hidden: Sequence[int] = (256, 128)
    latent_dim: int = 10
    pretraining: float = 0.7
    learning_rate: float = 1e-3

    def _make_network(self, generator: Generator) -> DECNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return DECNetwork(sum(self._widths), self.n_clusters_, sizes, self.pretraining, generator)
