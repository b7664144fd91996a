"""The regressions of an outcome on its predictions, by which calibration is measured.

Each returns (n,) pseudo-values of one coefficient: the estimate, plus each row's influence on it.
They give the sandwich estimate of its standard error, and are NaN if it has no finite estimate.
statsmodels has these models too, but takes too long over every rival and subgroup.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from manyview.data.matrices import Array
from manyview.fitting.panel.likelihoods import RiskSets

MAX_STEPS = 200
TOLERANCE = 1e-7
LEAST_INFORMATION = 1e-8  # with less, the predictor is constant, or tells the outcomes quite apart
LONGEST_STEP = 2.0  # a longer one may land where the loss is flat


@dataclass(frozen=True)
class Fit:
    """At some coefficients: the `loss`, each row's (n, k) `scores`, and the (k, k) information."""

    loss: float
    scores: Array
    information: Array


Family = Callable[[Array, Array], tuple[float, Array, Array]]


def logistic(predictor: Array, outcome: Array) -> tuple[float, Array, Array]:
    """Return the log loss, and each row's score and information for its linear predictor."""
    mean = special.expit(predictor)
    loss = np.sum(np.logaddexp(0, predictor) - outcome * predictor)
    return float(loss), outcome - mean, mean * (1 - mean)


def complementary_log_log(predictor: Array, outcome: Array) -> tuple[float, Array, Array]:
    """Return the squared loss of pseudo-values, and each row's score and information.

    Pseudo-values may lie outside 0 and 1, where a log loss has no meaning.
    """
    hazard = np.exp(predictor.clip(max=30))
    residuals = outcome + np.expm1(-hazard)
    slopes = hazard * np.exp(-hazard)
    return float(residuals @ residuals / 2), residuals * slopes, slopes**2


def intercept_by_row(family: Family, predictor: Array, outcome: Array) -> Array:
    """Fit an intercept alone, with the predictor as an offset."""
    return _linear_model(family, np.ones((len(predictor), 1)), predictor, outcome)


def slope_by_row(family: Family, predictor: Array, outcome: Array) -> Array:
    """Fit an intercept and a slope."""
    design = np.column_stack([np.ones(len(predictor)), predictor - predictor.mean()])
    return _linear_model(family, design, np.zeros(len(predictor)), outcome)


def _linear_model(family: Family, design: Array, offset: Array, outcome: Array) -> Array:
    def fit_at(coefficients: Array) -> Fit:
        loss, scores, information = family(offset + design @ coefficients, outcome)
        return Fit(loss, scores[:, None] * design, design.T @ (information[:, None] * design))

    return _last_coefficient(fit_at, design.shape[1])


def cox_slope_by_row(predictor: Array, time: Array, event: Array) -> Array:
    """Fit a Cox model of one predictor, with Efron's rule for ties."""
    x = predictor - predictor.mean()
    powers = np.vander(x, 3, increasing=True)  # 1, x and x²
    sets = RiskSets.of(time, event, np.zeros_like(event), np.ones(len(time)))
    n_tied = np.bincount(sets.event_steps)

    def fit_at(slope: Array) -> Fit:
        log_hazard = (slope * x).clip(-200, 200)
        hazard = np.exp(log_hazard)
        total, total_of_x, total_of_squares = sets.totals(hazard[:, None] * powers).T
        mean = total_of_x / total  # among those at risk at each event
        variance = total_of_squares / total - mean**2
        mean_of_ties = (sets.by_time(mean) / n_tied)[sets.event_steps]
        observed = np.zeros(len(x))
        observed[sets.events] = x[sets.events] - mean_of_ties
        expected = hazard * (x * sets.exposures(1 / total) - sets.exposures(mean / total))
        loss = np.log(total).sum() - log_hazard[event].sum()
        return Fit(loss, (observed - expected)[:, None], np.atleast_2d(variance.sum()))

    return _last_coefficient(fit_at, 1)


def _last_coefficient(fit_at: Callable[[Array], Fit], n_coefficients: int) -> Array:
    """Minimise a loss by Newton's method, with any step halved until it does no harm."""
    coefficients = np.zeros(n_coefficients)
    fit = fit_at(coefficients)
    for _ in range(MAX_STEPS):
        if np.linalg.eigvalsh(fit.information)[0] < LEAST_INFORMATION:
            break
        influence = np.linalg.solve(fit.information, fit.scores.T)
        step = influence.sum(axis=1)
        if np.abs(step).max() < TOLERANCE:
            return coefficients[-1] + len(fit.scores) * influence[-1]
        step /= max(np.abs(step).max() / LONGEST_STEP, 1)
        highest_loss = fit.loss + 1e-12 * abs(fit.loss)
        while (fit := fit_at(coefficients + step)).loss > highest_loss:
            step /= 2
        coefficients += step
    return np.full(len(fit.scores), np.nan)
