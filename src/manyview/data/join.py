"""Joining views into one set of samples: by name where they have names, else by position."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array, Matrix, map_rows, take_rows
from manyview.data.spelling import naming_advice
from manyview.data.views import TO_READER, MultiViewData, View
from manyview.messages import InputError, Option, counted, listing, notify


def has_names(samples: pd.Index) -> bool:
    """Return whether an index says more than each row's position."""
    return not samples.equals(pd.RangeIndex(len(samples)))


def is_keyed(samples: pd.Index) -> bool:
    """Return whether rows are joined on an index: it has names, or a header such as `id`."""
    return samples.name is not None or has_names(samples)


def is_renumbered(plain: pd.Index, samples: pd.Index) -> bool:
    """Return whether an index 0, 1, 2, ... counts as many rows as numbered `samples`, but others.

    So it is after `reset_index`, or beside identifiers from 1. To join on it would mix the rows up.
    """
    if len(plain) != len(samples) or is_keyed(plain):
        return False
    return pd.api.types.is_numeric_dtype(samples) and not samples.isin(plain).all()


def share_most(ours: pd.Index, theirs: pd.Index) -> bool:
    """Return whether two lists of names have over half of the shorter one in common."""
    return bool(ours.isin(theirs).sum() > min(len(ours), len(theirs)) / 2)


def join_views(
    views: Sequence[View], samples: Sequence[pd.Index | None], follow_complete_view: bool = False
) -> MultiViewData:
    """Line up views whose rows are named by `samples`. A sample that a view lacks is kept.

    Samples come in the order in which they are first listed, or sorted if they are whole numbers.

    Args:
        follow_complete_view: if some view lists every sample, keep the order of the first that
            does. It is the order in which the user holds any array of labels.
    """
    if not views:
        raise InputError("There are no views. Give at least one.")
    _check_view_names([view.name for view in views])
    named = [index for index in samples if index is not None]
    if len(named) < len(views):
        return _join_by_position(views, named)
    if all(index is named[0] or index.equals(named[0]) for index in named):
        return MultiViewData(tuple(views), named[0])

    _check_sample_names(views, named)
    union = named[0].append(named[1:]).unique()
    if pd.api.types.is_integer_dtype(union):
        union = union.sort_values()
    if follow_complete_view:
        union = next((index for index in named if len(index) == len(union)), union)
    joined = [spread(v, index.get_indexer(union)) for v, index in zip(views, named, strict=True)]
    for view, index in zip(views, named, strict=True):
        lacking = len(union) - len(index)
        if lacking:
            notify(f"View {view.name!r} is missing for {lacking:,} of {len(union):,} samples.")
    return MultiViewData(tuple(joined), union)


def join_blocks(views: Sequence[View], samples: Sequence[pd.Index | None]) -> MultiViewData:
    """Line up views that were given in memory, each with its index, or None for an array."""
    indexes = [index for index in samples if index is not None]
    if not any(map(has_names, indexes)) and not all(map(is_keyed, indexes)):
        return join_views(views, [None] * len(views))
    _refuse_renumbered(views, samples)
    data = join_views(views, samples, follow_complete_view=True)
    if not indexes or is_keyed(data.samples):
        return data
    # The index joined the views, though it reads 0, 1, 2, ... With a header, it joins labels too.
    return replace(data, samples=data.samples.rename("row"))


def _refuse_renumbered(views: Sequence[View], samples: Sequence[pd.Index | None]) -> None:
    pairs = zip(views, samples, strict=True)
    indexes = {view.name: index for view, index in pairs if index is not None}
    for plain, numbered in permutations(indexes, 2):
        if is_renumbered(indexes[plain], indexes[numbered]):
            raise InputError(
                f"The views {plain!r} and {numbered!r} have equally many rows, but only {plain!r} "
                "is indexed 0, 1, 2, ..., as after `reset_index`. If their rows are in one order, "
                "give both the same index. If those numbers do name the samples, say so with "
                "`.rename_axis('id')`."
            )


def refuse_repeats(samples: pd.Index, where: str) -> None:
    """Refuse a list of samples in which a name comes twice. `where` begins the error."""
    if samples.has_duplicates:
        raise InputError(
            f"{where} has the sample {listing(samples[samples.duplicated()].unique())} more than "
            "once. Give each row its own name, or remove the copies. (Several rows of one "
            "subject need names of their own, and ",
            Option("groups"),
            ". If there is a row for each value, pass ",
            Option("format", "long"),
            TO_READER,
            ".)",
        )


def _check_view_names(names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two views are named {name!r}. Name them apart, as in NAME=FILE.")
        if ":" in name:
            raise InputError(
                f"The view name {name!r} has a colon, which parts a view from its features. "
                "Give it another name."
            )


def _check_sample_names(views: Sequence[View], samples: list[pd.Index]) -> None:
    for view, index in zip(views, samples, strict=True):
        refuse_repeats(index, f"View {view.name!r}")
    for v, index in enumerate(samples):
        if not any(index.isin(other).any() for other in samples[:v] + samples[v + 1 :]):
            other = v - 1 if v else 1
            raise InputError(
                f"View {views[v].name!r} has no sample name in common with the other views: it "
                f"has {index.tolist()[0]!r}, where {views[other].name!r} has "
                f"{samples[other].tolist()[0]!r}. ",
                naming_advice(index, samples[other]),
            )


def _join_by_position(views: Sequence[View], named: list[pd.Index]) -> MultiViewData:
    if len({len(view.present) for view in views}) > 1:
        sizes = ", ".join(
            f"{view.name!r} has {counted(len(view.present), 'row')}" for view in views
        )
        raise InputError(
            f"Views without sample names are matched by position, but {sizes}. Name the samples "
            "in every view, or give each view a row for every sample. If a view has its samples in "
            "columns, pass ",
            Option("samples_in", {"VIEW": "columns"}),
            TO_READER,
            ".",
        )
    if any(not index.equals(named[0]) for index in named):
        raise InputError(
            "Some views have no sample names, and the others list their samples differently, so "
            "the rows cannot be matched. Name the samples in every view."
        )
    return MultiViewData(tuple(views), named[0] if named else pd.RangeIndex(len(views[0].present)))


def spread(view: View, rows: Array) -> View:
    """Return the view's rows in a new order, in which -1 stands for a sample that it lacks."""
    is_listed = rows >= 0

    def blanked(values: Matrix, run: slice) -> Matrix:
        if isinstance(values, np.ndarray):
            return np.where(is_listed[run, None], values, np.nan)
        return sparse.diags_array(is_listed[run].astype(values.dtype), format="csr") @ values

    values = take_rows(view.values, rows)
    values = values if is_listed.all() else map_rows(values, blanked)
    return replace(view, values=values, present=view.present[rows] & is_listed)
