"""DIVIDE: decoupled contrastive multi-view clustering with random walks (Lu et al., 2024)."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations
from typing import ClassVar, Literal

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.data.views import MultiViewData
from manyview.encoding.recipes import Scaling
from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.layers.embedding import EmbeddingNetwork
from manyview.messages import InputError, counted
from manyview.nn.batches import Batch
from manyview.nn.layers import StackedBatchNorm, StackedLinear, dropout, uniform
from manyview.nn.loop import Schedule
from manyview.nn.network import TrainState
from manyview.opinions.fusion import presence_mean

DROPOUT = 0.2  # after every hidden layer but the last
MOMENTUM = 0.98  # the share of its weights that the slow encoder keeps in a step
PREDICTOR_GROWTH = 4  # the predictors' hidden layer, in sizes of the code
TEMPERATURE = 0.5  # of the contrast
WALK_BANDWIDTH = 0.1  # of the heat kernel on which the random walk moves
WALK_STEPS = 5
WALK_STARTS = 0.5  # the share of the epochs in which a row's only positive is itself
WARM_UP = 0.1  # the share of the epochs over which the learning rate rises
BETA_2 = 0.99  # Adam's


class Encoders(nn.Module):
    """A network without biases for each view: V tensors (n, width) to (V, n, sizes[-1])."""

    def __init__(self, widths: Sequence[int], sizes: Sequence[int], generator: Generator) -> None:
        super().__init__()
        n_views = len(widths)
        self.first = nn.ParameterList(
            uniform(width, sizes[0], fan_in=width, generator=generator) for width in widths
        )
        self.later = nn.ParameterList(
            uniform(n_views, d_in, d_out, fan_in=d_in, generator=generator)
            for d_in, d_out in pairwise(sizes)
        )
        self.norms = nn.ModuleList(StackedBatchNorm(n_views * size) for size in sizes[:-1])
        self.output_norm = StackedBatchNorm(n_views * sizes[-1], affine=False)

    def forward(self, views: Sequence[Tensor], generator: Generator | None = None) -> Tensor:
        """Return the codes. In training, dropout draws from `generator`."""
        x = torch.stack([view @ weight for view, weight in zip(views, self.first, strict=True)])
        for depth, (norm, weight) in enumerate(zip(self.norms, self.later, strict=True), 1):
            x = norm(x).relu()
            if self.training and depth < len(self.norms):
                x = dropout(x, DROPOUT, generator)
            x = x @ weight
        return self.output_norm(x)


class DIVIDENetwork(EmbeddingNetwork):
    """Encoders, a slow copy of them, and for each view a predictor of the others' codes."""

    def __init__(
        self, widths: Sequence[int], n_clusters: int, sizes: Sequence[int], generator: Generator
    ) -> None:
        n_views = len(widths)
        size = sizes[-1]
        super().__init__(n_clusters, n_views * size)
        self.encoders = Encoders(widths, sizes, generator)
        self.slow_encoders = copy.deepcopy(self.encoders).requires_grad_(False)
        self.predictors = nn.Sequential(
            StackedLinear(n_views, size, PREDICTOR_GROWTH * size, generator),
            nn.ReLU(),
            StackedLinear(n_views, PREDICTOR_GROWTH * size, size, generator),
        )
        self.routes = list(permutations(range(n_views), 2)) or [(0, 0)]  # a lone view is its own

    def embed(self, batch: Batch) -> Tensor:
        """Return the unit-length g(k) side by side. A missing k is the mean of the others' g(k)."""
        keys = self.slow_encoders(batch.views)
        stand_in = presence_mean(self.predictors(keys), batch.presence)
        completed = stand_in.lerp(keys, batch.presence[..., None])
        return F.normalize(self.predictors(completed), dim=2).transpose(0, 1).flatten(1)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Return the contrasts within and across the views, of rows that have them all."""
        codes = self.encoders(batch.views, state.generator)
        keys = F.normalize(self.slow_encoders(batch.views, state.generator), dim=2)
        positives = keys
        if state.progress > WALK_STARTS:
            positives = (keys + random_walk(keys)) / 2
        predictions = self.predictors(codes)
        within = [contrast(*of_view) for of_view in zip(codes, keys, positives, strict=True)]
        across = [contrast(predictions[v], keys[w], positives[w]) for v, w in self.routes]
        return {
            "within_views": torch.stack(within).sum() / 2,
            "across_views": torch.stack(across).sum() / 2,
        }

    def end_step(self) -> None:
        pairs = zip(self.slow_encoders.parameters(), self.encoders.parameters(), strict=True)
        for slow, fast in pairs:
            slow.lerp_(fast, 1 - MOMENTUM)


def random_walk(keys: Tensor) -> Tensor:
    """Return P⁵ k for (V, n, l) keys of unit length, where P_ij ∝ exp(-‖k_i - k_j‖² / 0.1).

    Moving the keys five times is cheaper than forming the n × n matrix P⁵.
    """
    transitions = (2 / WALK_BANDWIDTH * keys @ keys.mT).softmax(2)  # ‖a - b‖² = 2 - 2 a·b
    for _ in range(WALK_STEPS):
        keys = transitions @ keys
    return keys


def contrast(queries: Tensor, keys: Tensor, positives: Tensor) -> Tensor:
    """Return the mean over all i and j of -T_ij log softmax_j(cos(q_i, k_j) / τ).

    Args:
        queries: (n, l).
        keys: (n, l), of unit length.
        positives: (n, l) T k. The rows of T sum to one, so the loss needs no more of it.
    """
    scaled = F.normalize(queries) / TEMPERATURE
    by_row = (scaled @ keys.T).logsumexp(1) - (scaled * positives).sum(1)
    return by_row.mean() / len(keys)


@dataclass(eq=False, repr=False, kw_only=True)
class DIVIDEClusterer(NeuralClusterer[DIVIDENetwork]):
    """DIVIDE: cluster by contrast within and across views, with positives from random walks.

    Each view has an encoder, giving z; a slow copy of it, giving k; and a predictor g. Training
    minimises ½ Σ_v [H(z_v, k_v) + Σ_w H(g_v(z_v), k_w)] on the rows that have every view, where H
    is the cross-entropy of picking a row's positives out of its batch. For half of the epochs its
    only positive is itself; then half of the weight goes to where five steps of a random walk on k
    lead. A missing view's k is predicted. k-means then runs on the g(k) side by side.

    Paper: Lu et al. (2024), "Decoupled contrastive multi-view clustering with high-order random
    walks".

    Departures from the paper: it is published for two views. With more, the cross-view loss is
    summed over all ordered pairs, and a missing k is the mean of the other views' predictions. An
    epoch is cut into equal batches, and drops no rows. The printed setting is
    `hidden=(1024, 1024, 1024), epochs=200`.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoders' layer sizes.
        latent_dim: the size of each view's code.
        scaling: `balanced` gives each view equal weight in at most 64 principal components;
            `standard`, `minmax` and `none` keep the features.
        epochs: passes over the data; `auto` takes about 15 √rows steps.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam, which is reached after a tenth of the epochs.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> from sklearn.metrics import adjusted_rand_score
        >>> from manyview.baselines import DIVIDEClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = DIVIDEClusterer(3, views=[4, 4], epochs=20, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    _effort: ClassVar[float] = 15  # 200 epochs of Scene-15's 4,485 rows

    hidden: Sequence[int] = (256, 256, 256)
    latent_dim: int = 128
    scaling: Scaling | Literal["balanced"] = "standard"
    batch_size: int = 1024
    learning_rate: float = 2e-3

    def _fit(self, data: MultiViewData) -> None:
        n_complete = int(data.present.all(axis=1).sum())
        if n_complete < 2:
            raise InputError(
                "DIVIDE learns only from samples that have every view, and found "
                f"{counted(n_complete, 'such sample')}. Leave out the rarest view, or use the "
                "default clusterer, which needs none."
            )
        super()._fit(data)

    def _schedule(self) -> Schedule:
        return replace(super()._schedule(), warm_up=WARM_UP, beta_2=BETA_2, complete_rows=True)

    def _make_network(self, generator: Generator) -> DIVIDENetwork:
        sizes = [*self.hidden, self.latent_dim]
        return DIVIDENetwork(self._widths, self.n_clusters_, sizes, generator)
