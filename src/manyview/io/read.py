"""From files to `MultiViewData`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from manyview.data.convert import default_name
from manyview.data.events import read_events
from manyview.data.join import has_names, join_views
from manyview.data.labels import align
from manyview.data.scverse import is_scverse, merged
from manyview.data.split import split_by_kind
from manyview.data.subjects import warn_of_subjects
from manyview.data.validate import column_names
from manyview.data.views import MultiViewData, View, as_word
from manyview.io.annotations import find_holder, pick_column, typed
from manyview.io.columns import array_view, table_view
from manyview.io.contents import Contents, Table
from manyview.io.formats import OPTION_FORMATS, read_source, scverse
from manyview.io.leaks import warn_of_label_copies
from manyview.io.names import is_named, shorten
from manyview.io.output import PathLike
from manyview.io.samples import find_samples
from manyview.io.settings import LABEL_TABLES, PerView, Settings, flag
from manyview.io.source import open_sources, view_name
from manyview.io.wide import split_tables
from manyview.messages import InputError, listing
from manyview.outcomes.labels import for_task


def read_views(
    *sources: PathLike | Any,
    labels: PathLike | None = None,
    label_column: str | None = None,
    task: str = "auto",
    survival: tuple[str, str] | None = None,
    groups: PathLike | None = None,
    batches: PathLike | None = None,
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
    format: PerView[str] = None,
    layer: PerView[str] = None,
    obsm: PerView[str] = None,
    highly_variable: bool = False,
    views: Mapping[str, str | Sequence[str]] | None = None,
    kinds: Mapping[str, str] | None = None,
) -> MultiViewData:
    """Read one file a view, or a file that holds several, and join the rows by sample name.

    Each choice that the reader makes is logged to the `manyview` logger, and an argument
    overrides it. An argument of the type `PerView` is one value for all views or a dict by view
    name, in which `labels`, `groups` and `metadata` name those tables.

    Args:
        sources: paths, or `NAME=PATH` to name a view otherwise than its file. A DataFrame, an
            AnnData, a MuData or a dict of AnnData may stand in place of a path.
        labels: a table of sample names and labels, or a list of labels in the samples' order.
        label_column: the column of labels, in that table, in a view, or in `obs`.
        task: `classify` or `regress`. With `auto`, fractions are numbers and all else is classes.
        survival: in place of `label_column`, the columns of the time and of the event.
        groups: each sample's subject: a file like `labels`, or the name of such a column.
        batches: each sample's batch, given like `groups`.
        metadata: a table of other columns about the samples, for reports.
        model: a fitted model that the data is for. Its feature names show which way a table lies.
        samples_in: `rows` or `columns`.
        id_column: the name or number of the column of sample names, or `none`.
        header: the header's line number, or `none`.
        separator: `,`, `;`, `tab` or `space`.
        decimal: `.` or `,`.
        transform: `log1p`, `logcpm` or `clr`, for raw counts. A model fitted on the result applies
            it, to this data and to all later data; `X` keeps the counts.
        id_pattern: a regular expression that picks the common part of the sample names.
        missing: further words or numbers that mark a gap.
        drop: `VIEW:FEATURE`, `FEATURE` or `VIEW` to leave out.
        keep: `VIEW:FEATURE` to keep, though the reader would leave it out.
        categorical: `VIEW:FEATURE` whose values are categories, though they look like numbers.
        format: the name of a format, such as `table` or `long`, in place of the one recognised.
        layer: which values to read: a layer of an AnnData, or `raw`; a quantity of MaxQuant's; the
            column of a long table; or `all` mutations. A model remembers an AnnData's.
        obsm: the entry of an AnnData's `obsm` to read in place of `X`. A model remembers it.
        highly_variable: keep only the features that an AnnData's `var` marks so.
        views: for each view, glob patterns of the columns that it takes from a wide table.
        kinds: what a column of words holds, by `VIEW:FEATURE` or `FEATURE`: `category`, `string`,
            `text`, `picture`, `identifier`, `date`, `day-first` or `month-first`.
    """
    _check_survival(survival, label_column)
    grouping = {name: x for name, x in {"groups": groups, "batches": batches}.items() if x}
    group_files = {name: x for name, x in grouping.items() if Path(x).is_file()}
    group_columns = [str(x) for name, x in grouping.items() if name not in group_files]
    schema = None if model is None else model.schema_
    encodings = () if schema is None else schema.encodings
    settings = Settings(
        *(samples_in, id_column, header, separator, decimal, transform, id_pattern, missing),
        *(drop, keep, categorical, format, layer, obsm, highly_variable),
        outcomes=[name for name in (label_column, *group_columns, *(survival or ())) if name],
        kinds=kinds or {},
        learnt={
            e.features[j]: e.kinds.get(j, "category")
            for e in encodings
            if e.features
            for j in (*e.categories, *e.kinds)
        },
        words={e.features[j]: x for e in encodings if e.features for j, x in e.categories.items()},
        views=list(views or ()),
        slots={} if schema is None else schema.slots,
    )
    files, label_sheets = _read_sources(sources, settings, list(views or ()))
    paths = {"labels": labels, **group_files, "metadata": metadata}
    side = {name: _side_table(Path(path), name, settings) for name, path in paths.items() if path}
    if label_sheets:
        side.setdefault("labels", label_sheets[0])
    view_names = [name for file in files for name in file.names]
    for file in files:
        file.tables = [table for table in file.tables if table.name not in settings.drop]
        file.views = [view for view in file.views if view.name not in settings.drop]

    tables = [table for file in files for table in file.tables]
    carried = [Table("", "The metadata", f.annotations) for f in files if f.annotations is not None]
    holders = [side[name] for name in paths if name in side] + carried
    known = [file.samples for file in files if file.samples is not None]
    find_samples(tables, holders, known, {x for e in encodings for x in e.features or ()}, settings)
    if views:
        split_tables(files, views, list(settings.outcomes))
        view_names += list(views)
        for file in files:
            file.tables = [table for table in file.tables if table.name not in settings.drop]
    settings = settings.qualified({**dict.fromkeys(view_names, ()), **_features(files)})

    def column(name: str, option: str, task: str) -> pd.Series:
        return pick_column(find_holder(holders + tables, name, option), name, option, task)

    y: Any = next((typed(file.labels) for file in files if file.labels is not None), None)
    if survival:
        y = [column(name, "--survival", "regress") for name in survival]
    elif "labels" in side:
        y = pick_column(side["labels"], label_column, "--label-column", task)
    elif label_column:
        y, own = (
            column(label_column, "--label-column", task),
            find_holder(holders + tables, label_column, ""),
        )
        if (
            own in [t for f in files for t in f.tables]
            and (entry := f"{own.name}:{label_column}") not in settings.keep
        ):
            settings = replace(settings, drop=[*settings.drop, entry])
    grouped = {
        name: pick_column(side[name], None, f"--{name}", "classify")
        if name in group_files
        else column(str(x), f"--{name}", "classify")
        for name, x in grouping.items()
    }
    settings = _without([*(survival or ()), *group_columns], files, settings)
    for file in files:
        file.tables = [table for table in file.tables if not _is_outcomes(table, settings)]

    label = None if y is None or survival or y.name is None else str(y.name)
    data, same_order = _join(files, settings, label)
    line_up = partial(_line_up, data=data, same_order=same_order)
    about = None
    if described := [side["metadata"]] if "metadata" in side else carried:
        columns = merged(t.frame for t in described).drop(
            columns=list(survival or ()), errors="ignore"
        )
        about = pd.DataFrame(
            {str(k): line_up(typed(c), "The metadata") for k, c in columns.items()}
        )
    if survival:
        y = read_events(*(line_up(part, "The table of labels") for part in y))
    else:
        y = line_up(y, "The table of labels")
    data = replace(
        data,
        y=None if y is None else for_task(y, task),
        groups=line_up(grouped.get("groups"), "The table of groups"),
        batches=line_up(grouped.get("batches"), "The table of batches"),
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
    settings = Settings(**options, outcomes=[column] if column else [])
    table = _side_table(path, name, settings)
    find_samples([], [table], [data.samples], (), settings)
    found = pick_column(table, column, option)
    return align(found, data.samples, True, f"The table of {name}").rename(found.name)


def split_source(source: PathLike) -> tuple[str | None, Path]:
    """The name and the path in `[NAME=]FILE`. A file's own name may hold an equals sign."""
    if isinstance(source, str) and "=" in source and not Path(source).exists():
        name, _, path = source.partition("=")
        return name, Path(path).expanduser()
    return None, Path(source).expanduser()


def _read_sources(
    sources: Sequence[Any], settings: Settings, names: list[str]
) -> tuple[list[Contents], list[Table]]:
    """Also returns the sheets that are named `labels`, which are not views.

    `names` are those of the views that are yet to be split off.
    """
    files, label_sheets = [], []
    for position, source in enumerate(sources):
        if is_scverse(source):
            found = scverse.contents(source, default_name(position), "In memory", settings)
            files.append(replace(found, format="scverse"))
            continue
        if isinstance(source, pd.DataFrame):
            frame = source.rename(index=as_word) if has_names(source.index) else source
            files.append(Contents([Table(default_name(position), "The table", frame)]))
            continue
        name, path = split_source(source)
        parts = [read_source(each) for each in open_sources(path, name, settings)]
        for part in parts if len(parts) > 1 else ():
            if part.tables and part.names[0].lower() in LABEL_TABLES:
                label_sheets.append(part.tables.pop(0))
        if not (held := [view for part in parts for view in part.names]):
            raise InputError(
                f"{path} holds no values. If it describes the samples, give it as --labels or "
                "--metadata."
            )
        if name and len(held) > 1:
            raise InputError(f"{path} holds the views {listing(held)}, so it takes no NAME=.")
        for part in parts:
            part.views = [replace(view, name=name or view.name) for view in part.views]
            part.tables = [replace(table, name=name or table.name) for table in part.tables]
        files += parts
        names.append(name or view_name(path))
    settings.check_views(
        list(
            dict.fromkeys(
                [
                    *(x for file in files for x in file.names),
                    *names,
                    *(t.name for t in label_sheets),
                ]
            )
        )
    )
    for option, formats in OPTION_FORMATS.items():
        if getattr(settings, option) and not any(file.format in formats for file in files):
            raise InputError(f"{flag(option)} is for the format {listing(formats)}. Leave it out.")
    return files, label_sheets


def _side_table(path: Path, name: str, settings: Settings) -> Table:
    parts = [read_source(source) for source in open_sources(path, name, settings)]
    for part in parts:
        if part.labels is not None:
            return Table(name, str(path), part.labels.to_frame())
        if part.annotations is not None:
            return Table(name, str(path), part.annotations)
    tables = [table for part in parts for table in part.tables]
    tables = [table for table in tables if table.name.lower() == name] or tables
    if len(tables) != 1:
        raise InputError(f"{path} must hold one table of {name}, or a sheet named {name!r}.")
    return tables[0]


def _check_survival(survival: Sequence[str] | None, label_column: str | None) -> None:
    if survival and (isinstance(survival, str) or len(set(survival)) != 2):
        raise InputError(f"--survival takes two columns, as TIME,EVENT, not {survival!r}.")
    if survival and label_column:
        raise InputError("--survival names the columns of the labels. Leave out --label-column.")


def _features(files: list[Contents]) -> Mapping[str, Collection[str]]:
    def names(table: Table) -> Collection[str]:
        headers = table.headers
        return column_names(pd.DataFrame(columns=headers)) or [
            str(j + 1) for j in range(len(headers))
        ]

    found = {table.name: names(table) for file in files for table in file.tables}
    return found | {view.name: view.features or () for file in files for view in file.views}


def _is_outcomes(table: Table, settings: Settings) -> bool:
    """Whether a table holds nothing but columns of labels or groups, and so is no view."""
    return bool(len(table.headers)) and bool(table.headers.isin(settings.outcomes).all())


def _without(columns: Sequence[str], files: list[Contents], settings: Settings) -> Settings:
    """Settings that also drop some columns from every view that has them, in any case."""
    unwanted = {column.casefold() for column in columns}
    pairs = ((view, name) for view, names in _features(files).items() for name in names)
    found = [f"{view}:{name}" for view, name in pairs if name.casefold() in unwanted]
    return replace(settings, drop=[*settings.drop, *found])


def _join(
    files: list[Contents], settings: Settings, label: str | None
) -> tuple[MultiViewData, bool]:
    """The views as one set of samples, and whether all of them listed the samples alike."""
    views: list[View] = []
    samples: list[pd.Index | None] = []
    for file in files:
        own = [table_view(table, settings, label) for table in file.tables]
        own += [array_view(view, settings, label) for view in file.views]
        views += [
            replace(view, transform=settings.of("transform", view.name), format=file.format)
            for view in own
        ]
        samples += [t.frame.index if is_named(t.frame.index) else None for t in file.tables]
        names = None if file.samples is None else shorten(file.samples, settings.id_pattern)
        samples += [names] * len(file.views)
    data = split_by_kind(join_views(views, samples))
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
