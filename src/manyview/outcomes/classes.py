"""Classes as an outcome."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.data.matrices import Array

GAINS = (8.0, 2.0)  # bring both readings of an estimate near the scale of log odds
KNEE = 0.05  # least squares cannot tell smaller probabilities apart, so below it the log is linear
TAIL = 4.0  # log odds beyond this are compressed, so that no one learner can veto a class
LEAST_LOG_P = -10.0  # smoothing stops pulling here, or it would outweigh the labels


@dataclass(frozen=True, eq=False)
class Classes:
    """`y` numbers the classes from 0. A score is log p / a plus a constant, for the base rate a."""

    log_base_rate: Tensor
    gains: tuple[float, float]
    knee: float
    tail: float

    @classmethod
    def fit(cls, y: Tensor) -> Self:
        return cls((y.bincount() / len(y)).log(), GAINS, KNEE, TAIL)

    @property
    def n_scores(self) -> int:
        return len(self.log_base_rate)

    def strata(self, y: Tensor) -> Array:
        return y.numpy()

    def targets(self, y: Tensor) -> Tensor:
        return F.one_hot(y, self.n_scores).float()

    def from_estimates(self, estimates: Tensor) -> Tensor:
        """An estimate of p - a is read as it is, and on a scale that is logarithmic in p."""
        base_rate = self.log_base_rate.to(estimates).exp()
        logs = ((estimates + base_rate) / self.knee).asinh() - (base_rate / self.knee).asinh()
        return torch.cat([self.gains[0] * estimates, self.gains[1] * logs], dim=1)

    def from_predictor(self, predictor: Tensor) -> Tensor:
        return self.tail * (self._normalised(predictor) / self.tail).asinh()

    def link(self, predictor: Tensor, intercept: Tensor) -> Tensor:
        return predictor + intercept

    def log_partition(self, scores: Tensor) -> Tensor:
        return (scores + self.log_base_rate.to(scores)).logsumexp(-1)

    def log_probability(self, scores: Tensor) -> Tensor:
        return (scores + self.log_base_rate.to(scores)).log_softmax(-1)

    def log_loss(self, scores: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        return cross_entropy(self.log_probability(scores), y, smoothing)

    def mixture(self, log_weight: Tensor, scores: Tensor) -> Tensor:
        return (log_weight[..., None] + self._normalised(scores)).logsumexp(1)

    def _normalised(self, scores: Tensor) -> Tensor:
        return self.log_probability(scores) - self.log_base_rate.to(scores)


def cross_entropy(log_p: Tensor, y: Tensor, smoothing: float) -> Tensor:
    """-log p of each label, with a share of the label spread over all the classes."""
    at_label = log_p.gather(-1, y[:, None].expand(*log_p.shape[:-1], 1))[..., 0]
    return -at_label.lerp(log_p.mean(-1).clamp_min(LEAST_LOG_P), smoothing)
