"""The simple and the trivial model of survival. `y` has the fields `event` and `time`."""

from typing import Any, Self

import numpy as np
from scipy import optimize, sparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

from manyview.data.matrices import Array
from manyview.outcomes.survival import kaplan_meier

PENALTIES = np.logspace(5, 0, 6)
N_FOLDS = 3
MAX_STEPS = 100


class AnyTable(BaseEstimator):
    """An estimator that takes sparse input as well as dense."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class KaplanMeier(AnyTable):
    """The same risk and the same curve for every sample."""

    def fit(self, X: Any, y: Array) -> Self:
        self.curve_ = kaplan_meier(y["time"], y["event"])
        return self

    def predict(self, X: Any) -> Array:
        return np.zeros(X.shape[0])

    def predict_survival(self, X: Any, times: Array) -> Array:
        return np.tile(self.curve_.evaluate(times), (X.shape[0], 1))


class RidgeCox(AnyTable):
    """Proportional hazards (Cox, 1972) on standardised features, with Breslow's rule for ties.

    The L2 penalty is lowered for as long as the partial likelihood of held-out rows rises.
    statsmodels' penalised Cox model takes one feature at a time, which is too slow for omics.
    """

    def fit(self, X: Any, y: Array) -> Self:
        self.scaler_ = StandardScaler(with_mean=not sparse.issparse(X))
        self.scaler_.set_output(transform="default")
        order = np.argsort(y["time"], kind="stable")
        X = self.scaler_.fit_transform(X)[order]
        y = y[order]
        self.weights_ = cox_weights(X, y, _best_penalty(X, y))
        self.times_ = y["time"]
        _, self.log_hazard_ = _log_hazard(X @ self.weights_, y)
        return self

    def predict(self, X: Any) -> Array:
        return self.scaler_.transform(X) @ self.weights_

    def predict_survival(self, X: Any, times: Array) -> Array:
        reached = np.searchsorted(self.times_, times, "right")
        log_hazard = self.predict(X)[:, None] + np.append(-np.inf, self.log_hazard_)[reached]
        return np.exp(-np.exp(log_hazard.clip(max=30)))


def cox_weights(X: Any, y: Array, penalty: float) -> Array:
    """Maximise the penalised partial likelihood, for rows in the order of their times."""

    def objective(weights: Array) -> tuple[float, Array]:
        loss, gradient = _partial_loss(X @ weights, y)
        return loss + penalty * float(weights @ weights) / 2, X.T @ gradient + penalty * weights

    start = np.zeros(X.shape[1])
    options = {"maxiter": MAX_STEPS}
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x


def _best_penalty(X: Any, y: Array) -> float:
    folds = np.argsort(np.argsort(y["event"], kind="stable")) % N_FOLDS
    best = PENALTIES[0]
    least_loss = np.inf
    for penalty in PENALTIES:
        loss = 0.0
        for fold in np.unique(folds):
            is_test = folds == fold
            weights = cox_weights(X[~is_test], y[~is_test], penalty)
            loss += _partial_loss(X[is_test] @ weights, y[is_test])[0]
        if loss >= least_loss:
            break
        best = penalty
        least_loss = loss
    return best


def _partial_loss(risk: Array, y: Array) -> tuple[float, Array]:
    """Return the negative log partial likelihood, and its gradient by the risks."""
    at_risk, log_hazard = _log_hazard(risk, y)
    return float(y["event"] @ (at_risk - risk)), np.exp(risk + log_hazard) - y["event"]


def _log_hazard(risk: Array, y: Array) -> tuple[Array, Array]:
    """Return log Σ exp(risk) over those at risk, and the log cumulative hazard, at each time."""
    time = y["time"]
    at_risk = np.logaddexp.accumulate(risk[::-1])[::-1][np.searchsorted(time, time)]
    steps = np.logaddexp.accumulate(np.where(y["event"], -at_risk, -np.inf))
    return at_risk, steps[np.searchsorted(time, time, "right") - 1]
