"""Giving the columns of a study their roles: labels, groups, metadata, or features of a view."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from manyview.data.scverse import merged
from manyview.io.annotations import find_holder, pick_column, typed
from manyview.io.columns import feature_names
from manyview.io.contents import Contents, Table
from manyview.io.settings import Settings
from manyview.io.study import Study
from manyview.io.wide import split_tables, unused_features
from manyview.messages import Option, notify

FILE_COLUMN = "file"  # of the metadata, which has the file that each stacked sample came from


class Roles:
    """A study, as its columns are taken for the labels and the like, and the rest for views.

    Attributes:
        settings: the user's, which the steps extend with the columns that are no features.
        files, sides, carried, view_names, subjects: as in `Study`.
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
        """Tell the user that the files which were stacked could be the batches."""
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

    def take_grouping(self, given: Mapping[str, str], infer_groups: bool) -> dict[str, pd.Series]:
        """Return the `groups` and the `batches`, of those that are `given` as a file or a column.

        With `infer_groups`, the groups are the subjects whose visits the samples are, if they are.
        """
        grouping = {name: self._grouping(name, column) for name, column in given.items()}
        if infer_groups and self.subjects is not None:
            notify(f"The groups are the subjects in {self.subjects.header!r}.")
            grouping["groups"] = self.subjects.of_samples.rename(self.subjects.header)
        return grouping

    def _grouping(self, name: str, column: str) -> pd.Series:
        """Return the `groups` or the `batches`, from their own file or else from this column."""
        option = Option(name)
        if self.subjects is not None and column == self.subjects.header:
            return self.subjects.of_samples.rename(column)
        if name in self.sides:
            return pick_column(self.sides[name], None, option, "classify")
        return pick_column(find_holder(self.all_tables, column, option), column, option, "classify")

    def drop_outcomes(self, columns: Sequence[str]) -> None:
        """Drop these columns and the subjects' from every view, in any case of letters.

        A table of outcomes alone is dropped whole.
        """
        unwanted = {column.casefold() for column in columns}
        if self.subjects is not None:
            unwanted.add(self.subjects.header.casefold())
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


def _features(files: list[Contents]) -> Mapping[str, Collection[str]]:
    """Return the names of each view's features."""
    of_tables = {table.name: feature_names(table) for file in files for table in file.tables}
    return of_tables | {view.name: view.features or () for file in files for view in file.views}


def _is_outcomes(table: Table, settings: Settings) -> bool:
    """Return whether a table holds nothing but columns of labels or groups, and so is no view."""
    return bool(len(table.headers)) and bool(table.headers.isin(settings.outcomes).all())
