"""Writing a table of results in the format that its file's ending names."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from manyview.io.output import PathLike, whole_file
from manyview.messages import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SHEET_ROWS, SHEET_COLUMNS = 2**20 - 1, 2**14  # Excel's limits, less the header
# Endings that promise a format which is not written. Any other gets CSV.
OTHER_FORMATS = {".xls", ".xlsm", ".ods", ".rds", ".rdata", ".mat", ".npy", ".npz", ".pkl", ".zip"}
OTHER_FORMATS |= {".h5", ".h5ad", ".h5mu", ".loom", ".feather", ".html", ".pdf", ".bz2", ".xz"}


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    write = table_writer(Path(path))
    with whole_file(path) as draft:
        write(table, draft)


def table_writer(path: Path) -> Callable[[pd.DataFrame, Path], object]:
    name = path.name.lower()
    ending, is_packed = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if ending in OTHER_FORMATS or (is_packed and ending in WRITERS):
        raise InputError(
            f"Cannot write a table as {path}. End its name in .csv, .tsv (either may add .gz), "
            ".xlsx, .parquet or .json."
        )
    separator = "\t" if ending in (".tsv", ".tab") else ","
    return WRITERS.get(ending, partial(_write_text, separator=separator, is_packed=is_packed))


def to_csv(table: pd.DataFrame, separator: str = ",") -> str:
    """CSV text in which a name such as `=SUM(A1)` stays text when a spreadsheet opens it."""
    safe = table.rename(columns=_as_text)
    for j, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(j, safe.iloc[:, j].astype(object).map(_as_text))
    return safe.to_csv(sep=separator, index=False, float_format="%.6g", lineterminator="\n")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith(FORMULA_STARTS):
        return cell
    is_inert = cell in {"+", "-"} or pd.notna(pd.to_numeric(cell, errors="coerce"))
    return cell if is_inert else f"'{cell}"


def _write_text(table: pd.DataFrame, path: Path, separator: str, is_packed: bool) -> None:
    content = to_csv(table, separator).encode()
    path.write_bytes(gzip.compress(content, mtime=0) if is_packed else content)


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > SHEET_ROWS or table.shape[1] > SHEET_COLUMNS:
        raise InputError(
            f"A sheet cannot hold a table of shape {table.shape}. Write CSV or Parquet."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # openpyxl takes a leading = for a formula
        return text

    sheet.append(list(map(cell, table.columns)))
    for row in table.itertuples(index=False):
        sheet.append(list(map(cell, row)))
    book.save(path)


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    table.to_parquet(path, index=False)


def _write_records(table: pd.DataFrame, path: Path) -> None:
    table.to_json(path, orient="records", indent=2, force_ascii=False)


WRITERS = {
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".json": _write_records,
}
