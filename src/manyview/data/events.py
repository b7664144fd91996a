"""Reading survival labels from a column of times and one of events, as people write them."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from manyview.data.event_codes import Cause, competing_causes, inferred_status, status_by_value
from manyview.data.kinds import MOSTLY
from manyview.data.spelling import header_words
from manyview.data.views import as_word
from manyview.messages import InputError, Message, Option, Part, counted, listing, notify, warn

FOLLOW_UP = re.compile(r"follow ?up|\bfu\b|\blast (?:contact|seen|visit|alive|known)|\bcensor")
TIME_OF_DEATH = re.compile(r"\b(?:death|died|event)\b")
UNIT = re.compile(r"\b(?:hour|day|week|month|year|date)(?=s?\b)")

# In labels with competing events, a third column says which is of interest.
CAUSE_COLUMN = "cause_of_interest"
# If the user named the event, another column keeps its value as it was in their table.
VALUE_COLUMN = "event_value"


def events_in(
    table: pd.DataFrame | None,
    time: str,
    event: str,
    parameter: str = "survival",
    cause: Cause | None = None,
) -> pd.DataFrame:
    """Read survival labels from two columns of a table about the samples.

    `event` is a column's name, or `NAME=VALUE` to say which value marks the event. `parameter` is
    the one in which the user named the columns.
    """
    if table is None:
        raise InputError(
            Option(parameter), " takes its columns from ", Option("metadata"), ". Give that table."
        )
    event, event_value = split_event(event, table.columns)
    if lacking := [name for name in (time, event) if name not in table]:
        raise InputError(
            Option(parameter),
            f": the metadata has no column {listing(lacking)}. ",
            f"It has {listing(table.columns, 12)}.",
        )
    other_times = {name: table[name] for name in other_time_columns(time, event, table.columns)}
    return read_events(table[time], table[event], event_value, other_times, parameter, cause)


def split_event(event: str, headers: Iterable[object]) -> tuple[str, str | None]:
    """Split `NAME=VALUE`. A header may hold an equals sign itself."""
    if "=" not in event or event in headers:
        return event, None
    name, _, value = event.rpartition("=")
    return name.strip(), value.strip()


def other_time_columns(time: str, event: str, headers: Iterable[object]) -> list[str]:
    """Return the headers under which a registry keeps the rest of the times, in the same unit.

    TCGA, for one, has `days_to_death` for the dead and `days_to_last_followup` for the living.
    """
    unit = UNIT.findall(header_words(time))
    others = [name for name in headers if isinstance(name, str) and name not in (time, event)]
    return [
        name
        for name in others
        if UNIT.findall(header_words(name)) == unit and (_is_follow_up(name) or _is_death(name))
    ]


def read_events(
    time: pd.Series,
    event: pd.Series,
    event_value: str | None = None,
    other_times: Mapping[str, pd.Series] | None = None,
    parameter: str | None = None,
    cause: Cause | None = None,
) -> pd.DataFrame:
    """Return checked columns `time` and `event`, both NaN for a sample that lacks either.

    The event is 0 for a censored time, and else its cause from 1. With competing causes, the
    `CAUSE_COLUMN` follows, and with an `event_value` or a `cause`, the `VALUE_COLUMN`.

    Args:
        time: the time to the event, or to the end of follow-up.
        event: whether the event happened. Its name shows which way round it is written.
        event_value: the value that marks the event, whatever the name says.
        other_times: the columns that `other_time_columns` names, for the same samples.
        parameter: the one in which the user named the columns, and can name the event's value.
        cause: the value of the event of interest, with which the others compete.
    """

    def say_event(value: str) -> Part:
        if parameter is None:
            return f"make the event True where it is {value}"
        return Message(("pass ", Option(parameter, (str(time.name), f"{event.name}={value}"))))

    times = _checked_times(time)
    competing = None if event_value is not None else competing_causes(event, cause)
    if competing is not None:
        status, of_interest = competing
    elif event_value is None:
        status = inferred_status(event, say_event)
    elif cause is None:
        status = status_by_value(event, event_value)
    else:
        raise InputError(
            f"With the event {event.name}={event_value}, all other values are censored. With ",
            Option("cause", cause),
            ", they compete. Give one of the two.",
        )
    happened = status.clip(upper=1)
    times = _completed(times, happened, other_times or {})
    _refuse_one_sided_gaps(times, happened)
    table = pd.DataFrame({"time": times, "event": status})
    if competing is not None:
        table[CAUSE_COLUMN] = float(of_interest)
    for name, other in (("time", "event"), ("event", "time")):
        lacking = table.index[table[name].isna() & table[other].notna()]
        if len(lacking):
            warn(
                f"The {name} is missing for {counted(len(lacking), 'sample')} whose {other} is "
                f"known: {listing(lacking, 3)}. Such samples are left out.",
                topic=f"survival without its {name}",
            )
    table = table.where(table.notna().all(axis=1), axis=0)
    return with_event_value(table, event_value if cause is None else str(cause))


def with_event_value(labels: pd.DataFrame, value: str | None) -> pd.DataFrame:
    """Return labels that say which value the user named as the event, if any."""
    if value is None:
        return labels.drop(columns=VALUE_COLUMN, errors="ignore")
    values = pd.Series(value, labels.index, dtype=object)
    return labels.assign(**{VALUE_COLUMN: values.where(labels["event"].notna())})


def event_value_of(labels: pd.DataFrame) -> str | None:
    """Return the value that the user named as the event, in labels that `read_events` has given."""
    known = labels[VALUE_COLUMN].dropna() if VALUE_COLUMN in labels else ()
    return next(map(as_word, known), None)


def cause_of(labels: pd.DataFrame) -> int:
    """Return the cause of interest in labels that `read_events` has given."""
    known = labels[CAUSE_COLUMN].dropna() if CAUSE_COLUMN in labels else ()
    return int(next(iter(known), 1))


def require_events(labels: pd.DataFrame) -> None:
    """Refuse labels in which no sample has the event of interest."""
    cause = cause_of(labels)
    if (labels["event"] == cause).any():
        return
    if (labels["event"] > 0).any():
        raise InputError(
            f"There is no event of cause {cause}, so nothing can be learnt about its risk. Pass ",
            Option("cause"),
            " with a cause that some samples have.",
        )
    raise InputError(
        "There is no event: every time is censored, so nothing can be learnt about risk. "
        "Check that 1 or TRUE marks the samples in which the event happened."
    )


def _checked_times(time: pd.Series) -> pd.Series:
    """Return the times as floats, or refuse any that is no finite number from 0 up."""
    if time.dtype.kind in "Mmb":
        raise InputError(
            f"The time, {time.name!r}, holds {time.dtype} values. Give a number, such as days "
            "since diagnosis. Name the time first, and the event second."
        )
    times = pd.to_numeric(time, errors="coerce").astype(float)
    odd = time[~times.between(0, float("inf"), "left")].dropna()
    if len(odd):
        raise InputError(
            f"The time, {time.name!r}, is {as_word(odd.iloc[0])!r} for sample "
            f"{str(odd.index[0])!r}, but times must be numbers, 0 or more, and never negative. "
            "Correct or empty that cell. Name the time first, and the event second."
        )
    return times


def _is_follow_up(header: object) -> bool:
    return bool(FOLLOW_UP.search(header_words(header)))


def _is_death(header: object) -> bool:
    return bool(TIME_OF_DEATH.search(header_words(header))) and not _is_follow_up(header)


def _completed(
    times: pd.Series, happened: pd.Series, other_times: Mapping[str, pd.Series]
) -> pd.Series:
    """Take the times that a column does not hold from the columns that do.

    If most censored samples lack a time, theirs is the latest in any column of follow-up. If the
    column itself is one of follow-up, samples with the event take their time from a column of
    deaths, provided that it is filled for them and empty for the others.
    """
    is_event = happened == 1
    is_censored = happened == 0
    others = pd.DataFrame(other_times, times.index).apply(pd.to_numeric, errors="coerce")
    others = others.astype(float).where(lambda values: values >= 0)

    follow_ups = [name for name in others if _is_follow_up(name) and others[name].count()]
    if follow_ups and times[is_censored].isna().mean() > 0.5:
        notify(f"Censored samples that lack {times.name!r} take it from {listing(follow_ups)}.")
        return times.mask(is_censored & times.isna(), others[follow_ups].max(axis=1))

    if not _is_follow_up(times.name):
        return times
    for name in filter(_is_death, others):
        is_filled = others[name].notna()
        if is_filled[is_event].mean() >= MOSTLY and (~is_filled[is_censored]).mean() >= MOSTLY:
            notify(f"Samples with the event take their time from {name!r}, not {times.name!r}.")
            return times.mask(is_event & is_filled, others[name])
    return times


def _refuse_one_sided_gaps(times: pd.Series, happened: pd.Series) -> None:
    """Stop where leaving out the samples without a time would distort every survival curve."""
    for status, who in ((0, "censored samples"), (1, "samples with the event")):
        lacks_time = times[happened == status].isna()
        others_lack_time = times[happened == 1 - status].isna()
        if lacks_time.sum() > 2 and lacks_time.mean() > 0.5 and others_lack_time.mean() < 0.25:
            raise InputError(
                f"The time, {times.name!r}, is missing for {lacks_time.sum():,} of the "
                f"{len(lacks_time):,} {who}, and leaving them out would bias every result. Give "
                "one column that holds the time of the event, or else of the last follow-up."
            )
