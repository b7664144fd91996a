"""Delimited text as a table."""

import csv
import io
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow_csv

from manyview.io.cells import MISSING, decimal_mark, tidy
from manyview.io.contents import Table
from manyview.io.layout import ID_HEADER, Layout, split_rows
from manyview.io.limits import parsing, read_bytes
from manyview.io.settings import LABEL_TABLES, Settings
from manyview.messages import InputError, counted

HEAD_LINES, HEAD_CHARACTERS = 300, 2**18  # the layout is judged from this, and 20 lines or more
NARROW = 3  # columns of a table that holds just labels or groups: row numbers, names and those


def read_utf8(path: Path) -> bytes:
    """Text as its byte order mark says; else UTF-8 if it is valid; else Windows-1252."""
    with parsing(path, "text"):
        text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if "\0" in (text or "")[:HEAD_CHARACTERS]:
        raise InputError(f"{path} is not a table of text. Give it the ending of its format.")
    return (text or "").encode()


def parse_text(
    content: bytes,
    layout: Layout,
    decimal: str | None,
    name: str,
    where: str,
    settings: Settings,
    as_typed: Collection[str],
) -> Table:
    """Parse UTF-8. Possible names, labels, a model's categories and `as_typed` stay text."""
    values = (cell for row in layout.body for cell in row[len(row) > 1 :])
    decimal = decimal or decimal_mark(values, layout.separator, where, name)
    header = [*(layout.header or []), *[""] * layout.width][: layout.width]
    wanted = {settings.of("id_column", name), *as_typed}
    names = {0} | {
        j for j, cell in enumerate(header) if ID_HEADER.fullmatch(cell) or cell in wanted
    }
    is_labels = name.lower() in (*LABEL_TABLES, "groups", "batches") and layout.width <= NARROW
    labels = {j for j, cell in enumerate(header) if is_labels or cell in settings.outcomes}
    missing = MISSING | set(settings.missing)
    known = {
        j: set(settings.words[cell]).difference(settings.missing)
        for j, cell in enumerate(header)
        if settings.words.get(cell)
    }

    body = memoryview(content)[sum(len(line.encode()) for line in head(content)[: layout.start]) :]
    if layout.separator == " ":
        body = _with_single_spaces(body)
    frame = _parse_body(body, layout, names | labels | known.keys(), decimal, missing, where)
    for j in frame.columns[frame.dtypes == "object"].difference(list(names)):
        frame[j] = tidy(frame[j], decimal, missing.difference(known.get(j, ())))
    for j in labels - names if settings.gap_codes else ():
        frame[j] = frame[j].mask(pd.to_numeric(frame[j], errors="coerce").isin(settings.gap_codes))
    blank = [j for j in frame if not header[j] and (frame[j].isna() | (frame[j] == "")).all()]
    frame = frame.drop(columns=blank)
    columns = [header[j] for j in frame] if layout.header else range(frame.shape[1])

    notes = ["decimal commas"] * (decimal == ",") + ["no header"] * (layout.header is None)
    notes += [f"{counted(layout.skipped, 'title line')} skipped"] * bool(layout.skipped)
    return Table(name, where, frame.set_axis(columns, axis=1), decimal, notes)


def _with_single_spaces(body: memoryview) -> memoryview:
    """Arrow would take aligned columns for many empty ones."""
    text = io.StringIO()
    csv.writer(text, delimiter=" ").writerows(
        split_rows(io.StringIO(str(body, "utf-8"), None), " ")
    )
    return memoryview(text.getvalue().encode())


def head(content: bytes) -> list[str]:
    lines, size = [], 0
    for line in islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), HEAD_LINES):
        lines.append(line)
        if (size := size + len(line)) > HEAD_CHARACTERS and len(lines) >= 20:
            break
    return lines


def _parse_body(
    body: memoryview,
    layout: Layout,
    as_typed: set[int],
    decimal: str,
    missing: frozenset[str],
    where: str,
) -> pd.DataFrame:
    """Columns 0, 1, 2, ... of numbers or text. Unlike pandas, Arrow refuses a short row."""
    ragged = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(layout.separator + " ") and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    if layout.header and any(layout.header[layout.width :]):
        raise InputError(
            f"The header of {where} has {len(layout.header)} cells, and its rows have "
            f"{layout.width}. Mend the file, or give the header's line with --header."
        )
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            arrow_csv.ReadOptions(
                column_names=[str(j) for j in range(layout.width)],
                block_size=2**25,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=on_ragged_row,
            ),
            arrow_csv.ConvertOptions(
                column_types={str(j): pa.string() for j in as_typed},
                null_values=sorted(missing),
                true_values=[],
                false_values=[],
                decimal_point=decimal,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise InputError(
            f"{where} has {counted(layout.width, 'cell')} in most rows, but "
            f"{ragged[0].actual_columns} in the row that begins {ragged[0].text[:40]!r}. Mend or "
            "remove that row."
        ) from error
    columns = [c.cast(pa.string()) if pa.types.is_temporal(c.type) else c for c in table.columns]
    frame = pd.DataFrame(dict(enumerate(column.to_numpy() for column in columns)))
    for j in (j for j, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.StringDtype)):
        frame.isetitem(j, frame[j].astype(object))  # pandas 2 and 3 give text different types
    return frame
