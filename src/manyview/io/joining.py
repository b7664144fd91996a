"""Joining a study's views by sample, and putting other columns in the order of those samples."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from manyview.data.join import join_views
from manyview.data.labels import align
from manyview.data.split import split_by_kind
from manyview.data.subjects import names_subjects
from manyview.data.views import MultiViewData, View
from manyview.io.annotations import typed
from manyview.io.columns import array_view, table_view, with_column_gaps
from manyview.io.contents import Contents, Table, is_named
from manyview.io.names import shorten
from manyview.io.settings import Settings
from manyview.messages import InputError

MAX_SET_ASIDE = 30  # columns of one table, which may be an assay that is not read


@dataclass(frozen=True)
class SampleOrder:
    """The samples of the joined views.

    Attributes:
        is_shared: whether every view lists them so. Only then can a column without names follow.
    """

    samples: pd.Index
    is_shared: bool

    def line_up(self, column: pd.Series, what: str) -> pd.Series:
        """Put a column in the order of the samples. `what` names its table in an error."""
        if not self.is_shared and not is_named(column.index):
            raise InputError(
                f"{what} has no sample names, and the views list their samples in different "
                "orders. Add a column of sample names to it."
            )
        return align(column, self.samples, True, what).rename(column.name)

    def fits(self, rows: pd.Index) -> bool:
        """Return whether a table with these rows can be lined up."""
        if is_named(rows):
            return bool(self.samples.isin(rows).any())
        return self.is_shared and len(rows) == len(self.samples)


def join_files(
    files: Sequence[Contents], settings: Settings, label: str | None
) -> tuple[MultiViewData, SampleOrder]:
    """Make the files' views, without any feature named as the `label`, and join them by sample."""
    named_views = [pair for file in files for pair in _views(file, settings, label)]
    views = [view for view, _ in named_views]
    samples = [names for _, names in named_views]
    data = split_by_kind(join_views(views, samples))
    is_shared = all(names is None or names.equals(data.samples) for names in samples)
    return data, SampleOrder(data.samples, is_shared)


def _views(
    file: Contents, settings: Settings, label: str | None
) -> list[tuple[View, pd.Index | None]]:
    """Return a file's views, each with the names of its samples if they have any."""
    named_views = []
    for table in file.tables:
        if (view := table_view(table, settings, label)) is not None:
            rows = table.frame.index
            named_views.append((view, rows if is_named(rows) else None))
    samples = None if file.samples is None else shorten(file.samples, settings.id_pattern)
    named_views += [(array_view(view, settings, label), samples) for view in file.views]

    def finished(view: View) -> View:
        return replace(
            with_column_gaps(view, settings),
            transform=settings.of("transform", view.name),
            format=file.format,
            layer=(file.format, file.layer) if file.layer else None,
        )

    return [(finished(view), names) for view, names in named_views]


def set_aside(
    tables: Iterable[Table], used: Collection[str], order: SampleOrder
) -> pd.DataFrame | None:
    """Return the tables' columns that are not `used`, or None if there are none.

    One of them may yet prove to hold the subjects, or the order in time.
    """
    columns: dict[str, pd.Series] = {}
    for table in tables:
        frame = table.frame
        if not (is_named(frame.columns) and order.fits(frame.index)):
            continue
        for j in _unused_positions(frame, used):
            column = frame.iloc[:, j]
            is_text = column.dtype.kind == "O"
            columns.setdefault(str(column.name), typed(column) if is_text else column)
    lined_up = {
        name: order.line_up(column, f"The column {name!r}") for name, column in columns.items()
    }
    return pd.DataFrame(lined_up) if lined_up else None


def _unused_positions(frame: pd.DataFrame, used: Collection[str]) -> list[int]:
    """Return the columns that are not `used`; of many, just some that name subjects or are text."""
    unused = [j for j, name in enumerate(frame.columns) if str(name) not in used]
    if len(unused) <= MAX_SET_ASIDE:
        return unused
    of_subjects = [j for j in unused if names_subjects(str(frame.columns[j]))]
    has_words = [dtype.kind == "O" for dtype in frame.dtypes]
    return [*of_subjects, *(j for j in unused if has_words[j])][:MAX_SET_ASIDE]
