"""How far a score could be off, and whether two scores differ. Only subjects are independent."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd
from scipy import special, stats

from manyview.data.matrices import Array

SIGNIFICANT = 0.05
Z_95 = 1.96
NO_ERROR = 1e-9  # all that rounding leaves of none
RESAMPLES = 200
MAX_RESAMPLED_ROWS = 2000
FLIPS = 9999
MAX_FLIPPED = 1000  # the sum over more subjects is as good as normal

Estimate: TypeAlias = tuple[float, float]  # a value, and its standard error
Interval: TypeAlias = tuple[float, float]


def count_subjects(subjects: Array) -> int:
    return int(np.count_nonzero(np.bincount(subjects)))


def mean_and_error(values: Array, subjects: Array) -> Estimate:
    """Return the mean of the values that are not NaN, and its cluster-robust standard error."""
    is_known = ~np.isnan(values)
    values = values[is_known]
    subjects = subjects[is_known]
    if not len(values):
        return np.nan, np.nan
    if np.isinf(values).any():
        return np.inf, np.nan
    mean = float(values.mean())
    n_subjects = count_subjects(subjects)
    squares = np.square(np.bincount(subjects, values - mean)).sum()
    return mean, float((squares * n_subjects / max(n_subjects - 1, 1)) ** 0.5 / len(values))


def ratio_and_error(numerator: Array, denominator: Array, subjects: Array) -> Estimate:
    """Return the ratio of two means, and its standard error by the delta method."""
    scale = denominator.mean()
    if not scale > 0:
        return np.nan, np.nan
    ratio = float(numerator.mean() / scale)
    _, error = mean_and_error((numerator - ratio * denominator) / scale, subjects)
    return ratio, error


def join_pseudo_values(by_fold: Sequence[Array], leverage: Array) -> Array:
    """Join the folds' pseudo-values of a metric that compares rows, centred on its overall value.

    A row's pseudo-value is A + k (w - A), for its fold's value A, its own share of wins w, and its
    `leverage` k. Centred on A, the only case in a fold would show no variance at all, and tests
    with few cases would be far too bold. So A is replaced by the mean over all folds, which stays
    as it was.
    """
    values = np.concatenate(by_fold)
    if np.isnan(values).all():
        return values
    fold_values = np.concatenate([np.full(len(fold), fold.mean()) for fold in by_fold])
    return values + (leverage - 1) * (fold_values - np.nanmean(values))


class Columns(Protocol):
    """Some rows, by column."""

    def __getitem__(self, name: str) -> Array: ...


@dataclass(frozen=True)
class Resample:
    """Some `rows` of a table. A DataFrame is slower, as it takes them in every column."""

    columns: Mapping[str, Array]
    rows: Array

    def __getitem__(self, name: str) -> Array:
        return self.columns[name][self.rows]


def bootstrap(
    summary: Callable[[Columns], float], held_out: pd.DataFrame, rng: np.random.Generator
) -> Estimate:
    """Return a summary of held-out rows, and its standard error by resampling their subjects.

    Large data is resampled in part, and the error scaled down to the whole.
    """
    columns = {name: column.to_numpy() for name, column in held_out.items()}
    members = list(held_out.groupby("subject").indices.values())
    size = max(round(min(1, MAX_RESAMPLED_ROWS / len(held_out)) * len(members)), 1)
    draws = [
        summary(Resample(columns, np.concatenate([members[s] for s in picked.tolist()])))
        for picked in rng.integers(len(members), size=(RESAMPLES, size))
    ]
    value = summary(columns)
    if math.isnan(value):
        return value, value
    return value, pd.Series(draws).std() * (size / len(members)) ** 0.5


def wilson_interval(share: float, error: float, n_subjects: float) -> Interval:
    """Return Wilson's 95% interval, for as many independent samples as the error implies."""
    if math.isnan(share):
        return share, share
    share = min(max(round(share, 12), 0), 1)
    if error <= NO_ERROR and 0 < share < 1:
        return share, share
    size = max(share * (1 - share) / error**2 if error > NO_ERROR else n_subjects, 1)
    pull = Z_95**2 / size
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(max(centre - margin, 0), share), max(min(centre + margin, 1), share)


def symmetric_interval(value: float, error: float, n_subjects: int) -> Interval:
    """Return the 95% interval by Student's t."""
    margin = float(special.stdtrit(max(n_subjects - 1, 1), 0.975)) * error
    return value - margin, value + margin


def log_interval(value: float, error: float, n_subjects: int) -> Interval:
    """Return the 95% interval of a positive quantity, which is symmetric in its logarithm."""
    if not 0 < value < math.inf:
        return math.nan, math.nan
    low, high = symmetric_interval(math.log(value), error / value, n_subjects)
    return math.exp(low), math.exp(min(high, 700))


def no_interval(value: float, error: float, n_subjects: int) -> Interval:
    """For a mean of absolute gaps, which chance alone raises: no interval about it would hold."""
    return math.nan, math.nan


def paired_test(differences: Array, subjects: Array, rng: np.random.Generator) -> float:
    """Return the two-sided p-value that two models score alike, by flipping each subject's sign.

    For right and wrong answers on one row of each subject, this is McNemar's exact test.
    """
    totals = np.bincount(subjects, np.nan_to_num(differences))
    totals = totals[np.abs(totals) > 1e-12]
    if len(totals) < 2:
        return 1.0
    if np.ptp(np.abs(totals)) < 1e-12:
        return float(stats.binomtest(int(np.sum(totals > 0)), len(totals)).pvalue)
    if len(totals) > MAX_FLIPPED:
        return float(2 * stats.norm.sf(abs(totals.sum()) / np.linalg.norm(totals)))
    if 2 ** len(totals) <= FLIPS:
        flips = np.arange(1, 2 ** len(totals))[:, None] >> np.arange(len(totals)) & 1
    else:
        flips = rng.integers(2, size=(FLIPS, len(totals)), dtype=np.int8)
    as_large = np.abs((1 - 2 * flips) @ totals) >= abs(totals.sum()) * (1 - 1e-9)
    return float((as_large.sum() + 1) / (len(flips) + 1))


def holm(p_values: Array) -> Array:
    """Adjust by Holm's method. statsmodels has it too, but collects garbage at every call."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[order.argsort()]


def p_value(value: float) -> str:
    """Write a p-value for a table."""
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def p_equals(value: float) -> str:
    """Write a p-value for a sentence."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
