"""A long table, with a row for each value: its sample, its feature, and in MOFA's form its view."""

import re
from dataclasses import replace

import pandas as pd

from manyview.io.contents import Contents, Table
from manyview.io.formats.pivot import check_keys, sample_annotations
from manyview.io.headers import FEATURE_HEADER, ID_HEADER, SAMPLE_HEADER
from manyview.io.limits import check_cells
from manyview.io.source import Source
from manyview.messages import InputError, Option, listing

SIGN = "it has columns of samples, features and values, and its samples repeat"
SAMPLE = (SAMPLE_HEADER, re.compile(r"(?i)id"))
FEATURE = (
    FEATURE_HEADER,
    re.compile(r"(?i)variable|analyte|marker|protein|metabolite|taxon|parameter|name|key"),
)
VALUE = (re.compile(r"(?i)values?|counts?|expression|abundance|intensity|concentration"),)
VIEW = (re.compile(r"(?i)view|modality|omics?|assay"),)


def recognise(source: Source) -> bool:
    """Recognise these columns, where the samples repeat and no other column names the rows."""
    sample, feature, value = _roles(source)
    if not (sample and feature and value):
        return False
    frame = source.table().frame
    keys = [name for name in frame if name == sample or ID_HEADER.fullmatch(name)]
    return not any(frame[key].is_unique for key in keys)


def read(source: Source) -> Contents:
    sample, feature, value = _roles(source)
    if not (sample and feature and value):
        named = [name for name in source.header if name]
        if len(named) != 3:
            raise InputError(
                f"{source.where} has the columns {listing(source.header)}. For a long table, name "
                "three of them sample, feature and value, or keep just those, in that order."
            )
        sample, feature, value = named
    if value not in source.header:
        raise InputError(
            f"{source.where} has no column for ",
            Option("layer", value),
            f". It has {listing(source.header)}.",
        )
    view = _find(source.header, VIEW)
    keys = [sample, feature, *([view] if view else [])]
    long = source.table(as_typed=keys)
    is_blank = long.frame[value].isna() & (long.frame[sample].fillna("") == "")
    rows = long.frame[~is_blank]
    check_keys(rows[keys], source.where)
    parts = rows.groupby(view, sort=False) if view else [(source.name, rows)]
    tables = [
        _widen(long, str(name), part, (sample, feature, value), source) for name, part in parts
    ]
    other_columns = rows.drop(columns=[*keys, value, ""], errors="ignore")
    return Contents(tables, annotations=sample_annotations(other_columns, rows[sample]))


def _roles(source: Source) -> tuple[str | None, str | None, str | None]:
    """Return the headers of the samples, the features and the values, where there are such."""
    header = source.header
    value = source.option("layer") or _find(header, VALUE)
    return _find(header, SAMPLE), _find(header, FEATURE), value


def _find(header: list[str], patterns: tuple[re.Pattern[str], ...]) -> str | None:
    return next((name for pattern in patterns for name in header if pattern.fullmatch(name)), None)


def _widen(
    long: Table, name: str, rows: pd.DataFrame, roles: tuple[str, str, str], source: Source
) -> Table:
    """Return one view's rows as a wide table. A sample's feature that has no row is a gap."""
    sample, feature, value = roles
    check_cells(source.path, [(rows[sample].nunique(), rows[feature].nunique())])
    wide = rows.pivot(index=sample, columns=feature, values=value).rename(columns=str)
    frame = wide.loc[rows[sample].unique()].reset_index(allow_duplicates=True)
    where = source.where if name == source.name else f"{source.where}, view {name!r}"
    notes = [*long.notes, f"values from column {value!r}"]
    return replace(long, name=name, where=where, frame=frame, notes=notes).with_samples_in_rows(0)
