"""What numbers and survival share: a latent value z that is standard normal over all samples."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from manyview.arrays import non_negative

MAX_LOG_PRECISION = 12.0  # a deviation of 0.25% of the outcome's, which float32 can still pool
MIN_PRECISION = 0.25  # a negative weight in fusion must not leave an improper density


class Gaussian(ABC):
    """A score (η, τ) stands for z ~ N(η / (1 + τ), 1 / (1 + τ)), in natural parameters."""

    n_scores = 2

    @abstractmethod
    def _log_likelihood(self, mean: Tensor, deviation: Tensor, y: Tensor) -> Tensor: ...

    def from_estimates(self, estimates: Tensor) -> Tensor:
        return estimates

    def from_predictor(self, predictor: Tensor) -> Tensor:
        return predictor

    def link(self, predictor: Tensor, intercept: Tensor) -> Tensor:
        """The two parameters are an offset of the mean, and the log of the precision."""
        offset, log_precision = intercept.unbind(-1)
        precision = non_negative(log_precision).clamp_max(MAX_LOG_PRECISION).exp()
        return score_of(predictor[..., 0] + offset, precision)

    def moments(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the deviation of z."""
        precision = (1 + scores[..., 1]).clamp_min(MIN_PRECISION)
        return scores[..., 0] / precision, precision.rsqrt()

    def log_partition(self, scores: Tensor) -> Tensor:
        mean, deviation = self.moments(scores)
        return (mean / deviation).square() / 2 + deviation.log()

    def log_loss(self, scores: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        """Smoothing mixes in the outcome's overall distribution, which bounds an outlier's pull."""
        own = self._log_likelihood(*self.moments(scores), y)
        if not smoothing:
            return -own
        overall = self._log_likelihood(own.new_zeros(()), own.new_ones(()), y)
        return -torch.logaddexp(own + math.log1p(-smoothing), overall + math.log(smoothing))

    def mixture(self, log_weight: Tensor, scores: Tensor) -> Tensor:
        """The Gaussian with the mixture's mean and variance."""
        (means, deviations), weights = self.moments(scores), log_weight.exp()
        mean = (weights * means).sum(1)
        variance = (weights * (deviations.square() + (means - mean[:, None]).square())).sum(1)
        return score_of(mean, 1 / variance)


def score_of(mean: Tensor, precision: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(mean * precision, precision - 1), dim=-1)
