"""From files to `MultiViewData`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import pandas as pd

from manyview.data.classes import clean_labels
from manyview.data.labels import align
from manyview.data.views import Labels, MultiViewData, as_word
from manyview.io.annotations import pick_column
from manyview.io.files import matching_paths, read_side_tables
from manyview.io.joining import join_files, set_aside
from manyview.io.leaks import without_leaks
from manyview.io.output import PathLike
from manyview.io.roles import Roles
from manyview.io.settings import PerView, Settings
from manyview.io.study import Study, find_samples, finish
from manyview.io.survival import SurvivalColumns
from manyview.messages import InputError, Option, Part
from manyview.outcomes.labels import for_task, likeliest_task

if TYPE_CHECKING:
    from manyview.encoding.preparer import Preparer  # slow to import


class FittedModel(Protocol):
    """An estimator of this library, once it is fitted."""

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

    A sample may lack views, cells or a label. Tables without any names are matched by position.
    A column of identifiers is never a feature. A table with a row for each subject is joined to
    one with a row for each visit, through a column such as `patient` or the one that `groups`
    names, and the subjects are then the groups.

    Args:
        *sources: Paths, or `NAME=PATH` to name a view otherwise than its file. Files of one name,
            such as those of a glob pattern, hold different samples, and are stacked: they must
            share most features. A table in memory, an AnnData, a MuData or a dict of AnnData may
            stand in place of a path. A table's view is named by its position: `view1`, `view2`
            and so on.
        labels: A file with a table of sample names and labels, or with a list of labels in the
            samples' order.
        label_column: The column of labels, in that table, in a view, or in `obs`.
        task: `classify` or `regress`. With `auto`, numbers stay numbers, and words are classes.
        survival: In place of `label_column`, the columns of the time and of the event. The second
            may be `NAME=VALUE`, to say which value marks the event.
        cause: With competing events, the value of the one of interest. By default it is 1. Unless
            the event is named in one of these ways, that of a `model` is read as in training.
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
        check_leaks: Whether to keep out the features that give the labels away: the outcome in
            other codes or units, and a second clinical endpoint. One that only separates the
            classes may be an honest marker, so an error asks for `drop` or `keep`. Turn it off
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
    given = {"groups": groups, "batches": batches}
    grouping = {name: os.fspath(source) for name, source in given.items() if source}
    group_files = {name: source for name, source in grouping.items() if _is_file(source)}
    group_columns = [source for name, source in grouping.items() if name not in group_files]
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
        settings = settings.for_model(model.preparer_.schema, classes)

    side_paths = {"labels": labels, **group_files, "metadata": metadata}
    study = Study.read(sources, side_paths, [str(groups)] if groups else [], settings)
    roles = Roles(study, settings)
    roles.divide_into_views(views)

    # Take the columns that are no features.
    survival_columns = SurvivalColumns.find(roles.all_tables, *survival) if survival else None
    time_and_event = survival_columns.names if survival_columns else []
    y = None if survival else roles.take_labels(label_column, task)
    label = None if y is None or y.name is None else str(y.name)
    grouped = roles.take_grouping(grouping, infer_groups=groups is None)
    roles.drop_outcomes([*time_and_event, *group_columns])
    if batches is None:
        roles.offer_files_as_batches()

    # Join the views, and put those columns in the order of the samples.
    data, order = join_files(roles.files, roles.settings, label)
    about = roles.metadata(order.line_up, without=time_and_event)
    data = replace(data, metadata=about, are_independent=groups is False, plans=study.plans)
    for name, values in grouped.items():
        data = replace(data, **{name: order.line_up(values, f"The table of {name}")})
    line_up_labels = partial(order.line_up, what="The table of labels")
    outcome: Labels
    if survival_columns:
        if cause is None and (fitted_event := getattr(model, "fitted_event", None)):
            survival_columns, cause = survival_columns.as_fitted(*fitted_event)
        outcome = survival_columns.labels(line_up_labels, cause)
    elif y is not None:
        outcome = line_up_labels(clean_labels(y, roles.settings.kept_classes))
    else:
        return data
    data = replace(data, y=for_task(outcome, task))

    features = (name for view in data.views for name in view.features or ())
    used = {*time_and_event, label or "", *(settings.needed_features or features)}
    used.update(() if about is None else about.columns)
    data = replace(data, set_aside=set_aside(roles.all_tables, used, order))
    if check_leaks and model is None:
        are_numbers = likeliest_task(outcome, task) == "regress"
        data = without_leaks(data, label, are_numbers, roles.settings.keep)
    return data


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


def _is_file(name: str) -> bool:
    """Return whether a name is that of a file or a pattern of files, and so not of a column."""
    return any(path.is_file() for path in matching_paths(Path(name)))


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
