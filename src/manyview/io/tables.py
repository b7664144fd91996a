"""Writing a table of results in the format that its file's ending names.

Every format holds each number exactly, with the fewest digits that read back as that number.
"""

import gzip
import json
import math
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from manyview.io.output import PathLike, whole_file
from manyview.messages import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SHEET_ROWS = 2**20 - 1  # Excel's limit, less the header
SHEET_COLUMNS = 2**14
LARGEST_SHEET_INTEGER = 10**15 - 1  # Excel rounds one with more digits
# Endings that promise a format which is not written. Any other gets CSV.
OTHER_FORMATS = {".xls", ".xlsm", ".ods", ".rds", ".rdata", ".mat", ".npy", ".npz", ".pkl", ".zip"}
OTHER_FORMATS |= {".h5", ".h5ad", ".h5mu", ".loom", ".feather", ".html", ".pdf", ".bz2", ".xz"}


Writer = Callable[[Iterable[pd.DataFrame], IO[bytes]], None]


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table without its index, whole or not at all."""
    write_parts([table], path)


def write_parts(parts: Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a table as its runs of rows come. Until the last has, the file has no name."""
    write = table_writer(Path(path))
    with whole_file(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as nameless:
        write(parts, nameless)
        nameless.seek(0)
        with draft.open("wb") as file:
            shutil.copyfileobj(nameless, file)


def table_writer(path: Path) -> Writer:
    """Return the writer for a file's ending, or fail if that format is not written."""
    name = path.name.lower()
    ending = Path(name.removesuffix(".gz")).suffix
    is_packed = name.endswith(".gz")
    if ending in OTHER_FORMATS or (is_packed and ending in WRITERS):
        raise InputError(
            f"Cannot write a table as {path}. End its name in .csv, .tsv (either may add .gz), "
            ".xlsx, .parquet or .json."
        )
    separator = "\t" if ending in (".tsv", ".tab") else ","
    return WRITERS.get(ending, partial(write_csv, separator=separator, is_packed=is_packed))


def to_csv(table: pd.DataFrame, separator: str = ",", header: bool = True) -> str:
    """Return CSV in which a name such as `=SUM(A1)` stays text when a spreadsheet opens it."""
    safe = table.rename(columns=_as_text)
    for j, dtype in enumerate(safe.dtypes):
        column = safe.iloc[:, j]
        if dtype.kind == "f":
            safe.isetitem(j, [_shortest_text(number) for number in _cells(column)])
        elif dtype.kind not in "biu":
            safe.isetitem(j, column.astype(object).map(_as_text))
    return safe.to_csv(sep=separator, index=False, header=header, lineterminator="\n")


def _shortest_text(number: object) -> str:
    """Return the fewest digits that read back as this number, or no text for a missing value."""
    return "" if number is None else repr(number).removesuffix(".0")


def _cells(column: pd.Series) -> list[object]:
    """Return a column as plain Python values, with None for a missing value.

    A float32 becomes the float with the same shortest digits: 0.1, and not 0.10000000149.
    """
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        narrow = column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan)
        column = pd.Series(narrow.astype(str).astype(float))
    cells: list[object] = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype == object:
        return [_plain(cell) for cell in cells]
    return cells


def _plain(cell: object) -> object:
    """Return a NumPy scalar as the Python value with the same digits."""
    if isinstance(cell, np.floating):
        return float(str(cell))
    return cell.item() if isinstance(cell, np.integer | np.bool_) else cell


def _rows(table: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    return zip(*(_cells(column) for _, column in table.items()), strict=True)


def _as_text(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith(FORMULA_STARTS):
        return cell
    is_inert = cell in {"+", "-"} or pd.notna(pd.to_numeric(cell, errors="coerce"))
    return cell if is_inert else f"'{cell}"


def write_csv(
    parts: Iterable[pd.DataFrame], file: IO[bytes], separator: str = ",", is_packed: bool = False
) -> None:
    """Write the parts of a table as CSV in UTF-8, whatever the locale."""
    for number, table in enumerate(parts):
        content = to_csv(table, separator, header=not number).encode()
        file.write(gzip.compress(content, mtime=0) if is_packed else content)


def _write_workbook(parts: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    table = pd.DataFrame()
    for part in parts:
        table = pd.concat([table, part]) if len(table) else part
        if len(table) > SHEET_ROWS or table.shape[1] > SHEET_COLUMNS:
            raise InputError(
                f"A sheet cannot hold a table of shape {table.shape}. Write CSV or Parquet."
            )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")

    def text_cell(text: str) -> object:
        written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text))
        written.data_type = "s"  # openpyxl takes a leading = for a formula
        return written

    def number_cell(number: float) -> object:
        written = WriteOnlyCell(sheet, _shortest_text(number))
        written.data_type = "n"  # given a float, openpyxl keeps 16 digits, and some need 17
        return written

    def cell(value: object) -> object:
        if isinstance(value, float):
            return number_cell(value) if math.isfinite(value) else text_cell(str(value))
        if isinstance(value, int) and abs(value) > LARGEST_SHEET_INTEGER:
            return text_cell(str(value))
        return text_cell(value) if isinstance(value, str) else value

    sheet.append(list(map(cell, table.columns)))
    for row in _rows(table):
        sheet.append(list(map(cell, row)))
    book.save(file)


def _write_parquet(parts: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """Write the parts of a table as one Parquet file.

    A column that is empty in the first part, as a missing view's answers are, takes a type.
    """
    import pyarrow as pa
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    schema = first.schema
    answer = schema.field("prediction").type if "prediction" in schema.names else pa.string()
    fields = [f.with_type(answer) if pa.types.is_null(f.type) else f for f in schema]
    schema = pa.schema(fields, schema.metadata)
    with parquet.ParquetWriter(file, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _write_records(parts: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """Write a JSON list with an object for each row. pandas' own writer rounds the numbers."""
    file.write(b"[")
    separator = ""
    for table in parts:
        names = [str(name) for name in table.columns]
        records = [dict(zip(names, map(_json_value, row), strict=True)) for row in _rows(table)]
        if records:
            listed = json.dumps(records, indent=2, ensure_ascii=False, default=str)
            file.write((separator + listed.removeprefix("[").removesuffix("\n]")).encode())
            separator = ","
    file.write(b"\n]")


def _json_value(cell: object) -> object:
    """Return a cell as JSON can hold it.

    JSON has no infinite number, so one becomes text that Python, R and JavaScript convert.
    """
    if isinstance(cell, float) and math.isinf(cell):
        return "Infinity" if cell > 0 else "-Infinity"
    return cell


WRITERS: dict[str, Writer] = {
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".json": _write_records,
}
