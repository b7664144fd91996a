"""Excel workbooks, in which each sheet is a table."""

import csv
import io
import warnings
from contextlib import closing
from pathlib import Path

import openpyxl

from manyview.io.limits import check_archive, check_cells, parsing
from manyview.io.settings import Settings
from manyview.io.text import Table, parse_text


def read_workbook(path: Path, name: str, settings: Settings) -> list[Table]:
    """The visible sheets that hold anything. A lone one takes `name`, and several their own."""
    with (
        parsing(path, "a workbook"),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        check_archive(path)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = {sheet.title: text for sheet in visible if (text := _as_text(sheet, path))}
        return [
            parse_text(
                text, title if len(sheets) > 1 else name, f"{path}, sheet {title!r}", settings, ","
            )
            for title, text in sheets.items()
        ]


def _as_text(sheet: "openpyxl.worksheet._read_only.ReadOnlyWorksheet", path: Path) -> bytes:
    """A sheet as CSV, so that titles, headers and gaps are found in one way for every table."""
    sheet.reset_dimensions()  # some programs record them wrongly
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(row if any(cell is not None for cell in row) else ())
        width = max(width, len(rows[-1]))
        check_cells(path, [(len(rows), width)])
    if not width:
        return b""
    text = io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] if row else () for row in rows)
    return text.getvalue().encode()
