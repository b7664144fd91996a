"""Keeping the answer out of the features that are read."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from manyview.data.spelling import header_words
from manyview.data.views import MultiViewData, View
from manyview.messages import InputError, Message, Option, notify
from manyview.outcomes.leaks import Leak, find_leaks

MOST_NAMED = 6  # features, in the options that an error shows

# The headers of clinical endpoints, as `header_words` gives them.
_SHORT = "pfs|dfs|dss|rfs|dmfs|drfs|lrfs|bcss|pfi|dfi"
_SHORT_OR_GENE = "os|efs|mfs|css|ttp|ttr|ttf|ttt"  # which alone may be a gene, or a computer's OS
_EVENT = "death|dead|died|deceased|recur|recurred|recurrence|relapse|relapsed|progression"
_LATER = f"{_EVENT}|metastasis|event|new tumor event.*|last (?:follow ?up|contact|known alive)"
_MEASURE = (
    "time|days?|weeks?|months?|mos?|years?|yrs?|status|event|ind|flag|cnsr|cens(?:or(?:ed)?)?"
)
_SURVIVAL = r"(?:overall |(?:\w+ ){1,2}(?:free|specific) )?surv(?:ival)?|(?:\w+ ){1,2}free"
ENDPOINT = re.compile(
    rf"(?:(?:{_MEASURE}) )?(?:{_SHORT}|{_EVENT}|alive|survived)(?: ?(?:{_MEASURE}))*"
    rf"|(?:{_SHORT_OR_GENE}|{_SURVIVAL}|follow ?up|fu|vital)(?: ?(?:in )?(?:{_MEASURE}))+"
    rf"|(?:{_MEASURE}) (?:{_SHORT_OR_GENE})|(?:overall |(?:\w+ ){{1,2}}(?:free|specific) )?survival"
    rf"|(?:{_MEASURE}|date|cause|age) (?:to|of|at|until) (?:{_LATER})|death (?:from|cause|date).*"
    r"|(?:death|last contact|last follow ?up) days to"
)


def without_leaks(
    data: MultiViewData, label: str | None, are_numbers: bool, keep: Collection[str]
) -> MultiViewData:
    """Leave out the features that are the outcome in another form, or a second endpoint.

    Args:
        data: the views with their labels.
        label: the header of the labels, if they are not survival times.
        are_numbers: whether the labels are measurements.
        keep: the `VIEW:FEATURE` or whole `VIEW` that the user vouches for.

    Raises:
        InputError: if a feature gives the answer, and could be either a leak or a perfect marker.
    """
    leaks = {
        (leak.view, leak.feature): leak
        for leak in (*find_leaks(data, are_numbers, in_assays=False), *_endpoints(data, label))
        if leak.view not in keep and f"{leak.view}:{leak.feature}" not in keep
    }
    if undecided := [leak for leak in leaks.values() if leak.kind == "separation"]:
        raise InputError(_question(undecided))
    for leak in leaks.values():
        notify(
            f"Left out the feature {leak.feature!r} of view {leak.view!r}, which {leak.evidence}. "
            "To keep it, pass ",
            Option("keep", [f"{leak.view}:{leak.feature}"]),
            ".",
        )
    views = [rest for view in data.views for rest in _without(view, leaks.keys())]
    if not views:
        raise InputError(
            "Every feature gives the answer away, so nothing is left to learn from. Give other "
            "features, or keep these with ",
            Option("keep"),
            ".",
        )
    return replace(data, views=tuple(views))


def _endpoints(data: MultiViewData, label: str | None) -> Iterator[Leak]:
    """Where the outcome is a clinical endpoint, yield the others, which are outcomes too."""
    is_survival = data.y is not None and data.y.ndim == 2
    if not (is_survival or _is_endpoint(label) or header_words(label) in _SHORT_OR_GENE.split("|")):
        return
    for view in data.views:
        endpoints = [name for name in view.features or () if _is_endpoint(name)]
        stems = {header_words(name).split()[0] for name in endpoints}
        stems &= set(_SHORT_OR_GENE.split("|"))  # such as OS beside OS.time
        for name in view.features or ():
            if name in endpoints or name.casefold() in stems:
                yield Leak(view.name, name, "copy", "is another endpoint, and not known in advance")


def _is_endpoint(header: str | None) -> bool:
    return bool(ENDPOINT.fullmatch(header_words(header)))


def _question(leaks: list[Leak]) -> Message:
    """Ask the user whether features that give the answer are leaks or honest markers."""
    first = leaks[0]
    names = [f"{leak.view}:{leak.feature}" for leak in leaks[:MOST_NAMED]]
    others = f" So do {len(leaks) - 1} more." if len(leaks) > 1 else ""
    return Message(
        (
            f"The feature {first.feature!r} of view {first.view!r} {first.evidence}.{others} If "
            "the outcome was made from it, or it was recorded later, every score would be too "
            "good: pass ",
            Option("drop", names),
            ". If it is an honest marker that new samples will have, pass ",
            Option("keep", names),
        )
    )


def _without(view: View, leaks: Collection[tuple[str, str]]) -> list[View]:
    """Return the view without its leaks, or nothing if it has no other feature."""
    rest = [j for j, name in enumerate(view.feature_names) if (view.name, name) not in leaks]
    if len(rest) == view.width:
        return [view]
    return [view.columns(np.array(rest))] if rest else []
