"""What the values in a column of events mean: a censored time, the event, or one of several causes.

| The column | The event is |
| --- | --- |
| holds `dead` and `alive`, `1:DECEASED` and `0:LIVING`, or the like | what the words say |
| has a legend in its header, such as `status (1=alive, 2=dead)` | what the legend says |
| holds 1 and 0, true and false, or yes and no | 1; or 0 under a header such as `CNSR` or `alive` |
| holds 0, 1, 2 and so on | one of several causes that compete |
| has R's 1 and 2, or a header that is used both ways, such as `cens` | not guessed |
"""

import re
from collections.abc import Callable
from typing import TypeAlias

import pandas as pd

from manyview.data.spelling import header_words
from manyview.data.views import TO_READER, as_word
from manyview.messages import InputError, Message, Option, Part, listing, notify, warn

# Values that say by themselves what happened.
EVENT_WORDS = {"event", "dead", "deceased", "died", "death", "relapse", "relapsed", "recurred"}
EVENT_WORDS |= {"recurrence", "progression", "progressed", "uncensored"}
CENSORED_WORDS = {"none", "censored", "alive", "living", "survived"}
# Values that answer the question that the column's header asks.
YES = {"1", "true", "t", "yes", "y"}
NO = {"0", "false", "f", "no", "n"}

# These match a header's words, in lower case and parted by spaces.
ASKS_IF_CENSORED = re.compile(
    r"(?:(?:is|was|has|still|right|patient|os|pfs|dfs|rfs) )?"
    r"(?:censored|alive|living|survived|survivor|(?:event|disease|relapse|progression|recurrence)"
    r" ?free)(?: (?:at|flag|yn|y n|ind|indicator)\b.*)?"
)
MAY_ASK_EITHER = re.compile(
    r".*(?:(?<!un)cens(?!us|e)|\balive\b|\bliving\b|\bsurviv(?:ed|or|ing)\b|\b(?:not|no|non) \w).*"
    r"|.*\b(?:survival|free)"
)
NEGATED = re.compile(r"(?:no|not|non)[ _-](.+)")
FREE_OF = re.compile(r"(?:event|disease|relapse|progression|recurrence)[ _-]?free")
_TERM = r"(?:(?:no|not|non)[ _-])?[^\W\d_]+(?:[ _-]free)?"  # a word, with what turns it round
LEGEND = re.compile(rf"(\d+)\s*[=:]\s*({_TERM})|({_TERM})\s*=\s*(\d+)")
ANSWERS = re.compile(r"(?i)\((?:yes|no|y|n|[\W\d])+\)")  # such as `(1=yes, 2=no)`

MAX_CAUSES = 6  # that are taken as such unasked. More values may be times, in the event's place.

Cause: TypeAlias = int | str


def _words(event: pd.Series) -> pd.Series:
    return event.astype(object).map(as_word, na_action="ignore")


def name_cause(code: int, value: str | None) -> str:
    """Name a cause by its code, and by the user's value for it if that is a word."""
    return f"cause {code}" if value is None or value.isdecimal() else f"cause {code} ({value!r})"


def ask_for_event(time: object = "TIME", event: object = "EVENT") -> Message:
    """Word how to say which value marks a fitted model's event."""
    return Message(
        (
            "Say which value marks the model's event: pass ",
            Option("survival", (str(time), f"{event}=VALUE")),
            TO_READER,
            ", or ",
            Option("cause", "VALUE"),
            " if other events compete with it.",
        )
    )


def can_read_as_fitted(event: pd.Series, value: str, time: object) -> bool:
    """Return whether the value that marked a model's event in training marks it in this column.

    It need not under a header such as `CNSR`, which says for itself what 1 and 0 mean. A column
    that lacks the value is refused.
    """
    if value.lower() in YES | NO and not _is_plain(event.name):
        return False
    if not _has_value(event, value).any():
        raise InputError(
            f"The model's event was {value!r} in training, but {event.name!r} holds only "
            f"{listing(sorted(_words(event).dropna().unique()))}. ",
            ask_for_event(time, event.name),
        )
    return True


def _is_plain(header: object) -> bool:
    """Return whether a header suggests nothing of what the values under it mean."""
    question = header_words(header)
    is_explained = LEGEND.search(str(header)) or "cnsr" in question.split()
    return not (is_explained or MAY_ASK_EITHER.fullmatch(question))


def _has_value(event: pd.Series, value: str) -> pd.Series:
    words = _words(event)
    spellings = [value.casefold()]
    if event.dtype.kind == "b" or set(words.dropna()) <= {"True", "False"}:
        spellings.append({"1": "true", "0": "false"}.get(value, ""))
    return words.map(str.casefold, na_action="ignore").isin(spellings)


def status_by_value(event: pd.Series, value: str) -> pd.Series:
    """Return 1.0 where the event has this value, 0.0 where it has another, and NaN for a gap."""
    words = _words(event)
    is_event = _has_value(event, value)
    if not is_event.any():
        raise InputError(
            f"The event, {event.name!r}, is never {value!r}. It holds "
            f"{listing(sorted(words.dropna().unique()))}. Name the one that marks the event."
        )
    return is_event.astype(float).where(words.notna())


def competing_causes(event: pd.Series, cause: Cause | None) -> tuple[pd.Series, int] | None:
    """Return each sample's cause and the one of interest, if the column holds several causes.

    Unasked, those are the codes 0, 1, 2 and so on, under a header that suggests nothing else.
    """
    words = _words(event)
    values = sorted(words.dropna().unique())
    if cause is not None and not str(cause).isdecimal():
        return _named_causes(words, str(cause)), 1
    question = header_words(event.name)
    if not all(map(str.isdecimal, values)) or "cnsr" in question.split():
        if cause is None or int(cause) == 1:
            return None
        raise InputError(
            Option("cause", cause),
            f" is none of the events in {event.name!r}, which holds {listing(values)}.",
        )
    codes = sorted(map(int, values))
    if cause is None:
        are_causes = 2 < len(codes) <= MAX_CAUSES + 1 and codes[-1] == len(codes) - 1
        if not (are_causes and _is_plain(event.name)):
            return None
        notify(
            f"{event.name!r} holds competing events: 0 is censored, and the risk is that of cause "
            "1. For another, pass ",
            Option("cause", codes[-1]),
            ".",
        )
    elif int(cause) == 1 and max(codes, default=0) <= 1:
        return None
    return words.astype(float), int(cause or 1)


def _named_causes(words: pd.Series, cause: str) -> pd.Series:
    """Return 1.0 for the word of interest, 0.0 for one such as `alive`, and 2.0 for any other."""
    folded = words.map(str.casefold, na_action="ignore")
    values = listing(sorted(words.dropna().unique()))
    if not (folded == cause.casefold()).any():
        raise InputError(
            Option("cause", cause),
            f" is none of the events in {words.name!r}, which holds {values}.",
        )
    censored = [word for word in folded.dropna().unique() if _says_event(word) is False]
    is_censored = folded.isin([*censored, "0"])
    if not is_censored.any():
        raise InputError(
            f"None of {values} in {words.name!r} plainly marks a censored time. Write `censored` "
            "for those, or give codes: 0 for a censored time, and 1, 2, ... for the causes."
        )
    is_of_interest = folded == cause.casefold()
    others = listing(sorted(words[~is_censored & ~is_of_interest].dropna().unique()))
    if others:
        notify(
            f"In {words.name!r}, {cause!r} is cause 1, and {others} competes with it as cause 2."
        )
    return (2.0 - is_of_interest).mask(is_censored, 0.0).where(words.notna())


def inferred_status(event: pd.Series, say_event: Callable[[str], Part]) -> pd.Series:
    """Return 1.0 for the event, 0.0 for a censored time, and NaN for a gap.

    `say_event` words how the user can say that a given value is the event, where that is unclear.
    """
    words = _words(event)
    values = sorted(words.dropna().unique())
    happened = [value for value in values if _marks_event(value, event.name, values, say_event)]
    legend = _legend(event.name)
    kinds_of_event = {legend.get(value, value.lower()) for value in happened} & EVENT_WORDS
    if len(kinds_of_event) > 1:
        warn(
            f"{listing(happened)} in {event.name!r} all count as the one event. If they compete, "
            "name the one of interest, as in ",
            Option("cause", happened[-1]),
            ".",
        )
    elif happened and (event.name != "event" or happened not in (["1"], ["True"])):
        notify(f"{listing(happened)} in {event.name!r} is taken as the event; others are censored.")
    return words.isin(happened).astype(float).where(words.notna())


def _says_event(term: str) -> bool | None:
    """Return whether a term in lower case, such as `dead` or `relapse-free`, means the event.

    The answer is None if the term does not say.
    """
    if term in EVENT_WORDS:
        return True
    if term in CENSORED_WORDS or FREE_OF.fullmatch(term):
        return False
    negated = NEGATED.fullmatch(term)
    opposite = _says_event(negated[1]) if negated else None
    return None if opposite is None else not opposite


def _legend(header: object) -> dict[str, str]:
    """Return the term that a header gives for each code, as in `1=alive` or `dead=2`."""
    return {
        code or later_code: term or earlier_term
        for code, term, earlier_term, later_code in LEGEND.findall(str(header).lower())
    }


def _marks_event(
    value: str, header: object, values: list[str], say_event: Callable[[str], Part]
) -> bool:
    """Decide whether one of a column's values marks the event, by the value and the header."""
    code, _, gloss = (part.strip() for part in value.lower().partition(":"))  # as in `1:DECEASED`
    legend = _legend(header)
    for term in (gloss, code, legend.get(code, "")):
        if (is_event := _says_event(term)) is not None:
            return is_event
    if len(legend) == 1 and len(values) <= 2:  # it may explain the other value
        [term] = legend.values()
        if (other_is_event := _says_event(term)) is not None:
            return not other_is_event

    question = header_words(ANSWERS.sub("", str(header)))
    if legend.get(code) in YES | NO:
        code = legend[code]
    if "cnsr" in question.split() and code.isdecimal():  # CDISC numbers the reasons for censoring
        return code == "0"
    if code not in YES | NO and values == ["1", "2"]:
        raise InputError(
            f"The event, {header!r}, holds just 1 and 2. If 1 is censored and 2 the event, "
            "as in R, ",
            say_event("2"),
            ". If they are competing events, and no time is censored, pass ",
            Option("cause", 1),
            ".",
        )
    if code not in YES | NO:
        raise InputError(
            f"The event, {header!r}, holds {value!r}, among {listing(values)}. Say which value "
            "means that the event happened: ",
            say_event("VALUE"),
            ". All others are then censored; for them to compete, name that value as ",
            Option("cause"),
            ". If a word stands for neither, pass it as ",
            Option("missing"),
            TO_READER,
            ".",
        )
    if gloss:
        return code in YES
    if "cnsr" in question.split() or ASKS_IF_CENSORED.fullmatch(question):
        return code in NO
    if MAY_ASK_EITHER.fullmatch(question):
        raise InputError(
            f"Under the header {header!r}, {listing(values)} could be written either way round: "
            "programs differ on which marks the event, and which a censored time. Say which is the "
            "event: ",
            say_event(values[-1]),
            Message((", or ", say_event(values[-2]))) if len(values) > 1 else "",
        )
    return code in YES
