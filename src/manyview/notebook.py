"""How a model or a result shows in a notebook. All text is escaped here."""

from dataclasses import dataclass, replace
from html import escape
from typing import Self

import pandas as pd

MAX_ROWS = 12
MAX_COLUMNS = 12

# It has no colour but a see-through grey, so that it suits a light theme and a dark one.
STYLE = (
    ".manyview{font-size:13px;line-height:1.4}"
    ".manyview p{margin:.2em 0;max-width:60em}"
    ".manyview div{overflow-x:auto}"
    ".manyview table{border-collapse:collapse;margin:.5em 0;font-size:inherit;color:inherit}"
    ".manyview th,.manyview td{padding:.15em .6em;text-align:right;white-space:nowrap;"
    "border-bottom:1px solid #8884}"
    ".manyview tbody th{text-align:left}"
)
CLASSES = "manyview tex2jax_ignore mathjax_ignore"  # or text between two $ is set as a formula


@dataclass(frozen=True)
class Card:
    """A title, a few sentences, and tables, of which long ones show their ends."""

    title: str
    lines: tuple[str, ...] = ()
    tables: tuple[pd.DataFrame, ...] = ()
    max_rows: int | None = MAX_ROWS

    def adding(self, *lines: str, table: pd.DataFrame | None = None) -> Self:
        """Return the card with further sentences, and perhaps a further table."""
        tables = self.tables if table is None else (*self.tables, table)
        return replace(self, lines=(*self.lines, *lines), tables=tables)

    def to_html(self) -> str:
        title = f"<p><b>{escape(self.title)}</b></p>"
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.lines)
        tables = "".join(f"<div>{_table_html(table, self.max_rows)}</div>" for table in self.tables)
        return f'<div class="{CLASSES}"><style>{STYLE}</style>{title}{lines}{tables}</div>'


def _table_html(table: pd.DataFrame, max_rows: int | None) -> str:
    return table.to_html(
        escape=True,
        max_rows=max_rows,
        max_cols=MAX_COLUMNS,
        float_format=_number,
        na_rep="",
        index_names=False,
        border=0,
    )


def _number(value: float) -> str:
    """Round to three digits, but keep all those before the point."""
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e12 else f"{value:#.3g}"
