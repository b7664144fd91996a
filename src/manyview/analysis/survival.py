"""Whether groups of samples differ in the time to an event."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.analysis.censoring import COMPETING, EVENT, aalen_johansen, status_in
from manyview.analysis.statistics import Z_95, holm
from manyview.data.matrices import Array
from manyview.outcomes.survival import kaplan_meier


@dataclass(frozen=True)
class SurvivalByGroup:
    """The survival of some groups, and whether it differs between them.

    With competing events, the curves are the cumulative incidence of the event of interest, and
    the log-rank tests compare its hazard among those who have had no event yet.

    Attributes:
        times, status: those of each group's samples, as in `censoring.py`.
        table: each group's samples, events, median time, and log-rank test against the rest.
        p_value: of the log-rank test that no group differs; NaN if there is nothing to compare.
    """

    times: dict[int, Array]
    status: dict[int, Array]
    table: pd.DataFrame
    p_value: float

    @classmethod
    def compare(cls, events: pd.DataFrame, groups: Array) -> Self:
        """Compare the groups by the columns `time` and `event`. A negative group is left out."""
        known = events[["time", "event"]].notna().all(axis=1).to_numpy() & (groups >= 0)
        time = events["time"].to_numpy(float)[known]
        status = status_in(events)[known]
        event = status == EVENT
        groups = groups[known]
        members = {int(k): groups == k for k in np.unique(groups)}
        against_rest = np.array([log_rank(time, event, rows) for rows in members.values()])
        table = {
            "group": list(members),
            "n_samples": [rows.sum() for rows in members.values()],
            "n_events": [event[rows].sum() for rows in members.values()],
            "median": [median_time(time[rows], status[rows]) for rows in members.values()],
            "p_adjusted": against_rest if len(members) < 3 else holm(against_rest),
        }
        return cls(
            {k: time[rows] for k, rows in members.items()},
            {k: status[rows] for k, rows in members.items()},
            pd.DataFrame(table),
            log_rank(time, event, groups),
        )

    @property
    def has_competing(self) -> bool:
        return any(np.any(status == COMPETING) for status in self.status.values())

    @property
    def estimator(self) -> str:
        return "Aalen-Johansen" if self.has_competing else "Kaplan-Meier"

    @property
    def test(self) -> str:
        return "cause-specific log-rank" if self.has_competing else "log-rank"

    def censored(self, group: int) -> Array:
        """Return a group's distinct censored times."""
        return np.unique(self.times[group][self.status[group] == 0])

    def at_risk(self, group: int, times: Array) -> Array:
        """Count the samples of a group that are still followed at each time."""
        followed = np.sort(self.times[group])
        return len(followed) - np.searchsorted(followed, times)

    def heights(self, group: int, times: Array) -> Array:
        """Return a group's curve at some times."""
        incidence = aalen_johansen(self.times[group], self.status[group], times)
        return incidence if self.has_competing else 1 - incidence

    def steps(self, group: int) -> pd.DataFrame:
        """Return a group's curve from time 0, with the numbers at risk and its 95% band."""
        time = self.times[group]
        moments = np.unique(time)
        name = "incidence" if self.has_competing else "survival"
        start = 0 if self.has_competing else 1
        band = _incidence_band if self.has_competing else _survival_band
        with warnings.catch_warnings(action="ignore"):  # undefined where the curve is 0 or 1
            low, high = band(time, self.status[group])
        columns = {
            "time": np.r_[0, moments],
            "at_risk": self.at_risk(group, np.r_[0, moments]),
            name: np.r_[start, self.heights(group, moments)],
            "low": np.r_[start, low],
            "high": np.r_[start, high],
        }
        return pd.DataFrame(columns)


def _survival_band(time: Array, status: Array) -> tuple[Array, Array]:
    """Return the 95% band at each distinct time, on the log-log scale."""
    band = kaplan_meier(time, status == EVENT).confidence_interval(method="log-log")
    return band.low.probabilities, band.high.probabilities


def _incidence_band(time: Array, status: Array) -> tuple[Array, Array]:
    """Return the 95% band of the cumulative incidence, on the log-log scale."""
    from statsmodels.duration.survfunc import CumIncidenceRight  # slow to import

    if not np.any(status == EVENT):
        unknown = np.full(len(np.unique(time)), np.nan)
        return unknown, unknown
    estimate = CumIncidenceRight(time, status)
    incidence = estimate.cinc[0]
    power = np.exp(Z_95 * estimate.cinc_se[0] / (incidence * -np.log(incidence)))
    return incidence**power, incidence ** (1 / power)


def median_time(time: Array, status: Array) -> float:
    """Return the first time by which half have had the event, whatever the rounding."""
    moments = np.unique(time)
    past_half = moments[aalen_johansen(time, status, moments) >= 0.5 - 1e-9]
    return float(past_half[0]) if len(past_half) else np.nan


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
