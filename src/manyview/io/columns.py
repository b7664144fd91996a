"""From a table's columns to a view's features: what is kept, and what is a category."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.decision import Decision
from manyview.data.matrices import Array, Matrix, count_gaps, map_rows, row_chunks, stack_rows
from manyview.data.raw import RawTable, distinct, header_names
from manyview.data.validate import blank_unused, make_view, raw_view
from manyview.data.views import View, as_word
from manyview.io.amounts import read_amounts, refuse_other_mark
from manyview.io.contents import Table
from manyview.io.headers import ID_HEADER
from manyview.io.identifiers import may_hold_names
from manyview.io.settings import Settings
from manyview.io.sniffing.kinds import DECLARED, sniff_kinds
from manyview.messages import InputError, Option, listing, notify, progress, warn


def feature_names(table: Table) -> tuple[str, ...]:
    """Return the distinct names of a table's columns, or else their numbers from 1."""
    names = header_names(table.headers)
    return names or tuple(str(j + 1) for j in range(len(table.headers)))


def table_view(table: Table, settings: Settings, label: str | None) -> View | None:
    """Return a table's features, or None if the views that were split off have left it none.

    The kinds of its columns are entered in its plan.
    """
    known = feature_names(table)
    has_header = not table.headers.equals(pd.RangeIndex(len(known)))
    is_kept = _kept_features(table.name, known, settings, label)
    for option in ("kinds", "categorical"):
        _listed(option, table.name, known, settings.features(option, table.name))
    vouched_for = _vouched_for(table, known, settings)
    features = replace(table, frame=blank_unused(table.frame, settings.needed_features))
    if not features.deferred:
        features.frame = features.frame.set_axis(known, axis=1)
    if not is_kept.all():
        features = features.only(is_kept)
    given = settings.given_kinds(table.name)
    numbers = {name for name, kind in given.items() if kind == "number"}
    as_typed = {*given, *vouched_for, *table.categorical, *settings.learnt} - numbers
    features.frame, units = read_amounts(features, as_typed, settings.model_features | numbers)
    table.decide(kinds=sniff_kinds(features, vouched_for, settings))
    refuse_other_mark(features, _guessed_words(table.plan.kinds))
    loaded = _frame_view(features, table.plan.kinds)
    view = _with_deferred(features, loaded, settings)
    if view is None and table.origin == table.name and table.name not in settings.views:
        return None
    if view is None:
        raise InputError(
            f"{table.where} has no features. To leave it out, pass ",
            Option("drop", [table.name]),
            ".",
        )
    view = replace(view, numerals=table.numerals, units=units)
    if has_header:
        return replace(view, annotations=table.annotations)
    is_whole = view.width == len(known)
    return replace(view, features=None) if is_whole else replace(view, numbered_among=len(known))


def _vouched_for(table: Table, known: tuple[str, ...], settings: Settings) -> set[str]:
    """Return the columns that the user or the model wants as features, whatever they look like."""
    spared = set(settings.features("keep", table.name))
    if spared:  # of a turned table, `keep` may also name samples
        spared = spared.difference(table.frame.index)
    wanted = _listed("keep", table.name, known, spared)
    if settings.of("id_column", table.name) == "none":
        wanted |= set(filter(ID_HEADER.fullmatch, known[:1]))
    return wanted | set(filter(may_hold_names, settings.model_features.intersection(known)))


def _guessed_words(kinds: Mapping[str, Decision[str]]) -> list[str]:
    """Return the columns that only their many distinct cells make strings, text or identifiers."""
    return [
        name
        for name, kind in kinds.items()
        if kind.value in ("string", "text", "identifier") and kind.reason not in DECLARED
        if not may_hold_names(name)
    ]


def _frame_view(table: Table, kinds: Mapping[str, Decision[str]]) -> View | None:
    """Return a view of the table's loaded columns, by their `kinds`; None if none is a feature."""
    names = [name for name, kind in kinds.items() if kind.value == "identifier"]
    left_out = list(filter(may_hold_names, names))  # of other identifiers, a warning tells later
    for name in left_out:
        notify(
            f"Left out the column {name!r} of view {table.name!r}, which looks like names. "
            "To keep it, pass ",
            Option("keep", [f"{table.name}:{name}"]),
            ".",
        )
    frame = table.frame.drop(columns=left_out) if left_out else table.frame.copy(deep=False)
    if not frame.shape[1]:
        return None
    by_position = {j: kinds[name] for j, name in enumerate(frame.columns) if name in kinds}
    for j, kind in by_position.items():
        if kind.value != "number" and kind.reason in DECLARED:
            frame.isetitem(j, frame.iloc[:, j].astype("category"))  # so its words stay as typed
    declared = {j: kind.value for j, kind in by_position.items()}
    view = raw_view(table.name, RawTable.of(frame), declared)
    return _with_pictures_in(table.folder, replace(view, origin=table.origin))


def _with_deferred(table: Table, loaded: View | None, settings: Settings) -> View | None:
    """Read a table's deferred columns to disk, and put the `loaded` ones among them."""
    deferred = table.deferred
    if deferred is None:
        return loaded
    unread = [name for name in table.headers if name in deferred.unread]
    if not unread:
        return loaded
    loaded = loaded or View(table.name, np.empty((len(table.frame), 0), np.float32), np.zeros(0))
    features = table.headers[table.headers.isin([*unread, *loaded.feature_names])]
    unread_places = features.get_indexer(unread)
    loaded_places = features.get_indexer(loaded.feature_names)

    def runs() -> Iterator[Array]:
        start = 0
        for frame in deferred.read(unread):
            numbers = frame.to_numpy(
                np.float32 if (frame.dtypes == np.float32).all() else float, copy=True
            )
            numbers[np.isin(numbers, settings.gap_codes)] = np.nan
            run = np.empty((len(frame), len(features)), np.result_type(numbers, loaded.values))
            run[:, unread_places] = numbers
            run[:, loaded_places] = loaded.values[start : start + len(frame)]
            start += len(frame)
            yield run

    n_runs = len(list(row_chunks(len(table.frame), len(unread))))
    values = stack_rows(progress(runs(), f"Reading {table.where}", total=n_runs))
    return replace(
        make_view(table.name, values, features),
        categories={int(loaded_places[j]): words for j, words in loaded.categories.items()},
        kinds={int(loaded_places[j]): kind for j, kind in loaded.kinds.items()},
        origin=table.origin,
    )


def _with_pictures_in(folder: Path, view: View) -> View:
    """Return the view with its pictures' paths taken from a folder."""
    categories = dict(view.categories)
    for j in (j for j, kind in view.kinds.items() if kind == "picture"):
        categories[j] = distinct(picture_path(folder, cell) for cell in categories[j])
    return replace(view, categories=categories)


def picture_path(folder: Path, cell: str) -> str:
    """Return the absolute path of a picture that a table in this folder names. A URL stays."""
    return cell if "://" in cell else str((folder / cell.replace("\\", "/")).absolute())


def array_view(view: View, settings: Settings, label: str | None) -> View:
    """Return a view that a format made itself, with the user's gaps and dropped features."""
    if settings.gap_codes:
        view = _with_gaps(view, settings.gap_codes)
    is_kept = _kept_features(view.name, view.feature_names, settings, label)
    if is_kept.all():
        return view
    numbered = replace(
        view, features=view.feature_names, numbered_among=None if view.features else view.width
    )
    return numbered.select(np.flatnonzero(is_kept))


def with_column_gaps(view: View, settings: Settings) -> View:
    """Return the view with gaps for the codes that `missing` gives for single columns."""
    for feature, code in settings.column_gaps(view.name):
        _listed("missing", view.name, view.feature_names, [feature])
        column = view.feature_names.index(feature)
        if column in view.categories:  # whose values are the places of its words
            words = view.categories[column]
            code = words.index(as_word(code)) if as_word(code) in words else np.nan
        view = _with_gaps(view, [code], column)
    return view


def _with_gaps(view: View, codes: list[float], column: int | None = None) -> View:
    """Return the view with gaps for these codes, in one column or in all."""

    def blanked(values: Matrix, _: slice) -> Matrix:
        if sparse.issparse(values) and 0 in codes:  # the zeros are not stored, and gaps must be
            values = sparse.csr_array(values).toarray()
        values = values.copy()
        if isinstance(values, np.ndarray):
            cells = values
            columns = np.arange(view.width)
        else:
            cells = values.data
            columns = values.indices
        is_code = np.isin(cells, codes)
        if column is not None:
            is_code &= columns == column
        cells[is_code] = np.nan
        return values

    values = map_rows(view.values, blanked)
    return replace(view, values=values, present=view.present & (count_gaps(values) < view.width))


def _listed(option: str, view: str, known: tuple[str, ...], names: Collection[str]) -> set[str]:
    """Return the features that an option names, after checking that the view has them."""
    listed = set(names)
    if unknown := listed.difference(known):
        raise InputError(
            Option(option),
            f" names the feature {listing(sorted(unknown))}, which view {view!r} does "
            f"not have. It has {listing(known)}.",
        )
    return listed


def _kept_features(
    view: str, known: tuple[str, ...], settings: Settings, label: str | None
) -> Array:
    """Mark the features that are not dropped, and do not have the label's name."""
    dropped = _listed("drop", view, known, settings.features("drop", view))
    if label and not label.isdigit():
        spared = dropped.union(settings.features("keep", view))
        for name in {name for name in known if name.casefold() == label.casefold()} - spared:
            warn(
                f"Left out the feature {name!r} of view {view!r}, which has the label's name. "
                "To keep it, pass ",
                Option("keep", [f"{view}:{name}"]),
                ".",
            )
            dropped.add(name)
    return np.array([name not in dropped for name in known], dtype=bool)
