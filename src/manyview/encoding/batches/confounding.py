"""Noticing where a correction of batches would erase a real difference."""

import pandas as pd
from scipy import stats

from manyview.data.matrices import Array
from manyview.messages import warn

SIGNIFICANT, STRONG = 0.01, 0.2  # a χ² test's p, and Cramér's V


def warn_if_confounded(batches: Array, strata: Array) -> None:
    """Warn if the rows' batches go with their outcomes' strata, strongly and beyond chance."""
    table = stats.contingency.crosstab(pd.factorize(batches)[0], strata).count
    if min(table.shape) < 2 or stats.chi2_contingency(table).pvalue >= SIGNIFICANT:
        return
    strength = stats.contingency.association(table)
    if strength > STRONG:
        warn(
            f"The batches and the outcome are confounded (Cramér's V {strength:.2f}). Correcting "
            "the batches erases that part of the outcome's signal, unless the outcomes form "
            "distinct groups, and not correcting them would let the model tell batches in place "
            "of outcomes.",
            topic="confounded batches",
        )
