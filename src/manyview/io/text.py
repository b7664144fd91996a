"""Delimited text as a table."""

import io
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from manyview.io.cells import MISSING, decimal_mark, tidy
from manyview.io.layout import ID_HEADER, Layout, find_layout
from manyview.io.limits import parsing, read_bytes
from manyview.io.settings import Settings
from manyview.messages import InputError, counted

HEAD_LINES, HEAD_CHARACTERS = 300, 2**18  # the layout is judged from this, and 20 lines or more
SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs"}


@dataclass
class Table:
    """A table on its way to being a view, or the labels.

    Attributes:
        name: the view's name, by which options reach it.
        where: the file or sheet, for messages.
        frame: its index and its columns are a plain range where they have no names. Columns that
            may turn out to name the rows are still text, as typed.
        notes: the choices that were made in reading it.
    """

    name: str
    where: str
    frame: pd.DataFrame
    decimal: str = "."
    notes: list[str] = field(default_factory=list)


def read_text(path: Path, name: str, settings: Settings) -> Table:
    with parsing(path, "text"):
        match = charset_normalizer.from_bytes(
            read_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"]
        ).best()
        if match is None:
            raise InputError(
                f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
            )
        separator = settings.of("separator", name)
        content = match.output()
        return parse_text(
            content, name, str(path), settings, "\t" if separator == "tab" else separator
        )


def parse_text(
    content: bytes, name: str, where: str, settings: Settings, separator: str | None
) -> Table:
    """Parse UTF-8."""
    lines = _head(content)
    if any("\0" in line for line in lines):
        raise InputError(f"{where} is not a table of text. Give it the ending of its format.")
    layout = find_layout(lines, separator, settings.of("header", name))
    if layout is None:
        raise InputError(f"{where} has no rows of data. Check that it is the right file.")
    values = (cell for row in layout.body for cell in row[len(row) > 1 :])
    decimal = settings.of("decimal", name) or decimal_mark(values, layout.separator, where, name)

    header = [*(layout.header or []), *[""] * layout.width][: layout.width]
    wanted = settings.of("id_column", name)
    as_typed = {0} | {
        j for j, cell in enumerate(header) if ID_HEADER.fullmatch(cell) or cell == wanted
    }
    missing = MISSING | set(settings.missing)
    offset = sum(len(line.encode()) for line in lines[: layout.start])
    frame = _parse_body(memoryview(content)[offset:], layout, as_typed, decimal, missing, where)
    for j in frame.columns[frame.dtypes == "object"].difference(list(as_typed)):
        frame[j] = tidy(frame[j], decimal, missing)
    blank = [j for j in frame if not header[j] and (frame[j].isna() | (frame[j] == "")).all()]
    frame = frame.drop(columns=blank)
    names = [header[j] for j in frame] if layout.header else range(frame.shape[1])

    notes = [SEPARATOR_NAMES[layout.separator]] * (layout.width > 1 and separator is None)
    notes += ["decimal commas"] * (decimal == ",") + ["no header"] * (layout.header is None)
    notes += [f"{counted(layout.skipped, 'title line')} skipped"] * bool(layout.skipped)
    return Table(name, where, frame.set_axis(names, axis=1), decimal, notes)


def _head(content: bytes) -> list[str]:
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

    def on_ragged_row(row: csv.InvalidRow) -> str:
        if row.text.strip(layout.separator + " ") and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    if layout.header and any(layout.header[layout.width :]):
        raise InputError(
            f"The header of {where} has {len(layout.header)} cells, and its rows have "
            f"{layout.width}. Mend the file, or give the header's line with --header."
        )
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            csv.ReadOptions(
                column_names=[str(j) for j in range(layout.width)],
                block_size=2**25,
                use_threads=False,
            ),
            csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=on_ragged_row,
            ),
            csv.ConvertOptions(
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
    return _text_as_objects(pd.DataFrame(dict(enumerate(c.to_numpy() for c in columns))))


def _text_as_objects(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas 2 and 3 give text different types."""
    text = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    return frame.astype(dict.fromkeys(text, object)) if text else frame
