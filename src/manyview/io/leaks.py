"""Noticing a copy of the label among the features."""

import numpy as np
import pandas as pd

from manyview.data.matrices import Array, row_chunks
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.messages import warn

MAX_ROWS = 1000
SPARE_ROWS = 12  # beyond one for each class: with fewer, a feature can match by chance
AS_GOOD_AS_EQUAL = 0.999  # the rank correlation of a copy in other units, after rounding


def warn_of_label_copies(data: MultiViewData) -> None:
    if data.y is None:
        return
    is_survival = isinstance(data.y, pd.DataFrame)
    for what, labels in data.y.items() if is_survival else [("label", data.y)]:
        for view in data.views:
            rows = np.flatnonzero(labels.notna().to_numpy() & view.present)
            some = view.take(rows := subsample(rows, MAX_ROWS))
            used = np.flatnonzero((some.values != 0).sum(axis=0))
            for part in (used[run] for run in row_chunks(len(used), len(rows))):
                for j in part[_are_copies(some.select(part).dense(), labels.iloc[rows])]:
                    feature = view.feature_names[j]
                    warn(
                        f"The feature {feature!r} of view {view.name!r} has the {what}'s values. "
                        f"If it is a copy, leave it out with --drop {view.name}:{feature}"
                    )


def _are_copies(values: Array, labels: pd.Series) -> Array:
    """A copy has one value in each class, and another in every other; or a number's own order."""
    classes, distinct = pd.factorize(labels)
    by_class = pd.DataFrame(values).groupby(classes)
    low, high = by_class.min(), by_class.max()
    steady = ((low == high) | low.isna()).all() & (low.count() > 1)
    steady &= by_class.count().sum() >= low.count() + SPARE_ROWS
    found = np.array([is_steady and low[j].dropna().is_unique for j, is_steady in steady.items()])
    if labels.dtype.kind in "iuf" and len(distinct) > SPARE_ROWS:
        found |= np.abs(_rank_correlation(values, labels.to_numpy(float))) > AS_GOOD_AS_EQUAL
    return found


def _rank_correlation(values: Array, labels: Array) -> Array:
    """Spearman's, over the rows that have each feature; 0 where those are few."""
    paired = np.where(np.isnan(values), np.nan, labels[:, None])
    x, y = (ranks - ranks.mean() for ranks in (pd.DataFrame(v).rank() for v in (values, paired)))
    correlation = (x * y).sum() / ((x**2).sum() * (y**2).sum()) ** 0.5
    return correlation.where(x.count() > SPARE_ROWS, 0).fillna(0).to_numpy()
