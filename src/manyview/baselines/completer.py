"""Completer: incomplete multi-view clustering by contrastive prediction (Lin et al., 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork, mean_over_pairs, view_pairs
from manyview.nn.batches import Batch
from manyview.nn.layers import StackedLinear, decoders, encoders, squared_errors
from manyview.nn.network import TrainState

ALPHA = 9.0  # the weight of the codes' entropies
RECONSTRUCTION = 0.1  # the weight of the autoencoders' error
PREDICTION = 0.1  # the weight of the error in predicting one view's code from another's
PREDICTION_STARTS = 0.2  # the share of the epochs before that error counts
LEAST_PROBABILITY = 1e-12  # so that every cell of a distribution has a logarithm


class CompleterNetwork(EmbeddingNetwork):
    """An autoencoder with a softmax code for each view, and predictors between the codes."""

    def __init__(
        self, widths: Sequence[int], n_clusters: int, sizes: Sequence[int], generator: Generator
    ) -> None:
        size = sizes[-1]
        pairs = view_pairs(len(widths))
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
        """Return the codes side by side. A missing one is the mean of the others' predictions."""
        codes = self.encoders(batch.views).softmax(-1)
        source, target = self.routes
        predictions = self._predict(codes[source]) * batch.presence[source, :, None]
        sums = torch.zeros_like(codes).index_add(0, target, predictions)
        completed = F.normalize(sums, p=1, dim=2).lerp(codes, batch.presence[..., None])
        return completed.transpose(0, 1).flatten(1)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        codes = self.encoders(batch.hot_deck()).softmax(-1)
        source, target = codes[self.routes]
        both_present = batch.presence[self.routes].prod(0)
        errors = batch.presence * squared_errors(self.decoders(codes), batch.views)
        misses = (self._predict(source) - target).square().mean(2)
        prediction_weight = PREDICTION if state.progress > PREDICTION_STARTS else 0.0
        one_way = slice(len(both_present) // 2)  # the contrast is symmetric
        # The paper sums each error over its two views, which is twice their mean.
        return {
            "contrast": contrast(source[one_way], target[one_way], both_present[one_way]).mean(),
            "reconstruction": RECONSTRUCTION * 2 * errors.mean(),
            "prediction": prediction_weight * 2 * mean_over_pairs(misses, both_present),
        }

    def _predict(self, codes: Tensor) -> Tensor:
        """Map (2 P, n, l) codes along `routes`. A softmax's cells are small, so they are scaled."""
        return self.predictors(codes * codes.shape[-1] ** 0.5).softmax(-1)


def contrast(first: Tensor, second: Tensor, both_present: Tensor) -> Tensor:
    """Return (P,) -(I + α (H₁ + H₂)) of the symmetric joint distribution of two (P, n, l) codes."""
    joint = (first * both_present[..., None]).mT @ second
    joint = (joint + joint.mT) / (2 * both_present.sum(1).clamp_min(1))[:, None, None]

    def entropy(p: Tensor) -> Tensor:
        return -(p * (p + LEAST_PROBABILITY).log()).sum(1)

    return entropy(joint.flatten(1)) - 2 * (1 + ALPHA) * entropy(joint.sum(2))


@dataclass(eq=False, repr=False, kw_only=True)
class CompleterClusterer(NeuralClusterer[CompleterNetwork]):
    """Completer: cluster incomplete views by codes that agree with and predict each other.

    Each view has an autoencoder with a softmax code. Training minimises -(I + 9 (H₁ + H₂)), the
    mutual information and the entropies of two views' codes, plus 0.1 times the errors of
    reconstruction and, after a fifth of the epochs, of predicting one code from the other. A
    missing view's code is predicted. k-means then runs on the codes side by side.

    Paper: Lin et al. (2021), "COMPLETER: incomplete multi-view clustering via contrastive
    prediction".

    Departures from the paper: with more than two views, the loss is averaged over the pairs. The
    printed setting is `hidden=(1024, 1024, 1024), latent_dim=128, epochs=500`.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoders' layer sizes; the decoders mirror them.
        latent_dim: the size of each view's code.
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
        >>> from manyview.baselines import CompleterClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = CompleterClusterer(3, views=[4, 4], epochs=30, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    hidden: Sequence[int] = (128, 128)
    latent_dim: int = 64
    batch_size: int = 256
    learning_rate: float = 1e-4

    def _make_network(self, generator: Generator) -> CompleterNetwork:
        sizes = [*self.hidden, self.latent_dim]
        return CompleterNetwork(self._widths, self.n_clusters_, sizes, generator)
