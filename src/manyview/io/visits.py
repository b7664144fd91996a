"""Joining tables that have a row for each subject to those that have one for each visit.

Visits go by their own column of names. Without one they are named `P01/2`, after the subject and a
column such as `visit`, `week` or `date`, which joins two tables of visits too. Without that, they
are numbered in order. A subject who has no visit is kept as one sample.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import pandas as pd

from manyview.data.decision import GIVEN
from manyview.data.join import share_most
from manyview.data.spelling import header_words
from manyview.data.subjects import names_subjects
from manyview.io.contents import Table, is_named
from manyview.io.headers import ID_HEADER, SAMPLE_HEADER
from manyview.messages import InputError, Option, counted

VISIT_HEADER = re.compile(
    r"(?:study |redcap )?(?:a?visit|viscode|time ?point|wave|session|occasion|event name)"
    r"(?: ?(?:n|no|num|number|name|id|code))?"
)
TIME_HEADER = re.compile(r"(?:\w+ )?(?:time|date|day|week|month|year)s?")
MANY_REPEATS = 0.2  # the share of the rows, from which repeated names are visits and no slips
LONG_WIDTH = 3  # a table no wider may have a row for each value


@dataclass(frozen=True)
class Subjects:
    """Each sample's subject, by the samples' names, and the header that it was found under."""

    header: str
    of_samples: pd.Series


def join_visits(
    tables: Sequence[Table], fixed: Sequence[Table], groups: Collection[str]
) -> Subjects | None:
    """Give every table a row for each visit, and return the subjects, if some table has visits.

    Args:
        tables: those that have their samples in rows.
        fixed: tables about samples whose names cannot change, such as an AnnData's `obs`.
        groups: the headers that the user gives as those of subjects.
    """
    subjects = _name_visits([table for table in tables if is_named(table.frame.index)], groups)
    links = {}
    for table in tables:
        if link := max(
            _links(table, [*tables, *fixed], groups), key=attrgetter("fit"), default=None
        ):
            links[table] = link
    for table, link in links.items():
        if link.holder not in links or _size(link.holder) > _size(table):
            subjects = _spread(table, link) or subjects
    return subjects


def _name_visits(tables: Sequence[Table], groups: Collection[str]) -> Subjects | None:
    """Give a name of its own to each row of the tables whose names are their subjects'."""
    repeating = [table for table in tables if table.frame.index.has_duplicates]
    if not repeating:
        return None
    first = repeating[0].frame.index
    are_alike = all(table.frame.index.equals(first) for table in repeating)
    are_visits = are_alike and all(_lists_visits(table, groups) for table in repeating)
    is_wide = any(len(table.headers) >= LONG_WIDTH for table in repeating)
    if are_visits and is_wide and len(repeating) == len(tables):
        for table in repeating:
            _rename(table, pd.RangeIndex(len(first)), "its rows are visits, without names")
        return None

    columns = {table: _visit_column(table) for table in repeating}
    if all(columns.values()):
        visits = {t: t.column_words(list(t.frame.columns).index(x)) for t, x in columns.items()}
    elif are_visits and (is_wide or all(len(table.headers) == 1 for table in repeating)):
        in_order = first.to_series().groupby(level=0).cumcount() + 1
        visits = dict.fromkeys(repeating, pd.Index(in_order.astype(str)))
    else:
        return None
    of_samples = []
    for table in repeating:
        names = table.frame.index + "/" + visits[table]
        of_samples.append(pd.Series(table.frame.index, names))
        _rename(table, names, f"its rows are visits, named as {names[0]!r}")
    subjects = pd.concat(of_samples)
    return Subjects(str(first.name or "subject"), subjects[~subjects.index.duplicated()])


def _lists_visits(table: Table, groups: Collection[str]) -> bool:
    names = table.frame.index
    is_of_subjects = names.name in groups or names_subjects(str(names.name))
    return is_of_subjects and names.duplicated().mean() >= MANY_REPEATS


def _visit_column(table: Table) -> str | None:
    """Return the column, such as `visit`, that tells a subject's rows apart."""
    patterns = [VISIT_HEADER]
    if table.frame.index.duplicated().mean() >= MANY_REPEATS:
        patterns.append(TIME_HEADER)
    for pattern in patterns:
        for j, header in enumerate(table.frame.columns):
            if pattern.fullmatch(header_words(header)):
                visits = table.column_words(j)
                pairs = pd.MultiIndex.from_arrays([table.frame.index, visits])
                if pairs.is_unique and "" not in visits:
                    return header
    return None


def _rename(table: Table, names: pd.Index, note: str) -> None:
    """Give the rows other names, and keep those that they had as the first column."""
    subjects = table.frame.index
    header = subjects.name or "subject"
    table.frame = table.frame.set_axis(names.rename(None))
    if header not in table.frame.columns:
        table.frame.insert(0, header, subjects.to_numpy())
    table.subjects = pd.Series(subjects.to_numpy(), table.frame.index, name=header)
    table.notes.append(note)


@dataclass(frozen=True)
class _Link:
    """A column of the `holder` that has the names of another table's rows.

    Attributes:
        fit: the share of the names in either that are in both.
    """

    holder: Table
    column: pd.Series
    fit: float


def _size(table: Table) -> tuple[int, str]:
    """Return what orders two tables that are linked to each other: the smaller is spread."""
    return len(table.frame), table.where


def _links(table: Table, others: Sequence[Table], groups: Collection[str]) -> Iterator[_Link]:
    """Yield the columns that hold a table's names better than their own table's names do."""
    names = table.frame.index
    if not is_named(names) or names.has_duplicates:
        return
    for holder in others:
        rows = holder.frame.index
        if holder is table or rows.equals(names) or rows.has_duplicates:
            continue
        if rows.name == names.name and SAMPLE_HEADER.fullmatch(str(rows.name)):
            continue  # both list the same kind of thing, such as patients
        for column in _subject_columns(holder, names.name, groups):
            subjects = pd.Index(column.unique()).drop("", errors="ignore")
            fit = _overlap(subjects, names)
            if not share_most(subjects, names) or fit <= _overlap(rows, names):
                continue
            if column.name == names.name or names.isin(rows).mean() <= 0.5:
                yield _Link(holder, column, fit)
            elif table.plan.id_column and table.plan.id_column.reason != GIVEN:
                _ask_whose_names(table, holder, str(column.name))


def _ask_whose_names(table: Table, holder: Table, header: str) -> None:
    """Stop where the same names, such as 1, 2, 3, could be those of samples or of subjects."""
    id_column = table.plan.id_column.value if table.plan.id_column else None
    raise InputError(
        f"The names in {table.where} could be those of the rows of {holder.where}, or those in its "
        f"column {header!r}. For the column, give the names that header too. For the rows, pass ",
        Option("id_column", {table.name: id_column}),
        ".",
    )


def _subject_columns(holder: Table, key: object, groups: Collection[str]) -> Iterator[pd.Series]:
    """Yield the columns that may hold the names of a table whose names stand under `key`."""
    if holder.subjects is not None:
        yield holder.subjects
    is_groups = holder.name == "groups" and holder.frame.shape[1] == 1
    has_key = bool(key) and bool(ID_HEADER.fullmatch(str(key)) or SAMPLE_HEADER.fullmatch(str(key)))
    for j, header in enumerate(holder.frame.columns):
        is_key = header == key and (has_key or holder.frame.dtypes.iloc[j].kind in "Oiu")
        if is_groups or is_key or header in groups or names_subjects(str(header)):
            yield pd.Series(holder.column_words(j), holder.frame.index, name=header)


def _overlap(ours: pd.Index, theirs: pd.Index) -> float:
    n_shared = int(ours.isin(theirs).sum())
    return n_shared / (len(ours) + len(theirs) - n_shared)


def _spread(table: Table, link: _Link) -> Subjects | None:
    """Give a table its subject's row for each of the holder's. A subject with none keeps its own.

    Returns the subjects, if any has several rows.
    """
    table.load()
    subjects = link.column
    names = table.frame.index
    if is_named(subjects.index):
        alone = names[~names.isin(subjects) & ~names.isin(subjects.index)]
        subjects = pd.concat([subjects, alone.to_series()]).mask(lambda x: x == "")
        wanted = subjects[subjects.isin(names)]
    else:
        wanted = subjects = subjects.mask(subjects == "")
    table.frame = table.frame.reindex(wanted.to_numpy()).set_axis(wanted.index)
    if table.sources is not None:
        table.sources = table.sources.set_axis(names).reindex(wanted.to_numpy())
    table.notes.append(
        f"its {counted(len(names), 'row')} joined through the column {link.column.name!r} of "
        f"{link.holder.where}"
    )
    is_repeated = subjects.dropna().duplicated().any()
    return Subjects(str(link.column.name), subjects) if is_repeated else None
