"""The distribution of the time to an event under proportional hazards, as a formula has it."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, column, with_axis
from manyview.data.matrices import Array
from manyview.outcomes.base import Outcome
from manyview.outcomes.hazards import TimeOutcome

MAX_RISK = 600  # only keeps exp from overflowing: the event is then certain from the first step


@dataclass(frozen=True, eq=False)
class ProportionalHazards(Outcome, TimeOutcome):
    """F(t) = 1 - exp(-H(t) · exp(r)), for a score that is the log hazard ratio r (Cox, 1972).

    With competing events, F is the incidence of the `cause` (Fine and Gray, 1999). Those who do not
    have it by the last step share the other causes alike, whatever their features.

    `y` is (n, 2): H at the end of a row's time at risk, and whether it has the event. This is an
    exponential family only near r = 0, which serves to say how much a view may tell.

    Attributes:
        times: the distinct times of events, of any cause.
        cumulative: H from each of them on.
        shares: (causes, times) each other cause's incidence among those who never have `cause`.
        information: Fisher's, of one row about r, which is the share that have the event.
    """

    n_scores = 1

    times: Array
    cumulative: Array
    shares: Array
    causes: Array
    cause: int
    information: float

    @property
    def n_causes(self) -> int:
        return len(self.causes)

    def baseline(self, times: Array) -> tuple[Array, Array]:
        """Return H, and the (causes, times) `shares`, at any times."""
        return self._after(np.searchsorted(self.times, times, "right"))

    def encode(self, time: Array, event: Array) -> Array:
        is_event = event == self.cause if self.n_causes > 1 else event
        is_competing = (event > 0) & ~is_event
        return np.column_stack([self.baseline(np.where(is_competing, np.inf, time))[0], is_event])

    def strata(self, y: Values) -> Array:
        return y[:, 1].astype(np.int64)

    def from_estimates(self, estimates: Values) -> Values:
        return self.from_predictor(estimates)

    def from_predictor(self, predictor: Values) -> Values:
        return with_axis(predictor, 1)

    def link(self, predictor: Values, intercept: Values) -> Values:
        return predictor + intercept

    def log_partition(self, scores: Values) -> Values:
        return self.information * anp.square(column(scores, 0)) / 2

    def expected_statistics(self, scores: Array) -> Array:
        return self.information * scores

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        risk = column(scores, 0)
        return _hazard_ratio(risk) * y[:, 0] - risk * y[:, 1]

    def mixture(self, log_weight: Values, scores: Values) -> Values:
        return anp.sum(anp.exp(log_weight)[..., None] * scores, 1)

    def predict(self, scores: Values) -> Values:
        return column(scores, 0) + 0.0  # without a negative zero

    def curves(self, scores: Array, times: Array) -> Array:
        return 1 - self.incidences(scores, times).sum(axis=1)

    def incidences(self, scores: Array, times: Array) -> Array:
        return self._incidences(scores, np.searchsorted(self.times, times, "right")[None])

    def median(self, scores: Array) -> Array:
        """Return the median time, found by bisection among the steps; NaN if it is not reached."""
        low = np.zeros(len(scores), int)
        high = np.full(len(scores), len(self.times))
        while (low < high).any():
            middle = (low + high) // 2
            n_steps = np.minimum(middle + 1, len(self.times))[:, None]
            is_reached = self._incidences(scores, n_steps).sum(axis=(1, 2)) >= 0.5
            high = np.where(is_reached, middle, high)
            low = np.where(is_reached, low, np.minimum(middle + 1, high))
        return np.append(self.times, np.nan)[low]

    def recalibrated(self, scores: Values, weights: Values) -> Values:
        """Give r an offset and a slope. A trend would end the proportion."""
        return column(weights, 0) + anp.exp(column(weights, 1)) * scores

    def _after(self, n_steps: Array) -> tuple[Array, Array]:
        shares = np.pad(self.shares, ((0, 0), (1, 0)))
        return np.append(0, self.cumulative)[n_steps], shares[:, n_steps]

    def _incidences(self, scores: Array, n_steps: Array) -> Array:
        """Return (n, causes, m) the incidences after (n or 1, m) numbers of steps."""
        ratio = _hazard_ratio(scores)
        cumulative, shares = self._after(n_steps)
        never = np.exp(-self.cumulative[-1] * ratio)
        incidences = np.swapaxes(never * shares, 0, 1)
        incidences[:, self.causes.tolist().index(self.cause)] = -np.expm1(-cumulative * ratio)
        return incidences


def _hazard_ratio(risk: Array) -> Array:
    return np.exp(np.minimum(risk.astype(float), MAX_RISK))
