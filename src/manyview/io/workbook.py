"""Excel workbooks. Each sheet becomes CSV, so that it is read as any other table is."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from manyview.data.decision import Decision
from manyview.io.failures import parsing
from manyview.io.headers import LABEL_ROW
from manyview.io.limits import check_archive, check_cells
from manyview.io.settings import Settings
from manyview.io.sniffing.dialect import sniff_decimal
from manyview.messages import InputError

Rows = list[list[Any]]
FORMULA_OR_MERGE = re.compile(rb"<(?:\w+:)?(?:f|mergeCell)[ />]")


@dataclass(frozen=True)
class Sheet:
    """A sheet whose `content` is CSV in UTF-8, in which numbers have the mark `decimal`."""

    title: str
    content: bytes
    decimal: Decision[str]


def read_sheets(path: Path, name: str, settings: Settings) -> dict[str, Sheet]:
    """Read the visible sheets that hold anything. A lone one goes by `name`, others by title."""
    import openpyxl

    with (
        parsing(path, "a workbook"),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        check_archive(path)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            cells = {sheet.title: _cells(sheet, path, settings.outcomes) for sheet in visible}
    cells = {title: rows for title, rows in cells.items() if rows}
    sheets = {}
    for title, rows in cells.items():
        view = title if len(cells) > 1 else name
        where = f"{path}, sheet {title!r}"
        words = [_words(rows, slice(1, None)), _words(rows, slice(1))]  # the first may be names
        of_sheet = settings.for_sheet(view, len(cells))
        given = of_sheet.decision("decimal", view)
        decimal = given or sniff_decimal(words, ",", where, view, of_sheet.learnt_numerals(view))
        sheets[view] = Sheet(title, _as_csv(rows, decimal.value), decimal)
    return sheets


def _words(rows: Rows, columns: slice) -> Iterator[str]:
    return (cell.strip() for row in rows for cell in row[columns] if type(cell) is str)


def _cells(sheet: Any, path: Path, outcomes: Collection[str]) -> Rows:
    """Return a sheet's rows, of one width or empty. A merged cell fills each row that it spans."""
    sheet.reset_dimensions()  # some programs record them wrongly
    rows: Rows = []
    width = 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(list(row) if any(cell is not None for cell in row) else [])
        width = max(width, len(rows[-1]))
        check_cells(path, [(len(rows), width)])
    for row in filter(None, rows):
        row += [None] * (width - len(row))
    for left, top, right, bottom in _merged_ranges(sheet, path):
        first = rows[top - 1] if top <= len(rows) else []
        if left <= len(first):
            # Across, a merged cell is a title, unless its row holds the labels.
            has_labels = first[0] in outcomes or LABEL_ROW.fullmatch(str(first[0]))
            end = min(right, width) if has_labels else left
            for row in filter(None, rows[top - 1 : bottom]):
                row[left - 1 : end] = [first[left - 1]] * (end - left + 1)
    return rows if width else []


def _merged_ranges(sheet: Any, path: Path) -> list[tuple[int, int, int, int]]:
    """Return the ranges of merged cells, and refuse a formula without a value.

    openpyxl's streaming reader tells of neither.
    """
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as file:
        xml = file.read()
    if not FORMULA_OR_MERGE.search(xml):
        return []
    ranges = []
    for _, element in iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            ranges.append(range_boundaries(element.get("ref")))
        elif tag == "c" and element.find("{*}f") is not None:
            if not element.findtext("{*}v") and element.get("t") != "str":
                raise InputError(
                    f"{path}, sheet {sheet.title!r}, cell {element.get('r')} holds a formula with "
                    "no stored value. Open the workbook in a spreadsheet, and save it."
                )
        elif tag == "row":
            element.clear()
    return ranges


def _as_csv(rows: Rows, decimal: str) -> bytes:
    """Return the rows as CSV, with the numbers in the decimal mark that the cells of text use."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [repr(cell).replace(".", decimal) if type(cell) is float else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode()
