"""From files to `MultiViewData`."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import pandas as pd

from manyview.data.classes import clean_labels
from manyview.data.join import join_views
from manyview.data.labels import align
from manyview.data.scverse import merged
from manyview.data.split import split_by_kind
from manyview.data.views import Labels, MultiViewData, View, as_word
from manyview.io.annotations import find_holder, pick_column, typed
from manyview.io.aside import unused_columns
from manyview.io.columns import array_view, feature_names, table_view, with_column_gaps
from manyview.io.contents import Contents, Table, is_named
from manyview.io.files import read_side_tables
from manyview.io.leaks import without_leaks
from manyview.io.names import shorten
from manyview.io.output import PathLike
from manyview.io.settings import PerView, Settings
from manyview.io.study import Study, find_samples, finish
from manyview.io.survival import SurvivalColumns
from manyview.io.wide import split_tables, unused_features
from manyview.messages import InputError, Option, Part, notify
from manyview.outcomes.labels import for_task, likeliest_task

if TYPE_CHECKING:
    from manyview.encoding.preparer import Preparer  # slow to import

FILE_COLUMN = "file"  # of the metadata, which has the file that each stacked sample came from


class FittedModel(Protocol):
    preparer_: "Preparer"


def read_views(
    *sources: PathLike | Any,
    labels: PathLike | None = None,
    label_column: str | None = None,
    task: str = "auto",
    survival: tuple[str, str] | None = None,
    cause: int | str | None = None,
    groups: PathLike | Literal[False] | None = None,
    batches: PathLike | None = None,
    metadata: PathLike | None = None,
    model: "FittedModel | None" = None,
    samples_in: PerView[str] = None,
    id_column: PerView[str] = None,
    header: PerView[int | str] = None,
    separator: PerView[str] = None,
    decimal: PerView[str] = None,
    transform: PerView[str] = None,
    id_pattern: str | None = None,
    missing: Collection[str] = (),
    use: Collection[str] = (),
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
    r"""Read a file for each view, or a file that holds several, and join the rows by sample name.

    Each choice that the reader makes is logged to the `manyview` logger, and is in the result's
    `plans` with its reason. An argument overrides it. One of the type `PerView` is one value for
    all views, or a dict by view name, in which `labels`, `groups` and `metadata` name those tables.

    Args:
        *sources: Paths, or `NAME=PATH` to name a view otherwise than its file. Files of one name,
            such as those of a glob pattern, hold different samples, and are stacked. A table in
            memory, an AnnData, a MuData or a dict of AnnData may stand in place of a path. A
            table's view is named by its position: `view1`, `view2` and so on.
        labels: A file with a table of sample names and labels, or with a list of labels in the
            samples' order.
        label_column: The column of labels, in that table, in a view, or in `obs`.
        task: `classify` or `regress`. With `auto`, numbers stay numbers, and words are classes.
        survival: In place of `label_column`, the columns of the time and of the event. The second
            may be `NAME=VALUE`, to say which value marks the event.
        cause: With competing events, the value of the one of interest. By default it is 1, or the
            model's.
        groups: Each sample's subject: a file like `labels`, or the name of such a column. False
            says that the rows are independent, so that no fit looks for subjects.
        batches: Each sample's batch, given like `groups`; or `file`, of stacked files.
        metadata: A file with a table of other columns about the samples, for reports.
        model: A fitted model that the data is for. Its feature names show which way a table lies.
        samples_in: Which way a table lies: `rows` or `columns`.
        id_column: The name or number of the column of sample names, or `none`.
        header: The header's line number, or `none`. With lines such as `1-2`, the first has the
            names, and the rest are skipped.
        separator: What parts the cells: `,`, `;`, `|`, `tab` or `space`.
        decimal: The decimal mark: `.` or `,`.
        transform: `log1p`, `logcpm` or `clr`, for raw counts. A model fitted on the result applies
            it, to this data and to all later data; `X` keeps the counts.
        id_pattern: A regular expression that picks the common part of the sample names.
        missing: Further words or numbers that mark a missing value; or `VIEW:FEATURE=NUMBER`, for
            one column.
        use: The columns to use, as `VIEW:FEATURE` or `FEATURE`, or as glob patterns of those. A
            view of which none is named stays whole.
        drop: Each `VIEW:FEATURE`, `FEATURE` or `VIEW` to leave out.
        keep: Each `VIEW:FEATURE` to keep, though the reader would leave it out; or `labels:VALUE`,
            a class that it would take for a missing value or for another's spelling.
        categorical: Each `VIEW:FEATURE` whose values are categories, though they look like numbers.
        format: The name of a format, such as `table` or `long`, in place of the one recognised.
        layer: Which values to read: a layer of an AnnData, or `raw`; an object of R's; a quantity
            or a rank of a program's; the column of a long table; or `all` mutations. A model
            remembers it.
        obsm: The entry of an AnnData's `obsm` to read in place of `X`. A model remembers it.
        highly_variable: Whether to keep only the features that an AnnData's `var` marks so.
        views: For each view, glob patterns of the columns that it takes from a wide table.
        kinds: What a column of words holds, by `VIEW:FEATURE` or `FEATURE`: `number`, `category`,
            `string`, `text`, `picture`, `identifier`, `date`, `day-first` or `month-first`.
        check_leaks: Whether to keep out the features that give the labels away. Turn it off
            where the labels only score a clustering. With a `model`, nothing is checked.

    Returns:
        The views, with a row for every sample that any of them has, and with the labels, groups,
            batches and metadata that were asked for. Every estimator takes it as `X`.

    Raises:
        InputError: If a file cannot be read, or could be read in several ways. The message names
            the argument that settles it.

    Examples:
        Two files list their samples in different orders, and one lacks a sample:

        >>> import tempfile
        >>> from pathlib import Path
        >>> import manyview as mv
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     clinic, lab = Path(folder, "clinic.csv"), Path(folder, "lab.csv")
        ...     _ = clinic.write_text("id,age,ill\np1,61,yes\np2,48,no\np3,55,no\n")
        ...     _ = lab.write_text("id,crp\np2,0.4\np1,8.1\n")
        ...     data = mv.read_views(clinic, lab, label_column="ill")
        >>> data.X
            clinic:age  lab:crp
        p1        61.0      8.1
        p2        48.0      0.4
        p3        55.0      NaN
        >>> data.y.tolist()
        ['yes', 'no', 'no']
    """
    _check_survival(survival, label_column, cause)
    _check_paths(labels=labels, groups=groups, batches=batches, metadata=metadata)
    grouping = {name: given for name, given in (("groups", groups), ("batches", batches)) if given}
    group_files = {name: given for name, given in grouping.items() if Path(given).is_file()}
    group_columns = [str(given) for name, given in grouping.items() if name not in group_files]
    event_column = survival[1].rpartition("=")[0] if survival else None
    outcomes = [label_column, *group_columns, *(survival or ()), event_column]
    settings = Settings(
        samples_in=samples_in,
        id_column=id_column,
        header=header,
        separator=separator,
        decimal=decimal,
        transform=transform,
        id_pattern=id_pattern,
        missing=missing,
        use=use,
        drop=drop,
        keep=keep,
        categorical=categorical,
        format=format,
        layer=layer,
        obsm=obsm,
        highly_variable=highly_variable,
        kinds=kinds or {},
        outcomes=[name for name in outcomes if name],
        views=list(views or ()),
    )
    if model is not None:
        classes = [as_word(name) for name in getattr(model, "classes_", ())]
        cause = cause or getattr(model, "competing_cause", None)
        settings = settings.for_model(model.preparer_.schema, classes)

    side_paths = {"labels": labels, **group_files, "metadata": metadata}
    study = Study.read(sources, side_paths, [str(groups)] if groups else [], settings)
    inputs = _Inputs(study, settings)
    inputs.divide_into_views(views)

    survival_columns = SurvivalColumns.find(inputs.all_tables, *survival) if survival else None
    time_and_event = survival_columns.names if survival_columns else []
    y = None if survival else inputs.take_labels(label_column, task)
    grouped = {name: inputs.grouping(name, str(given)) for name, given in grouping.items()}
    subject_columns = []
    if study.subjects is not None:
        subject_columns.append(study.subjects.header)
        if groups is None:
            notify(f"The groups are the subjects in {study.subjects.header!r}.")
            grouped["groups"] = study.subjects.of_samples.rename(study.subjects.header)
    inputs.drop_outcomes([*time_and_event, *group_columns, *subject_columns])
    if batches is None:
        inputs.offer_files_as_batches()

    label = None if y is None or y.name is None else str(y.name)
    data, same_order = _join(inputs.files, inputs.settings, label)
    line_up = partial(_line_up, data=data, same_order=same_order)
    data = replace(data, metadata=inputs.metadata(line_up, without=time_and_event))
    data = replace(data, are_independent=groups is False, plans=study.plans)
    for name, values in grouped.items():
        data = replace(data, **{name: line_up(values, f"The table of {name}")})

    outcome: Labels
    if survival_columns:
        outcome = survival_columns.labels(partial(line_up, what="The table of labels"), cause)
    elif y is not None:
        outcome = line_up(clean_labels(y, inputs.settings.kept_classes), "The table of labels")
    else:
        return data
    data = replace(data, y=for_task(outcome, task))
    features = (name for view in data.views for name in view.features or ())
    used = {*time_and_event, label or "", *(settings.needed_features or features)}
    if unused := unused_columns(inputs.all_tables, data, used, same_order):
        set_aside = {
            name: line_up(column, f"The column {name!r}") for name, column in unused.items()
        }
        data = replace(data, set_aside=pd.DataFrame(set_aside))
    if check_leaks and model is None:
        are_numbers = likeliest_task(outcome, task) == "regress"
        data = without_leaks(data, label, are_numbers, inputs.settings.keep)
    return data


class _Inputs:
    """A study, as its columns are taken for the labels and the like, and the rest for views.

    Attributes:
        settings: the user's, which the steps extend with the columns that are no features.
        files, sides, carried, view_names, subjects: the study's.
        view_tables: the sources' tables, before any is divided or loses its columns.
        origins: for each set of stacked files, a table of each sample's file.
    """

    def __init__(self, study: Study, settings: Settings) -> None:
        self.settings = settings
        self.files = study.files
        self.sides = study.sides
        self.carried = study.carried
        self.view_names = study.view_names
        self.subjects = study.subjects
        self.view_tables = study.tables
        self.origins: list[Table] = []
        for name, sources in study.sources(settings.id_pattern).items():
            is_taken = any(FILE_COLUMN in table.headers for table in self.all_tables)
            header = f"{name} {FILE_COLUMN}" if is_taken else FILE_COLUMN
            self.origins.append(Table("", f"The files of {name!r}", sources.to_frame(header)))

    @property
    def all_tables(self) -> list[Table]:
        """Every table, in the order in which a named column is looked for."""
        return [*self.sides.values(), *self.carried, *self.view_tables, *self.origins]

    def divide_into_views(self, patterns: Mapping[str, str | Sequence[str]] | None) -> None:
        """Divide the wide tables, and find the view of each feature that a setting names alone."""
        if patterns:
            split_tables(self.files, patterns, list(self.settings.outcomes))
            for file in self.files:
                file.tables = [t for t in file.tables if t.name not in self.settings.drop]
        every_view = dict.fromkeys([*self.view_names, *(patterns or ())], ())
        features = _features(self.files)
        self.settings = self.settings.qualified({**every_view, **features})
        if self.settings.use:
            self._drop_features(unused_features(features, self.settings.use))

    def offer_files_as_batches(self) -> None:
        for table in self.origins:
            notify(
                f"{table.where} are stacked. If each is a batch to correct, pass ",
                Option("batches", table.headers[0]),
                ".",
            )

    def take_labels(self, column: str | None, task: str) -> pd.Series | None:
        """Return the labels, if there are any. A view that holds their column loses it."""
        option = Option("label_column")
        if "labels" in self.sides:
            return pick_column(self.sides["labels"], column, option, task)
        if not column:
            return next((typed(f.labels) for f in self.files if f.labels is not None), None)
        holder = find_holder(self.all_tables, column, option)
        feature = f"{holder.name}:{column}"
        is_view = any(holder in file.tables for file in self.files)
        if is_view and feature not in self.settings.keep:
            self._drop_features([feature])
        return pick_column(holder, column, option, task)

    def grouping(self, name: str, column: str) -> pd.Series:
        """Return the `groups` or the `batches`, from their own file or else from this column."""
        option = Option(name)
        if self.subjects is not None and column == self.subjects.header:
            return self.subjects.of_samples.rename(column)
        if name in self.sides:
            return pick_column(self.sides[name], None, option, "classify")
        return pick_column(find_holder(self.all_tables, column, option), column, option, "classify")

    def drop_outcomes(self, columns: Sequence[str]) -> None:
        """Drop these columns from every view, in any case, and the tables of outcomes alone."""
        unwanted = {column.casefold() for column in columns}
        self._drop_features(
            f"{view}:{name}"
            for view, names in _features(self.files).items()
            for name in names
            if name.casefold() in unwanted
        )
        for file in self.files:
            file.tables = [table for table in file.tables if not _is_outcomes(table, self.settings)]

    def metadata(
        self, line_up: Callable[[pd.Series, str], pd.Series], without: Sequence[str]
    ) -> pd.DataFrame | None:
        """Return the table of metadata, or else what the sources say about their samples."""
        tables = [self.sides["metadata"]] if "metadata" in self.sides else self.carried
        columns = {}
        if tables:
            about = merged(table.frame for table in tables).drop(columns=without, errors="ignore")
            columns = {str(name): typed(column) for name, column in about.items()}
        columns |= {table.headers[0]: table.frame.iloc[:, 0] for table in self.origins}
        if not (tables or columns):
            return None
        return pd.DataFrame({name: line_up(x, "The metadata") for name, x in columns.items()})

    def _drop_features(self, features: Iterable[str]) -> None:
        self.settings = replace(self.settings, drop=[*self.settings.drop, *features])


def read_column(
    path: Path, column: str | None, data: MultiViewData, name: str, option: Part, **options: Any
) -> pd.Series:
    """Read one more value for each sample, without any effect on how the views are read.

    `name` says what the values are, such as `labels`, and `option` how to name their column.
    """
    settings = Settings(**options, outcomes=[column] if column else [])
    parts = read_side_tables(path, name, settings)
    [table] = find_samples([], [parts], [("the data", data.samples)], settings)
    finish(table)
    values = pick_column(table, column, option)
    if name == "labels":
        values = clean_labels(values, settings.kept_classes)
    return align(values, data.samples, True, f"The table of {name}").rename(values.name)


def _check_paths(**side_tables: object) -> None:
    """Refuse values in memory where the path of their file is wanted."""
    for name, given in side_tables.items():
        if given is None or given is False or isinstance(given, str | os.PathLike):
            continue
        argument = "y" if name == "labels" else name
        taker = "`evaluate`" if name == "metadata" else "`fit` or `evaluate`"
        raise InputError(
            Option(name),
            f" takes the path of a file, and was given a value of type {type(given).__name__}. "
            f"Leave it out here, and give {name} in memory to {taker}, as `{argument}`.",
        )


def _check_survival(
    survival: Sequence[str] | None, label_column: str | None, cause: object
) -> None:
    if cause is not None and not survival:
        raise InputError(
            Option("cause"), " is for competing events. Give ", Option("survival"), " too."
        )
    if survival and (isinstance(survival, str) or len(set(survival)) != 2):
        raise InputError(
            Option("survival"), f" takes two columns, the time and the event, not {survival!r}."
        )
    if survival and label_column:
        raise InputError(
            Option("survival"),
            " names the columns of the labels. Leave out ",
            Option("label_column"),
            ".",
        )


def _features(files: list[Contents]) -> Mapping[str, Collection[str]]:
    """Return the names of each view's features."""
    of_tables = {table.name: feature_names(table) for file in files for table in file.tables}
    return of_tables | {view.name: view.features or () for file in files for view in file.views}


def _is_outcomes(table: Table, settings: Settings) -> bool:
    """Return whether a table holds nothing but columns of labels or groups, and so is no view."""
    return bool(len(table.headers)) and bool(table.headers.isin(settings.outcomes).all())


def _join(
    files: list[Contents], settings: Settings, label: str | None
) -> tuple[MultiViewData, bool]:
    """Join the views into one set of samples, and say whether all listed the samples alike."""
    views: list[View] = []
    samples: list[pd.Index | None] = []
    for file in files:
        table_views = {table: table_view(table, settings, label) for table in file.tables}
        file_views = [view for view in table_views.values() if view is not None]
        file_views += [array_view(view, settings, label) for view in file.views]
        views += [
            replace(
                with_column_gaps(view, settings),
                transform=settings.of("transform", view.name),
                format=file.format,
                layer=(file.format, file.layer) if file.layer else None,
            )
            for view in file_views
        ]
        indexes = [table.frame.index for table, view in table_views.items() if view is not None]
        samples += [index if is_named(index) else None for index in indexes]
        names = None if file.samples is None else shorten(file.samples, settings.id_pattern)
        samples += [names] * len(file.views)
    data = split_by_kind(join_views(views, samples))
    return data, all(names is None or names.equals(data.samples) for names in samples)


def _line_up(column: pd.Series, what: str, data: MultiViewData, same_order: bool) -> pd.Series:
    """Put a column in the order of the samples. `what` names its table in an error."""
    if not same_order and not is_named(column.index):
        raise InputError(
            f"{what} has no sample names, and the views list their samples in different orders. "
            "Add a column of sample names to it."
        )
    return align(column, data.samples, True, what).rename(column.name)
