"""Prediction intervals for numbers."""

from collections.abc import Callable

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.conformal.calibration import Calibration, Pattern
from manyview.engine.conformal.thresholds import conformal_quantile, rows_for_coverage
from manyview.messages import warn


def half_widths(
    calibration: Calibration,
    nonconformity: Callable[[Pattern], Array],
    usable: Array,
    coverage: float,
) -> Array:
    """Return (n,) how many of its own deviations each row's interval must reach to either side.

    This is normalised conformal prediction (Lei et al., 2018), on held-out rows that are given the
    same views. Where they are too few, it warns, and the interval has no bounds.
    """
    widths = np.zeros(len(usable))
    for pattern in calibration.patterns(usable):
        scores = nonconformity(pattern)
        widths[pattern.rows] = max(
            conformal_quantile(scores, population, calibration.level(coverage, population))
            for population in calibration.populations(pattern, scores)
        )
    if np.isinf(widths).any():
        warn(
            f"There are too few {calibration.noun} to support a coverage of {coverage:g}: it "
            f"needs {rows_for_coverage(coverage)} independent subjects. So intervals have no "
            "bounds. Ask for less coverage."
        )
    return widths
