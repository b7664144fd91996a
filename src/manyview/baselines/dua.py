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
from manyview.nn.loop import Schedule, TrainState

WARM_UP = 2 / 3  # the share of the epochs with plain squared error
LATE_RATE = 0.2
VARIANCE_SIZE = 32
VOTES = (1.02, 1.01, 1.0)  # of the three nearest; the nearest settles a tie
SEARCH = 60, 0.015


class DUANetwork(CodeNetwork):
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
        for name, value in {"search": SEARCH, "warm_up": WARM_UP, "votes": VOTES}.items():
            self.register_buffer(name, torch.tensor(value))
        self.means = decoders(sizes, widths, generator, batch_norm=True)
        self.log_variances = decoders([sizes[0], VARIANCE_SIZE], [1] * len(widths), generator)

    def misfit(self, codes: Tensor, batch: Batch, progress: float) -> Tensor:
        """Twice the Gaussian negative log likelihood of a feature, summed over the views."""
        errors = squared_errors(self.means(codes), batch.views)
        if progress > float(self.warm_up):
            log_variance = torch.cat(self.log_variances(codes), dim=1).T
            errors = errors * (-log_variance).exp() + log_variance
        return (batch.presence * errors).sum(0)

    def classify(self, codes: Tensor) -> Tensor:
        count = min(len(self.votes), len(self.codes))
        known: Tensor = self.codes
        if self.by_angle:
            codes, known = F.normalize(codes), F.normalize(known)
        nearest = torch.cdist(codes, known).topk(count, largest=False).indices
        votes = F.one_hot(self.labels[nearest], self.n_classes).to(codes)
        return F.normalize(self.votes[:count] @ votes, p=1)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        misfit = self.misfit(self.codes[batch.rows], batch, state.progress)
        return {"reconstruction": misfit.mean()}


@dataclass(eq=False, repr=False, kw_only=True)
class DUAClassifier(CodeClassifier):
    """A free code h for each sample, from which networks give each view's mean and variance.

    The first two thirds of the epochs minimise squared error. The rest, at a fifth of the rate,
    maximise the Gaussian likelihood, in which a noisy view earns a high variance. Labels play no
    part in that: a new sample's h is fitted in the same two stages with the networks frozen, and
    its three nearest training codes vote. A code fitted afterwards is shorter than a trained one,
    which misleads the distance between large codes: `metric="cosine"` compares their angles. The
    printed sizes are `hidden=(1024, 512)`.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> DUAClassifier(views=[6, 7], random_state=0).fit(X[::2], y[::2]).score(X, y) > 0.9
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
        sizes, by_angle = [self.latent_dim, *self.hidden], self.metric == "cosine"
        counts = self.n_rows_, len(self.classes_)
        return DUANetwork(self._widths, *counts, sizes, by_angle, generator)
