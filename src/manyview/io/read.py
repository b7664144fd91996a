"""From files to `MultiViewData`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from manyview.data.join import join_views, refuse_repeats
from manyview.data.labels import align
from manyview.data.subjects import warn_of_subjects
from manyview.data.validate import column_names
from manyview.data.views import MultiViewData, View
from manyview.io.annotations import pick_column, typed
from manyview.io.columns import array_view, table_view
from manyview.io.contents import Contents, read_contents, view_name
from manyview.io.leaks import warn_of_label_copies
from manyview.io.names import is_named, name_rows, orient, shorten
from manyview.io.output import PathLike
from manyview.io.settings import PerView, Settings
from manyview.io.text import Table
from manyview.messages import InputError, counted, listing, notify
from manyview.outcomes.events import read_events
from manyview.outcomes.labels import for_task

OBS = "`obs`"  # an .h5mu file's table about its samples


def read_views(
    *sources: PathLike,
    labels: PathLike | None = None,
    label_column: str | None = None,
    task: str = "auto",
    survival: tuple[str, str] | None = None,
    groups: PathLike | None = None,
    metadata: PathLike | None = None,
    model: Any = None,
    samples_in: PerView[str] = None,
    id_column: PerView[str] = None,
    header: PerView[int | str] = None,
    separator: PerView[str] = None,
    decimal: PerView[str] = None,
    transform: PerView[str] = None,
    id_pattern: str | None = None,
    missing: Collection[str] = (),
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    categorical: Collection[str] = (),
) -> MultiViewData:
    """Read one file a view, or a file that holds several, and join the rows by sample name.

    Each choice that the reader makes is logged to the `manyview` logger, and an argument
    overrides it. From `samples_in` to `transform`, an argument is one value for all views or a
    dict by view name, in which `labels`, `groups` and `metadata` name those tables.

    Args:
        sources: paths, or `NAME=PATH` to name a view otherwise than its file.
        labels: a table of sample names and labels, or a list of labels in the samples' order.
        label_column: the column of labels, in that table, in a view, or in an .h5mu file's `obs`.
        task: `classify` or `regress`. With `auto`, fractions are numbers and all else is classes.
        survival: in place of `label_column`, the columns of the time and of the event.
        groups: each sample's subject: a file like `labels`, or the name of such a column.
        metadata: a table of other columns about the samples, for reports.
        model: a fitted model that the data is for. Its feature names show which way a table lies.
        samples_in: `rows` or `columns`.
        id_column: the name or number of the column of sample names, or `none`.
        header: the header's line number, or `none`.
        separator: `,`, `;` or `tab`.
        decimal: `.` or `,`.
        transform: `log1p`, `logcpm` or `clr`, for raw counts. A model fitted on the result applies
            it, to this data and to all later data; `X` keeps the counts.
        id_pattern: a regular expression that picks the common part of the sample names.
        missing: further words or numbers that mark a gap.
        drop: `VIEW:FEATURE` or `VIEW` to leave out.
        keep: `VIEW:FEATURE` to keep, though the reader would leave it out.
        categorical: `VIEW:FEATURE` whose values are categories, though they look like numbers.
    """
    settings = Settings(
        samples_in,
        id_column,
        header,
        separator,
        decimal,
        transform,
        id_pattern,
        missing,
        drop,
        keep,
        categorical,
    )
    files = [_read_source(source, settings) for source in sources]
    settings.check_views([name for file in files for name in file.names])
    group_file = groups if groups and Path(groups).is_file() else None
    paths = {"labels": labels, "groups": group_file, "metadata": metadata}
    side = {name: _side_table(Path(path), name, settings) for name, path in paths.items() if path}
    for file in files:
        _take_side_tables(file, side)
        file.tables = [table for table in file.tables if table.name not in settings.drop]
        file.views = [view for view in file.views if view.name not in settings.drop]

    tables = [table for file in files for table in file.tables]
    _find_samples(tables, files, side, model, settings)
    holders = [side[name] for name in ("labels", "groups", "metadata") if name in side]
    y: Any
    if survival:
        y = _find_events(survival, label_column, holders + tables)
        settings = _without(survival, files, settings)
    else:
        y = _find_labels(files, side.get("labels"), label_column, holders + tables)
    subject = None
    if groups:
        wanted = None if group_file else str(groups)
        subject = (
            pick_column(side["groups"], None, "--groups")
            if group_file
            else _search(holders + tables, wanted, "--groups")
        )
        settings = _without([wanted] if wanted else [], files, settings)

    label = None if y is None or survival or y.name is None else str(y.name)
    data, same_order = _join(files, settings, label)
    line_up = partial(_line_up, data=data, same_order=same_order)
    about = None
    if "metadata" in side:
        columns = side["metadata"].frame.drop(columns=list(survival or ()), errors="ignore").items()
        about = pd.DataFrame({str(name): line_up(typed(c), "The metadata") for name, c in columns})
    if survival:
        y = read_events(*(line_up(column, "The table of labels") for column in y))
    else:
        y = line_up(y, "The table of labels")
    data = replace(
        data,
        y=None if y is None else for_task(y, task),
        groups=line_up(subject, "The table of groups"),
        metadata=about,
    )
    warn_of_label_copies(data)
    if y is not None and not groups:
        warn_of_subjects(data, (table.frame for table in holders + tables))
    return data


def read_column(
    path: Path, column: str | None, data: MultiViewData, name: str, option: str, **options: Any
) -> pd.Series:
    """One more value for each sample, read so that it has no say in how the views are read."""
    table = _side_table(path, name, settings := Settings(**options))
    _find_samples([], [], {name: table}, None, settings)
    found = pick_column(table, column, option)
    return align(found, data.samples, True, f"The table of {name}").rename(found.name)


def split_source(source: PathLike) -> tuple[str | None, Path]:
    """The name and the path in `[NAME=]FILE`. A file's own name may hold an equals sign."""
    if isinstance(source, str) and "=" in source and not Path(source).exists():
        name, _, path = source.partition("=")
        return name, Path(path).expanduser()
    return None, Path(source).expanduser()


def _read_source(source: PathLike, settings: Settings) -> Contents:
    name, path = split_source(source)
    contents = read_contents(path, name or view_name(path), settings)
    if name and len(contents.names) > 1:
        raise InputError(f"{path} holds the views {listing(contents.names)}, so it takes no NAME=.")
    contents.views = [replace(view, name=name or view.name) for view in contents.views]
    return contents


def _side_table(path: Path, name: str, settings: Settings) -> Table:
    contents = read_contents(path, name, settings)
    if contents.labels is not None:
        return Table(name, str(path), contents.labels.to_frame())
    if contents.annotations is not None:
        return Table(name, str(path), contents.annotations)
    tables = [table for table in contents.tables if table.name.lower() == name] or contents.tables
    if len(tables) != 1:
        raise InputError(f"{path} must hold one table of {name}, or a sheet named {name!r}.")
    return tables[0]


def _take_side_tables(file: Contents, side: dict[str, Table]) -> None:
    """A workbook's sheet named `labels` is not a view, and an .h5mu file's `obs` is metadata."""
    for table in file.tables if len(file.tables) > 1 else ():
        if table.name.lower() in ("label", "labels"):
            side.setdefault("labels", table)
            file.tables = [other for other in file.tables if other is not table]
    if file.annotations is not None:
        side.setdefault("metadata", Table("metadata", OBS, file.annotations))


def _find_samples(
    tables: list[Table],
    files: list[Contents],
    side: dict[str, Table],
    model: Any,
    settings: Settings,
) -> None:
    """Give every table its samples in rows, under their names if they have any."""
    everything = [*tables, *side.values()]
    name_rows(everything, settings)
    orient([t for t in side.values() if settings.of("samples_in", t.name)], [], (), settings)
    known = [t.frame.index for t in side.values()] + [
        f.samples for f in files if f.samples is not None
    ]
    encodings = model.schema_.encodings if model is not None else ()
    orient(tables, known, {name for each in encodings for name in each.features or ()}, settings)
    _drop_empty_rows([table for table in everything if not is_named(table.frame.index)])
    for table in everything:
        if is_named(table.frame.index):
            table.frame = table.frame.set_axis(
                shorten(table.frame.index, settings.id_pattern).rename(None)
            )
            refuse_repeats(table.frame.index, table.where)
        if settings.gap_codes:
            table.frame = table.frame.mask(table.frame.isin(settings.gap_codes))
        rows, columns = table.frame.shape
        size = f"{counted(rows, 'sample')}, {counted(columns, 'column')}"
        if table.where != OBS:
            notify(f"{table.where}: {'; '.join([size, *table.notes])}.")
    _refuse_shifted_row_numbers(everything)


def _drop_empty_rows(tables: list[Table]) -> None:
    """Without names, an empty row is a sample that lacks the view if the rows then line up."""
    empty = [table.frame.isna().all(axis=1).to_numpy() for table in tables]
    if len({len(rows) for rows in empty}) == 1:
        empty = [np.all(empty, axis=0)] * len(tables)
    elif len({np.sum(~rows) for rows in empty}) > 1:
        return
    for table, rows in zip(tables, empty, strict=True):
        if rows.any():
            table.frame = table.frame[~rows].reset_index(drop=True)
            table.notes.append(f"{counted(rows.sum(), 'empty row')} skipped")


def _refuse_shifted_row_numbers(tables: list[Table]) -> None:
    by_start = {
        (int(names[0]), len(names)): table
        for table in tables
        if len(names := table.frame.index) > 2 and names[0] in ("0", "1")
        if names.equals(pd.RangeIndex(int(names[0]), int(names[0]) + len(names)).astype(str))
    }
    for (start, size), table in by_start.items():
        if other := by_start.get((start + 1, size)):
            raise InputError(
                f"{table.where} numbers its samples from 0, and {other.where} from 1, so a join "
                "would be off by one. Number them alike."
            )


def _find_labels(
    files: list[Contents], table: Table | None, column: str | None, holders: list[Table]
) -> pd.Series | None:
    if table is not None:
        return pick_column(table, column, "--label-column")
    if column is not None:
        return _search(holders, column, "--label-column")
    return next((typed(file.labels) for file in files if file.labels is not None), None)


def _find_events(
    survival: Sequence[str], label_column: str | None, holders: list[Table]
) -> list[pd.Series]:
    if isinstance(survival, str) or len(set(survival)) != 2:
        raise InputError(f"--survival takes two columns, as TIME,EVENT, not {survival!r}.")
    if label_column:
        raise InputError("--survival names the columns of the labels. Leave out --label-column.")
    return [_search(holders, column, "--survival") for column in survival]


def _search(tables: Sequence[Table], column: str | None, option: str) -> pd.Series:
    for table in tables:
        if column in table.frame.columns:
            return pick_column(table, column, option)
    known = listing((name for table in tables for name in table.frame.columns), 12)
    raise InputError(
        f"{option}: no file has a column {column!r}. The columns are {known or 'unnamed'}."
    )


def _without(columns: Sequence[str], files: list[Contents], settings: Settings) -> Settings:
    """Settings that also drop some columns from every view that has them, in any case."""
    unwanted = {column.casefold() for column in columns}
    features = [(t.name, column_names(t.frame)) for file in files for t in file.tables]
    features += [(view.name, view.features) for file in files for view in file.views]
    found = [
        f"{view}:{name}"
        for view, names in features
        for name in names or ()
        if name.casefold() in unwanted
    ]
    return replace(settings, drop=[*settings.drop, *found])


def _join(
    files: list[Contents], settings: Settings, label: str | None
) -> tuple[MultiViewData, bool]:
    """The views as one set of samples, and whether all of them listed the samples alike."""
    views: list[View] = []
    samples: list[pd.Index | None] = []
    for file in files:
        views += [table_view(table, settings, label) for table in file.tables]
        samples += [t.frame.index if is_named(t.frame.index) else None for t in file.tables]
        views += [array_view(view, settings, label) for view in file.views]
        samples += [
            None if file.samples is None else shorten(file.samples, settings.id_pattern)
        ] * len(file.views)
    data = join_views(
        [replace(v, transform=settings.of("transform", v.name)) for v in views], samples
    )
    return data, all(names is None or names.equals(data.samples) for names in samples)


def _line_up(
    column: pd.Series | None, what: str, data: MultiViewData, same_order: bool
) -> pd.Series | None:
    if column is None:
        return None
    if not same_order and not is_named(column.index):
        raise InputError(
            f"{what} has no sample names, and the views list their samples in different orders. "
            "Add a column of sample names to it."
        )
    return align(column, data.samples, True, what).rename(column.name)
