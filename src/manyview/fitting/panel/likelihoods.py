"""The likelihoods of logistic, linear and Cox regression, with what Newton's method needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array, row_chunks

MAX_STEPS, MAX_HALVINGS = 30, 20
TOLERANCE = 1e-2  # nats that a last step is expected to gain, after which far less is left
LEAST_DISPERSION = 1e-6  # of the outcome's variance, so that an exact fit keeps some penalty
LEAST_LOG_RATIO = -300.0  # of a hazard to the highest: no sum over those at risk is then 0


@dataclass(frozen=True)
class Expansion:
    """A weighted negative log likelihood, to second order around an (n, T) predictor.

    Attributes:
        slopes, curvatures: (n, T) its first and second derivatives by each entry.
        hessian: gives (T d, T d) that by the coefficients of (n, d) columns, output by output.
        dispersion: by which it must be divided to be in nats.
    """

    loss: float
    slopes: Array
    curvatures: Array
    hessian: Callable[[Array], Array]
    dispersion: float = 1.0


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """The likelihood of some rows' outcomes `y`, each of which counts by its weight."""

    y: Array
    weights: Array
    n_outputs: int = 1

    @abstractmethod
    def at(self, predictor: Array) -> Expansion:
        """Return the loss and its derivatives at an (n, T) predictor."""

    def take(self, rows: Array, factor: Array | float = 1.0) -> Self:
        """Return the likelihood of some of the rows, with their weights times a factor."""
        return replace(self, y=self.y[rows], weights=self.weights[rows] * factor)

    def maximise(
        self, x: Array, penalties: Array, start: Array, offset: Array | float = 0.0
    ) -> tuple[Array, Expansion]:
        """Return the (d, T) coefficients of (n, d) columns under (d,) ridge penalties.

        It takes Newton's steps from `start`, and halves any that would raise the loss. The
        expansion at the last coefficients comes back with them.
        """

        def penalised(coefficients: Array) -> tuple[float, Expansion]:
            expansion = self.at(offset + x @ coefficients)
            return expansion.loss + penalties @ np.square(coefficients).sum(axis=1) / 2, expansion

        ridge = np.diag(np.tile(penalties, self.n_outputs))
        coefficients = start
        loss, expansion = penalised(start)
        for _ in range(MAX_STEPS):
            gradient = (x.T @ expansion.slopes + penalties[:, None] * coefficients).T.ravel()
            direction = np.linalg.solve(expansion.hessian(x) + ridge, gradient)
            step = direction.reshape(self.n_outputs, -1).T
            for _ in range(MAX_HALVINGS):
                new_loss, new_expansion = penalised(coefficients - step)
                if new_loss <= loss:
                    break
                step = step / 2
            else:
                break
            coefficients, loss, expansion = coefficients - step, new_loss, new_expansion
            if gradient @ direction / 2 < TOLERANCE:
                break
        return coefficients, expansion


class Logistic(Likelihood):
    """The multinomial likelihood. `y` numbers the classes, each of which has an output."""

    def at(self, predictor: Array) -> Expansion:
        rows, weights = np.arange(len(self.y)), self.weights[:, None]
        log_p = predictor - np.logaddexp.reduce(predictor, axis=1, keepdims=True)
        probability = np.exp(log_p)
        expected = weights * probability
        slopes = expected.copy()
        slopes[rows, self.y] -= self.weights

        def hessian(x: Array) -> Array:
            size, width = x.shape[1], x.shape[1] * self.n_outputs
            total = np.zeros((width, width))
            for start, of_class in zip(range(0, width, size), expected.T, strict=True):
                total[start : start + size, start : start + size] = (x.T * of_class) @ x
            for run in row_chunks(len(x), width):
                rooted = np.sqrt(weights[run]) * probability[run]
                products = (rooted[:, :, None] * x[run, None]).reshape(-1, width)
                total -= products.T @ products
            return total

        loss = -float(self.weights @ log_p[rows, self.y])
        return Expansion(loss, slopes, expected * (1 - probability), hessian)


class Normal(Likelihood):
    """The likelihood of least squares. `y` is a standardised number."""

    def at(self, predictor: Array) -> Expansion:
        residuals = predictor[:, 0] - self.y
        squares = float(self.weights @ residuals**2)
        return Expansion(
            loss=squares / 2,
            slopes=(self.weights * residuals)[:, None],
            curvatures=self.weights[:, None],
            hessian=lambda x: (x.T * self.weights) @ x,
            dispersion=max(squares / self.weights.sum(), LEAST_DISPERSION),
        )


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Who is at risk at each of m distinct times of events.

    Attributes:
        n_steps: (n,) how many of the `times` each row is followed for.
        ends: (m + 1, n) marks the same.
        lingering: (n,) 1 / G just before a competing event, where G is the chance of being
            uncensored; 0 for other rows. Such a row stays at risk, with that weight times G.
        uncensored: (m,) G just before each time.
        events: the rows that have the event, in the order of their times.
        ties: (m, n) marks those of each time.
        fractions, event_weights: for each event, the share of its ties that comes before it in
            Efron's rule, and their mean weight.
    """

    times: Array
    n_steps: Array
    ends: sparse.csr_array
    lingering: Array
    uncensored: Array
    events: Array
    ties: sparse.csr_array
    fractions: Array
    event_weights: Array

    @classmethod
    def of(cls, time: Array, is_event: Array, is_competing: Array, weights: Array) -> Self:
        n_rows = len(time)
        events = np.flatnonzero(is_event)[np.argsort(time[is_event], kind="stable")]
        times, firsts, steps, counts = np.unique(
            time[events], return_index=True, return_inverse=True, return_counts=True
        )
        n_steps = np.searchsorted(times, time, "right")
        ends = sparse.csr_array(
            (np.ones(n_rows), (n_steps, np.arange(n_rows))), (len(times) + 1, n_rows)
        )
        ties = sparse.csr_array((np.ones(len(events)), (steps, events)), (len(times), n_rows))
        uncensored = uncensored_before(time, ~is_event & ~is_competing, weights)
        return cls(
            times=times,
            n_steps=n_steps,
            ends=ends,
            lingering=is_competing / uncensored,
            uncensored=uncensored[events[firsts]],
            events=events,
            ties=ties,
            fractions=(np.arange(len(events)) - firsts[steps]) / counts[steps],
            event_weights=(ties @ weights / counts)[steps],
        )

    @property
    def event_steps(self) -> Array:
        """The position of each event's time among the `times`."""
        return self.n_steps[self.events] - 1

    def totals(self, values: Array) -> Array:
        """Return (events, d) the sums of (n, d) values over those at risk at each event."""
        at_risk = np.cumsum((self.ends @ values)[::-1], axis=0)[::-1][1:]
        if self.lingering.any():
            earlier = np.cumsum(self.ends @ (self.lingering[:, None] * values), axis=0)[:-1]
            at_risk = at_risk + self.uncensored[:, None] * earlier
        steps = self.event_steps
        return at_risk[steps] - self.fractions[:, None] * (self.ties @ values)[steps]

    def by_time(self, of_events: Array) -> Array:
        """Return (m,) the sums of the events' values at each time."""
        return np.bincount(self.event_steps, of_events, len(self.times))

    def exposures(self, hazards: Array) -> Array:
        """Return (n,) the sum of the events' hazards to which each row is exposed."""
        by_time = self.by_time(hazards)
        followed = np.append(0, np.cumsum(by_time))
        later = np.append(np.cumsum((self.uncensored * by_time)[::-1])[::-1], 0)
        exposures = followed[self.n_steps] + self.lingering * later[self.n_steps]
        exposures[self.events] -= self.by_time(self.fractions * hazards)[self.event_steps]
        return exposures


class Cox(Likelihood):
    """The partial likelihood, with Efron's (1977) rule for ties.

    `y` is (n, 3): the time, whether it is that of the event, and whether of a competing one. Rows
    with a competing event stay at risk, as Fine and Gray (1999) weigh them.
    """

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets.of(self.y[:, 0], self.y[:, 1] > 0, self.y[:, 2] > 0, self.weights)

    def at(self, predictor: Array) -> Expansion:
        sets = self.sets
        risk, ratios, at_risk = self._at_risk(predictor)
        observed = self.weights * self.y[:, 1]
        expected = ratios * sets.exposures(sets.event_weights / at_risk)

        def hessian(x: Array) -> Array:
            means = sets.totals(ratios[:, None] * x) / at_risk[:, None]
            return (x.T * expected) @ x - (means.T * sets.event_weights) @ means

        loss = float(sets.event_weights @ np.log(at_risk) - observed @ risk)
        return Expansion(loss, (expected - observed)[:, None], expected[:, None], hessian)

    def cumulative_hazard(self, predictor: Array, times: Array) -> Array:
        """Return the baseline, for a predictor of 0, at some times."""
        _, _, at_risk = self._at_risk(predictor)
        rises = self.sets.by_time(self.sets.event_weights / at_risk) * np.exp(-predictor.max())
        return np.append(0, np.cumsum(rises))[np.searchsorted(self.sets.times, times, "right")]

    def _at_risk(self, predictor: Array) -> tuple[Array, Array, Array]:
        """Return the risks less the highest, the weighted ratios, and their sum at each event."""
        risk = (predictor[:, 0] - predictor.max()).clip(min=LEAST_LOG_RATIO)
        ratios = self.weights * np.exp(risk)
        return risk, ratios, self.sets.totals(ratios[:, None])[:, 0]


def uncensored_before(time: Array, is_censored: Array, weights: Array) -> Array:
    """Return (n,) Kaplan and Meier's chance of no censoring before each row's time.

    An event that is tied with a censoring comes first.
    """
    steps = np.unique(time, return_inverse=True)[1]
    censored = np.bincount(steps, weights * is_censored)
    later = np.append(np.cumsum(np.bincount(steps, weights)[::-1])[::-1][1:], 0)
    staying = later[:-1] / (later + censored)[:-1]
    return np.append(1, np.cumprod(staying))[steps]
