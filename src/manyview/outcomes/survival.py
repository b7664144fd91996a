"""The time to an event, with right censoring, as an outcome."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor

from manyview.data.matrices import Array
from manyview.outcomes.gaussian import Gaussian

FAR = 30.0  # stands for an infinite z, whose gradient would not be a number
LITTLE_CENSORING = 0.1  # below this share, the censored rows are too few to contrast with events


def kaplan_meier(time: Array, event: Array) -> Any:
    """SciPy's estimate of the survival curve, with `evaluate`, `quantiles` and `probabilities`."""
    return stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf


def has_little_censoring(event: Array) -> bool:
    """Return whether so few times are censored that strata must go by the time instead."""
    return bool(np.mean(~event) < LITTLE_CENSORING)


def survival_strata(time: Array, event: Array) -> Array:
    """Return (n,) 1 for an event and 0 for a censored time; with little censoring, 1 if early."""
    if not has_little_censoring(event):
        return event.astype(int)
    outcome = Survival.fit(time, event)
    return outcome.strata(outcome.encode(time, event))


def survival_strata_names(event: Array) -> Array:
    """Return the names of strata 0 and 1."""
    names = ["late event", "early event"] if has_little_censoring(event) else ["censored", "event"]
    return np.array(names, dtype=object)


@dataclass(frozen=True, eq=False)
class Survival(Gaussian):
    """A probit transformation model: S(t | x) = Φ((μ - g(t)) / σ) (Cheng, Wei and Ying, 1995).

    g(t) = Φ⁻¹(1 - S₀(t)) for the Kaplan-Meier curve S₀, so z = g(time) is standard normal, and a
    score of 0 gives S₀ back. `y` is (n, 2), the interval in which z is known to lie: from g(t) up
    for a censored time, and the step of g at t for an event. That is exact for ties.

    Attributes:
        times, baseline: the distinct times of events, and S₀ from each of them on.
    """

    times: Array
    baseline: Array

    @classmethod
    def fit(cls, time: Array, event: Array) -> Self:
        times = np.unique(time[event])
        return cls(times, kaplan_meier(time, event).evaluate(times))

    def encode(self, time: Array, event: Array) -> Tensor:
        before, after = self._latent(time, "left"), self._latent(time, "right")
        return torch.tensor(
            np.column_stack([np.where(event, before, after), np.where(event, after, FAR)])
        )

    def encode_later(self, time: Array, event: Array) -> Tensor:
        """For rows that the curve was not fitted on. An event counts for the next step of g."""
        steps = np.append(self.times, np.inf)[np.searchsorted(self.times, time)]
        y = self.encode(np.where(event, np.minimum(steps, self.times[-1]), time), event)
        is_later = torch.tensor(event & np.isinf(steps))  # known only to be after the last step
        last = self.encode(self.times[-1:], np.zeros(1, bool))
        y = torch.where(is_later[:, None], last, y)
        y[:, 0] = y[:, 0].clamp_max(
            float(self._latent(self.times[-1:], "left")[0]) if last[0, 0] >= FAR else FAR
        )
        return y

    def curves(self, scores: Tensor, times: Array) -> Array:
        """(n, times) the probability of being free of the event after each time."""
        mean, deviation = (each.numpy()[:, None] for each in self.moments(scores))
        return special.ndtr((mean - self._latent(times, "right")) / deviation)

    def median(self, scores: Tensor) -> Array:
        """The first time at which the curve is at or below a half; NaN if it never is."""
        steps = self._latent(self.times, "right")
        reached = np.searchsorted(steps, self.moments(scores)[0].numpy() - 1e-9)
        return np.append(self.times, np.nan)[reached]

    def strata(self, y: Tensor) -> Array:
        """Return 1 for an event, and 0 for a censored time or an event that ends the curve.

        Where nearly all rows have the event, 1 is kept for those in the earlier half.
        """
        low, high = y.numpy().T
        is_event = high < FAR
        if not has_little_censoring(is_event):
            return is_event.astype(np.int64)
        quantile = (special.ndtr(low) + special.ndtr(high)) / 2  # the middle of the curve's step
        return (is_event & (quantile < 0.5)).astype(np.int64)

    def targets(self, y: Tensor) -> Tensor:
        """E[z | the interval], as in the normal-scores form of the log-rank test."""
        density = (-y.square() / 2).exp() / (2 * np.pi) ** 0.5
        mass = _log_mass(y[:, 0], y[:, 1]).exp()
        return ((density[:, 0] - density[:, 1]) / mass).float()[:, None]

    def _log_likelihood(self, mean: Tensor, deviation: Tensor, y: Tensor) -> Tensor:
        low, high = ((edge - mean.double()) / deviation.double() for edge in y.unbind(-1))
        return _log_mass(low, high).to(mean.dtype)

    def _latent(self, times: Array, side: Literal["left", "right"]) -> Array:
        """g just before each time, or at it."""
        survival = np.append(1, self.baseline)[np.searchsorted(self.times, times, side)]
        return -special.ndtri(survival).clip(-FAR, FAR)


def _log_mass(low: Tensor, high: Tensor) -> Tensor:
    """log(Φ(high) - Φ(low)), from the tail in which the difference is precise."""
    is_upper = low + high > 0
    low, high = torch.where(is_upper, -high, low), torch.where(is_upper, -low, high)
    log_low, log_high = torch.special.log_ndtr(low), torch.special.log_ndtr(high)
    return log_high + (-(log_low - log_high).clamp_max(-1e-12).expm1()).log()
