"""What numbers and survival share: a latent value z that is standard normal over all samples."""

import math
from abc import ABC, abstractmethod

import numpy as np

from manyview.arrays import Values, cast, inverse_root, library_of, non_negative
from manyview.data.matrices import Array

MAX_LOG_PRECISION = 12.0  # a deviation of 0.25% of the outcome's, which float32 can still pool
MIN_PRECISION = 0.25  # a negative weight in fusion must not leave an improper density


class Gaussian(ABC):
    """A score (η, τ) stands for z ~ N(η / (1 + τ), 1 / (1 + τ)), in natural parameters."""

    n_scores = 2

    @abstractmethod
    def _log_likelihood(self, mean: Values, deviation: Values, y: Values) -> Values: ...

    def from_estimates(self, estimates: Values) -> Values:
        return estimates

    def from_predictor(self, predictor: Values) -> Values:
        return predictor

    def link(self, predictor: Values, intercept: Values) -> Values:
        """Take the two parameters as an offset of the mean, and the log of the precision."""
        offset, log_precision = intercept[..., 0], intercept[..., 1]
        bounded = non_negative(log_precision).clip(max=MAX_LOG_PRECISION)
        return score_of(predictor[..., 0] + offset, library_of(bounded).exp(bounded))

    def moments(self, scores: Values) -> tuple[Values, Values]:
        """Return the mean and the deviation of z."""
        precision = (1 + scores[..., 1]).clip(min=MIN_PRECISION)
        return scores[..., 0] / precision, inverse_root(precision)

    def log_partition(self, scores: Values) -> Values:
        mean, deviation = self.moments(scores)
        return (mean / deviation) ** 2 / 2 + library_of(scores).log(deviation)

    def expected_statistics(self, scores: Array) -> Array:
        """Return the means of z and of -z² / 2. At its bound, the precision has no say."""
        mean, deviation = self.moments(scores)
        is_free = 1 + scores[..., 1] >= MIN_PRECISION
        return np.stack([mean, -(mean**2 + deviation**2) / 2 * is_free], axis=-1)

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        """Smoothing mixes in the outcome's overall distribution, which bounds an outlier's pull."""
        log_p = self._log_likelihood(*self.moments(scores), y)
        if not smoothing:
            return -log_p
        overall = self._log_likelihood(cast(np.zeros(()), log_p), cast(np.ones(()), log_p), y)
        mixed = log_p + math.log1p(-smoothing), overall + math.log(smoothing)
        return -library_of(scores).logaddexp(*mixed)

    def mixture(self, log_weight: Values, scores: Values) -> Values:
        """Return the Gaussian with the mixture's mean and variance."""
        means, deviations = self.moments(scores)
        weights = library_of(scores).exp(log_weight)
        mean = (weights * means).sum(1)
        variance = (weights * (deviations**2 + (means - mean[:, None]) ** 2)).sum(1)
        return score_of(mean, 1 / variance)


def score_of(mean: Values, precision: Values) -> Values:
    """Return the score of z ~ N(mean, 1 / precision)."""
    xp, first = library_of(mean), mean * precision
    return xp.stack([first, xp.broadcast_to(precision - 1, first.shape)], -1)
