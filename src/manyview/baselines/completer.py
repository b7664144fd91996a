"""Completer: incomplete multi-view clustering by contrastive prediction (Lin et al., 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.baselines.pairs import mean_over_pairs, view_pairs
from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork
from manyview.nn.batches import Batch
from manyview.nn.layers import StackedLinear, decoders, encoders, squared_errors
from manyview.nn.loop import TrainState

ALPHA = 9.0  # the weight of the codes' entropies
RECONSTRUCTION = PREDICTION = 0.1
PREDICTION_STARTS = 0.2


class CompleterNetwork(EmbeddingNetwork):
    def __init__(
        self, widths: Sequence[int], n_clusters: int, sizes: Sequence[int], generator: Generator
    ) -> None:
        size, pairs = sizes[-1], view_pairs(len(widths))
        super().__init__(n_clusters, len(widths) * size)
        self.encoders = encoders(widths, sizes, generator, batch_norm=True)
        self.decoders = decoders(sizes[::-1], widths, generator, batch_norm=True)
        self.routes: Tensor  # (2, 2 P) the view that each predictor reads, and the one it gives
        self.register_buffer("routes", torch.cat([pairs, pairs.flip(0)], dim=1), persistent=False)
        self.predictors = nn.Sequential(
            StackedLinear(pairs.numel(), size, size, generator),
            nn.ReLU(),
            StackedLinear(pairs.numel(), size, size, generator),
        )

    def embed(self, batch: Batch) -> Tensor:
        """The codes side by side. A missing one is the mean of the other views' predictions."""
        codes, (source, target) = self.encoders(batch.views).softmax(-1), self.routes
        guesses = self._predict(codes[source]) * batch.presence[source, :, None]
        guessed = F.normalize(torch.zeros_like(codes).index_add(0, target, guesses), p=1, dim=2)
        return guessed.lerp(codes, batch.presence[..., None]).transpose(0, 1).flatten(1)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        codes = self.encoders(batch.hot_deck()).softmax(-1)
        (source, target), both = codes[self.routes], batch.presence[self.routes].prod(0)
        errors = batch.presence * squared_errors(self.decoders(codes), batch.views)
        misses = (self._predict(source) - target).square().mean(2)
        weight, half = PREDICTION * (state.progress > PREDICTION_STARTS), slice(len(both) // 2)
        return {
            "contrast": contrast(source[half], target[half], both[half]).mean(),
            "reconstruction": RECONSTRUCTION * 2 * errors.mean(),
            "prediction": weight * 2 * mean_over_pairs(misses, both),
        }

    def _predict(self, codes: Tensor) -> Tensor:
        return self.predictors(codes * codes.shape[-1] ** 0.5).softmax(-1)


def contrast(first: Tensor, second: Tensor, both_present: Tensor) -> Tensor:
    """(P,) -(I + α (H₁ + H₂)) of the symmetric joint distribution of two (P, n, l) codes."""
    joint = (first * both_present[..., None]).mT @ second
    joint = (joint + joint.mT) / (2 * both_present.sum(1).clamp_min(1))[:, None, None]

    def entropy(p: Tensor) -> Tensor:
        return -(p * (p + 1e-12).log()).sum(1)

    return entropy(joint.flatten(1)) - 2 * (1 + ALPHA) * entropy(joint.sum(2))


@dataclass(eq=False, repr=False, kw_only=True)
class CompleterClusterer(NeuralClusterer[CompleterNetwork]):
    """Autoencoders with softmax codes that agree across views and predict each other; k-means.

    Training minimises -(I + 9 (H₁ + H₂)) of two codes' joint distribution, plus 0.1 times the
    errors of reconstruction and, after a fifth of the epochs, of prediction. With more than two
    views, that is averaged over the pairs. A missing view's code is predicted. The printed form is
    `hidden=(1024, 1024, 1024), latent_dim=128, epochs=500, learning_rate=1e-4`.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(90, n_features=8, random_state=0)
        >>> sorted(set(CompleterClusterer(3, views=[4, 4], random_state=0).fit_predict(X).tolist()))
        [0, 1, 2]
    """

    hidden: Sequence[int] = (128, 128)
    latent_dim: int = 64
    batch_size: int = 256
    learning_rate: float = 1e-4

    def _make_network(self, generator: Generator) -> CompleterNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return CompleterNetwork(self._widths, self.n_clusters_, sizes, generator)
