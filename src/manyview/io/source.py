"""A file, or one sheet of a workbook, as a format sees it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from manyview.data.decision import Decision
from manyview.io.contents import BY_FORMAT, Table
from manyview.io.decoding import read_text
from manyview.io.layout import Layout
from manyview.io.parquet import ParquetData
from manyview.io.settings import Settings
from manyview.io.sniffing.dialect import sniff_decimal, sniff_separator, text_cells
from manyview.io.sniffing.header import sniff_layout
from manyview.io.text import head, parse_text
from manyview.io.typed import with_decimal_mark
from manyview.io.workbook import Sheet, read_sheets
from manyview.messages import InputError

PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm")
UNSUPPORTED = {".xls", ".ods", ".pkl", ".pickle", ".json", ".jsonl", ".ndjson", ".por", ".zip"}
UNSUPPORTED |= {".qza", ".biom", ".loom", ".h5seurat", ".gctx"}
SHEET_SEPARATOR = Decision(",", BY_FORMAT)
FIRST_LINE: Decision[int | str] = Decision(1, BY_FORMAT)


@dataclass(frozen=True)
class Source:
    """A file or a sheet. Nothing is read until a format asks, and then only once.

    Attributes:
        name: the name that a lone view takes, and by which options reach the file.
    """

    path: Path
    name: str
    settings: Settings
    sheet: Sheet | None = None

    @property
    def where(self) -> str:
        return f"{self.path}, sheet {self.sheet.title!r}" if self.sheet else str(self.path)

    @property
    def file_name(self) -> str:
        """The file's name without its ending. It names the sample of a file that holds just one."""
        return view_name(self.path)

    @cached_property
    def ending(self) -> str:
        """The file's ending in lower case, without `.gz`. A folder of Parquet files has theirs."""
        if self.path.is_dir() and any(self.path.rglob("*.parquet")):
            return ".parquet"
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    def option(self, name: str) -> Any:
        """Return an option's value for this source, or None if it is not given."""
        return self.settings.of(name, self.name)

    def with_learnt_layer(self, format: str) -> Self:
        """Return this source with the `layer` that a model learnt from, unless one is given."""
        layer = self.settings.learnt_layer(self.name, format)
        if layer is None or self.option("layer"):
            return self
        return replace(self, settings=replace(self.settings, layer={self.name: layer}))

    @cached_property
    def content(self) -> bytes:
        """The text in UTF-8. Parquet has none."""
        if self.sheet:
            return self.sheet.content
        return b"" if self.ending in PARQUET else read_text(self.path).encode()

    @cached_property
    def lines(self) -> list[str]:
        """The first few lines of the text."""
        return head(self.content)

    @cached_property
    def layout(self) -> Layout | None:
        """Where the table lies in the text, or None if it has no row of data."""
        return self._layout_of(self.lines, self.settings.decision("header", self.name))

    def _layout_of(self, lines: list[str], header: Decision[int | str] | None) -> Layout | None:
        given = self.settings.decision("separator", self.name)
        separator = SHEET_SEPARATOR if self.sheet else given or sniff_separator(lines)
        expected = {*self.settings.expected_columns, self.option("id_column")}
        return sniff_layout(lines, separator, header, expected)

    @cached_property
    def header(self) -> list[str]:
        """The names of the columns, or none if there is no header."""
        if self.ending in PARQUET:
            return [str(name) for name in self._parquet.head.frame.columns]
        return (self.layout.header if self.layout else None) or []

    def table(
        self, part: bytes | None = None, as_typed: Collection[str] = (), may_defer: bool = False
    ) -> Table:
        """Read the whole as one table; or a `part` of the text, whose first line is the header.

        The columns `as_typed` stay text, even if they hold numbers. With `may_defer`, a large
        Parquet file's plain numbers are left unread.
        """
        if self.ending in PARQUET:
            is_view = may_defer and not self.settings.is_side
            table = self._parquet.table(self.settings if is_view else None)
            return with_decimal_mark(table, self.settings)
        layout = self.layout if part is None else self._layout_of(head(part), FIRST_LINE)
        if layout is None:
            raise InputError(f"{self.where} has no rows of data. Check that it is the right file.")
        content = part or self.content
        decimal = self._decimal(content, layout)
        table = parse_text(content, layout, decimal, self.name, self.where, self.settings, as_typed)
        table.decide(
            separator=None if self.sheet or layout.width == 1 else layout.plan.separator,
            header=layout.plan.header if part is None else None,
        )
        table.notes += layout.plan.notes
        return table

    def _decimal(self, content: bytes, layout: Layout) -> Decision[str]:
        if self.sheet:
            return self.sheet.decimal
        given = self.settings.decision("decimal", self.name)
        cells = text_cells(content, layout, self.settings.needed_features, self.settings.outcomes)
        learnt = self.settings.learnt_numerals(self.name)
        return given or sniff_decimal(cells, layout.separator, self.where, self.name, learnt)

    @cached_property
    def _parquet(self) -> ParquetData:
        return ParquetData(self.path, self.name)


def open_sources(path: Path, name: str, settings: Settings) -> list[Source]:
    """Return a source for a file or a folder, or one for each sheet of a workbook."""
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    source = Source(path, name, settings)
    if source.ending in UNSUPPORTED and path.is_file():
        raise InputError(
            f"Cannot read {path}: save it as CSV, TSV, .xlsx, Parquet, .rds, .npz, .mat, .h5ad or "
            ".h5mu."
        )
    if source.ending not in WORKBOOK:
        return [source]
    sheets = read_sheets(path, source.name, settings)
    return [
        Source(path, view, settings.for_sheet(view, len(sheets)), sheet)
        for view, sheet in sheets.items()
    ]


def view_name(path: Path) -> str:
    """Return a file's name without its ending, and without the colon of `VIEW:FEATURE`."""
    return Path(path.absolute().name.removesuffix(".gz")).stem.replace(":", "_")
