"""The files of one call of `read_views`, brought to the same samples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from manyview.data.join import refuse_repeats
from manyview.io.contents import Contents, Table, is_named
from manyview.io.files import read_side_tables, read_sources
from manyview.io.names import shorten
from manyview.io.output import PathLike
from manyview.io.plan import ReadPlan
from manyview.io.samples import put_samples_in_rows, reconcile_samples
from manyview.io.settings import Settings
from manyview.io.sniffing.agreement import Samples
from manyview.io.sniffing.axes import sniff_axes
from manyview.io.stacking import keep_cells_apart, stack_files, stack_tables
from manyview.io.visits import Subjects, join_visits
from manyview.messages import InputError, counted, notify


@dataclass
class Study:
    """Files whose tables have a row for each sample, under names that agree.

    Attributes:
        files: what each source holds. The tables that were stacked are one, in the first file.
        sides: the tables of labels, groups, batches and metadata, by those names.
        carried: the tables about the samples that the sources hold themselves, such as `obs`.
        view_names: those of all the views, also of the dropped ones.
        subjects: whose visit each sample is, if joining the tables has shown that.
    """

    files: list[Contents]
    sides: dict[str, Table]
    carried: list[Table]
    view_names: list[str]
    subjects: Subjects | None

    @classmethod
    def read(
        cls,
        sources: Sequence[Any],
        side_paths: Mapping[str, PathLike | None],
        groups: Collection[str],
        settings: Settings,
    ) -> Self:
        """Open the files, plan how each is read, and follow the plans.

        `groups` are the headers that the user gives as those of subjects.
        """
        files, label_sheets = read_sources(sources, settings)
        view_names = list(dict.fromkeys(name for file in files for name in file.names))
        for file in files:
            file.views = [view for view in file.views if view.name not in settings.drop]
            if not settings.views:  # else a table gives up its views before it is dropped
                file.tables = [table for table in file.tables if table.name not in settings.drop]
        files = stack_files(files)
        views: dict[str, list[Table]] = {}
        for table in (table for file in files for table in file.tables):
            views.setdefault(table.name, []).append(table)
        sides = {
            name: read_side_tables(Path(path), name, settings) if path else label_sheets
            for name, path in side_paths.items()
            if path or (name == "labels" and label_sheets)
        }
        carried = [
            Table("", "The metadata", file.annotations)
            for file in files
            if file.annotations is not None
        ]
        known = [(file.plan.where, file.samples) for file in files if file.samples is not None]
        known += [(table.where, table.frame.index) for table in carried]

        tables = find_samples([*views.values()], [*sides.values()], known, settings, carried)
        _refuse_unsure_positions(tables, files)
        subjects = join_visits(tables, carried, groups)
        for table in tables:
            finish(table)
        stacked = dict(zip((parts[0] for parts in views.values()), tables, strict=False))
        for file in files:
            file.tables = [stacked[table] for table in file.tables if table in stacked]
        side_tables = dict(zip(sides, tables[len(views) :], strict=True))
        return cls(files, side_tables, carried, view_names, subjects)

    @property
    def tables(self) -> list[Table]:
        """The tables that are to be views."""
        return [table for file in self.files for table in file.tables]

    def sources(self, id_pattern: str | None) -> dict[str, pd.Series]:
        """Return each sample's file, for each table or set of views that was stacked."""
        by_view = {
            table.name: table.sources.set_axis(table.frame.index)
            for table in self.tables
            if table.sources is not None
        }
        for file in self.files:
            if file.sources is not None:
                names = shorten(file.sources.index, id_pattern)
                by_view[file.views[0].name] = file.sources.set_axis(names)
        return by_view

    @property
    def plans(self) -> tuple[ReadPlan, ...]:
        """The plan of each file or table. Those of the views of one wide table are one."""
        by_place: dict[tuple[str, str], ReadPlan] = {}
        for file in self.files:
            if file.views and file.plan.format:
                by_place[file.plan.name, file.plan.where] = file.plan
        for table in (*self.tables, *self.sides.values()):
            name = table.origin or table.name
            earlier = by_place.get((name, table.where), table.plan)
            kinds = {**earlier.kinds, **table.plan.kinds}
            by_place[name, table.where] = replace(table.plan, kinds=kinds)
        return tuple(by_place.values())


def find_samples(
    views: Sequence[Sequence[Table]],
    sides: Sequence[Sequence[Table]],
    known: Sequence[tuple[str, pd.Index]],
    settings: Settings,
    carried: Sequence[Table] = (),
) -> list[Table]:
    """Return one table for each view and for each side, with its samples in rows.

    Args:
        views, sides: for each, its table, or the several that are to be stacked.
        known: where other samples' names are from, and those names.
        carried: the tables that have such names, and are renamed with the others.
    """
    anchors = [
        Samples(where, len(names), shorten(names, settings.id_pattern) if is_named(names) else None)
        for where, names in known
    ]
    sniff_axes(views, sides, anchors, settings)
    stacks = [*views, *sides]
    known_names = [names for _, names in known]
    put_samples_in_rows([table for parts in stacks for table in parts], known_names, settings)
    keep_cells_apart(stacks, known_names)
    tables = [stack_tables(parts) for parts in stacks]
    fixed = [names for names in known_names if not any(names is t.frame.index for t in carried)]
    reconcile_samples([*tables, *carried], fixed, settings)
    return tables


def _refuse_unsure_positions(tables: Sequence[Table], files: Sequence[Contents]) -> None:
    """Refuse a join by position with rows that came file by file, or folder by folder.

    Their order is that of the files' names, and need not be that of another table's rows.
    """
    parts: list[Table | Contents] = [*tables, *(file for file in files if file.views)]
    orders = {
        part.where if isinstance(part, Table) else part.plan.where: _order(part) for part in parts
    }
    is_by_position = any(
        not is_named(part.frame.index) if isinstance(part, Table) else part.samples is None
        for part in parts
    )
    if is_by_position and len(set(orders.values())) > 1:
        where = next(where for where, order in orders.items() if order)
        raise InputError(
            f"The rows of {where} come file by file, so they cannot be matched to another table's "
            "by position. Add a column of sample names to each."
        )


def _order(part: Table | Contents) -> tuple[object, ...]:
    """Return what decided the order of the rows, unless it is that of one file."""
    if part.sources is not None:
        return tuple(part.sources.value_counts(sort=False))
    is_partitioned = part.path is not None and any(part.path.glob("*=*"))
    return (part.path,) if is_partitioned else ()


def finish(table: Table) -> None:
    """Check that a table has each sample once, complete its plan, and tell what was read."""
    if is_named(table.frame.index):
        table.frame = table.frame.set_axis(table.frame.index.rename(None))
        refuse_repeats(table.frame.index, table.where)
    table.decide(name=table.name, where=table.where, notes=tuple(table.notes))
    if table.plan.id_column or table.plan.format or table.notes:
        size = f"{counted(len(table.frame), 'sample')}, {counted(len(table.headers), 'column')}"
        notify(f"{table.where}: {'; '.join([size, *table.plan.summary()])}.")
