"""Thresholds that keep a promise, from the scores of held-out rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from manyview.data.matrices import Array

N_STEPS = 40  # thresholds are tested at each 2.5% of the rows; finer steps would stop by chance


@dataclass(frozen=True)
class Population:
    """Held-out rows, weighted to stand for some population. Only subjects are independent."""

    weights: Array
    subjects: Array

    @classmethod
    def of(cls, subjects: Array) -> Self:
        """Each subject counts once, however many rows it has."""
        return cls(1 / np.bincount(subjects)[subjects], subjects)

    def weighted(self, factor: Array) -> Self:
        return type(self)(self.weights * factor, self.subjects)

    @property
    def size(self) -> float:
        """The effective number of independent rows, (Σ w)² / Σ w² over subjects (Kish, 1965)."""
        totals = np.bincount(self.subjects, self.weights)
        return float(totals.sum() ** 2 / max(np.square(totals).sum(), 1e-300))

    def mean(self, values: Array) -> float:
        return float(self.weights @ values / max(self.weights.sum(), 1e-300))


def conformal_quantile(nonconformity: Array, population: Population, coverage: float) -> float:
    """The weighted quantile at coverage · (n + 1) / n, or infinity if that is above 1.

    A new, exchangeable row's value is no larger with a probability of at least `coverage` (Vovk et
    al., 2005). With several rows to a subject, n counts the subjects (Lee et al., 2023).
    """
    order, size = np.argsort(nonconformity), population.size
    reached = np.cumsum(population.weights[order]) / max(population.weights.sum(), 1e-300) * size
    rank = np.searchsorted(reached, coverage * (size + 1) - 1e-7)
    return float(np.append(nonconformity[order], np.inf)[rank])


@dataclass(frozen=True)
class RiskCurve:
    """For ever lower thresholds of confidence: what is accepted among held-out rows.

    Attributes:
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
        levels = np.linspace(0, 1, N_STEPS, endpoint=False)
        thresholds = np.unique(np.quantile(confidence, levels, method="lower"))[::-1]
        accepted = [population.weighted(confidence >= threshold) for threshold in thresholds]
        figures = [(each.size, each.mean(wrong), each.mean(1 - confidence)) for each in accepted]
        return cls(thresholds, *np.array(figures).T)

    def certify(self, max_error: float, risk: float) -> float:
        """The lowest threshold whose error is shown to be at most `max_error`; or infinity.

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
        """The least error in whole percent, up to a half, that can be certified."""
        return next((e / 100 for e in range(1, 51) if self.certify(e / 100, risk) < math.inf), None)

    def growth_needed(self, max_error: float, risk: float) -> float | None:
        """How many times as many rows would certify `max_error`, if they fared as these do."""
        errors = (self.errors + self.expected) / 2
        factors = 1.25 ** np.arange(1, 32)
        passes = (_p_values(factors[:, None] * self.sizes, errors, max_error) <= risk).any(axis=1)
        return float(factors[passes.argmax()]) if passes.any() else None


def rows_for_coverage(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-6)


def rows_for_error(max_error: float, risk: float) -> int:
    return math.ceil(math.log(risk) / math.log(1 - max_error))


def _p_values(sizes: Array, errors: Array, max_error: float) -> Array:
    """P(so few errors) at a rate of `max_error`: the binomial tail, for fractional counts too."""
    return special.betainc((sizes * (1 - errors)).clip(1e-12), sizes * errors + 1, 1 - max_error)
