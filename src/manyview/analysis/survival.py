"""Whether groups of samples differ in the time to an event."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from manyview.analysis.statistics import holm
from manyview.data.matrices import Array
from manyview.outcomes.survival import kaplan_meier


@dataclass(frozen=True)
class SurvivalByGroup:
    """The survival of some groups, and whether it differs between them.

    Attributes:
        curves: SciPy's Kaplan-Meier estimate for each group.
        times, censored: each group's times, and the censored ones among them.
        table: each group's samples, events, median time, and log-rank test against the rest.
        p_value: of the log-rank test that no group differs; NaN if there is nothing to compare.
    """

    curves: dict[int, Any]
    times: dict[int, Array]
    censored: dict[int, Array]
    table: pd.DataFrame
    p_value: float

    @classmethod
    def compare(cls, events: pd.DataFrame, groups: Array) -> Self:
        """Compare the groups by the columns `time` and `event`. A negative group is left out."""
        known = events[["time", "event"]].notna().all(axis=1).to_numpy() & (groups >= 0)
        time = events["time"].to_numpy(float)[known]
        event = events["event"].to_numpy()[known].astype(bool)
        groups = groups[known]
        members = {int(k): groups == k for k in np.unique(groups)}
        curves = {k: kaplan_meier(time[rows], event[rows]) for k, rows in members.items()}
        against_rest = np.array([log_rank(time, event, rows) for rows in members.values()])
        table = {
            "group": list(members),
            "n_samples": [rows.sum() for rows in members.values()],
            "n_events": [event[rows].sum() for rows in members.values()],
            "median": [median_time(curve) for curve in curves.values()],
            "p_adjusted": against_rest if len(members) < 3 else holm(against_rest),
        }
        times = {k: time[rows] for k, rows in members.items()}
        censored = {k: time[rows & ~event] for k, rows in members.items()}
        return cls(curves, times, censored, pd.DataFrame(table), log_rank(time, event, groups))

    def at_risk(self, group: int, times: Array) -> Array:
        """Count the samples of a group that are still followed at each time."""
        followed = np.sort(self.times[group])
        return len(followed) - np.searchsorted(followed, times)

    def steps(self, group: int) -> pd.DataFrame:
        """Return a group's curve from time 0, with the numbers at risk and its 95% band."""
        curve = self.curves[group]
        with warnings.catch_warnings(action="ignore"):  # undefined where the curve is 0 or 1
            band = curve.confidence_interval(method="log-log")
        times = np.r_[0, curve.quantiles]
        columns = {
            "time": times,
            "at_risk": self.at_risk(group, times),
            "survival": np.r_[1, curve.probabilities],
            "low": np.r_[1, band.low.probabilities],
            "high": np.r_[1, band.high.probabilities],
        }
        return pd.DataFrame(columns)


def median_time(curve: Any) -> float:
    """Return the first time at which a curve is at or below a half, whatever the rounding."""
    return float(next(iter(curve.quantiles[curve.probabilities <= 0.5 + 1e-9]), np.nan))


def log_rank(time: Array, event: Array, groups: Array) -> float:
    """Return the p-value of the log-rank test for any number of groups, or NaN.

    As in R, a group with no one at risk at any event takes no part, and no degree of freedom.
    """
    from statsmodels.duration.survfunc import survdiff  # slow to import

    at_risk = time >= min(time[event], default=np.inf)
    if len(np.unique(groups[at_risk])) < 2:
        return np.nan
    try:
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(survdiff(time[at_risk], event[at_risk].astype(int), groups[at_risk])[1])
    except np.linalg.LinAlgError:  # all who are at risk have the event at once
        return np.nan
