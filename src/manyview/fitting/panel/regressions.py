"""What differs between a logistic, a linear and a Cox panel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.formula import Formula, Sum
from manyview.fitting.panel.baseline import fit_baseline, partial_likelihood
from manyview.fitting.panel.likelihoods import Likelihood, Logistic, Normal
from manyview.outcomes.base import Target
from manyview.outcomes.classes import Classes, ClassTarget
from manyview.outcomes.numbers import Numbers, NumberTarget
from manyview.outcomes.survival import SurvivalTarget


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(ABC):
    """The likelihood of all the training rows. A formula is origin + unit · its predictor."""

    likelihood: Likelihood
    origin: float = 0.0
    unit: float = 1.0

    @staticmethod
    def of(target: Target) -> "Regression":
        """Return the regression for the kind of outcome."""
        weights = target.row_weights
        if isinstance(target, ClassTarget):
            likelihood = Logistic(target.values, weights, len(target.classes))
            return LogisticRegression(likelihood=likelihood, outcome=target.fit_outcome())
        if isinstance(target, NumberTarget):
            outcome = replace(target.fit_outcome(), floor=-np.inf)
            z = ((target.values - outcome.mean) / outcome.scale).clip(*outcome.limits)
            return LinearRegression(
                likelihood=Normal(z, weights),
                origin=outcome.mean,
                unit=outcome.scale,
                outcome=outcome,
            )
        assert isinstance(target, SurvivalTarget)
        return CoxRegression(likelihood=partial_likelihood(target), target=target)

    @abstractmethod
    def fusion(self, formula: Formula, reads: Array, fitted: Array, held_out: Array) -> Sum:
        """Return the sum over the (1, V) views that it `reads`, from the rows' predictors."""

    def relative(self, predictor: Array) -> Array:
        """Return (n, T) predictors as the outcome's link takes them: 0 where they say nothing."""
        return predictor


@dataclass(frozen=True, eq=False, kw_only=True)
class LogisticRegression(Regression):
    outcome: Classes

    def fusion(self, formula: Formula, reads: Array, fitted: Array, held_out: Array) -> Sum:
        return sum_of_classes(formula, reads, self.outcome)

    def relative(self, predictor: Array) -> Array:
        return predictor - self.outcome.log_base_rate


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearRegression(Regression):
    outcome: Numbers

    def fusion(self, formula: Formula, reads: Array, fitted: Array, held_out: Array) -> Sum:
        offset = (formula.at_fills - self.origin) / self.unit
        log_precision = -np.log(self.likelihood.at(held_out).dispersion)
        return Sum(
            outcome=self.outcome,
            subsets=reads,
            lacking=formula.lacking,
            unit=self.unit,
            offset=offset,
            needs_values=False,
            intercept=np.array([0, log_precision]),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxRegression(Regression):
    target: SurvivalTarget

    def fusion(self, formula: Formula, reads: Array, fitted: Array, held_out: Array) -> Sum:
        return Sum(
            outcome=fit_baseline(self.target, fitted),
            subsets=reads,
            lacking=formula.lacking,
            unit=1.0,
            offset=formula.at_fills,
            needs_values=False,
            intercept=np.zeros(1),
        )


def sum_of_classes(formula: Formula, reads: Array, outcome: Classes) -> Sum:
    """Return a logistic panel's sum, which gives a row without any value the base rate."""
    return Sum(
        outcome=outcome,
        subsets=reads,
        lacking=formula.lacking,
        unit=1.0,
        offset=formula.at_fills - outcome.log_base_rate,
        needs_values=True,
        intercept=np.zeros(outcome.n_scores),
    )
