"""Reading times and events as people write them."""

import re

import pandas as pd

from manyview.data.views import as_word
from manyview.messages import InputError, counted, listing, notify, warn

HAPPENED = {"1", "true", "t", "yes", "y", "event", "dead", "deceased", "died", "death"}
HAPPENED |= {"relapse", "relapsed", "recurred", "recurrence", "progression", "progressed"}
CENSORED = {"0", "false", "f", "no", "n", "none", "censored", "alive", "living", "diseasefree"}
YES_OR_NO = {"1", "true", "t", "yes", "y", "0", "false", "f", "no", "n"}
CENSORING = re.compile(r"(?i)cnsr|cens(?!us)")


def read_events(time: pd.Series, event: pd.Series) -> pd.DataFrame:
    """Checked columns `time` and `event`, both NaN for a sample that lacks either."""
    if time.dtype.kind in "Mmb":
        raise InputError(
            f"The time, {time.name!r}, holds {time.dtype} values. Give a number, such as days "
            "since diagnosis. The time comes first in TIME,EVENT."
        )
    times = pd.to_numeric(time, errors="coerce").astype(float)
    if len(odd := time[~times.between(0, float("inf"), "left")].dropna()):
        raise InputError(
            f"The time, {time.name!r}, is {as_word(odd.iloc[0])!r} for sample "
            f"{str(odd.index[0])!r}, but times must be numbers, 0 or more, and never negative. "
            "Correct or empty that cell. The time comes first in TIME,EVENT."
        )
    table = pd.DataFrame({"time": times, "event": _happened(event)})
    for name, other in (("time", "event"), ("event", "time")):
        if len(lacking := table.index[table[name].isna() & table[other].notna()]):
            warn(
                f"The {name} is missing for {counted(len(lacking), 'sample')} whose {other} is "
                f"known: {listing(lacking, 3)}. Such samples are left out."
            )
    return table.where(table.notna().all(axis=1), axis=0)


def require_events(table: pd.DataFrame) -> None:
    if not table["event"].any():
        raise InputError(
            "There is no event: every time is censored, so nothing can be learnt about risk. "
            "Check that 1 or TRUE marks the samples in which the event happened."
        )


def _happened(event: pd.Series) -> pd.Series:
    """1.0, 0.0 or NaN. In cBioPortal's `1:DECEASED`, the number decides."""
    words = event.astype(object).map(as_word, na_action="ignore")
    keys = {word: word.lower().partition(":")[0].strip() for word in words.dropna().unique()}
    if odd := [word for word, key in keys.items() if key not in HAPPENED | CENSORED]:
        raise InputError(
            f"The event, {event.name!r}, holds {odd[0]!r}, among {listing(sorted(keys))}. Which "
            "value means that the event happened? Write 1 or TRUE for it, and 0 or FALSE for a "
            "censored time. --missing marks a word that stands for neither."
        )
    happened = [word for word, key in keys.items() if key in HAPPENED]
    if CENSORING.search(str(event.name)) and set(keys.values()) <= YES_OR_NO:
        warn(
            f"{event.name!r} is named for censoring, but its {listing(happened) or 1} is taken "
            "as the event. If that marks a censored time, as in CDISC's CNSR, the model will be "
            "wrong: give a column in which 1 marks the event."
        )
    elif len(happened) > 1 and len({keys[word] for word in happened}) > 1:
        warn(f"{listing(happened)} in {event.name!r} all count as the one event.")
    elif happened and event.dtype.kind != "b" and (event.name, happened) != ("event", ["1"]):
        notify(f"{listing(happened)} in {event.name!r} is taken as the event; others are censored.")
    return words.isin(happened).astype(float).where(words.notna())
