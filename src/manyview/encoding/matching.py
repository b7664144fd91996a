"""Pairing the views of new data with those that a model was fitted on."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyview.data.split import LEFT_OUT
from manyview.data.views import View
from manyview.encoding.feature_names import with_training_names
from manyview.encoding.view_encoding import Encoding
from manyview.messages import InputError, listing, notify, warn


def match_views(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> dict[str, View]:
    """Return the new views by the names of the training views that they stand for.

    They are matched by name, else by features, else by the words in the names, else by position.
    `named` says whether the views' names are the user's own.
    """
    views = [part for view in views for part in _by_prefix(view, encodings)]
    views = [with_training_names(view, encodings) for view in views]
    split_off, views = _take_split_views(encodings, views, named)
    encodings = [encoding for encoding in encodings if encoding.name not in split_off]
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
        widths = [view.width for view in unmatched]
        alike = [view.name for view in unmatched if widths.count(view.width) > 1]
        if named and alike:
            warn(
                f"The views {listing(alike)} have equal widths, so only their order tells them "
                f"apart. The model's order is {listing(names, 12)}; name them so (NAME=FILE)."
            )
    for name, view in matches.items():
        if named and view.name != name:
            notify(f"{view.name!r} is taken as the model's view {name!r}, by {matched_by[view]}.")
    return split_off | matches


def _by_prefix(view: View, encodings: Sequence[Encoding]) -> list[View]:
    """Divide a file whose columns are named `view:feature` for the model's views; else keep it."""
    if not view.features or any(view.name == encoding.name for encoding in encodings):
        return [view]
    parts = []
    for encoding in encodings:
        prefixed = {f"{encoding.name}:{name}": name for name in encoding.features or ()}
        columns = [j for j, name in enumerate(view.features) if name in prefixed]
        if columns:
            features = tuple(prefixed[view.features[j]] for j in columns)
            part = view.columns(np.array(columns))
            parts.append(replace(part, name=encoding.name, features=features, origin=None))
    return parts or [view]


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


def _take_split_views(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> tuple[dict[str, View], list[View]]:
    """Split the new views as those of training were, whatever kinds a few new rows suggest.

    Returns the parts by name, and what is left of the views, if the model can use that.
    """
    names = {encoding.name for encoding in encodings}
    taken = {}
    parts = [v for v in views if v.origin not in (None, v.name) and v.name not in names]
    left = _rejoined(parts, views, encodings)
    donors = {view.name for view in views if view.name == view.origin}  # the rest of a wide table
    for encoding in (e for e in encodings if e.origin and e.features):
        if named and any(view.name == encoding.name for view in left):
            continue
        wanted = set(encoding.features or ())
        is_wanted = {
            view: np.array([name in wanted for name in view.feature_names]) for view in left
        }
        holders = [view for view in left if view.name == encoding.origin or view.name not in names]
        donor = max(
            holders,
            key=lambda view: (is_wanted[view].sum(), view.name == encoding.origin),
            default=None,
        )
        if donor is None or not is_wanted[donor].any():
            continue
        taken[encoding.name] = replace(
            donor.columns(np.flatnonzero(is_wanted[donor])), name=encoding.name
        )
        other_columns = np.flatnonzero(~is_wanted[donor])
        if len(other_columns):
            left[left.index(donor)] = donor.columns(other_columns)
        else:
            left.remove(donor)
        donors.add(donor.name)
    free = [encoding for encoding in encodings if encoding.name not in taken]

    def is_spare(view: View) -> bool:
        is_unread = (
            set(view.kinds.values()) <= {"picture", *LEFT_OUT} and len(view.kinds) == view.width
        )
        is_needed = view.name in names or any(e.share_found(view) for e in free if e.features)
        is_needed |= view.kind == "picture" and any(e.kind == "picture" for e in free)
        return (view.name in donors or is_unread) and not is_needed

    return taken, [view for view in left if not is_spare(view)]


def _rejoined(
    parts: list[View], views: Sequence[View], encodings: Sequence[Encoding]
) -> list[View]:
    """Put back the columns that were split off here, and were not in training."""
    split_in_training = {
        feature for e in encodings if e.origin or e.kind for feature in e.features or ()
    }
    joined = list(views)
    for part in (part for part in parts if split_in_training.isdisjoint(part.feature_names)):
        origin = next((view for view in joined if view.name == part.origin), None)
        if origin is not None:
            joined[joined.index(origin)] = origin.beside(part)
            joined.remove(part)
        else:
            joined[joined.index(part)] = replace(part, name=str(part.origin), origin=None)
    return joined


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


def _describe(view: View | Encoding) -> str:
    example = f", such as {view.features[0]!r}" if view.features else ""
    return f"{view.name!r} ({view.width} features{example})"
