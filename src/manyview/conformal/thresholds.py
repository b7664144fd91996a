"""Thresholds that keep a promise, from the scores of held-out rows."""

import math

import numpy as np
from scipy import stats

from manyview.data.views import Array


def conformal_quantile(nonconformity: Array, coverage: float) -> float:
    """The ⌈(n + 1) · coverage⌉-th smallest value, or infinity if there are too few.

    A new, exchangeable row's value is no larger with at least that probability (Vovk et al., 2005).
    """
    rank = math.ceil((len(nonconformity) + 1) * coverage - 1e-9)
    return float(np.append(np.sort(nonconformity), np.inf)[rank - 1])


def acceptance_threshold(confidence: Array, wrong: Array, max_error: float, risk: float) -> float:
    """The lowest confidence at which the Clopper-Pearson bound on the error meets `max_error`."""
    order = np.argsort(-confidence, kind="stable")
    confidence, errors = confidence[order], np.cumsum(wrong[order])
    # The bound is at most `max_error` just where so few errors would be unlikely at that rate.
    holds = stats.binom.cdf(errors, np.arange(1, len(errors) + 1), max_error) <= risk
    holds &= np.diff(confidence, append=-1) < 0  # a threshold cannot part equal rows
    return float(confidence[holds][-1]) if holds.any() else math.inf


def rows_for_coverage(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-6)


def rows_for_error(max_error: float, risk: float) -> int:
    return math.ceil(math.log(risk) / math.log(1 - max_error))
