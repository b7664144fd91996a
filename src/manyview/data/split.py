"""Giving each column of text or pictures a view of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from manyview.data.amounts import have_one_unit, mostly_amounts
from manyview.data.kinds import OWN_VIEW, UNCLEAR_DATE
from manyview.data.views import TO_READER, MultiViewData, View
from manyview.messages import InputError, Option, counted, listing, notify, warn

RECOMMENDED = {"text": "sentence-transformers/all-MiniLM-L6-v2", "picture": "facebook/dinov2-small"}
LEFT_OUT = ("identifier", UNCLEAR_DATE)  # the kinds of column that make no features


def split_by_kind(data: MultiViewData) -> MultiViewData:
    """Give each column of text or pictures a view of its own, named after the column.

    Identifiers, and dates of unclear order, are left out.
    """
    views: list[View] = []
    for view in data.views:
        _refuse_numbers_as_words(view)
        views += _split(view, [*data.view_names, *(part.name for part in views)])
    if not views:
        raise InputError(
            f"{listing(data.view_names)} has no features. Pass ",
            Option("separator"),
            TO_READER,
            " to say what parts a file's cells, or ",
            Option("kinds"),
            " to say what a column holds.",
        )
    return replace(data, views=tuple(views))


def _refuse_numbers_as_words(view: View) -> None:
    """Refuse a table in memory whose numbers as text would be left out, or taken for names."""
    for j, kind in view.kinds.items():
        if view.format or kind not in ("identifier", "string"):
            continue
        words = view.categories[j]
        amounts = mostly_amounts(words)
        if have_one_unit(amounts):
            raise InputError(
                f"The column {view.feature_names[j]!r} holds amounts as text, such as "
                f"{words[0]!r}. Make them numbers, or fit on `manyview.read_views(table)`, which "
                "reads them. If they are codes, drop the column, or give it pandas' type "
                "`category`."
            )
        if example := next((word for word in amounts if "," in word), None):
            raise InputError(
                f"The column {view.feature_names[j]!r} holds numbers as text, such as {example!r}, "
                "in which the comma may part thousands or be the decimal mark. Make them numbers, "
                "as `pandas.read_csv` does with `thousands=','` or `decimal=','`, or read the file "
                "with `manyview.read_views`. If they are codes, drop the column, or give it "
                "pandas' type `category`."
            )


def _split(view: View, taken_names: Sequence[str]) -> Iterator[View]:
    """Yield a view's ordinary columns as one view, and then each column of text or pictures."""
    apart = [j for j, kind in view.kinds.items() if kind in (*OWN_VIEW, *LEFT_OUT)]
    if not apart or view.kind:
        yield _with_files_found(view)
        return
    ordinary = np.setdiff1d(np.arange(view.width), apart)
    if len(ordinary):
        yield view.columns(ordinary)
    for j in sorted(apart):
        column = view.feature_names[j]
        kind = view.kinds[j]
        if kind in LEFT_OUT:
            _warn_of_left_out(view, column, kind)
            continue
        name = column.replace(":", "_")
        if name in taken_names or not view.features:
            name = f"{view.name}_{name}"
        notify(f"The column {column!r} of {view.name!r} is a view of its own, of the kind {kind}.")
        single = replace(view.columns(np.array([j])), name=name, origin=view.name, transform=None)
        yield _with_files_found(single)


def _warn_of_left_out(view: View, column: str, kind: str) -> None:
    # The reader would give a table in memory another name, so its column is named alone.
    feature = f"{view.name}:{column}" if view.format else column
    if kind == UNCLEAR_DATE:
        reason = (
            "since its dates do not show whether the day or the month comes first. To read them"
        )
        choices = [Option("kinds", {feature: order}) for order in ("day-first", "month-first")]
    else:
        reason = "which looks like identifiers. To keep it, or to read it as text"
        choices = [Option("keep", [feature]), Option("kinds", {feature: "text"})]
    warn(
        f"Left out the column {column!r} of view {view.name!r}, {reason}, pass ",
        choices[0],
        " or ",
        choices[1],
        TO_READER,
        ".",
    )


def _with_files_found(view: View) -> View:
    """Mark a view of pictures as missing for the samples whose file is not there."""
    if view.kind != "picture":
        return view
    paths = view.categories[0]
    codes = np.nan_to_num(view.values[:, 0]).astype(int)
    absent = view.present & ~np.array([Path(path).is_file() for path in paths])[codes]
    if absent.any():
        warn(
            f"View {view.name!r} is missing for {counted(absent.sum(), 'sample')} whose file is "
            f"not there, such as {paths[codes[absent][0]]!r}. A path is relative to its table's "
            "file, and a URL is not fetched.",
            topic=f"absent pictures in {view.name}",
        )
    return replace(view, present=view.present & ~absent)


def without_pictures(data: MultiViewData) -> MultiViewData:
    """Leave out the views of pictures, for a model that has no picture encoder.

    Raises:
        InputError: if there is no other view, or the pictures were given in memory, and so on
            purpose.
    """
    pictures = [view for view in data.views if view.kind == "picture"]
    if not pictures:
        return data
    problem = (
        f"View {listing(view.name for view in pictures)} holds pictures, which need a pretrained "
        "model: pass "
    )
    encoder = Option("picture_encoder", RECOMMENDED["picture"])
    if len(pictures) == len(data.views) or not all(view.format for view in pictures):
        raise InputError(problem, encoder, ".")
    warn(problem, encoder, ". It is left out.")
    return replace(data, views=tuple(view for view in data.views if view not in pictures))
