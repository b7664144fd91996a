"""The simple and the trivial model of survival.

`y` has the fields `time` and `event`, which is a status as in `censoring.py`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import optimize, sparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

from manyview.analysis.censoring import COMPETING, EVENT, aalen_johansen
from manyview.data.matrices import Array, Matrix, row_chunks
from manyview.fitting.panel.likelihoods import Cox, RiskSets

PENALTIES = np.logspace(5, 0, 6)
N_FOLDS = 3
MAX_STEPS = 100
MAX_PERIODS = 500  # over which competing hazards are combined
MAX_LOG_HAZARD = 30  # the event is then certain, and the hazard still finite


class AnyTable(BaseEstimator):
    """An estimator that takes sparse input as well as dense."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class AalenJohansen(AnyTable):
    """The same risk and curve for every sample: without competing events, Kaplan and Meier's."""

    def fit(self, X: Any, y: Array) -> Self:
        self.y_ = y
        return self

    def predict(self, X: Any) -> Array:
        return np.zeros(X.shape[0])

    def predict_event_risk(self, X: Any, times: Array) -> Array:
        curve = aalen_johansen(self.y_["time"], self.y_["event"], times)
        return np.tile(curve, (X.shape[0], 1))


class BreslowCox(Cox):
    """The partial likelihood with Breslow's rule: all who are tied at a time are at risk at it."""

    @classmethod
    def of(cls, time: Array, event: Array) -> Self:
        is_competing = np.zeros(len(time))
        return cls(np.column_stack([time, event, is_competing]), np.ones(len(time)))

    @cached_property
    def sets(self) -> RiskSets:
        efron = super().sets
        return replace(efron, fractions=np.zeros_like(efron.fractions))


@dataclass(frozen=True)
class CauseHazard:
    """A Cox model of one cause: its `weights`, and the log cumulative hazard at its `times`."""

    weights: Array
    times: Array
    log_baseline: Array

    @classmethod
    def fit(cls, X: Matrix, time: Array, event: Array) -> Self:
        """Fit rows that are in the order of their times."""
        likelihood = BreslowCox.of(time, event)
        weights = cox_weights(X, likelihood, _best_penalty(X, likelihood, event))
        times = np.unique(time[event])
        baseline = likelihood.cumulative_hazard((X @ weights)[:, None], times)
        return cls(weights, times, np.log(baseline))

    def cumulative(self, X: Matrix, times: Array) -> Array:
        """Return (n, times) each row's cumulative hazard."""
        reached = np.searchsorted(self.times, times, "right")
        log_hazard = (X @ self.weights)[:, None] + np.append(-np.inf, self.log_baseline)[reached]
        return np.exp(log_hazard.clip(max=MAX_LOG_HAZARD))


class RidgeCox(AnyTable):
    """Proportional hazards (Cox, 1972) on standardised features, with Breslow's rule for ties.

    The L2 penalty is lowered for as long as the partial likelihood of held-out rows rises.
    statsmodels' penalised Cox model takes one feature at a time, which is too slow for omics.

    Competing events have a model of their own, and the two are combined into the incidence.
    """

    def fit(self, X: Any, y: Array) -> Self:
        self.scaler_ = StandardScaler(with_mean=not sparse.issparse(X))
        self.scaler_.set_output(transform="default")
        order = np.argsort(y["time"], kind="stable")
        X = self.scaler_.fit_transform(X)[order]
        time = y["time"][order]
        status = y["event"][order]
        self.hazard_ = CauseHazard.fit(X, time, status == EVENT)
        self.competing_ = None
        if np.any(status == COMPETING):
            self.competing_ = CauseHazard.fit(X, time, status == COMPETING)
        levels = np.linspace(0, 1, MAX_PERIODS)
        self.period_ends_ = np.unique(np.quantile(time[status > 0], levels, method="nearest"))
        self.median_time_ = np.median(time[status == EVENT])
        return self

    def predict(self, X: Any) -> Array:
        """Return the log hazard ratio; with competing events, the incidence at the median event."""
        if self.competing_ is None:
            return self.scaler_.transform(X) @ self.hazard_.weights
        return self.predict_event_risk(X, np.array([self.median_time_]))[:, 0]

    def predict_event_risk(self, X: Any, times: Array) -> Array:
        X = self.scaler_.transform(X)
        if self.competing_ is None:
            return -np.expm1(-self.hazard_.cumulative(X, times))
        ends = np.union1d(self.period_ends_, times)
        parts = []
        for rows in row_chunks(X.shape[0], len(ends)):
            of_interest = self.hazard_.cumulative(X[rows], ends)
            competing = self.competing_.cumulative(X[rows], ends)
            parts.append(_incidence(of_interest, competing)[:, np.searchsorted(ends, times)])
        return np.vstack(parts)


def _incidence(of_interest: Array, competing: Array) -> Array:
    """Return (n, periods) the incidence, from two causes' cumulative hazards at each period's end.

    The events of a period are shared between the causes as their hazards in it are.
    """
    total = of_interest + competing
    events = -np.diff(np.exp(-total), prepend=1)
    steps = np.diff(total, prepend=0)
    steps_of_interest = np.diff(of_interest, prepend=0)
    shares = np.divide(steps_of_interest, steps, out=np.zeros_like(steps), where=steps > 0)
    return np.cumsum(events * shares, axis=1)


def cox_weights(X: Matrix, likelihood: Cox, penalty: float) -> Array:
    """Maximise the penalised partial likelihood by L-BFGS, which needs no (d, d) Hessian."""

    def objective(weights: Array) -> tuple[float, Array]:
        expansion = likelihood.at((X @ weights)[:, None])
        loss = expansion.loss + penalty * float(weights @ weights) / 2
        return loss, X.T @ expansion.slopes[:, 0] + penalty * weights

    start = np.zeros(X.shape[1])
    options = {"maxiter": MAX_STEPS}
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x


def _best_penalty(X: Matrix, likelihood: Cox, event: Array) -> float:
    """Lower the penalty until the held-out loss rises. Each fold gets every third event."""
    folds = np.argsort(np.argsort(event, kind="stable")) % N_FOLDS
    splits = [
        (folds == fold, likelihood.take(folds != fold), likelihood.take(folds == fold))
        for fold in np.unique(folds)
    ]
    best = PENALTIES[0]
    least_loss = np.inf
    for penalty in PENALTIES:
        loss = 0.0
        for is_test, training, test in splits:
            weights = cox_weights(X[~is_test], training, penalty)
            loss += test.at((X[is_test] @ weights)[:, None]).loss
        if loss >= least_loss:
            break
        best = penalty
        least_loss = loss
    return best
