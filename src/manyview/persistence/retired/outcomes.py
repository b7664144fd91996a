"""Numbers and survival as format 2 has them: both by a latent value z that is standard normal."""

from dataclasses import dataclass
from typing import Literal

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from scipy import interpolate, special, stats

from manyview.arrays import Values, column
from manyview.data.matrices import Array
from manyview.outcomes.gaussian import Gaussian, score_of
from manyview.outcomes.hazards import TimeOutcome, has_little_censoring
from manyview.outcomes.numbers import NumberOutcome

MAX_Z, TERCILE = 4.0, 0.43
FAR = 30.0  # stands for an infinite z, whose gradient would not be a number

log_normal_cdf = primitive(special.log_ndtr)
defvjp(log_normal_cdf, lambda log_p, x: lambda g: g * np.exp(stats.norm.logpdf(x) - log_p))


@dataclass(frozen=True, eq=False)
class NormalScores(NumberOutcome):
    """z = g(value), for an increasing g that is linear between knots and beyond them.

    Attributes:
        values, normal: the knots, in the outcome's units and as z.
        nodes: standard normal quantiles, for the mean.
    """

    values: Array
    normal: Array
    nodes: Array

    def encode(self, values: Array) -> Array:
        z = interpolate.make_interp_spline(self.values, self.normal, k=1)(values)
        return z.clip(-1e30, 1e30).astype(np.float32)

    def decode(self, z: Array) -> Array:
        is_finite = np.isfinite(z)
        inverse = interpolate.make_interp_spline(self.normal, self.values, k=1)
        return np.where(is_finite, inverse(np.where(is_finite, z, 0)), z)

    def predict(self, scores: Array) -> Array:
        """Return the mean of g⁻¹(z)."""
        mean, deviation = self.moments(scores)
        return self.decode(mean[..., None] + deviation[..., None] * self.nodes).mean(axis=-1)

    def strata(self, y: Values) -> Array:
        return np.digitize(y, [-TERCILE, TERCILE])

    def _log_likelihood(self, mean: Values, deviation: Values, y: Values) -> Values:
        residual = (y.clip(-MAX_Z, MAX_Z) - mean) / deviation
        return -(residual**2) / 2 - np.log(deviation)


@dataclass(frozen=True, eq=False)
class ProbitSurvival(Gaussian, TimeOutcome):
    """S(t | x) = Φ((μ - g(t)) / σ), with g(t) = Φ⁻¹(1 - S₀(t)) (Cheng, Wei and Ying, 1995).

    `y` is (n, 2), the interval in which z = g(time) is known to lie.

    Attributes:
        times, baseline: the distinct times of events, and the Kaplan-Meier curve S₀ from each on.
    """

    times: Array
    baseline: Array

    def encode(self, time: Array, event: Array) -> Array:
        last = len(self.times) - 1
        step = np.searchsorted(self.times, time)
        is_at_a_step = event & (step <= last)
        time = np.where(event, self.times[step.clip(max=last)], time)
        before, after = self._latent(time, "left"), self._latent(time, "right")
        low = np.where(is_at_a_step, before, after)
        if self.baseline[-1] == 0:  # the curve ends, and no later time may have a likelihood of 0
            low = low.clip(max=self._latent(self.times[-1:], "left")[0])
        return np.column_stack([low, np.where(is_at_a_step, after, FAR)])

    def predict(self, scores: Values) -> Values:
        """Return the risk, -μ."""
        return -self.moments(scores)[0] + 0.0  # without a negative zero

    def curves(self, scores: Array, times: Array) -> Array:
        mean, deviation = self.moments(scores)
        return special.ndtr((mean[:, None] - self._latent(times, "right")) / deviation[:, None])

    def median(self, scores: Array) -> Array:
        steps = self._latent(self.times, "right")
        reached = np.searchsorted(steps, self.moments(scores)[0] - 1e-9)
        return np.append(self.times, np.nan)[reached]

    def recalibrated(self, scores: Values, weights: Values) -> Values:
        """Take μ to offset + e^slope μ, and σ to e^spread σ."""
        mean, deviation = self.moments(scores)
        offset, slope, spread = (column(weights, k) for k in range(3))
        return score_of(offset + anp.exp(slope) * mean, (anp.exp(spread) * deviation) ** -2)

    def strata(self, y: Values) -> Array:
        low, high = y.T
        is_event = high < FAR
        if not has_little_censoring(is_event):
            return is_event.astype(np.int64)
        quantile = (special.ndtr(low) + special.ndtr(high)) / 2  # the middle of the curve's step
        return (is_event & (quantile < 0.5)).astype(np.int64)

    def _log_likelihood(self, mean: Values, deviation: Values, y: Values) -> Values:
        """Return log(Φ(high) - Φ(low)), from the tail in which the difference is precise."""
        low, high = ((y[..., side] - mean) / deviation for side in (0, 1))
        is_upper = low + high > 0
        log_low = log_normal_cdf(anp.where(is_upper, -high, low))
        log_high = log_normal_cdf(anp.where(is_upper, -low, high))
        return log_high + anp.log(-anp.expm1(anp.minimum(log_low - log_high, -1e-12)))

    def _latent(self, times: Array, side: Literal["left", "right"]) -> Array:
        """Return g just before each time, or at it."""
        survival = np.append(1, self.baseline)[np.searchsorted(self.times, times, side)]
        return -special.ndtri(survival).clip(-FAR, FAR)
