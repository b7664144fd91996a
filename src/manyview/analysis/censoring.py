"""Estimates that allow for censored times, and for competing events.

A `status` is 0 for a censored time, `EVENT` for the event of interest, and `COMPETING` for another.
An event that is tied with a censoring comes first.
"""

import numpy as np
import pandas as pd

from manyview.data.events import cause_of
from manyview.data.matrices import Array
from manyview.fitting.panel.likelihoods import uncensored_before
from manyview.outcomes.survival import survival_at

EVENT = 1
COMPETING = 2


def status_of(causes: Array, cause: int) -> Array:
    """Return the status of rows that have 0 for a censored time, and else their own cause."""
    return np.select([causes == cause, causes > 0], [EVENT, COMPETING], 0)


def status_in(events: pd.DataFrame) -> Array:
    """Return the status of each row of a table that `read_events` has given."""
    return status_of(events["event"].to_numpy(float), cause_of(events))


def censoring_weights(time: Array, event: Array, at: Array, *, just_before: bool = False) -> Array:
    """Return 1 / G(at), where G(t) is the Kaplan-Meier estimate that censoring comes after t.

    `event` marks an event of any cause. One at T is seen with probability G(T-), which
    `just_before` gives.
    """
    distinct, first_rows = np.unique(time, return_index=True)
    before_each = uncensored_before(time, ~event, np.ones(len(time)))[first_rows]
    after_all = before_each[-1] if event[time == distinct[-1]].all() else 0
    n_passed = np.searchsorted(distinct, at, "left" if just_before else "right")
    uncensored = np.append(before_each, after_all)[n_passed]
    return np.divide(1, uncensored, out=np.zeros(len(at)), where=uncensored > 0)


def aalen_johansen(time: Array, status: Array, at: Array | float) -> Array:
    """Return the cumulative incidence of the event of interest (Aalen and Johansen, 1978).

    Without competing events, it is one less the Kaplan-Meier estimate.
    """
    times, n_events = np.unique(time[status == EVENT], return_counts=True)
    n_at_risk = len(time) - np.searchsorted(np.sort(time), times)
    free_before = survival_at(time, status > 0, np.nextafter(times, -np.inf))
    curve = np.append(0, np.cumsum(free_before * n_events / n_at_risk))
    return curve[np.searchsorted(times, at, "right")]
