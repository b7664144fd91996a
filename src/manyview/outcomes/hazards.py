"""The distribution of the time to an event: a hazard in each of a few periods."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import autograd.numpy as anp
import numpy as np
from scipy import special, stats

from manyview.arrays import Values, cast, column, part, with_axis
from manyview.data.matrices import Array
from manyview.outcomes.base import Misfit, Objective
from manyview.outcomes.categorical import Categorical

LITTLE_CENSORING = 0.1  # below this share, the censored rows are too few to contrast with events
EVENTS_A_PERIOD = 15  # place a period's hazard to a quarter of itself
MAX_EQUAL_PERIODS = 8  # follow hazards that cross, and keep a score short
MAX_HALVINGS = 3  # of the last period, which is long, and in which those at risk change the most
LOG_HAZARD_RANGE = -40.0, 6.0  # of a period: from never to certain, within what float32 can pool


def has_little_censoring(event: Array) -> bool:
    """Return whether so few times are censored that strata must go by the time instead."""
    return bool(np.mean(~event) < LITTLE_CENSORING)


class TimeOutcome(ABC):
    """What an outcome of survival gives, beyond what every `Outcome` does."""

    @property
    def n_causes(self) -> int:
        return 1

    @abstractmethod
    def encode(self, time: Array, event: Array) -> Array:
        """Return `y`. With one cause `event` is a mask, and with several, their codes."""

    @abstractmethod
    def curves(self, scores: Array, times: Array) -> Array:
        """Return (n, times) the probability of being free of any event after each time."""

    def incidences(self, scores: Array, times: Array) -> Array:
        """Return (n, causes, times) the probability of each cause's event by each time."""
        return 1 - self.curves(scores, times)[:, None]

    @abstractmethod
    def median(self, scores: Array) -> Array:
        """Return the first time at which the curve is at or below a half; NaN if it never is."""

    @abstractmethod
    def recalibrated(self, scores: Values, weights: Values) -> Values:
        """Return the scores as three weights a cause, from 0, fit them to another population."""


class LearnableTime(TimeOutcome):
    """An outcome of survival whose predictor has each cause's level, and then each one's trend."""

    @abstractmethod
    def events(self, y: Array) -> Array:
        """Return (n, causes) whether each row has each event."""

    @abstractmethod
    def events_by_period(self, y: Array, weights: Array) -> Array:
        """Return the weight of the events in the period of each intercept."""


@dataclass(frozen=True, eq=False)
class Hazards(Categorical, LearnableTime):
    """A piecewise exponential model (Friedman, 1982), on the clock of the Kaplan-Meier curve.

    Time is cut into B periods. A sample's cell is the period of its event, or the time after all
    of them. Within a period its hazard is a multiple of the overall one, so a score of 0 gives the
    Kaplan-Meier curve back. A predictor has a level and a trend, and the log of that multiple is

        level + trend · lateness + the period's intercept.

    Without a trend, that is Cox's model. With one, hazards may cross. The intercepts are fitted
    given the features, so censoring may depend on those.

    The clock runs from b to b + 1 in period b. `y` is (n, 2), its reading before and after the
    curve's step at a row's event, which is exact for ties; for a censored time the two are equal.

    Attributes:
        times, readings: the distinct times of events, and the clock from each of them on.
        overall: (B,) the cumulative hazard of the Kaplan-Meier curve within each period.
        lateness: (B,) of mean 0 and variance 1 among the events.
    """

    n_predictors = 2

    times: Array
    readings: Array
    overall: Array
    lateness: Array

    @classmethod
    def fit(cls, time: Array, event: Array, weights: Array) -> Self:
        times, step, counts = np.unique(time[event], return_inverse=True, return_counts=True)
        order = np.argsort(time)
        at_risk = np.cumsum(weights[order][::-1])[::-1][np.searchsorted(time[order], times)]
        ended = np.bincount(step, weights[event])
        # Where the last at risk all have the event, half a row is left, for a finite hazard.
        is_last = ended > at_risk * (1 - 1e-9)
        shares = np.where(is_last, counts / (counts + 0.5), ended / at_risk)
        cumulative = -np.cumsum(np.log1p(-shares))

        last_steps = _last_steps(counts)
        edges = np.append(0, cumulative[last_steps])
        readings = np.interp(cumulative, edges, np.arange(len(edges)))
        reached = np.append(0, np.cumsum(counts)[last_steps]) / counts.sum()
        lateness = special.ndtri((reached[:-1] + reached[1:]) / 2)
        lateness -= np.diff(reached) @ lateness
        lateness /= math.sqrt(np.diff(reached) @ lateness**2) or 1.0
        return cls(times, readings, np.diff(edges), lateness)

    @cached_property
    def log_base_rate(self) -> Array:  # type: ignore[override]
        return _log_cells(self.overall)

    @property
    def n_intercepts(self) -> int:
        return len(self.overall)

    def encode(self, time: Array, event: Array) -> Array:
        """Return the readings of the clock.

        The curve has a step at each event that it was fitted on. Another event counts for the next
        step; after the last, it is known only to come later, as a censored time is.
        """
        last = len(self.times) - 1
        step = np.searchsorted(self.times, time)
        is_at_a_step = event & (step <= last)
        time = np.where(is_at_a_step, self.times[step.clip(max=last)], time)
        after = self._clock(time, "right")
        return np.column_stack([np.where(is_at_a_step, self._clock(time, "left"), after), after])

    @staticmethod
    def is_event(y: Array) -> Array:
        """Return (n,) whether each row's readings span a step of the curve."""
        return y[:, 1] > y[:, 0]

    def events(self, y: Array) -> Array:
        return self.is_event(y)[:, None]

    def events_by_period(self, y: Array, weights: Array) -> Array:
        periods = y[:, 0].astype(int).clip(max=self.n_intercepts - 1)
        return np.bincount(periods, weights * self.is_event(y), self.n_intercepts)

    def strata(self, y: Values) -> Array:
        """Return 1 for an event; or, where nearly all rows have one, for an early one."""
        is_event = self.is_event(y)
        if not has_little_censoring(is_event):
            return is_event.astype(np.int64)
        survival = np.exp(-self._exposure(y) @ self.overall).mean(axis=1)  # mid-step
        return (is_event & (survival > 0.5)).astype(np.int64)

    def targets(self, y: Array) -> Array:
        """Return the mean normal score of each row's time, as the log-rank test may use it.

        It is higher for an early event, and its regression is a first step to the level.
        """
        before, after = np.exp(-self._exposure(y) @ self.overall).T
        is_event = self.is_event(y)
        after = np.where(is_event, after, 0)  # a censored row's event comes at any later time
        high, low = stats.norm.pdf(special.ndtri([before, after]))
        share_of_events = -math.expm1(-self.overall.sum())
        scores = (low - high) / (before - after).clip(min=1e-12)
        return (scores / share_of_events**0.5)[:, None].astype(np.float32)

    def contrasts(self, y: Array) -> Array:
        return self.targets(y)

    def from_estimates(self, estimates: Values) -> Values:
        return self.from_predictor(estimates)

    def from_predictor(self, predictor: Values) -> Values:
        """Part the level from any trend, so that the stacker can keep the one without the other."""
        return with_axis(predictor, -1) * np.eye(predictor.shape[1], 2, dtype=predictor.dtype)

    def link(self, predictor: Values, intercept: Array) -> Values:
        basis = cast(self._basis, predictor)
        return self._scores(anp.matmul(predictor, basis) + intercept)

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        """Return -log p. Smoothing mixes in the overall curve, which bounds an outlier's pull."""
        log_p = self._log_likelihood(self._hazards(scores), y)
        if not smoothing:
            return -log_p
        overall = self._log_likelihood(cast(self.overall, log_p), y)
        return -anp.logaddexp(log_p + math.log1p(-smoothing), overall + math.log(smoothing))

    def objective(self, y: Array, weights: Array, smoothing: float = 0.0) -> Objective:
        before = self._exposure(y[:, 0]) * weights[:, None]
        events = np.flatnonzero(self.is_event(y))
        periods = y[events, 0].astype(int)
        steps = y[events, 1] - y[events, 0]
        log_overall = np.log(self.overall)

        def misfit(predictor: Array, intercept: Array) -> Misfit:
            log_hazards = predictor @ self._basis + (intercept + log_overall)
            hazards = np.exp(log_hazards.clip(*LOG_HAZARD_RANGE))
            at_event = steps * hazards[events, periods]
            chance = -np.expm1(-at_event)
            slopes = before * hazards
            loss = slopes.sum() - weights[events] @ np.log(chance)
            slopes[events, periods] -= weights[events] * at_event * (1 - chance) / chance
            return Misfit(float(loss), cast(slopes @ self._basis.T, predictor), slopes.sum(0))

        return misfit

    def predict(self, scores: Values) -> Values:
        """Return the risk: the log of the cumulative hazard over the overall one.

        It is a mean over the periods, by their shares of the pairs whose order of events they
        settle. Where hazards are proportional, it is the log hazard ratio.
        """
        ratios = anp.cumsum(self._hazards(scores), scores.ndim - 1) / np.cumsum(self.overall)
        risk = anp.matmul(anp.log(ratios), self._shares_of_pairs)
        return risk + 0.0  # without a negative zero

    def curves(self, scores: Array, times: Array) -> Array:
        return np.exp(-self.cumulative(scores, times))

    def cumulative(self, scores: Values, times: Array) -> Values:
        """Return (..., times) the cumulative hazard."""
        return anp.matmul(self._hazards(scores), self._exposure(self._clock(times, "right")).T)

    def quantiles(self, count: int) -> Array:
        """Return up to so many times that part the overall curve's fall evenly."""
        fall = 1 - self.curves(np.zeros(self.n_scores), self.times)
        wanted = fall[-1] * np.arange(1, count + 1) / count
        return np.unique(self.times[np.searchsorted(fall, wanted - 1e-9)])

    def median(self, scores: Array) -> Array:
        hazards = self._hazards(scores)
        to_go = math.log(2) - (np.cumsum(hazards, axis=1) - hazards)
        reading = np.sum((to_go / hazards).clip(0, 1), axis=1)
        is_reached = hazards.sum(axis=1) >= math.log(2) - 1e-9
        step = np.searchsorted(self.readings, reading - 1e-9).clip(max=len(self.times) - 1)
        return np.where(is_reached, self.times[step], np.nan)

    def recalibrated(self, scores: Values, weights: Values) -> Values:
        """Give the log hazard ratios an offset, a slope and a trend (van Houwelingen, 2000)."""
        offset, log_slope, trend = (column(weights, k) for k in range(3))
        log_ratios = anp.log(self._hazards(scores) / self.overall)
        return self._scores(offset + anp.exp(log_slope) * log_ratios + trend * self.lateness)

    @cached_property
    def _shares_of_pairs(self) -> Array:
        """(B,) the chance that the earlier of two events falls in each period."""
        both_free = np.exp(-2 * np.append(0, np.cumsum(self.overall)))
        return np.diff(both_free) / (both_free[-1] - 1)

    @property
    def _basis(self) -> Array:
        """(2, B) what the level and the trend add to each period's log hazard."""
        return np.stack([np.ones_like(self.lateness), self.lateness])

    def _clock(self, times: Array, side: Literal["left", "right"]) -> Array:
        """Return the clock's reading just before each time (`left`), or at it (`right`)."""
        return np.append(0, self.readings)[np.searchsorted(self.times, times, side)]

    def _exposure(self, readings: Array) -> Array:
        """Return (..., B) the share of each period that has passed."""
        return (readings[..., None] - np.arange(len(self.overall))).clip(0, 1)

    def _scores(self, log_ratios: Values) -> Values:
        """Return the scores of (..., B) log hazard ratios."""
        log_hazards = log_ratios + cast(np.log(self.overall), log_ratios)
        log_cells = _log_cells(anp.exp(anp.clip(log_hazards, *LOG_HAZARD_RANGE)))
        return log_cells - cast(self.log_base_rate, log_cells)

    def _hazards(self, scores: Values) -> Values:
        """Return (..., B) each period's cumulative hazard, log(1 + its chance / all later ones)."""
        log_p = scores + cast(self.log_base_rate, scores)
        log_later = [part(log_p, np.s_[..., -1:])]
        for period in range(len(self.overall) - 1, 0, -1):
            in_period = part(log_p, np.s_[..., period : period + 1])
            log_later.append(anp.logaddexp(log_later[-1], in_period))
        log_odds = part(log_p, np.s_[..., :-1]) - anp.concatenate(log_later[::-1], log_p.ndim - 1)
        return anp.logaddexp(0, anp.maximum(log_odds, LOG_HAZARD_RANGE[0]))

    def _log_likelihood(self, hazards: Values, y: Array) -> Values:
        before = self._exposure(y[:, 0])
        during = self._exposure(y[:, 1]) - before
        is_event = self.is_event(y)
        at_event = anp.sum(hazards * cast(during, hazards), -1) + ~is_event
        log_chance = is_event * anp.log(-anp.expm1(-at_event))
        return log_chance - anp.sum(hazards * cast(before, hazards), -1)


def _log_cells(hazards: Values) -> Values:
    """Return (..., B + 1) the log chance of an event in each period, and of none."""
    n_periods = hazards.shape[-1]
    earlier = cast(np.triu(np.ones((n_periods, n_periods + 1)), 1), hazards)
    itself = cast(np.eye(n_periods, n_periods + 1), hazards)
    return anp.matmul(anp.log(-anp.expm1(-hazards)), itself) - anp.matmul(hazards, earlier)


def _last_steps(counts: Array) -> Array:
    """Return the position of each period's last step, given how many events each step has."""
    n_events = counts.sum()
    n_equal = int(np.clip(n_events // EVENTS_A_PERIOD, 1, MAX_EQUAL_PERIODS))
    left = n_events / n_equal / 2 ** np.arange(1, MAX_HALVINGS + 1)
    equal_ends = n_events * np.arange(1, n_equal + 1) / n_equal
    late_ends = n_events - left[left >= EVENTS_A_PERIOD]
    ends = np.concatenate([equal_ends, late_ends])
    return np.unique(np.searchsorted(np.cumsum(counts), ends - 1e-6))
