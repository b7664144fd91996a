"""DUA-Nets: dynamic uncertainty-aware networks (Geng, Han, Zhang and Hu, 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.baselines.codes import CodeClassifier, CodeNetwork
from manyview.estimators.rules import Rule, one_of
from manyview.nn.batches import Batch
from manyview.nn.layers import decoders, squared_errors
from manyview.nn.loop import Schedule
from manyview.nn.network import TrainState

WARM_UP = 2 / 3  # the share of the epochs with plain squared error
LATE_RATE = 0.2  # times the learning rate, after the warm-up
VARIANCE_SIZE = 32  # hidden units of the networks that give the variances
VOTES = (1.02, 1.01, 1.0)  # of the three nearest; the nearest settles a tie
SEARCH = 60, 0.015  # the steps and the first rate that fit a new row's code


class DUANetwork(CodeNetwork):
    """A free code for each training row, and decoders to each view's mean and variance."""

    warm_up: Tensor
    votes: Tensor

    def __init__(
        self,
        widths: Sequence[int],
        n_rows: int,
        n_classes: int,
        sizes: Sequence[int],
        by_angle: bool,
        generator: Generator,
    ) -> None:
        super().__init__(n_rows, sizes[0], n_classes, generator)
        self.by_angle = by_angle
        self.register_buffer("search", torch.tensor(SEARCH))
        self.register_buffer("warm_up", torch.tensor(WARM_UP))
        self.register_buffer("votes", torch.tensor(VOTES))
        self.means = decoders(sizes, widths, generator, batch_norm=True)
        self.log_variances = decoders([sizes[0], VARIANCE_SIZE], [1] * len(widths), generator)

    def misfit(self, codes: Tensor, batch: Batch, progress: float) -> Tensor:
        """Return twice a feature's Gaussian negative log likelihood, summed over the views."""
        errors = squared_errors(self.means(codes), batch.views)
        if progress > float(self.warm_up):
            log_variance = torch.cat(self.log_variances(codes), dim=1).T
            errors = errors * (-log_variance).exp() + log_variance
        return (batch.presence * errors).sum(0)

    def classify(self, codes: Tensor) -> Tensor:
        count = min(len(self.votes), len(self.codes))
        training_codes: Tensor = self.codes
        if self.by_angle:
            codes = F.normalize(codes)
            training_codes = F.normalize(training_codes)
        nearest = torch.cdist(codes, training_codes).topk(count, largest=False).indices
        votes = F.one_hot(self.labels[nearest], self.n_classes).to(codes)
        return F.normalize(self.votes[:count] @ votes, p=1)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        misfit = self.misfit(self.codes[batch.rows], batch, state.progress)
        return {"reconstruction": misfit.mean()}


@dataclass(eq=False, repr=False, kw_only=True)
class DUAClassifier(CodeClassifier):
    """Dynamic uncertainty-aware networks (DUA-Nets): classify by the nearest fitted codes.

    Each sample has a free code h, from which networks give each view's mean and variance. The first
    two thirds of the epochs minimise squared error. The rest, at a fifth of the learning rate,
    maximise the Gaussian likelihood, in which a noisy view earns a high variance. Labels play no
    part in that: a new sample's h is fitted in the same two stages with the networks frozen, and
    its three nearest training codes vote.

    Paper: Geng, Han, Zhang and Hu (2021), "Uncertainty-aware multi-view representation learning".

    Departures from the paper: the authors fit the codes of the test samples with those of the
    training samples, and here they are fitted afterwards. The printed sizes are
    `hidden=(1024, 512)`.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the layer sizes of the networks that give the means.
        latent_dim: the size of a code.
        metric: `euclidean` or `cosine`, by which the nearest codes are found. A code fitted
            afterwards is shorter than a trained one, which misleads the distance between large
            codes; `cosine` compares their angles.
        scaling: `standard`, `minmax` or `none`, fitted on the training rows.
        discount_unfamiliar: whether a view unlike any training row counts as missing. The model
            then stores up to 1,000 training rows.
        epochs: passes over the data; `auto` takes about 50 √rows steps.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam.
        weight_decay: the L2 penalty on the weights.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> from manyview.baselines import DUAClassifier
        >>> X, y = load_wine(return_X_y=True)
        >>> model = DUAClassifier(views=[6, 7], epochs=100, random_state=0)
        >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
        True
    """

    _rules: ClassVar[dict[str, Rule]] = {"metric": one_of("cosine", "euclidean")}

    hidden: Sequence[int] = (128,)
    latent_dim: int = 20
    metric: Literal["cosine", "euclidean"] = "euclidean"
    learning_rate: float = 5e-3
    weight_decay: float = 1e-4

    def _schedule(self) -> Schedule:
        return replace(super()._schedule(), drop=(WARM_UP, LATE_RATE))

    def _make_network(self, generator: Generator) -> DUANetwork:
        n_classes = len(self.classes_)
        sizes = [self.latent_dim, *self.hidden]
        by_angle = self.metric == "cosine"
        return DUANetwork(self._widths, self.n_rows_, n_classes, sizes, by_angle, generator)
