"""Giving each column of text or pictures a view of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from manyview.data.kinds import OWN_VIEW, UNCLEAR_DATE
from manyview.data.views import MultiViewData, View
from manyview.messages import InputError, counted, listing, notify, warn

RECOMMENDED = {"text": "sentence-transformers/all-MiniLM-L6-v2", "picture": "facebook/dinov2-small"}
LEFT_OUT = {
    "identifier": "which looks like identifiers. --keep {0} keeps it, and --kind {0}=text reads it "
    "as text",
    UNCLEAR_DATE: "since its dates do not show whether the day or the month comes first. Pass "
    "--kind {0}=day-first or --kind {0}=month-first (in Python, give it a datetime type)",
}


def split_by_kind(data: MultiViewData) -> MultiViewData:
    """Such a view is named after its column. Identifiers and unclear dates are left out."""
    views: list[View] = []
    for view in data.views:
        views += _split(view, [*data.view_names, *(each.name for each in views)])
    if not views:
        raise InputError(
            f"{listing(data.view_names)} has no features. In a file, say what parts the cells with "
            "--separator, or what a column holds with --kind."
        )
    return replace(data, views=tuple(views))


def _split(view: View, taken: Sequence[str]) -> Iterator[View]:
    apart = [j for j, kind in view.kinds.items() if kind in (*OWN_VIEW, *LEFT_OUT)]
    if not apart or view.kind:
        yield _with_files_found(view)
        return
    if len(rest := np.setdiff1d(np.arange(view.width), apart)):
        yield view.columns(rest)
    for j in sorted(apart):
        column, kind = view.feature_names[j], view.kinds[j]
        if kind in LEFT_OUT:
            why = LEFT_OUT[kind].format(f"{view.name}:{column}")
            warn(f"Left out the column {column!r} of view {view.name!r}, {why}.")
            continue
        name = column.replace(":", "_")
        name = f"{view.name}_{name}" if name in taken or not view.features else name
        notify(f"The column {column!r} of {view.name!r} is a view of its own, of the kind {kind}.")
        own = replace(view.columns(np.array([j])), name=name, origin=view.name, transform=None)
        yield _with_files_found(own)


def _with_files_found(view: View) -> View:
    """A sample whose picture is not there lacks the view."""
    if view.kind != "picture":
        return view
    paths, codes = view.categories[0], np.nan_to_num(view.values[:, 0]).astype(int)
    absent = view.present & ~np.array([Path(path).is_file() for path in paths])[codes]
    if absent.any():
        warn(
            f"View {view.name!r} is missing for {counted(absent.sum(), 'sample')} whose file is "
            f"not there, such as {paths[codes[absent][0]]!r}. A path is relative to its table's "
            "file, and a URL is not fetched."
        )
    return replace(view, present=view.present & ~absent)


def without_pictures(data: MultiViewData) -> MultiViewData:
    """For a model that has no picture encoder. A file's other columns can do without them."""
    if not (pictures := [view for view in data.views if view.kind == "picture"]):
        return data
    problem = (
        f"View {listing(view.name for view in pictures)} holds pictures, which need a pretrained "
        f"model: pass --picture-encoder {RECOMMENDED['picture']} (in Python, `picture_encoder`)."
    )
    if len(pictures) == len(data.views) or not all(view.format for view in pictures):
        raise InputError(problem)
    warn(f"{problem} It is left out.")
    return replace(data, views=tuple(view for view in data.views if view not in pictures))
