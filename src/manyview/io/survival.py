"""Taking times and events from the tables that hold them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from manyview.data.event_codes import Cause, can_read_as_fitted
from manyview.data.events import other_time_columns, read_events, split_event
from manyview.io.annotations import find_holder, pick_column
from manyview.io.contents import Table
from manyview.messages import Option, notify


@dataclass(frozen=True)
class SurvivalColumns:
    """The columns that a time to an event is read from, each in the order of its own table.

    Attributes:
        event_value: the value that marks the event, if the user has named it.
        other_times: the columns that may hold the times that `time` lacks.
    """

    time: pd.Series
    event: pd.Series
    event_value: str | None
    other_times: dict[str, pd.Series]

    @classmethod
    def find(cls, tables: Sequence[Table], time: str, event: str) -> Self:
        """Find the columns in the first tables that have them. `event` may be `NAME=VALUE`."""
        headers = [header for table in tables for header in table.frame.columns]
        event, event_value = split_event(event, headers)
        option = Option("survival")
        time_table = find_holder(tables, time, option)
        event_table = find_holder(tables, event, option)
        return cls(
            pick_column(time_table, time, option, "regress"),
            pick_column(event_table, event, option, "regress"),
            event_value,
            {
                name: pick_column(time_table, name, option, "regress")
                for name in other_time_columns(time, event, time_table.frame.columns)
            },
        )

    @property
    def names(self) -> list[str]:
        return [str(self.time.name), str(self.event.name)]

    def as_fitted(self, value: str, competes: bool) -> tuple[Self, Cause | None]:
        """Return the columns and the cause with which the event is a model's, unless it is named.

        `value` marked the event in training, where other events may have competed with it.
        """
        if self.event_value or not can_read_as_fitted(self.event, value, self.time.name):
            return self, None
        notify(f"{value!r} in {self.event.name!r} is taken as the event, as in training.")
        return (self, value) if competes else (replace(self, event_value=value), None)

    def labels(
        self, line_up: Callable[[pd.Series], pd.Series], cause: Cause | None
    ) -> pd.DataFrame:
        """Return the times and events of the samples. `line_up` puts a column in their order."""
        other_times = {name: line_up(column) for name, column in self.other_times.items()}
        return read_events(
            line_up(self.time),
            line_up(self.event),
            self.event_value,
            other_times,
            "survival",
            cause,
        )
