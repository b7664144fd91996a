"""Pairing the views of new data with those that a model was fitted on."""

import re
from collections.abc import Sequence

from manyview.data.views import View
from manyview.messages import InputError, listing, notify, warn
from manyview.preprocessing.encoding import Encoding


def match_views(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> dict[str, View]:
    """By name, else by features, else by the words in the names, else by position.

    `named` says whether the views' names are the user's own.
    """
    names = [encoding.name for encoding in encodings]
    found = {view.name: view for view in views if named and view.name in names}
    how = {}
    for view in [view for view in views if view.name not in found]:
        free = [encoding for encoding in encodings if encoding.name not in found]
        best, how[view] = _by_features(view, free), "its features"
        if len(best) != 1 and named:
            fitting = best or [e for e in free if e.share_found(view) >= 0.5]
            best, how[view] = _by_words(view, fitting, names), "its name"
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
    return found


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
