"""The features that a screened view kept, which a default predictor lists as `panel_`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.screening import stratum_effects

COLUMNS = ["view", "feature", "higher_in", "lower_in", "effect", "share_of_folds"]


@dataclass(frozen=True, eq=False)
class KeptFeatures:
    """The d features that screening kept of one view, and how they go with the outcome.

    Attributes:
        effects: (K, d) how many deviations each stratum's mean lies above the overall mean.
        share_of_folds: (d,) how often the folds, each screening for itself, kept the feature too.
    """

    view: str
    features: Array
    effects: Array
    share_of_folds: Array

    @classmethod
    def fit(
        cls, view: View, strata: Array, n_strata: int, columns: Array, by_fold: Sequence[Array]
    ) -> Self:
        """Describe the final `columns`, given those that each fold kept."""
        effects = stratum_effects(view.select(columns), strata, n_strata)
        share = np.mean([np.isin(columns, chosen) for chosen in by_fold], axis=0)
        return cls(view.name, np.array(view.feature_names, dtype=object)[columns], effects, share)


def kept_table(views: Sequence[KeptFeatures], strata_names: Array) -> pd.DataFrame:
    """Return one row for each feature, the strongest of each view first."""
    rows = []
    for screened in views:
        sizes = np.ptp(screened.effects, axis=0)
        highest = strata_names[screened.effects.argmax(axis=0)]
        lowest = strata_names[screened.effects.argmin(axis=0)]
        rows += [
            (
                screened.view,
                screened.features[j],
                highest[j],
                lowest[j],
                sizes[j],
                screened.share_of_folds[j],
            )
            for j in np.argsort(-sizes, kind="stable")
        ]
    return pd.DataFrame(rows, columns=COLUMNS)
