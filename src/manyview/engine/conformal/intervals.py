"""Prediction intervals for numbers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.conformal.calibration import Calibration, Pattern, Pool
from manyview.engine.conformal.thresholds import conformal_quantile, rows_for_coverage
from manyview.memo import Memo
from manyview.messages import warn


def half_widths(
    calibration: Calibration,
    nonconformity: Callable[[Pattern], Array],
    usable: Array,
    coverage: float,
    memo: Memo[float],
) -> Array:
    """Return (n,) how many of its own deviations each row's interval must reach to either side.

    This is normalised conformal prediction (Lei et al., 2018), on held-out rows that are given the
    same views. Where they are too few, it warns, and the interval has no bounds. The `memo`
    keeps the widths of one model.
    """

    def half_width(pool: Pool) -> float:
        pattern = calibration.pattern(pool)
        scores = nonconformity(pattern)
        return max(
            conformal_quantile(scores, population, calibration.level(coverage, population))
            for population in calibration.populations(pattern, scores)
        )

    widths = np.zeros(len(usable))
    for pool in calibration.pools(usable):
        widths[pool.rows] = memo.get((pool.key, coverage), partial(half_width, pool))
    if np.isinf(widths).any():
        warn(
            f"There are too few {calibration.noun} to support a coverage of {coverage:g}: it "
            f"needs {rows_for_coverage(coverage)} independent subjects. So intervals have no "
            "bounds. Ask for less coverage."
        )
    return widths
