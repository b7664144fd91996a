"""The features that change along a gradient."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.clusters.axes import describe_axes

TOP = 10  # features of each view
CLEAR = 0.3  # the correlation from which a feature is said to follow the gradient


@dataclass(frozen=True, eq=False)
class Gradient:
    """Features and their views, by the falling strength of their correlation with a gradient."""

    views: tuple[str, ...]
    features: tuple[str, ...]
    correlations: Array

    @classmethod
    def along(cls, positions: Array, data: MultiViewData) -> Self | None:
        """Describe the rows' (n,) positions; None unless several features follow them."""
        named = [0 if view.form == "embedding" else view.width for view in data.views]
        table = describe_axes(data.views, named, positions[:, None], TOP)
        table = table[table["correlation"].abs() >= CLEAR]
        table = table.sort_values("correlation", key=abs, ascending=False, kind="stable")
        if len(table) < 2:
            return None
        correlations = table["correlation"].to_numpy(float)
        rising = correlations * np.sign(correlations[0])
        return cls(tuple(table["view"]), tuple(table["feature"]), rising)

    @property
    def names(self) -> list[str]:
        return [f"{view}:{name}" for view, name in zip(self.views, self.features, strict=True)]

    def to_frame(self) -> pd.DataFrame:
        columns = {"view": self.views, "feature": self.features, "correlation": self.correlations}
        return pd.DataFrame(columns)
