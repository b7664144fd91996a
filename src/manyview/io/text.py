"""Delimited text as a table."""

import csv
import io
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from manyview.data.classes import GAP_WORDS, is_na_a_word
from manyview.data.decision import Decision
from manyview.io.contents import Table
from manyview.io.identifiers import may_hold_names
from manyview.io.layout import Layout, split_rows
from manyview.io.settings import LABEL_TABLES, Settings
from manyview.messages import InputError, Option, counted, notify

HEAD_LINES = 300  # the layout is judged from so many lines,
HEAD_CHARACTERS = 2**18  # or from as many as hold so many characters,
FEWEST_HEAD_LINES = 20  # but from no fewer than these
MAX_ROW_BYTES = 2**25  # Arrow reads blocks of this size, and a row must fit into one
NARROW = 3  # columns of a table that holds just labels or groups: row numbers, names and those
HEXADECIMAL = re.compile(rb"[xX](?<=\b0[xX])")  # the x comes first, which makes the search fast


def parse_text(
    content: bytes,
    layout: Layout,
    decimal: Decision[str],
    name: str,
    where: str,
    settings: Settings,
    as_typed: Collection[str],
) -> Table:
    """Parse UTF-8. Possible names, labels, a model's categories and `as_typed` stay text."""
    _check_header(layout, where)
    header = [*(layout.header or []), *[""] * layout.width][: layout.width]
    names = name_positions(header, settings.of("id_column", name), as_typed)
    is_named_so = name.lower() in (*LABEL_TABLES, "groups", "batches")
    is_labels = settings.is_side and is_named_so and layout.width <= NARROW
    labels = {j for j, cell in enumerate(header) if is_labels or cell in settings.outcomes}
    missing = GAP_WORDS | set(settings.missing)
    model_words = {
        j: set(settings.words[cell]).difference(settings.missing)
        for j, cell in enumerate(header)
        if settings.words.get(cell)
    }

    body = _body(content, layout)
    typed = names | labels | model_words.keys()
    parse = partial(_parse_body, body, layout, typed, decimal.value, where=where)
    frame = parse(missing)

    # For each column of text, the words that are no gaps in it.
    words = {j: model_words.get(j, set()) for j in frame.columns[frame.dtypes == "object"]}
    for j in labels:
        words[j] |= settings.kept_classes
    if "NA" not in settings.missing:
        for j, column in _with_na_as_a_word(frame[list(words)], body, layout, parse).items():
            notify(f"{where}: 'NA' is a code in column {header[j] or j + 1!r}, and not a gap.")
            frame[j] = column
            words[j] = words[j] | {"NA"}
    table = Table(name, where, frame)
    table.decide(decimal=decimal)
    for j in words.keys() - names:
        table.tidy_column(j, missing - words[j])
    if gap_codes := settings.gap_codes:
        for j in labels - names:
            frame[j] = frame[j].mask(pd.to_numeric(frame[j], errors="coerce").isin(gap_codes))

    has_blank_rows = _is_blank(frame.iloc[:, -1]).any() and _has_blank_line(body, layout.separator)
    frame = frame.drop(columns=[j for j in frame if not header[j] and _is_blank(frame[j]).all()])
    columns = [header[j] for j in frame] if layout.header else range(frame.shape[1])
    spared = {label: words[j] for label, j in zip(columns, frame, strict=True) if j in words}
    frame = frame.set_axis(columns, axis=1)
    return replace(table, frame=frame, words=spared, has_blank_rows=bool(has_blank_rows))


def _check_header(layout: Layout, where: str) -> None:
    if layout.header and any(layout.header[layout.width :]):
        raise InputError(
            f"The header of {where} has {len(layout.header)} cells, and its rows have "
            f"{layout.width}. Mend the file, or give the header's line with ",
            Option("header"),
            ".",
        )


def name_positions(
    header: list[str], id_column: int | str | None, as_typed: Collection[str]
) -> set[int]:
    """Return the positions of the columns that may name the rows, and of those `as_typed`."""
    wanted = {id_column, *as_typed}
    positions = {j for j, cell in enumerate(header) if cell in wanted or may_hold_names(cell)}
    if str(id_column).isdecimal() and id_column not in header:
        positions.add(int(str(id_column)) - 1)
    return {0, *positions}


def _is_blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column == "")


def _has_blank_line(body: memoryview, separator: str) -> bool:
    """Return whether a line has nothing but separators, spaces and quotes."""
    blank = rb'[%b" ]+(?:[\r\n]|$)' % re.escape(separator).encode()
    return bool(re.match(blank, body) or re.search(rb"[\r\n]" + blank, body))


def _body(content: bytes, layout: Layout) -> memoryview:
    """Return the rows below the header, as Arrow needs them.

    That is with all their tabs, single spaces between cells, and no space before a quoted cell.
    """
    lines = head(content)
    start = sum(len(line.encode()) for line in lines[: layout.start])
    body = memoryview(content)[start:]
    mark = re.escape(layout.separator)
    has_spaced_quotes = re.search(rf'{mark} +"[^"{mark}\r\n]', "".join(lines[layout.start :]))
    if not (layout.separator == " " or layout.ends_rows_early or has_spaced_quotes):
        return body

    records = split_rows(io.StringIO(str(body, "utf-8"), None), layout.separator)
    rows = [record.cells for record in records]
    if layout.ends_rows_early:
        rows = [row + [""] * (layout.width - len(row)) for row in rows if row]
    text = io.StringIO()
    csv.writer(text, delimiter=layout.separator).writerows(rows)
    return memoryview(text.getvalue().encode())


def _with_na_as_a_word(
    texts: pd.DataFrame, body: memoryview, layout: Layout, parse: Callable[..., pd.DataFrame]
) -> dict[int, pd.Series]:
    """Return the columns in which `NA` is a word, by position.

    R shows it by quoting the word, and leaving a gap's NA bare. Else the other words must show it.
    """
    with_na = [j for j in texts if (texts[j] == "NA").any()]
    if not with_na:
        return {}
    separator = re.escape(layout.separator).encode()
    has_bare_na = re.search(rb"(?m)(?:^|%b)NA(?:%b|\r?$)" % (separator, separator), body)
    if has_bare_na and re.search(rb'"NA"', body):
        quoted = parse(frozenset({"NA"}), bare_text_may_be_gap=True)
        return {j: quoted[j] for j in with_na if (quoted[j] == "NA").any()}
    columns = {}
    for j in with_na:
        cells = set(texts[j].dropna())
        if is_na_a_word(cells, has_other_gaps=len(cells & GAP_WORDS) > 1):
            others_are_quoted = re.search(b'"%b"' % min(cells - GAP_WORDS).encode(), body)
            if not (has_bare_na and others_are_quoted):
                columns[j] = texts[j]
    return columns


def head(content: bytes) -> list[str]:
    """Return the first lines, from which the layout is judged."""
    lines = []
    size = 0
    for line in islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), HEAD_LINES):
        lines.append(line)
        size += len(line)
        if size > HEAD_CHARACTERS and len(lines) >= FEWEST_HEAD_LINES:
            break
    return lines


def _parse_body(
    body: memoryview,
    layout: Layout,
    as_typed: set[int],
    decimal: str,
    missing: frozenset[str],
    where: str,
    bare_text_may_be_gap: bool = False,
) -> pd.DataFrame:
    """Parse the rows into columns 0, 1, 2, ... of numbers or text."""

    def read(text_columns: set[int]) -> pa.Table:
        conversion = arrow_csv.ConvertOptions(
            column_types={str(j): pa.string() for j in text_columns},
            null_values=sorted(missing),
            strings_can_be_null=bare_text_may_be_gap,
            quoted_strings_can_be_null=not bare_text_may_be_gap,
            true_values=[],
            false_values=[],
            decimal_point=decimal,
        )
        return _read_rows(body, layout, conversion, where)

    table = read(as_typed)
    # Arrow cannot be told to leave dates and times alone, and it moves their clocks to UTC.
    misread = _positions(table, pa.types.is_temporal)
    if HEXADECIMAL.search(body):  # nor to leave a code such as 0x1A, which it takes for 26
        whole = _positions(table, pa.types.is_integer)
        texts = read(as_typed | whole)
        misread |= {j for j in whole if _has_hexadecimal(texts.column(j))}
    if misread:
        table = read(as_typed | misread)
    frame = table.to_pandas(use_threads=False).set_axis(range(layout.width), axis=1)
    for j in _positions(table, pa.types.is_string):
        frame.isetitem(j, frame[j].astype(object))  # pandas 2 and 3 give text different types
    return frame


def _has_hexadecimal(column: pa.ChunkedArray) -> bool:
    return any(
        HEXADECIMAL.search(cell.encode()) for cell in column.unique().drop_null().to_pylist()
    )


def _positions(table: pa.Table, is_wanted: Callable[[pa.DataType], bool]) -> set[int]:
    return {j for j, kind in enumerate(table.schema.types) if is_wanted(kind)}


def _read_rows(
    body: memoryview, layout: Layout, conversion: arrow_csv.ConvertOptions, where: str
) -> pa.Table:
    """Read the rows with Arrow, since it refuses a short row, and pandas does not."""
    ragged = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(layout.separator + " ") and not row.text.startswith(("#", "```")):
            ragged.append(row)
        return "error" if ragged else "skip"

    reading = arrow_csv.ReadOptions(
        column_names=[str(j) for j in range(layout.width)],
        block_size=MAX_ROW_BYTES,
        use_threads=False,
    )
    splitting = arrow_csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
    )
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)), reading, splitting, conversion
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise InputError(
            f"{where} has {counted(layout.width, 'cell')} in most rows, but "
            f"{ragged[0].actual_columns} in the row that begins {ragged[0].text[:40]!r}. Mend or "
            "remove that row."
        ) from error
