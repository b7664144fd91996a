"""Tests of association that count subjects, and not their repeated rows, as independent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse, stats

from manyview.data.matrices import Array

MAX_CATEGORIES = 25  # the rarer ones are pooled, which bounds the memory of a test


@dataclass(frozen=True)
class RobustTest:
    """The result of `robust_test`.

    Attributes:
        p_value: of the hypothesis that the two variables are unrelated.
        design_effect: how many times larger chance makes the statistic than for independent rows.
    """

    p_value: float
    design_effect: float


def has_repeats(subjects: Array) -> bool:
    """Whether any subject has more than one row."""
    return len(np.unique(subjects)) < len(subjects)


def category_scores(values: Array) -> Array:
    """Return (n, categories - 1) contrasts of the categories, centred and whitened."""
    codes = pd.factorize(values)[0]
    rank_by_size = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    pooled = rank_by_size[codes].clip(max=MAX_CATEGORIES - 1)
    shares = np.bincount(pooled) / len(pooled)
    contrasts = linalg.null_space(np.sqrt(shares)[None]) / np.sqrt(shares)[:, None]
    return contrasts[pooled]


def rank_scores(values: Array) -> Array:
    """Return (n, 1) the ranks of the values, with mean 0 and variance 1."""
    return stats.zscore(stats.rankdata(values))[:, None]


def robust_test(first: Array, second: Array, subjects: Array) -> RobustTest:
    """Test whether two variables are related, where a subject may have several rows.

    The variables are given as `category_scores` or `rank_scores`. With U_s the sum over subject s's
    rows of first ⊗ second, ‖Σ U_s‖² / n is Pearson's χ² for two sets of categories, and the
    Kruskal-Wallis statistic for categories and ranks. As in the second-order correction of Rao and
    Scott (1984), it is referred to a scaled χ² distribution, whose mean and variance are estimated
    from the subjects' sums.
    """
    totals = _subject_totals(first, second, subjects)
    n_subjects, n_contrasts = totals.shape
    squared_norms = np.square(totals).sum(axis=1)
    if n_subjects < 2 or squared_norms.max() < 1e-12:  # as when all subjects have the same visits
        return RobustTest(p_value=1.0, design_effect=1.0)

    statistic = np.square(totals.sum(axis=0)).sum()
    mean = squared_norms.sum() * n_subjects / (n_subjects - 1)
    # 2 Σ (U_s · U_t)² over all pairs of different subjects
    variance = 2 * (np.square(totals.T @ totals).sum() - np.square(squared_norms).sum())
    degrees = 2 * mean**2 / max(variance, 1e-12 * mean**2)
    degrees = min(degrees, n_contrasts)
    p_value = stats.chi2.sf(degrees * statistic / mean, degrees)
    return RobustTest(float(p_value), float(mean / (len(subjects) * n_contrasts)))


def _subject_totals(first: Array, second: Array, subjects: Array) -> Array:
    """Return (subjects, a · b) each subject's sums of products of (n, a) and (n, b) scores."""
    rows = np.arange(len(subjects))
    membership = sparse.csr_array((np.ones(len(rows)), (pd.factorize(subjects)[0], rows)))
    return np.hstack([membership @ (score[:, None] * second) for score in first.T])
