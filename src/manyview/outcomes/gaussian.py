"""Normal distributions of a standardised value z, as scores that can be pooled."""

import math
from abc import abstractmethod

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, cast, column, with_axis
from manyview.data.matrices import Array
from manyview.outcomes.base import Outcome

MAX_LOG_PRECISION = 12.0  # a deviation of 0.25% of the outcome's, which float32 can still pool
MIN_PRECISION = 0.25  # a negative weight in fusion must not leave an improper density


class Gaussian(Outcome):
    """A score (η, τ) stands for z ~ N(η / (1 + τ), 1 / (1 + τ)), in natural parameters."""

    n_scores = 2

    @abstractmethod
    def _log_likelihood(self, mean: Values, deviation: Values, y: Values) -> Values: ...

    def from_estimates(self, estimates: Values) -> Values:
        return with_axis(estimates, 1)

    def from_predictor(self, predictor: Values) -> Values:
        return with_axis(predictor, 1)

    def link(self, predictor: Values, intercept: Array) -> Values:
        """Take the two parameters as an offset of the mean, and the log of the precision."""
        offset, log_precision = intercept[..., 0], intercept[..., 1]
        precision = np.exp(log_precision.clip(0, MAX_LOG_PRECISION))
        return score_of(column(predictor, 0) + offset, precision)

    def moments(self, scores: Values) -> tuple[Values, Values]:
        """Return the mean and the deviation of z."""
        precision = anp.maximum(1 + column(scores, 1), MIN_PRECISION)
        return column(scores, 0) / precision, 1 / anp.sqrt(precision)

    def log_partition(self, scores: Values) -> Values:
        mean, deviation = self.moments(scores)
        return anp.square(mean / deviation) / 2 + anp.log(deviation)

    def expected_statistics(self, scores: Array) -> Array:
        """Return the means of z and of -z² / 2. At its bound, the precision has no say."""
        mean, deviation = self.moments(scores)
        is_free = 1 + scores[..., 1] >= MIN_PRECISION
        return np.stack([mean, -(mean**2 + deviation**2) / 2 * is_free], axis=-1)

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        """Return -log p. Smoothing mixes in the overall density, to bound an outlier's pull."""
        log_p = self._log_likelihood(*self.moments(scores), y)
        if not smoothing:
            return -log_p
        overall = self._log_likelihood(cast(0, log_p), cast(1, log_p), y)
        return -anp.logaddexp(log_p + math.log1p(-smoothing), overall + math.log(smoothing))

    def mixture(self, log_weight: Values, scores: Values) -> Values:
        """Return the Gaussian with the mixture's mean and variance."""
        means, deviations = self.moments(scores)
        weights = anp.exp(log_weight)
        mean = anp.sum(weights * means, 1)
        squares = anp.square(deviations) + anp.square(means - with_axis(mean, 1))
        return score_of(mean, 1 / anp.sum(weights * squares, 1))


def score_of(mean: Values, precision: Values) -> Values:
    """Return the score of z ~ N(mean, 1 / precision)."""
    first = mean * precision
    second = precision - np.ones(first.shape, first.dtype)
    return anp.concatenate([with_axis(first, -1), with_axis(second, -1)], -1)
