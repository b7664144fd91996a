"""What an evaluation's figures do and do not show, for its findings and its key figures."""

import numpy as np
import pandas as pd

from manyview.analysis.result import Evaluation
from manyview.analysis.tasks.base import MODEL, SLOPE
from manyview.analysis.trial import alone

BEYOND_CHANCE = 3.0  # folds share training rows, so chance strays further than the error says
# For each measure of calibration: its ideal, and what the predictions are below and above that.
FAULTS = {
    SLOPE: (1, "too extreme", "too close to the mean"),
    "observed_expected": (1, "too high on average", "too low on average"),
    "bias": (0, "too low on average", "too high on average"),
}


def beats_chance(result: Evaluation) -> bool:
    """Return whether some metric is clearly above that of a model that knows nothing."""
    return bool(above_chance(result))


def above_chance(result: Evaluation) -> list[str]:
    """Return the metrics that are clearly above those of a model that knows nothing."""
    value = result.scores.loc[MODEL]
    error = result.errors.loc[MODEL]
    chance = result.run.task.chance(result.run.held_out[MODEL])
    return [x for x, level in chance.items() if value[x] - level > BEYOND_CHANCE * error[x]]


def beats_best_guess(result: Evaluation, name: str) -> bool:
    """Return whether a score's interval lies above all that one answer for every row could get."""
    best_guess = result.run.task.best_guess(result.run.held_out[MODEL])
    return bool(result.intervals.loc[(MODEL, name), "low"] > best_guess[name])


def calibration_verdicts(result: Evaluation) -> dict[str, str]:
    """Return for each measure that has an interval the fault that it shows, or an empty string."""
    intervals = result.intervals.loc[MODEL]
    verdicts = {}
    for name, (ideal, if_below, if_above) in FAULTS.items():
        if name in intervals.index and not np.isnan(intervals.loc[name, "low"]):
            low, high = intervals.loc[name, ["low", "high"]]
            if high < ideal:
                verdicts[name] = if_below
            elif low > ideal:
                verdicts[name] = if_above
            else:
                verdicts[name] = ""
    return verdicts


def reference_gain(result: Evaluation) -> pd.Series | None:
    """Return the gain over the reference view alone: over the model refitted on it, if it was."""
    if len(result.added):
        return result.added.iloc[-1]
    reference = result.settings["reference"]
    return result.gains.loc[alone(reference)] if reference else None
