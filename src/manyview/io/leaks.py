"""Noticing a copy of the label among the features."""

import numpy as np
import pandas as pd

from manyview.data.views import MultiViewData
from manyview.messages import warn

MAX_ROWS = 1000
SPARE_ROWS = 12  # beyond one for each class: with fewer, a feature can match by chance


def warn_of_label_copies(data: MultiViewData) -> None:
    """A copy has one value in each class, and another in every other."""
    if data.y is None:
        return
    classes = pd.factorize(data.y)[0]
    for view in data.views:
        rows = np.flatnonzero((classes >= 0) & view.present)
        rows = rows[:: len(rows) // MAX_ROWS + 1]
        by_class = pd.DataFrame(view.dense(rows)).groupby(classes[rows])
        low, high = by_class.min(), by_class.max()
        steady = ((low == high) | low.isna()).all() & (low.count() > 1)
        for j in np.flatnonzero(steady & (by_class.count().sum() >= low.count() + SPARE_ROWS)):
            if low[j].dropna().is_unique:
                feature = view.feature_names[j]
                warn(
                    f"The feature {feature!r} of view {view.name!r} has the label's values. If it "
                    f"is a copy of the label, leave it out with --drop {view.name}:{feature}"
                )
