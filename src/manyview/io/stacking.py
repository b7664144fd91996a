"""Stacking the files that hold one view for different samples, such as one for each site.

They must share most features, and no sample. A feature that one table lacks is a gap; matrices,
such as 10x runs, keep the features that all have. If runs share barcodes, or plates the names of
their wells, each name gets its file's in front.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.amounts import with_decimal_point
from manyview.data.decision import Decision
from manyview.data.join import share_most
from manyview.data.kinds import MOSTLY, PICTURE
from manyview.data.matrices import Matrix, stack_rows, take_columns
from manyview.data.raw import header_names
from manyview.data.views import View
from manyview.io.columns import picture_path
from manyview.io.contents import Contents, Table, is_named
from manyview.io.plan import ReadPlan
from manyview.io.sniffing.dialect import NO_MARK
from manyview.io.source import view_name
from manyview.messages import InputError, counted, listing, notify

BARCODED = ("10x", "scverse")  # formats in which each run may use the same names again
# Names that each plate or run uses again, perhaps after a prefix.
WELL = re.compile(r"(?:.*[ _.-])?([A-P])(?:0?[1-9]|1\d|2[0-4])")
CELL = re.compile(r"(?:.*[ _.:-])?(?:[ACGT]{8,}(?:[_.-]\d+)?|(?i:cell)[ _.-]?\d+)")
FEWEST_WELLS = 24  # fewer, or in fewer rows of a plate, may be conditions and their replicates
FEWEST_PLATE_ROWS = 3
FEWEST_GENES = 50  # a narrower table of numbers may be one of patients
NAME_PARTS = re.compile(r"(?<=[^\W_])(?=[\W_])")  # cuts before each mark


def origin_names(paths: Sequence[Path | None]) -> list[str]:
    """Name each file by the part of its path in which it differs from the others."""
    files = [path or Path(f"part {k + 1}") for k, path in enumerate(paths)]
    parts = [(*file.absolute().parent.parts, view_name(file)) for file in files]
    if len(set(parts)) < len(parts):  # what looks like an ending tells them apart, as in `donor.1`
        parts = [file.absolute().parts for file in files]
    return ["/".join(path) for path in _differing(parts)]


def _differing(paths: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    """Return each path without the first and the last parts that all share; at least its last."""
    start = _n_shared(paths)
    end = _n_shared([path[start:][::-1] for path in paths])
    return [path[start : len(path) - end] or path[-1:] for path in paths]


def _n_shared(paths: Sequence[Sequence[str]]) -> int:
    """Return how many first parts all the paths share."""
    alike = [len(set(parts)) == 1 for parts in zip(*paths, strict=False)]
    return [*alike, False].index(False)


def _with_origins(names: Sequence[pd.Index], paths: Sequence[Path | None]) -> list[pd.Index]:
    """Put what tells each file from the others in front of its samples' names.

    That is `p1` both for `p1.counts.csv` and for `p1.types.csv`, so the two can still be joined.
    """
    origins = origin_names(paths)
    words = _differing([NAME_PARTS.split(origin) for origin in origins])
    prefixes = ["".join(parts).lstrip(" _.-/") for parts in words]
    if len(set(prefixes)) < len(prefixes):
        prefixes = origins
    return [f"{prefix}_" + x.astype(str) for prefix, x in zip(prefixes, names, strict=True)]


def _tell_of_origins(name: object) -> None:
    notify(f"The files share names, so each gets its file's in front: {name!r}.")


def keep_cells_apart(stacks: Sequence[Sequence[Table]], known: Sequence[pd.Index]) -> None:
    """Rename the cells of plates that share names, and those of the tables that describe them.

    Args:
        stacks: for each view or side, the tables that are to be stacked, with samples in rows.
        known: the names of the samples in other files, which may have been renamed so.
    """
    renamed = [
        (parts, _with_origins([x.frame.index for x in parts], [x.path for x in parts]))
        for parts in stacks
        if len(parts) > 1 and all(is_named(part.frame.index) for part in parts)
    ]
    plates = [index for parts, names in renamed if _are_plates(parts) for index in names]
    if plates:
        _tell_of_origins(plates[0][0])
    cells = {name for names in (*known, *plates) for name in names} if renamed else set()
    for parts, names in renamed:
        if not all(map(cells.isdisjoint, names)):
            for part, index in zip(parts, names, strict=True):
                part.frame = part.frame.set_axis(index)


def _are_plates(parts: Sequence[Table]) -> bool:
    """Return whether tables hold the counts of different cells, under names that they share.

    A shared name with the same counts is one cell, as when a file is given twice.
    """
    names = parts[0].frame.index.append([part.frame.index for part in parts[1:]])
    if not (names.has_duplicates and _name_cells(names.unique().astype(str))):
        return False
    totals = []
    for part in parts:
        part.load()
        if not _holds_counts(part.frame):
            return False
        totals += part.frame.sum(axis=1).tolist()
    n_copies = pd.MultiIndex.from_arrays([names, totals]).duplicated().sum()
    return bool(n_copies <= names.duplicated().sum() / 2)


def _name_cells(names: pd.Index) -> bool:
    """Return whether names are barcodes, numbers of cells, or the wells of a plate."""
    wells = [match for name in names if (match := WELL.fullmatch(name))]
    is_plate = len(wells) >= FEWEST_WELLS and len({x[1] for x in wells}) >= FEWEST_PLATE_ROWS
    n_cells = len(wells) if is_plate else sum(bool(CELL.fullmatch(name)) for name in names)
    return n_cells > MOSTLY * len(names)


def _holds_counts(frame: pd.DataFrame) -> bool:
    """Return whether a table could be many genes' counts, which may be estimated or scaled."""
    if frame.shape[1] < FEWEST_GENES or any(dtype.kind not in "iuf" for dtype in frame.dtypes):
        return False
    return not (frame.to_numpy(float, na_value=np.nan) < 0).any()


def stack_tables(parts: Sequence[Table]) -> Table:
    """Return one table of several that have their samples in rows, with each row's `source`.

    A feature that a part lacks is a gap for its samples.
    """
    first = parts[0]
    if len(parts) == 1:
        return first
    origins = origin_names([part.path for part in parts])
    decimal = _common_decimal(parts)
    frames = [_ready_to_stack(part, parts, shares_decimal=bool(decimal)) for part in parts]
    _check_features(first.name, [part.where for part in parts], [x.columns for x in frames])
    is_one_sample_each = all(len(frame) == 1 for frame in frames)
    if is_one_sample_each and all(frame.index.equals(frames[0].index) for frame in frames):
        frames = [frame.set_axis([name]) for frame, name in zip(frames, origins, strict=True)]
    are_named = [is_named(frame.index) for frame in frames]
    if any(are_named) != all(are_named):
        unnamed = parts[are_named.index(False)].where
        raise InputError(f"{unnamed} has no sample names, as the other files of its view do.")
    _check_samples(first.name, [part.where for part in parts], [x.index for x in frames])

    frame = pd.concat(_with_like_types(frames), ignore_index=not all(are_named))
    sources = pd.Series(np.repeat(origins, [len(part) for part in frames]), frame.index, object)
    notes = [note for note in first.notes if all(note in part.notes for part in parts)]
    notes.append(f"{len(parts)} files stacked")
    is_shared = np.all([frame.columns.isin(part.columns) for part in frames], axis=0)
    if not is_shared.all():
        partial = counted(int((~is_shared).sum()), "column")
        notes.append(f"kept {partial} that only some files have, as missing values in the others")
    return replace(
        first,
        where=_several([part.where for part in parts]),
        frame=frame,
        plan=replace(_common_plan([part.plan for part in parts]), decimal=decimal),
        notes=notes,
        categorical=frozenset().union(*(part.categorical for part in parts)),
        has_blank_rows=any(part.has_blank_rows for part in parts),
        has_thousands=bool(decimal) and any(part.has_thousands for part in parts),
        sources=None if is_one_sample_each else sources,
    )


def _common_decimal(parts: Sequence[Table]) -> Decision[str] | None:
    """Return the parts' decimal mark, or None if they differ. Whole numbers agree with either."""
    marked = [part for part in parts if part.plan.decimal != NO_MARK] or parts
    return marked[0].plan.decimal if len({part.decimal for part in marked}) == 1 else None


def _ready_to_stack(part: Table, parts: Sequence[Table], shares_decimal: bool) -> pd.DataFrame:
    """Return a part's frame, with distinct headers, and its pictures' paths from any folder.

    Amounts, such as `70,5 kg`, are still text. Where the parts' marks differ, all get a point.
    """
    part.load()
    frame = part.frame.set_axis(header_names(part.frame.columns) or part.frame.columns, axis=1)
    if part.decimal == "," and not shares_decimal:
        for name, column in frame.select_dtypes(["object", "string"]).items():
            frame[name] = column.map(with_decimal_point)
    if any(other.folder != part.folder for other in parts):
        for name, column in frame.select_dtypes(exclude=["number", "category"]).items():
            if any(PICTURE.fullmatch(str(cell)) for cell in column.dropna()[:1]):
                frame[name] = column.map(lambda x: picture_path(part.folder, x), na_action="ignore")
    return frame


def _with_like_types(frames: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Give a column of categories those of every part, or it would lose its type."""
    by_name: dict[str, list[pd.Series]] = {}
    for frame in frames:
        for name, column in frame.select_dtypes("category").items():
            by_name.setdefault(name, []).append(column.astype(object))
    types = {name: pd.concat(columns).astype("category").dtype for name, columns in by_name.items()}
    types = {name: dtype for name, dtype in types.items() if len(by_name[name]) == len(frames)}
    return [frame.astype(types) if types else frame for frame in frames]


def stack_files(files: Sequence[Contents]) -> list[Contents]:
    """Make one of the files whose ready views, such as a 10x run's, have the same names."""
    by_views: dict[object, list[Contents]] = {}
    for position, file in enumerate(files):
        names = frozenset(view.name for view in file.views)
        by_views.setdefault(names if names and not file.tables else position, []).append(file)
    return [parts[0] if len(parts) == 1 else _stack_contents(parts) for parts in by_views.values()]


def _stack_contents(parts: Sequence[Contents]) -> Contents:
    first = parts[0]
    places = [part.plan.where or "In memory" for part in parts]
    origins = origin_names([part.path for part in parts])
    by_name = [{view.name: view for view in part.views} for part in parts]
    views = [_stack_views([part[view.name] for part in by_name], places) for view in first.views]
    counts = [len(part.views[0].present) for part in parts]

    names = [part.samples for part in parts if part.samples is not None]
    samples = None
    if len(names) == len(parts):
        if first.format in BARCODED and names[0].append(names[1:]).has_duplicates:
            names = _with_origins(names, [part.path for part in parts])
            _tell_of_origins(names[0][0])
        _check_samples(first.views[0].name, places, names)
        samples = names[0].append(names[1:])
    annotations = [
        part.annotations.reindex(part.samples).set_axis(index)
        for part, index in zip(parts, names, strict=False)
        if part.annotations is not None and samples is not None
    ]
    labels = [part.labels for part in parts if part.labels is not None]
    return replace(
        first,
        views=views,
        samples=samples,
        labels=pd.concat(labels, ignore_index=True) if len(labels) == len(parts) else None,
        annotations=pd.concat(annotations) if annotations else None,
        plan=replace(first.plan, where=_several(places), notes=(f"{len(parts)} files stacked",)),
        sources=pd.Series(np.repeat(origins, counts), samples, object),
    )


def _stack_views(parts: Sequence[View], places: Sequence[str]) -> View:
    """Stack matrices on the features that all have; or on any, where one that is unlisted is 0."""
    first = parts[0]
    lists = [pd.Index(view.features or pd.RangeIndex(view.width)) for view in parts]
    _check_features(first.name, places, lists, may_differ=first.unlisted_is_zero)
    if any(view.categories for view in parts):
        raise InputError(f"View {first.name!r} holds words, so its files cannot be stacked.")
    features = lists[0].append(lists[1:]).unique()
    if not first.unlisted_is_zero:
        is_shared = np.all([features.isin(names) for names in lists], axis=0)
        if not is_shared.all():
            lacking = counted(int((~is_shared).sum()), "feature")
            notify(f"View {first.name!r} leaves out {lacking} that only some of its files have.")
        features = features[is_shared]
    is_sparse = any(sparse.issparse(view.values) for view in parts)
    blocks = (
        _columns(view.values, names.get_indexer(features), is_sparse)
        for view, names in zip(parts, lists, strict=True)
    )
    return replace(
        first,
        values=stack_rows(blocks),
        present=np.concatenate([view.present for view in parts]),
        features=tuple(features) if first.features else None,
    )


def _columns(values: Matrix, places: np.ndarray, is_sparse: bool) -> Matrix:
    """Return columns by position, with zeros where that is -1."""
    values = sparse.csr_array(values) if is_sparse else values
    return take_columns(values, places, 0) if (places < 0).any() else values[:, places]


def _check_features(
    view: str, places: Sequence[str], lists: Sequence[pd.Index], may_differ: bool = False
) -> None:
    """Refuse files of one name that do not hold the same features, or most of them."""
    for place, names in zip(places[1:], lists[1:], strict=True):
        if is_named(names) and is_named(lists[0]):
            are_alike = share_most(names, lists[0])
        else:
            are_alike = names.equals(lists[0])
        if not (are_alike or may_differ):
            raise InputError(
                f"{places[0]} and {place} are both the view {view!r}, but hold different features: "
                f"{listing(lists[0], 3)} against {listing(names, 3)}. Name the features alike to "
                "stack the files, or name the views apart, as in NAME=FILE."
            )


def _check_samples(view: str, places: Sequence[str], lists: Sequence[pd.Index]) -> None:
    """Refuse a sample that is in two files of one view."""
    holders: dict[object, str] = {}
    for place, names in zip(places, lists, strict=True):
        distinct = list(names.unique()) if is_named(names) else []
        if repeated := [name for name in distinct if name in holders]:
            raise InputError(
                f"{holders[repeated[0]]} and {place} are both the view {view!r}, and both have the "
                f"sample {listing(repeated, 3)}. Give different samples different names to stack "
                "the files, or name the views apart, as in NAME=FILE."
            )
        holders |= dict.fromkeys(distinct, place)


def _several(places: Sequence[str]) -> str:
    others = places[1] if len(places) == 2 else f"{len(places) - 1} more"
    return f"{places[0]} and {others}"


def _common_plan(plans: Sequence[ReadPlan]) -> ReadPlan:
    """Return the first plan, without the decisions in which another differs."""
    differing = [
        name
        for name, decision in plans[0].choices.items()
        if any(name not in x.choices or x.choices[name].value != decision.value for x in plans)
    ]
    undecided: dict[str, Any] = dict.fromkeys(differing)
    return replace(plans[0], **undecided)
