"""Fitting a panel to another population by changing its formula, which so remains the model."""

from dataclasses import replace

import numpy as np
from scipy import special

from manyview.data.matrices import Array
from manyview.engine.engine import FormulaPredictor
from manyview.engine.opinion import OpinionHead, ProbabilityMap
from manyview.engine.survival import SurvivalHead
from manyview.fitting.panel.baseline import partial_likelihood, refit_baseline
from manyview.fitting.panel.regressions import sum_of_classes
from manyview.fitting.panel.rounding import with_coefficients
from manyview.fitting.panel.search import LEAST_SUM
from manyview.fitting.recalibration import SLOPE_PENALTY
from manyview.outcomes.classes import Classes
from manyview.outcomes.proportional import ProportionalHazards
from manyview.outcomes.survival import SurvivalTarget


def with_probability_map(
    predictor: FormulaPredictor[OpinionHead], mapping: ProbabilityMap
) -> FormulaPredictor[OpinionHead]:
    """Return the panel whose probabilities are this one's under the map."""
    old, outcome = predictor.formula, predictor.outcome
    assert isinstance(outcome, Classes)
    coefficients = np.exp(mapping.log_slope) * old.coefficients
    formula = with_coefficients(old, coefficients, mapping.of_logarithms(old.at_fills[0]), 1.0)
    log_base_rate = special.log_softmax(mapping.of_logarithms(np.log(predictor.head.base_rate)))
    outcome = replace(outcome, log_base_rate=log_base_rate)
    return replace(
        predictor,
        formula=formula,
        fusion=sum_of_classes(formula, predictor.fusion.subsets, outcome),
        head=replace(predictor.head, base_rate=np.exp(log_base_rate)),
    )


def with_slope(
    predictor: FormulaPredictor[SurvivalHead], target: SurvivalTarget, risk: Array
) -> FormulaPredictor[SurvivalHead]:
    """Return the panel times its calibration slope among some rows, of (n, 1) log hazard ratios."""
    likelihood = partial_likelihood(target)
    penalty = np.array([2 * SLOPE_PENALTY])
    excess = likelihood.maximise(risk, penalty, np.zeros((1, 1)), offset=risk)[0].item()
    old = predictor.formula
    slope = max(1 + excess, LEAST_SUM)
    formula = with_coefficients(old, slope * old.coefficients, at_fills=np.zeros(1), unit=1.0)
    fusion = replace(predictor.fusion, offset=formula.at_fills)
    return replace(predictor, formula=formula, fusion=fusion)


def with_baseline(
    predictor: FormulaPredictor[SurvivalHead], target: SurvivalTarget, risk: Array
) -> FormulaPredictor[SurvivalHead]:
    """Return the panel with the baseline hazard of some rows, of (n, 1) log hazard ratios."""
    assert isinstance(predictor.outcome, ProportionalHazards)
    outcome = refit_baseline(predictor.outcome, predictor.head.follow_up, target, risk)
    return replace(predictor, fusion=replace(predictor.fusion, outcome=outcome))
