"""The distribution of the time to the first of several events: a hazard for each cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, cast, part, with_axis
from manyview.data.matrices import Array, row_chunks
from manyview.outcomes.base import Misfit, Objective, Outcome
from manyview.outcomes.hazards import Hazards, LearnableTime

MAX_STEPS = 400  # of the curves. More distinct times are rounded up to so many.
RISK_TIMES = 8  # at which the incidence makes up a risk
TINY = 1e-12  # keeps a ratio and a logarithm finite


@dataclass(frozen=True, eq=False)
class CompetingHazards(Outcome, LearnableTime):
    """Cause-specific hazards (Prentice et al., 1978): for each cause, the others censor.

    The likelihood is a product over the causes, so a score, and `y`, are those of each cause's
    `Hazards` side by side. A predictor has the K levels, and then the K trends. The incidences
    follow by the product of Aalen and Johansen (1978), which a score of 0 gives back.

    Attributes:
        causes: (K,) the events' codes.
        cause: the one whose incidence `predict` ranks.
    """

    parts: Sequence[Hazards]
    causes: Array
    cause: int

    @classmethod
    def fit(cls, time: Array, status: Array, weights: Array, cause: int) -> Self:
        steps = np.unique(time[status > 0])
        if len(steps) > MAX_STEPS:
            shares = np.linspace(0, 1, MAX_STEPS)
            steps = np.unique(np.quantile(time[status > 0], shares, method="higher"))
        next_steps = steps[np.searchsorted(steps, time).clip(max=len(steps) - 1)]
        time = np.where(status > 0, next_steps, time)
        causes = np.unique(status[status > 0])
        return cls(tuple(Hazards.fit(time, status == k, weights) for k in causes), causes, cause)

    @property
    def n_causes(self) -> int:
        return len(self.parts)

    @property
    def n_scores(self) -> int:
        return sum(hazards.n_scores for hazards in self.parts)

    @property
    def n_predictors(self) -> int:
        return 2 * self.n_causes

    @property
    def n_intercepts(self) -> int:
        return sum(hazards.n_intercepts for hazards in self.parts)

    def encode(self, time: Array, status: Array) -> Array:
        pairs = zip(self.parts, self.causes, strict=True)
        return np.hstack([hazards.encode(time, status == cause) for hazards, cause in pairs])

    def events(self, y: Array) -> Array:
        return np.hstack([hazards.events(clock) for hazards, clock in self._readings(y)])

    def events_by_period(self, y: Array, weights: Array) -> Array:
        counts = [hazards.events_by_period(clock, weights) for hazards, clock in self._readings(y)]
        return np.concatenate(counts)

    def strata(self, y: Values) -> Array:
        """Return 1 for an event of the cause of interest."""
        return self.events(y)[:, self._position].astype(np.int64)

    def targets(self, y: Array) -> Array:
        return np.hstack([hazards.targets(clock) for hazards, clock in self._readings(y)])

    def contrasts(self, y: Array) -> Array:
        return self.targets(y)

    def from_estimates(self, estimates: Values) -> Values:
        return self.from_predictor(estimates)

    def from_predictor(self, predictor: Values) -> Values:
        """Part the levels and any trends, so that the stacker can keep one without the others."""
        apart = np.eye(predictor.shape[1], self.n_predictors, dtype=predictor.dtype)
        return with_axis(predictor, -1) * apart

    def link(self, predictor: Values, intercept: Array) -> Values:
        scores = [
            hazards.link(part(predictor, np.s_[..., k :: self.n_causes]), intercept[..., periods])
            for k, (hazards, periods) in enumerate(zip(self.parts, self._periods, strict=True))
        ]
        return _side_by_side(scores)

    def log_partition(self, scores: Values) -> Values:
        return sum(hazards.log_partition(score) for hazards, score in self._scores(scores))

    def expected_statistics(self, scores: Array) -> Array:
        by_cause = [hazards.expected_statistics(score) for hazards, score in self._scores(scores)]
        return _side_by_side(by_cause)

    def mixture(self, log_weight: Values, scores: Values) -> Values:
        by_cause = [hazards.mixture(log_weight, score) for hazards, score in self._scores(scores)]
        return _side_by_side(by_cause)

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        pairs = zip(self._scores(scores), self._readings(y), strict=True)
        return sum(
            hazards.log_loss(score, clock, smoothing) for (hazards, score), (_, clock) in pairs
        )

    def objective(self, y: Array, weights: Array, smoothing: float = 0.0) -> Objective:
        objectives = [
            hazards.objective(clock, weights, smoothing) for hazards, clock in self._readings(y)
        ]

        def misfit(predictor: Array, intercept: Array) -> Misfit:
            by_cause = [
                objective(predictor[:, k :: self.n_causes], intercept[self._periods[k]])
                for k, objective in enumerate(objectives)
            ]
            slopes = np.stack([cause.slopes for cause in by_cause], axis=2).reshape(predictor.shape)
            intercept_slopes = np.concatenate([cause.intercept_slopes for cause in by_cause])
            return Misfit(sum(cause.loss for cause in by_cause), slopes, intercept_slopes)

        return misfit

    def predict(self, scores: Values) -> Values:
        """Return the risk: the log of the cause's subdistribution hazard over the overall one.

        That hazard is -log(1 - incidence), as in the model of Fine and Gray (1999). The risk is a
        mean over times that part the cause's events evenly.
        """
        risk = self._log_subdistribution(scores) - self._overall_log_subdistribution
        return risk + 0.0  # without a negative zero

    def curves(self, scores: Array, times: Array) -> Array:
        return 1 - self.incidences(scores, times).sum(axis=1)

    def incidences(self, scores: Array, times: Array) -> Array:
        n_steps = np.searchsorted(self._steps, times, "right")
        runs = row_chunks(len(scores), self.n_causes * len(self._steps))
        return np.concatenate([self._by_step(scores[rows])[..., n_steps] for rows in runs])

    def median(self, scores: Array) -> Array:
        medians = []
        for rows in row_chunks(len(scores), self.n_causes * len(self._steps)):
            n_steps = np.sum(self._by_step(scores[rows]).sum(axis=1)[:, 1:] < 0.5 - 1e-9, axis=1)
            medians.append(np.append(self._steps, np.nan)[n_steps])
        return np.concatenate(medians)

    def recalibrated(self, scores: Values, weights: Values) -> Values:
        by_cause = [
            hazards.recalibrated(score, part(weights, np.s_[k :: self.n_causes]))
            for k, (hazards, score) in enumerate(self._scores(scores))
        ]
        return _side_by_side(by_cause)

    @property
    def _position(self) -> int:
        """The place of the cause of interest among the causes."""
        return self.causes.tolist().index(self.cause)

    @cached_property
    def _periods(self) -> list[slice]:
        """Where each cause's intercepts lie."""
        return _runs([hazards.n_intercepts for hazards in self.parts])

    @cached_property
    def _steps(self) -> Array:
        return np.unique(np.concatenate([hazards.times for hazards in self.parts]))

    def _readings(self, y: Array) -> Iterator[tuple[Hazards, Array]]:
        """Yield each cause's hazards, with the readings of its clock."""
        return ((hazards, y[:, 2 * k : 2 * k + 2]) for k, hazards in enumerate(self.parts))

    def _scores(self, scores: Values) -> Iterator[tuple[Hazards, Values]]:
        """Yield each cause's hazards, with its part of the scores."""
        runs = _runs([hazards.n_scores for hazards in self.parts])
        for hazards, run in zip(self.parts, runs, strict=True):
            yield hazards, part(scores, np.s_[..., run])

    def _cumulative(self, scores: Values, times: Array) -> list[Values]:
        """Return each cause's (..., times) cumulative hazard."""
        return [hazards.cumulative(score, times) for hazards, score in self._scores(scores)]

    def _by_step(self, scores: Array) -> Array:
        """Return (n, K, 1 + steps) the incidences, from before the first step."""
        cumulative = self._cumulative(scores, self._steps)
        chances = -np.expm1(-np.diff(np.stack(cumulative, axis=1), prepend=0))
        chances /= chances.sum(axis=1, keepdims=True).clip(min=1)  # of tied causes, for a few rows
        free = np.cumprod((1 - chances.sum(axis=1, keepdims=True)).clip(min=0), axis=2)
        chances[..., 1:] *= free[..., :-1]
        return np.pad(np.cumsum(chances, axis=2), ((0, 0), (0, 0), (1, 0)))

    def _log_subdistribution(self, scores: Values) -> Values:
        """Return the mean log subdistribution hazard of the cause, at a few times.

        Between those times, the causes share each fall of the curve by their hazards.
        """
        times = self.parts[self._position].quantiles(RISK_TIMES)
        differences = np.eye(len(times)) - np.eye(len(times), k=1)
        cumulative = self._cumulative(scores, times)
        of_cause = anp.matmul(cumulative[self._position], cast(differences, cumulative[0]))
        total = anp.matmul(sum(cumulative), cast(differences, of_cause))
        rises = anp.exp(total - sum(cumulative)) * -anp.expm1(-total) * of_cause / (total + TINY)
        incidence = anp.clip(anp.cumsum(rises, scores.ndim - 1), TINY, 1 - 1e-7)
        return anp.mean(anp.log(-anp.log1p(-incidence)), -1)

    @cached_property
    def _overall_log_subdistribution(self) -> float:
        return float(self._log_subdistribution(np.zeros((1, self.n_scores)))[0])


def _runs(sizes: Sequence[int]) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]


def _side_by_side(blocks: Sequence[Values]) -> Values:
    return anp.concatenate(blocks, blocks[0].ndim - 1)
