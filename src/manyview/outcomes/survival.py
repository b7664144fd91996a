"""The time to an event, with right censoring, as an outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.event_codes import name_cause
from manyview.data.events import CAUSE_COLUMN, cause_of, event_value_of, require_events
from manyview.data.matrices import Array
from manyview.data.views import Labels
from manyview.messages import counted
from manyview.outcomes.base import Outcome, Target
from manyview.outcomes.competing import CompetingHazards
from manyview.outcomes.concordance import concordance
from manyview.outcomes.hazards import Hazards, TimeOutcome, has_little_censoring
from manyview.outcomes.labels import survival_labels


def kaplan_meier(time: Array, event: Array) -> Any:
    """Return SciPy's survival curve, which has `evaluate`, `quantiles` and `probabilities`."""
    return stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf


def survival_at(time: Array, event: Array, at: Array | float) -> Array:
    """Return the Kaplan-Meier estimate at some times, fast enough for a bootstrap."""
    times, n_events = np.unique(time[event], return_counts=True)
    n_at_risk = len(time) - np.searchsorted(np.sort(time), times)
    curve = np.append(1, np.cumprod(1 - n_events / n_at_risk))
    return curve[np.searchsorted(times, at, "right")]


@dataclass(frozen=True, eq=False)
class SurvivalTarget(Target):
    """`values` are (n, 2): the time, and 0 if it is censored, or else the event's cause from 1.

    The strata are censored times and events; with little censoring, late and early events. With
    competing causes, they are the events of the cause of interest and all the other rows.

    Attributes:
        cause: the one of interest.
        event_value: what marks it in the user's table, if they named that.
    """

    task = "survive"
    noun = "the time to the event"
    too_little = "no event"

    cause: int = 1
    event_value: str | None = None

    @staticmethod
    def check_kind(labels: Labels) -> Labels:
        return survival_labels(labels)

    @classmethod
    def of(cls, labels: Labels) -> Self:
        values = labels[["time", "event"]].to_numpy(float)
        return cls(values, cause=cause_of(labels), event_value=event_value_of(labels))

    @property
    def cause_name(self) -> str:
        return name_cause(self.cause, self.event_value)

    @property
    def time(self) -> Array:
        return self.values[:, 0]

    @cached_property
    def status(self) -> Array:
        """(n,) 0 for a censored time, or else the cause."""
        return self.values[:, 1].astype(int)

    @cached_property
    def event(self) -> Array:
        """(n,) whether each row has the event of interest."""
        return self.status == self.cause

    @cached_property
    def is_competing(self) -> Array:
        """(n,) whether each row has another event first, so that it never has that of interest."""
        return (self.status > 0) & ~self.event

    @property
    def has_competing(self) -> bool:
        return bool(self.is_competing.any())

    @property
    def time_to_cause(self) -> Array:
        """(n,) the times, with one after all the others for a row that has a competing event."""
        return np.where(self.is_competing, self.time.max() + 1, self.time)

    @property
    def n_events(self) -> int:
        return int(self.event.sum())

    @cached_property
    def strata(self) -> Array:
        if self.has_competing or not has_little_censoring(self.event):
            return self.event.astype(int)
        outcome = self.fit_outcome()
        return outcome.strata(self.encode(outcome))

    @property
    def strata_names(self) -> Array:
        if self.has_competing:
            return np.array(["censored or another event", "event"], dtype=object)
        if has_little_censoring(self.event):
            return np.array(["late event", "early event"], dtype=object)
        return np.array(["censored", "event"], dtype=object)

    def can_learn(self, rows: Array) -> bool:
        return bool(self.event[rows].any()) and len(rows) > 1

    def require_learnable(self) -> None:
        require_events(pd.DataFrame({"event": self.status, CAUSE_COLUMN: self.cause}))

    def fit_outcome(self) -> Hazards | CompetingHazards:
        if self.has_competing:
            return CompetingHazards.fit(self.time, self.status, self.row_weights, self.cause)
        return Hazards.fit(self.time, self.event, self.row_weights)

    def encode(self, outcome: Outcome) -> Array:
        assert isinstance(outcome, TimeOutcome)
        return outcome.encode(self.time, self.status if outcome.n_causes > 1 else self.event)

    def score(self, predicted: Array) -> float:
        """Return Harrell's C, as Wolbers et al. (2009) adapt it to competing events."""
        return concordance(predicted, self.time_to_cause, self.event)

    def as_y(self) -> Array:
        table = pd.DataFrame({"event": self.event, "time": self.time})
        return np.asarray(table.to_records(index=False))

    def columns(self, rows: Array) -> dict[str, Array]:
        return {
            "time": self.time[rows],
            "event": (self.status if self.has_competing else self.event)[rows],
        }

    def prediction_column(self, predicted: Array) -> dict[str, Array]:
        return {"risk": predicted}

    def describe(self) -> str:
        events = counted(self.n_events, "event")
        if not self.has_competing:
            return events
        return f"{events} of {self.cause_name}, and {int(self.is_competing.sum()):,} competing"
