"""Noticing clusters that only mirror which data is missing."""

import numpy as np
from scipy import stats

from manyview.data.matrices import Array
from manyview.data.subjects import evident_subjects, number_groups
from manyview.data.views import MultiViewData
from manyview.fitting.dependence import category_scores, has_repeats, robust_test
from manyview.messages import warn

STRONG = 0.25  # Cramér's V², the share of the variance of lacking that the clusters explain
SIGNIFICANT = 1e-3
SIGNIFICANT_BY_SUBJECT = 0.05  # a study of a few donors could never reach the other level


def warn_if_clusters_follow_gaps(data: MultiViewData, labels: Array) -> None:
    """Warn of each view whose absence the clusters explain, beyond chance among the subjects."""
    groups = evident_subjects(data) if data.groups is None else data.groups
    subjects = np.arange(len(data)) if groups is None else number_groups(groups)
    for view in data.views:
        completeness = view.completeness()
        lacking = completeness < completeness.max() / 2
        (clusters, _), table = stats.contingency.crosstab(labels, lacking)
        if min(table.shape) < 2:
            continue
        test = stats.chi2_contingency(table, correction=False)
        if test.statistic / len(labels) <= STRONG:
            continue
        is_significant = test.pvalue < SIGNIFICANT
        if is_significant and has_repeats(subjects):
            robust = robust_test(category_scores(labels), category_scores(lacking), subjects)
            is_significant = robust.p_value < SIGNIFICANT_BY_SUBJECT
        if is_significant:
            shares = table[:, 1] / table.sum(axis=1)
            worst = np.argmax(shares)
            warn(
                f"The clusters follow the gaps in view {view.name!r}: {shares[worst]:.0%} of "
                f"cluster {clusters[worst]} lacks most or all of it, against {lacking.mean():.0%} "
                "of all samples. Find out why those samples lack it, and cluster again without it."
            )
