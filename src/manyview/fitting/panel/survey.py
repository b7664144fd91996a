"""How a panel would do at other sizes, and how often each feature is chosen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.fitting.panel.candidates import feature_names
from manyview.fitting.panel.engine import PanelTraining
from manyview.outcomes.base import Target

SIZES = (1, 2, 3, 5, 7, 10, 15, 20)
N_RESAMPLES, FEWEST_RESAMPLES = 100, 20  # place a share to 5 points, and to 11
RESAMPLED_CELLS, RESAMPLED_ROWS = 2**27, 200_000  # in all, beyond which there are fewer resamples


@dataclass(frozen=True, eq=False)
class Survey:
    """Held-out predictions by panels of several sizes, and the features that resamples chose.

    Attributes:
        target, subjects: of the m training rows that were held out in turn.
        by_size: their (m, T) predictors, in the user's units, by panels of up to so many features.
        chosen: by `view:feature`, the share of the resamples that chose it, if any did.
    """

    target: Target
    subjects: Array
    by_size: dict[int, Array]
    chosen: pd.Series
    n_resamples: int

    @classmethod
    def of(cls, training: PanelTraining, n_features: int, rng: np.random.Generator) -> Self:
        """Select anew in folds, and in resamples that each choose `n_features`."""
        search, regression = training.search, training.regression
        validation = search.cross_validate(max(*SIZES, training.max_features), rng)
        sizes = np.clip(
            [*SIZES, training.max_features], max(len(search.forced), 1), validation.largest
        )
        by_size = {}
        for size in np.unique(sizes).tolist():
            panels = validation.fold_panels(validation.weights(search.rows, size), size)
            by_size[size] = regression.origin + regression.unit * validation.held_out(panels)
        x = search.candidates.x
        affordable = min(RESAMPLED_CELLS // x.size, RESAMPLED_ROWS // len(x))
        n_resamples = int(np.clip(affordable, FEWEST_RESAMPLES, N_RESAMPLES))
        resamples = search.bootstrap(n_features, n_resamples, rng)
        features, counts = np.unique(np.concatenate(resamples), return_counts=True)
        names = np.array(feature_names(training.encodings), dtype=object)[features]
        target = replace(
            training.target,
            values=training.target.values[training.searched],
            groups=None,
            weights=None,
        )
        return cls(
            target, search.subjects, by_size, pd.Series(counts / n_resamples, names), n_resamples
        )
