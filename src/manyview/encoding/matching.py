"""Pairing the views of new data with those that a model was fitted on."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyview.data.split import LEFT_OUT
from manyview.data.views import View
from manyview.encoding.view_encoding import Encoding
from manyview.messages import InputError, listing, notify, warn


def match_views(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> dict[str, View]:
    """By name, else by features, else by the words in the names, else by position.

    `named` says whether the views' names are the user's own.
    """
    taken, views = _take_split_views(encodings, views, named)
    encodings = [encoding for encoding in encodings if encoding.name not in taken]
    names = [encoding.name for encoding in encodings]
    found = {view.name: view for view in views if named and view.name in names}
    how = {}
    for view in [view for view in views if view.name not in found]:
        free = [encoding for encoding in encodings if encoding.name not in found]
        best, how[view] = _by_features(view, free), "its features"
        if len(best) != 1 and named:
            fitting = best or [e for e in free if e.share_found(view) >= 0.5]
            best, how[view] = _by_words(view, fitting, names), "its name"
        if not best and view.kind == "picture":  # a folder has no name for its one column
            best, how[view] = [e for e in free if e.kind == "picture"], "its kind"
        if len(best) == 1:
            found[best[0].name] = view
    if unmatched := [view for view in views if view not in found.values()]:
        found = _by_position(encodings, views, found, unmatched)
        how |= dict.fromkeys(unmatched, "position")
        alike = [v.name for v in unmatched if [u.width for u in unmatched].count(v.width) > 1]
        if named and alike:
            warn(
                f"The views {listing(alike)} have equal widths, so only their order tells them "
                f"apart. The model's order is {listing(names, 12)}; name them so (NAME=FILE)."
            )
    for name, view in found.items():
        if named and view.name != name:
            notify(f"{view.name!r} is taken as the model's view {name!r}, by {how[view]}.")
    return taken | found


def _take_split_views(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> tuple[dict[str, View], list[View]]:
    """Split the new views as those of training were, whatever kinds a few new rows suggest.

    Returns the parts by name, and what is left of the views, if the model can use that.
    """
    names, taken = {encoding.name for encoding in encodings}, {}
    parts = [v for v in views if v.origin not in (None, v.name) and v.name not in names]
    left = _rejoined(parts, views, encodings)
    donors = {view.name for view in views if view.name == view.origin}  # the rest of a wide table
    for encoding in (e for e in encodings if e.origin and e.features):
        if named and any(view.name == encoding.name for view in left):
            continue
        wanted = set(encoding.features or ())
        has = {view: np.array([name in wanted for name in view.feature_names]) for view in left}
        holders = [view for view in left if view.name == encoding.origin or view.name not in names]
        donor = max(holders, key=lambda v: (has[v].sum(), v.name == encoding.origin), default=None)
        if donor is not None and has[donor].any():
            taken[encoding.name] = replace(
                donor.columns(np.flatnonzero(has[donor])), name=encoding.name
            )
            rest = [] if has[donor].all() else [donor.columns(np.flatnonzero(~has[donor]))]
            left[left.index(donor) : left.index(donor) + 1] = rest
            donors.add(donor.name)
    free = [encoding for encoding in encodings if encoding.name not in taken]

    def is_spare(view: View) -> bool:
        is_unread = (
            set(view.kinds.values()) <= {"picture", *LEFT_OUT} and len(view.kinds) == view.width
        )
        is_wanted = view.name in names or any(e.share_found(view) for e in free if e.features)
        is_wanted |= view.kind == "picture" and any(e.kind == "picture" for e in free)
        return (view.name in donors or is_unread) and not is_wanted

    return taken, [view for view in left if not is_spare(view)]


def _rejoined(
    parts: list[View], views: Sequence[View], encodings: Sequence[Encoding]
) -> list[View]:
    """Put back the columns that were split off here, and were not in training."""
    own = {feature for e in encodings if e.origin or e.kind for feature in e.features or ()}
    joined = list(views)
    for part in (part for part in parts if own.isdisjoint(part.feature_names)):
        if origin := next((view for view in joined if view.name == part.origin), None):
            joined[joined.index(origin)] = origin.beside(part)
            joined.remove(part)
        else:
            joined[joined.index(part)] = replace(part, name=str(part.origin), origin=None)
    return joined


def _by_features(view: View, free: list[Encoding]) -> list[Encoding]:
    """Those whose feature names fit best."""
    fitting = [e for e in free if e.features and view.features and e.share_found(view) > 0]
    fit = [(e.share_found(view), -abs(e.width - view.width)) for e in fitting]
    return [encoding for encoding, each in zip(fitting, fit, strict=True) if each == max(fit)]


def _by_words(view: View, fitting: list[Encoding], names: list[str]) -> list[Encoding]:
    """`test_rna` has the word that sets `train_rna` apart from the model's other views."""
    shared = set.intersection(*map(_words, names))
    own = {encoding.name: _words(encoding.name) - shared for encoding in fitting}
    held = [e for e in fitting if own[e.name] and own[e.name] <= _words(view.name)]
    return [e for e in held if not any(own[e.name] < own[other.name] for other in held)]


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).casefold()))


def _by_position(
    encodings: Sequence[Encoding], views: Sequence[View], found: dict[str, View], rest: list[View]
) -> dict[str, View]:
    pairs = list(zip(encodings, views, strict=False))
    in_place = all(found.get(e.name, v) is v and e.share_found(v) >= 0.5 for e, v in pairs)
    if len(views) != len(encodings) or not in_place:
        known = ", ".join(f"{e.name!r} ({e.width} features)" for e in encodings)
        raise InputError(
            f"View {rest[0].name!r} ({rest[0].width} features) matches none of the model's views, "
            f"which are {known}. Give it one of those names (NAME=FILE, or a key of a dict), or "
            "leave it out."
        )
    return {encoding.name: view for encoding, view in pairs}
