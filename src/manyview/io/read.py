"""From files to `MultiViewData`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from manyview.data.classes import clean_labels
from manyview.data.join import join_views
from manyview.data.labels import align
from manyview.data.scverse import merged
from manyview.data.split import split_by_kind
from manyview.data.subjects import warn_of_subjects
from manyview.data.validate import column_names
from manyview.data.views import Labels, MultiViewData, View, as_word
from manyview.io.annotations import find_holder, pick_column, typed
from manyview.io.columns import array_view, table_view, with_column_gaps
from manyview.io.contents import Contents, Table
from manyview.io.files import read_side_table, read_sources
from manyview.io.leaks import without_leaks
from manyview.io.names import is_named, shorten
from manyview.io.output import PathLike
from manyview.io.samples import find_samples
from manyview.io.settings import PerView, Settings
from manyview.io.survival import SurvivalColumns
from manyview.io.wide import split_tables
from manyview.messages import InputError
from manyview.outcomes.labels import for_task, likeliest_task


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
    check_leaks: bool = True,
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
        task: `classify` or `regress`. With `auto`, numbers stay numbers, and words are classes.
        survival: in place of `label_column`, the columns of the time and of the event. The second
            may be `NAME=VALUE`, to say which value marks the event.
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
        missing: further words or numbers that mark a gap; or `VIEW:FEATURE=NUMBER`, for one column.
        drop: `VIEW:FEATURE`, `FEATURE` or `VIEW` to leave out.
        keep: `VIEW:FEATURE` to keep, though the reader would leave it out; or `labels:VALUE`, a
            class that it would take for a gap or for another's spelling.
        categorical: `VIEW:FEATURE` whose values are categories, though they look like numbers.
        format: the name of a format, such as `table` or `long`, in place of the one recognised.
        layer: which values to read: a layer of an AnnData, or `raw`; a quantity of MaxQuant's; the
            column of a long table; or `all` mutations. A model remembers an AnnData's.
        obsm: the entry of an AnnData's `obsm` to read in place of `X`. A model remembers it.
        highly_variable: keep only the features that an AnnData's `var` marks so.
        views: for each view, glob patterns of the columns that it takes from a wide table.
        kinds: what a column of words holds, by `VIEW:FEATURE` or `FEATURE`: `category`, `string`,
            `text`, `picture`, `identifier`, `date`, `day-first` or `month-first`.
        check_leaks: whether to keep out the features that give the labels away. Turn it off
            where the labels only score a clustering. With a `model`, nothing is checked.
    """
    _check_survival(survival, label_column)
    grouping = {name: x for name, x in {"groups": groups, "batches": batches}.items() if x}
    group_files = {name: x for name, x in grouping.items() if Path(x).is_file()}
    group_columns = [str(x) for name, x in grouping.items() if name not in group_files]
    event_column = survival[1].rpartition("=")[0] if survival else None
    outcomes = [label_column, *group_columns, *(survival or ()), event_column]
    settings = Settings(
        *(samples_in, id_column, header, separator, decimal, transform, id_pattern, missing),
        *(drop, keep, categorical, format, layer, obsm, highly_variable),
        outcomes=[name for name in outcomes if name],
        kinds=kinds or {},
        views=list(views or ()),
    )
    if model is not None:
        classes = [as_word(name) for name in getattr(model, "classes_", ())]
        settings = settings.for_model(model.schema_, classes)
    files, label_sheets = read_sources(sources, settings, list(views or ()))
    paths = {"labels": labels, **group_files, "metadata": metadata}
    side = {name: read_side_table(Path(x), name, settings) for name, x in paths.items() if x}
    if label_sheets:
        side.setdefault("labels", label_sheets[0])
    view_names = [name for file in files for name in file.names]
    for file in files:
        file.tables = [t for t in file.tables if views or t.name not in settings.drop]
        file.views = [view for view in file.views if view.name not in settings.drop]

    tables = [table for file in files for table in file.tables]
    carried = [Table("", "The metadata", f.annotations) for f in files if f.annotations is not None]
    holders = [side[name] for name in paths if name in side] + carried
    known = [file.samples for file in files if file.samples is not None]
    find_samples(tables, holders, known, settings.model_features, settings)
    if views:
        split_tables(files, views, list(settings.outcomes))
        view_names += list(views)
        for file in files:
            file.tables = [table for table in file.tables if table.name not in settings.drop]
    settings = settings.qualified({**dict.fromkeys(view_names, ()), **_features(files)})

    def column(name: str, option: str, task: str) -> pd.Series:
        return pick_column(find_holder(holders + tables, name, option), name, option, task)

    survival_columns = SurvivalColumns.find(holders + tables, *survival) if survival else None
    time_and_event = survival_columns.names if survival_columns else []
    y = next((typed(file.labels) for file in files if file.labels is not None), None)
    if survival:
        y = None
    elif "labels" in side:
        y = pick_column(side["labels"], label_column, "--label-column", task)
    elif label_column:
        y = column(label_column, "--label-column", task)
        holder = find_holder(holders + tables, label_column, "--label-column")
        entry = f"{holder.name}:{label_column}"
        if any(holder in file.tables for file in files) and entry not in settings.keep:
            settings = replace(settings, drop=[*settings.drop, entry])
    grouped = {
        name: pick_column(side[name], None, f"--{name}", "classify")
        if name in group_files
        else column(str(x), f"--{name}", "classify")
        for name, x in grouping.items()
    }
    settings = _without([*time_and_event, *group_columns], files, settings)
    for file in files:
        file.tables = [table for table in file.tables if not _is_outcomes(table, settings)]

    label = None if y is None or y.name is None else str(y.name)
    data, same_order = _join(files, settings, label)
    line_up = partial(_line_up, data=data, same_order=same_order)
    if described := [side["metadata"]] if "metadata" in side else carried:
        columns = merged(t.frame for t in described).drop(columns=time_and_event, errors="ignore")
        about = {str(k): line_up(typed(c), "The metadata") for k, c in columns.items()}
        data = replace(data, metadata=pd.DataFrame(about))
    for name, values in grouped.items():
        data = replace(data, **{name: line_up(values, f"The table of {name}")})

    outcome: Labels
    if survival_columns:
        outcome = survival_columns.labels(partial(line_up, what="The table of labels"))
    elif y is not None:
        outcome = line_up(clean_labels(y, settings.kept_classes), "The table of labels")
    else:
        return data
    data = replace(data, y=for_task(outcome, task))
    if check_leaks and model is None:
        are_numbers = likeliest_task(outcome, task) == "regress"
        data = without_leaks(data, label, are_numbers, settings.keep)
    if not groups:
        warn_of_subjects(data, (table.frame for table in holders + tables))
    return data


def read_column(
    path: Path, column: str | None, data: MultiViewData, name: str, option: str, **options: Any
) -> pd.Series:
    """One more value for each sample, read so that it has no say in how the views are read."""
    settings = Settings(**options, outcomes=[column] if column else [])
    table = read_side_table(path, name, settings)
    find_samples([], [table], [data.samples], (), settings)
    values = pick_column(table, column, option)
    if name == "labels":
        values = clean_labels(values, settings.kept_classes)
    return align(values, data.samples, True, f"The table of {name}").rename(values.name)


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
        table_views = {table: table_view(table, settings, label) for table in file.tables}
        own = [view for view in table_views.values() if view is not None]
        own += [array_view(view, settings, label) for view in file.views]
        views += [
            replace(
                with_column_gaps(view, settings),
                transform=settings.of("transform", view.name),
                format=file.format,
            )
            for view in own
        ]
        indexes = [table.frame.index for table, view in table_views.items() if view is not None]
        samples += [index if is_named(index) else None for index in indexes]
        names = None if file.samples is None else shorten(file.samples, settings.id_pattern)
        samples += [names] * len(file.views)
    data = split_by_kind(join_views(views, samples))
    return data, all(names is None or names.equals(data.samples) for names in samples)


def _line_up(column: pd.Series, what: str, data: MultiViewData, same_order: bool) -> pd.Series:
    if not same_order and not is_named(column.index):
        raise InputError(
            f"{what} has no sample names, and the views list their samples in different orders. "
            "Add a column of sample names to it."
        )
    return align(column, data.samples, True, what).rename(column.name)
