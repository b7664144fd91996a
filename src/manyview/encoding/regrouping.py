"""Dividing the columns of new data among views as they were divided in training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyview.data.matrices import Array
from manyview.data.split import LEFT_OUT
from manyview.data.views import View
from manyview.encoding.view_encoding import Encoding
from manyview.messages import listing, notify


def regroup(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> tuple[dict[str, View], list[View]]:
    """Take out of the new views those training views that lie within them.

    Such are a column of text that training split off, and the views of one wide table.

    Args:
        named: whether the new views' names are the user's own.

    Returns:
        Those by their names, and the views that are left to be matched.
    """
    taken, left = _take_split_views(encodings, _rejoined(views, encodings), named)
    free = [encoding for encoding in encodings if encoding.name not in taken]
    # A view that is its own origin is what the reader's patterns left of a wide table.
    remainders = {view.name for view in views if view.name == view.origin}
    remainders |= {str(view.origin) for view in taken.values()}
    left = [view for view in left if not _is_spare(view, remainders, encodings, free)]

    for table in left.copy():
        others = [view for view in left if view is not table]
        if inside := _views_inside(table, others, free):
            names = [encoding.name for encoding in inside]
            notify(f"{table.name!r} is divided into the model's views {listing(names)}.")
            taken |= {e.name: _part(table, _is_feature(table, e), e.name) for e in inside}
            free = [encoding for encoding in free if encoding not in inside]
            left = others
    return taken, left


def _rejoined(views: Sequence[View], encodings: Sequence[Encoding]) -> list[View]:
    """Put back the columns that the reader split off here, and did not in training."""
    names = {encoding.name for encoding in encodings}
    split_in_training = {
        feature for e in encodings if e.origin or e.kind for feature in e.features or ()
    }
    joined = list(views)
    for part in views:
        is_split_off = part.origin not in (None, part.name) and part.name not in names
        if not is_split_off or not split_in_training.isdisjoint(part.feature_names):
            continue
        origin = next((view for view in joined if view.name == part.origin), None)
        if origin is None:
            joined[joined.index(part)] = replace(part, name=str(part.origin), origin=None)
        else:
            joined[joined.index(origin)] = origin.beside(part)
            joined.remove(part)
    return joined


def _take_split_views(
    encodings: Sequence[Encoding], views: Sequence[View], named: bool
) -> tuple[dict[str, View], list[View]]:
    """Split the new views as those of training were, whatever kinds a few new rows suggest.

    Returns:
        The parts by name, each with the view that it came from as its `origin`; and what is left.
    """
    names = {encoding.name for encoding in encodings}
    taken = {}
    left = list(views)
    for encoding in encodings:
        is_given = named and any(view.name == encoding.name for view in left)
        if not (encoding.origin and encoding.features) or is_given:
            continue
        is_wanted = {
            view: _is_feature(view, encoding)
            for view in left
            if view.name == encoding.origin or view.name not in names
        }
        ranks = {view: (x.sum(), view.name == encoding.origin) for view, x in is_wanted.items()}
        donor = max(ranks, key=ranks.__getitem__, default=None)
        if donor is None or not is_wanted[donor].any():
            continue
        taken[encoding.name] = _part(donor, is_wanted[donor], encoding.name)
        if is_wanted[donor].all():
            left.remove(donor)
        else:
            left[left.index(donor)] = donor.columns(np.flatnonzero(~is_wanted[donor]))
    return taken, left


def _is_spare(
    view: View, remainders: set[str], encodings: Sequence[Encoding], free: Sequence[Encoding]
) -> bool:
    """Return whether a view is a remainder or is never read, and no `free` view can be in it."""
    unread_kinds = {"picture", *LEFT_OUT}
    is_unread = len(view.kinds) == view.width and unread_kinds.issuperset(view.kinds.values())
    if view.name not in remainders and not is_unread:
        return False
    if any(view.name == encoding.name for encoding in encodings):
        return False
    if view.kind == "picture" and any(encoding.kind == "picture" for encoding in free):
        return False
    return not any(encoding.share_found(view) for encoding in free if encoding.features)


def _views_inside(table: View, others: Sequence[View], free: Sequence[Encoding]) -> list[Encoding]:
    """Return the training views that lie side by side in a table, if several clearly do.

    Each has most of its features there and in none of the `others`. Two assays may name their
    features after the same genes, so these views must share none, and fill most of the table.
    """
    if not table.features or any(table.name == encoding.name for encoding in free):
        return []

    def is_in(view: View, encoding: Encoding) -> bool:
        has_features = bool(view.features) and encoding.share_found(view) > 0.5
        return has_features or view.name == encoding.name

    inside = [
        encoding
        for encoding in free
        if encoding.features
        and is_in(table, encoding)
        and not any(is_in(view, encoding) for view in others)
    ]
    features = [name for encoding in inside for name in encoding.feature_names]
    distinct = set(features)
    fill_the_table = len(distinct.intersection(table.features)) > table.width / 2
    return inside if len(inside) > 1 and len(distinct) == len(features) and fill_the_table else []


def _is_feature(view: View, encoding: Encoding) -> Array:
    """Return (d,) whether each of a view's columns is one of a training view's features."""
    features = set(encoding.feature_names)
    return np.array([name in features for name in view.feature_names])


def _part(view: View, is_chosen: Array, name: str) -> View:
    return replace(view.columns(np.flatnonzero(is_chosen)), name=name, origin=view.name)
