"""A bounded number of rows, for an estimate that more would hardly improve."""

import numpy as np

from manyview.data.matrices import Array


def subsample(rows: Array | int, count: int) -> Array:
    """Return at most `count` of the rows, in order, and the same ones at every call.

    An integer stands for so many positions.

    They are drawn at random: a stride would take one class alone from a file of pairs.
    """
    rows = np.arange(rows) if isinstance(rows, int) else rows
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
