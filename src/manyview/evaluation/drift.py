"""Whether a batch of new samples is unlike the training data."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

MAX_ROWS = 2000
TOLERATED = 0.08  # of rows beyond the usual distance; 1% on average, but small data varies
SIGNIFICANT = 1e-3


def drift(model: Any, X: Any) -> pd.DataFrame | None:
    """For each view of the batch, the share of its rows that lie farther from the training rows
    than 99% of those do from each other, and whether that is too many. None if the model keeps
    no training rows to compare with."""
    if model.familiarity_ is None:
        return None
    data = model._conform_quietly(X)
    views = data.take(slice(None, None, len(data) // MAX_ROWS + 1)).views
    rows = []
    for v in model.schema_.given_order:
        if (view := views[v]).present.any():
            far = model.familiarity_[v].remoteness(view.take(view.present)) > 1
            unlike = stats.binom.sf(far.sum() - 1, len(far), TOLERATED) < SIGNIFICANT
            rows.append((view.name, len(far), np.mean(far), unlike))
    return pd.DataFrame(rows, columns=["view", "n_samples", "share_far", "unlike"])


def drift_warnings(table: pd.DataFrame | None) -> list[str]:
    return [
        f"This batch is unlike the training data in view {row.view!r}: {row.share_far:.0%} of its "
        "samples lie far from every training sample, where 1% is usual. Check the units and the "
        "normalisation; promises of error and coverage may not hold."
        for row in (() if table is None else table.itertuples())
        if row.unlike
    ]
