"""Thresholds that guarantee a coverage or an error rate, from the scores of held-out rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from manyview.data.matrices import Array

N_STEPS = 40  # thresholds are tested at each 2.5% of the rows; finer steps would stop by chance
GROWTHS = 1.25 ** np.arange(1, 32)  # times the rows, which are tried in turn: up to a thousand
NO_WEIGHT = 1e-300  # stands for a total of 0, by which nothing can be divided


@dataclass(frozen=True)
class Population:
    """Held-out rows, weighted to stand for some population. Only subjects are independent."""

    weights: Array
    subjects: Array

    @classmethod
    def of(cls, subjects: Array) -> Self:
        """Weight the rows so that each subject counts once, however many rows it has."""
        return cls(1 / np.bincount(subjects)[subjects], subjects)

    def weighted(self, factor: Array) -> Self:
        """Return the rows with their weights multiplied. A mask leaves some of them out."""
        return type(self)(self.weights * factor, self.subjects)

    @property
    def size(self) -> float:
        """The effective number of independent rows, (Σ w)² / Σ w² over subjects (Kish, 1965)."""
        totals = np.bincount(self.subjects, self.weights)
        return float(totals.sum() ** 2 / max(np.square(totals).sum(), NO_WEIGHT))

    def mean(self, values: Array) -> float:
        return float(self.weights @ values / max(self.weights.sum(), NO_WEIGHT))


def conformal_quantile(nonconformity: Array, population: Population, coverage: float) -> float:
    """Return the weighted quantile at coverage · (n + 1) / n, or infinity if that is above 1.

    A new, exchangeable row's value is no larger with a probability of at least `coverage` (Vovk et
    al., 2005). With several rows to a subject, n counts the subjects (Lee et al., 2023).
    """
    order = np.argsort(nonconformity)
    size = population.size
    reached = np.cumsum(population.weights[order]) / max(population.weights.sum(), NO_WEIGHT) * size
    rank = np.searchsorted(reached, coverage * (size + 1) - 1e-7)
    return float(nonconformity[order[rank]]) if rank < len(order) else np.inf


@dataclass(frozen=True)
class RiskCurve:
    """The held-out rows that are accepted, and their errors, at ever lower thresholds.

    Attributes:
        thresholds: of confidence, from the highest down.
        sizes: the effective number of accepted rows.
        errors: the share of them that are wrong.
        expected: the share that their confidence foretells, which owes nothing to their labels.
    """

    thresholds: Array
    sizes: Array
    errors: Array
    expected: Array

    @classmethod
    def of(cls, confidence: Array, wrong: Array, population: Population) -> Self:
        """Trace the curve, from the held-out rows' confidence and whether each is wrong."""
        levels = np.linspace(0, 1, N_STEPS, endpoint=False)
        thresholds = np.unique(np.quantile(confidence, levels, method="lower"))[::-1]
        accepted = [population.weighted(confidence >= threshold) for threshold in thresholds]
        sizes = np.array([rows.size for rows in accepted])
        errors = np.array([rows.mean(wrong) for rows in accepted])
        expected = np.array([rows.mean(1 - confidence) for rows in accepted])
        return cls(thresholds, sizes, errors, expected)

    def certify(self, max_error: float, risk: float) -> float:
        """Return the lowest threshold whose error is shown to be at most `max_error`; or infinity.

        This is fixed-sequence testing, as in Learn then Test (Angelopoulos et al., 2021): exact
        binomial tests, from one threshold downwards, until the first that fails. So the chance of
        certifying a threshold with a higher error is at most `risk`, however many are tried. The
        sequence starts where the confidences alone make a pass the likeliest.
        """
        start = int(_p_values(self.sizes, self.expected, max_error).argmin())
        passes = _p_values(self.sizes, self.errors, max_error)[start:] <= risk
        n_passed = int(np.append(passes, False).argmin())
        return float(self.thresholds[start + n_passed - 1]) if n_passed else math.inf

    def supported_error(self, risk: float) -> float | None:
        """Return the least error that can be certified, in steps of 1% up to a half; or None."""
        for percent in range(1, 51):
            if self.certify(percent / 100, risk) < math.inf:
                return percent / 100
        return None

    def growth_needed(self, max_error: float, risk: float) -> float | None:
        """Return how many times as many rows like these would certify `max_error`; or None."""
        errors = (self.errors + self.expected) / 2
        passes = (_p_values(GROWTHS[:, None] * self.sizes, errors, max_error) <= risk).any(axis=1)
        return float(GROWTHS[passes.argmax()]) if passes.any() else None


def rows_for_coverage(coverage: float) -> int:
    """Return the fewest held-out rows with which the conformal quantile is finite."""
    return math.ceil(coverage / (1 - coverage) - 1e-6)


def rows_for_error(max_error: float, risk: float) -> int:
    """Return the fewest held-out rows that can certify `max_error`, if none of them is wrong."""
    return math.ceil(math.log(risk) / math.log(1 - max_error))


def _p_values(sizes: Array, errors: Array, max_error: float) -> Array:
    """Return the binomial P(so few errors) at a rate of `max_error`, for fractional counts too."""
    return special.betainc((sizes * (1 - errors)).clip(1e-12), sizes * errors + 1, 1 - max_error)
