"""A file of Stata, SPSS or SAS as a table, by way of ReadStat."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from manyview.io.contents import Table
from manyview.io.decoding import decode
from manyview.io.failures import parsing
from manyview.io.isolation import read_isolated
from manyview.io.limits import check_bytes, check_cells, read_bytes
from manyview.io.source import Source
from manyview.io.statistical import DAY, LabelReader, as_dates, as_table, require
from manyview.io.typed import with_decimal_mark
from manyview.messages import InputError

WIDTH = "0123456789."  # the characters of the width that follows the name of a SAS format
CARD = 80  # a transport file is made of records of so many bytes
MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8) +HEADER RECORD")


@dataclass(frozen=True)
class Calendar:
    """How a program stores dates: as numbers, which only their display format marks.

    pyreadstat knows fewer of those formats, and cuts a duration at 24 hours.

    Attributes:
        epoch: the day from which it counts.
        dates: the pattern of the formats of a day, in which a unit is `date_seconds`.
        moments: that of a day with a time, in which a unit is `moment_seconds`.
    """

    epoch: str
    dates: str
    date_seconds: float
    moments: str
    moment_seconds: float

    def read(self, column: pd.Series, shown_as: str) -> pd.Series:
        """Return a column of dates as ISO text, and any other as it is."""
        start = np.datetime64(self.epoch, "s").astype(float)
        numbers = column.to_numpy(float)
        if re.fullmatch(self.dates, shown_as):
            words = as_dates(start + self.date_seconds * numbers, "D")
        elif re.fullmatch(self.moments, shown_as):
            words = as_dates(start + self.moment_seconds * numbers, "s")
        else:
            return column
        return pd.Series(words, column.index, object, column.name)


STATA = Calendar("1960-01-01", r"%-?t?d.*", DAY, r"%-?t[cC](?:|.*(?:YY|yy).*)", 0.001)
SPSS = Calendar(
    "1582-10-14", r"(?:[AEJS]?DATE|QYR|MOYR|WKYR)\d*", 1, r"(?:DATETIME|YMDHMS)[\d.]*", 1
)
SAS = Calendar(
    "1960-01-01",
    r"(?i)(?:(?:NL)?DATE|(?:YYMMDD|DDMMYY|MMDDYY|YYMM|MMYY)[BCDNPS]?|(?:WEEK|WORD)DAT[EX]|MONYY"
    r"|YYMON|JULIAN|EURDFD[DE]|(?:[BE]|IS)8601DA)[\d.]*",
    DAY,
    r"(?i)(?:DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(?:[BE]|IS)8601D[NTZ])[\d.]*",
    1,
)
CALENDARS = {"dta": STATA, "sav": SPSS, "xport": SAS, "sas7bdat": SAS}


def read_table(source: Source, form: str, kind: str, catalog: Path | None = None) -> Table:
    """Read a table with its value labels, with dates as ISO text, and its codes for gaps as gaps.

    Args:
        form: that of pyreadstat's function: `dta`, `sav`, `xport` or `sas7bdat`.
        kind: names the format in an error.
        catalog: SAS's file of value labels.
    """
    require("pyreadstat", source.path)
    settings = source.settings
    labels = LabelReader(settings.model_features, frozenset(settings.learnt))
    load = partial(_load, form=form, catalog=catalog, labels=labels)
    frame, notes = read_isolated(load, source.path, kind)
    if frame.empty:
        raise InputError(f"{source.where} has no rows of data. Check that it is the right file.")
    table = with_decimal_mark(as_table(source.name, source.where, frame), source.settings)
    table.notes += notes
    return table


def _load(
    path: Path, form: str, catalog: Path | None, labels: LabelReader
) -> tuple[pd.DataFrame, list[str]]:
    read = _reader(path, form)
    _, metadata = read(metadataonly=True)
    n_rows = metadata.number_rows or 0
    check_cells(path, [(n_rows, metadata.number_columns)])
    check_bytes(path, n_rows * metadata.number_columns, path.stat().st_size)
    frame, metadata = read(disable_datetime_conversion=True)

    value_labels = metadata.variable_value_labels | _catalog_labels(catalog, metadata)
    columns = {}
    for name, column in frame.items():
        if metadata.readstat_variable_types[name] == "string":
            column = _plain_text(column, is_undecoded=form == "xport")
        else:
            shown_as = metadata.original_variable_types[name] or ""
            column = CALENDARS[form].read(pd.to_numeric(column), shown_as)
        columns[name] = labels.apply(column, value_labels[name]) if name in value_labels else column
    return pd.DataFrame(columns), labels.notes


def _reader(path: Path, form: str) -> Callable[..., tuple[pd.DataFrame, Any]]:
    """Return pyreadstat's function for a file, which then takes just its options."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{form}")
    content = read_bytes(path)
    if form == "xport":
        _check_transport(path, content)
        read = partial(read, encoding="ISO-8859-1")  # the file names none; this keeps the bytes
    return lambda **options: read(io.BytesIO(content), **options)


def _check_transport(path: Path, content: bytes) -> None:
    """Refuse what ReadStat would read without complaint, as the file does not count its rows."""
    n_tables = len(MEMBER.findall(content))
    if n_tables > 1:
        raise InputError(f"{path} holds {n_tables} data sets. Export each to a file of its own.")
    if len(content) % CARD:
        raise InputError(f"{path} is cut short, or is no SAS transport file. Copy it again.")


def _plain_text(column: pd.Series, is_undecoded: bool) -> pd.Series:
    """Return text without its padding. Blank text is a gap in all three programs."""
    words = {
        cell: (decode(cell.encode("latin-1")) if is_undecoded else cell).strip() or None
        for cell in column.dropna().unique()
    }
    return column.astype(object).map(words).astype(object)


def _catalog_labels(catalog: Path | None, metadata: Any) -> dict[str, dict[Any, str]]:
    """Return the value labels of each column whose format is in a SAS catalog."""
    if catalog is None or not metadata.variable_to_label:
        return {}
    with parsing(catalog, "a SAS catalog"):
        formats = _reader(catalog, "sas7bcat")()[1].value_labels
    by_format = {name.upper().rstrip(WIDTH): words for name, words in formats.items()}
    names = {column: x.upper().rstrip(WIDTH) for column, x in metadata.variable_to_label.items()}
    return {column: by_format[name] for column, name in names.items() if name in by_format}
