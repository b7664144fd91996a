"""Noticing clusters that only mirror which data is missing."""

import numpy as np
from scipy import stats

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.messages import warn

STRONG = 0.25  # Cramér's V², the share of the variance of lacking that the clusters explain
SIGNIFICANT = 1e-3


def warn_if_clusters_follow_gaps(data: MultiViewData, labels: Array) -> None:
    for view in data.views:
        completeness = view.completeness()
        lacking = completeness < completeness.max() / 2
        (clusters, _), table = stats.contingency.crosstab(labels, lacking)
        if min(table.shape) < 2:
            continue
        test = stats.chi2_contingency(table, correction=False)
        if test.statistic / len(labels) > STRONG and test.pvalue < SIGNIFICANT:
            shares = table[:, 1] / table.sum(axis=1)
            worst = np.argmax(shares)
            warn(
                f"The clusters follow the gaps in view {view.name!r}: {shares[worst]:.0%} of "
                f"cluster {clusters[worst]} lacks most or all of it, against {lacking.mean():.0%} "
                "of all samples. Find out why those samples lack it, and cluster again without it."
            )
