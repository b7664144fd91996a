"""Pairing the views of new data with those that a model was fitted on."""

import re
from collections.abc import Sequence

from manyview.data.views import View
from manyview.encoding.feature_names import with_training_names
from manyview.encoding.regrouping import regroup
from manyview.encoding.view_encoding import Encoding
from manyview.messages import InputError, listing, notify, warn


def match_views(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> dict[str, View]:
    """Return the new views by the names of the training views that they stand for.

    They are matched by name, else by features, else by the words in the names, else by position.
    `named` says whether the views' names are the user's own.
    """
    views = [with_training_names(view, encodings) for view in views]
    regrouped, views = regroup(encodings, views, named)
    encodings = [encoding for encoding in encodings if encoding.name not in regrouped]
    names = [encoding.name for encoding in encodings]
    matches = {view.name: view for view in views if named and view.name in names}
    matched_by = {}
    for view in [view for view in views if view.name not in matches]:
        free = [encoding for encoding in encodings if encoding.name not in matches]
        candidates, matched_by[view] = _candidates(view, free, names, named)
        if len(candidates) == 1:
            matches[candidates[0].name] = view
    if unmatched := [view for view in views if view not in matches.values()]:
        matches = _by_position(encodings, views, matches, unmatched)
        matched_by |= dict.fromkeys(unmatched, "position")
        if named:
            _warn_of_equal_widths(unmatched, names)
    for name, view in matches.items():
        if named and view.name != name:
            notify(f"{view.name!r} is taken as the model's view {name!r}, by {matched_by[view]}.")
    return regrouped | matches


def _candidates(
    view: View, free: list[Encoding], names: list[str], named: bool
) -> tuple[list[Encoding], str]:
    """Return the training views that fit a view best, and the words for what shows it."""
    best = _by_features(view, free)
    evidence = "its features"
    if len(best) != 1 and named:
        fitting = best or [encoding for encoding in free if encoding.share_found(view) >= 0.5]
        best = _by_words(view, fitting, names)
        evidence = "its name"
    if not best and view.kind == "picture":  # a folder has no name for its one column
        return [encoding for encoding in free if encoding.kind == "picture"], "its kind"
    return best, evidence


def _by_features(view: View, free: list[Encoding]) -> list[Encoding]:
    """Return the training views whose feature names fit the view's best."""
    fits = {
        encoding: (encoding.share_found(view), -abs(encoding.width - view.width))
        for encoding in free
        if encoding.features and view.features and encoding.share_found(view) > 0
    }
    return [encoding for encoding, fit in fits.items() if fit == max(fits.values())]


def _by_words(view: View, fitting: list[Encoding], names: list[str]) -> list[Encoding]:
    """Return the training views whose distinctive words are all in the view's name.

    `test_rna` has the word that sets `train_rna` apart from the model's other views.
    """
    shared = set.intersection(*map(_words, names))
    distinctive = {encoding: _words(encoding.name) - shared for encoding in fitting}
    in_name = {
        encoding: words
        for encoding, words in distinctive.items()
        if words and words <= _words(view.name)
    }
    return [
        encoding
        for encoding, words in in_name.items()
        if not any(words < other_words for other_words in in_name.values())
    ]


def _words(name: str) -> set[str]:
    """Return the words of a name such as `test_rna` or `testRna`, in lower case."""
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).casefold()))


def _by_position(
    encodings: Sequence[Encoding],
    views: Sequence[View],
    matches: dict[str, View],
    unmatched: list[View],
) -> dict[str, View]:
    """Pair the views in their order, if that agrees with the `matches` and the features."""
    pairs = list(zip(encodings, views, strict=False))
    in_place = all(matches.get(e.name, v) is v and e.share_found(v) >= 0.5 for e, v in pairs)
    if len(views) != len(encodings) or not in_place:
        known = ", ".join(map(_describe, encodings))
        raise InputError(
            f"View {_describe(unmatched[0])} matches none of the model's views, which are {known}. "
            "Give it one of those names (NAME=FILE, or a key of a dict), or leave it out."
        )
    return {encoding.name: view for encoding, view in pairs}


def _warn_of_equal_widths(by_position: Sequence[View], names: Sequence[str]) -> None:
    widths = [view.width for view in by_position]
    if alike := [view.name for view in by_position if widths.count(view.width) > 1]:
        warn(
            f"The views {listing(alike)} have equal widths, so only their order tells them "
            f"apart. The model's order is {listing(names, 12)}; name them so (NAME=FILE)."
        )


def _describe(view: View | Encoding) -> str:
    example = f", such as {view.features[0]!r}" if view.features else ""
    return f"{view.name!r} ({view.width} features{example})"
