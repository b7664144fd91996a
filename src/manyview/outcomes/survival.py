"""The time to an event, with right censoring, as an outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import special, stats

from manyview.arrays import Values, cast, library_of, log_normal_cdf
from manyview.data.events import require_events
from manyview.data.matrices import Array
from manyview.data.views import Labels
from manyview.messages import counted
from manyview.outcomes.base import Outcome, Target
from manyview.outcomes.concordance import concordance
from manyview.outcomes.gaussian import Gaussian
from manyview.outcomes.labels import survival_labels

FAR = 30.0  # stands for an infinite z, whose gradient would not be a number
LITTLE_CENSORING = 0.1  # below this share, the censored rows are too few to contrast with events


def kaplan_meier(time: Array, event: Array) -> Any:
    """SciPy's estimate of the survival curve, with `evaluate`, `quantiles` and `probabilities`."""
    return stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf


def survival_at(time: Array, event: Array, at: Array | float) -> Array:
    """Return the same estimate at some times. A bootstrap cannot wait for SciPy's whole curve."""
    times, n_events = np.unique(time[event], return_counts=True)
    n_at_risk = len(time) - np.searchsorted(np.sort(time), times)
    curve = np.append(1, np.cumprod(1 - n_events / n_at_risk))
    return curve[np.searchsorted(times, at, "right")]


def has_little_censoring(event: Array) -> bool:
    """Return whether so few times are censored that strata must go by the time instead."""
    return bool(np.mean(~event) < LITTLE_CENSORING)


@dataclass(frozen=True, eq=False)
class SurvivalTarget(Target):
    """`values` are (n, 2): the time, and 1 for an event or 0 for a censored time.

    The strata are censored times and events; with little censoring, late and early events.
    """

    task = "survive"
    noun = "the time to the event"
    too_little = "no event"

    @staticmethod
    def check_kind(labels: Labels) -> Labels:
        return survival_labels(labels)

    @classmethod
    def of(cls, labels: Labels) -> Self:
        return cls(labels[["time", "event"]].to_numpy(float))

    @property
    def time(self) -> Array:
        return self.values[:, 0]

    @cached_property
    def event(self) -> Array:
        return self.values[:, 1].astype(bool)

    @property
    def n_events(self) -> int:
        return int(self.event.sum())

    @cached_property
    def strata(self) -> Array:
        if not has_little_censoring(self.event):
            return self.event.astype(int)
        outcome = self.fit_outcome()
        return outcome.strata(self.encode(outcome))

    @property
    def strata_names(self) -> Array:
        if has_little_censoring(self.event):
            return np.array(["late event", "early event"], dtype=object)
        return np.array(["censored", "event"], dtype=object)

    def can_learn(self, rows: Array) -> bool:
        return bool(self.event[rows].any()) and len(rows) > 1

    def require_learnable(self) -> None:
        require_events(pd.DataFrame({"event": self.event}))

    def fit_outcome(self) -> "Survival":
        return Survival.fit(self.time, self.event)

    def encode(self, outcome: Outcome) -> Array:
        assert isinstance(outcome, Survival)
        return outcome.encode(self.time, self.event)

    def score(self, predicted: Array) -> float:
        """Return Harrell's C of the risks."""
        return concordance(predicted, self.time, self.event)

    def as_y(self) -> Array:
        table = pd.DataFrame({"event": self.event, "time": self.time})
        return np.asarray(table.to_records(index=False))

    def columns(self, rows: Array) -> dict[str, Array]:
        return {"time": self.time[rows], "event": self.event[rows]}

    def prediction_column(self, predicted: Array) -> dict[str, Array]:
        return {"risk": predicted}

    def describe(self) -> str:
        return counted(self.n_events, "event")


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

    def encode(self, time: Array, event: Array) -> Array:
        """Return the intervals of z.

        The curve has a step at each event that it was fitted on. Another event counts for the next
        step; after the last, it is known only to come later, as a censored time is.
        """
        last = len(self.times) - 1
        step = np.searchsorted(self.times, time)
        is_at_a_step = event & (step <= last)
        time = np.where(event, self.times[step.clip(max=last)], time)
        before, after = self._latent(time, "left"), self._latent(time, "right")
        low = np.where(is_at_a_step, before, after)
        if self.baseline[-1] == 0:  # the curve ends, and no later time may have a likelihood of 0
            low = low.clip(max=self._latent(self.times[-1:], "left")[0])
        return np.column_stack([low, np.where(is_at_a_step, after, FAR)])

    def predict(self, scores: Array) -> Array:
        """Return the risk, -μ."""
        return -self.moments(scores)[0] + 0.0  # without a negative zero

    def curves(self, scores: Array, times: Array) -> Array:
        """Return (n, times) the probability of being free of the event after each time."""
        mean, deviation = self.moments(scores)
        return special.ndtr((mean[:, None] - self._latent(times, "right")) / deviation[:, None])

    def median(self, scores: Array) -> Array:
        """Return the first time at which the curve is at or below a half; NaN if it never is."""
        steps = self._latent(self.times, "right")
        reached = np.searchsorted(steps, self.moments(scores)[0] - 1e-9)
        return np.append(self.times, np.nan)[reached]

    def strata(self, y: Values) -> Array:
        """Return 1 for an event, and 0 for a censored time or an event that ends the curve.

        Where nearly all rows have the event, 1 is kept for those in the earlier half.
        """
        low, high = np.asarray(y).T
        is_event = high < FAR
        if not has_little_censoring(is_event):
            return is_event.astype(np.int64)
        quantile = (special.ndtr(low) + special.ndtr(high)) / 2  # the middle of the curve's step
        return (is_event & (quantile < 0.5)).astype(np.int64)

    def targets(self, y: Values) -> Values:
        """Return E[z | the interval], as in the normal-scores form of the log-rank test."""
        xp = library_of(y)
        density = xp.exp(-(y**2) / 2) / (2 * np.pi) ** 0.5
        mass = xp.exp(_log_mass(y[:, 0], y[:, 1]))
        return xp.asarray((density[:, 0] - density[:, 1]) / mass, dtype=xp.float32)[:, None]

    def _log_likelihood(self, mean: Values, deviation: Values, y: Values) -> Values:
        low, high = ((y[..., side] - cast(mean, y)) / cast(deviation, y) for side in (0, 1))
        return cast(_log_mass(low, high), mean)

    def _latent(self, times: Array, side: Literal["left", "right"]) -> Array:
        """g just before each time, or at it."""
        survival = np.append(1, self.baseline)[np.searchsorted(self.times, times, side)]
        return -special.ndtri(survival).clip(-FAR, FAR)


def _log_mass(low: Values, high: Values) -> Values:
    """Return log(Φ(high) - Φ(low)), from the tail in which the difference is precise."""
    xp, is_upper = library_of(low), low + high > 0
    low, high = xp.where(is_upper, -high, low), xp.where(is_upper, -low, high)
    log_low, log_high = log_normal_cdf(low), log_normal_cdf(high)
    return log_high + xp.log(-xp.expm1((log_low - log_high).clip(max=-1e-12)))
