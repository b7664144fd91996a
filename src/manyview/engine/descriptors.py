"""What a model file keeps of the features of its calibration rows: the means of groups of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.subjects import one_row_per_subject
from manyview.encoding.constants import GROUP_SIZE
from manyview.encoding.microaggregation import group_means, group_rows

MAX_ROWS, MAX_GROUPS = 2000, 200  # bound the time to group, and the size in a file
OTHER_VIEWS = 3.0  # deviations between a row that has a view and one that lacks it


@dataclass(frozen=True, eq=False)
class DescriptorGroups:
    """Groups of rows that are near in all their views.

    Attributes:
        groups: (m,) each calibration row's group, or -1 if it is in none.
        means: for each view, (groups, d) the mean descriptors. Where too few of a group have the
            view to hide each other, they are 0, as for an average row.
    """

    groups: Array
    means: list[Array]

    @classmethod
    def fit(cls, descriptors: Sequence[Array], present: Array, subjects: Array) -> Self:
        """Group rows by each view's (m, d) descriptors, and by the (m, V) views they have."""
        rows = subsample(one_row_per_subject(subjects), MAX_ROWS)
        has_view = present[rows].astype(np.float32)
        by_view = [of_view[rows] * has_view[:, [v]] for v, of_view in enumerate(descriptors)]
        balanced = [x / (np.sqrt(x.var(axis=0).sum()) or 1.0) for x in by_view]
        size = max(GROUP_SIZE, math.ceil(len(rows) / MAX_GROUPS))
        grouped = group_rows(np.hstack([*balanced, OTHER_VIEWS * has_view]), size)

        means = []
        for of_view, has_it in zip(by_view, has_view.T, strict=True):
            counts = np.bincount(grouped, has_it)
            factor = (counts >= GROUP_SIZE) * np.bincount(grouped) / counts.clip(1)
            means.append((group_means(of_view, grouped) * factor[:, None]).astype(np.float32))
        groups = np.full(len(present), -1, np.int16)
        groups[rows] = grouped
        return cls(groups, means)
