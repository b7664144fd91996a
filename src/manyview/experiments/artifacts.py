"""Tables and figures, each written to files of its own and handed on to the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from manyview.io.output import write_text
from manyview.io.tables import write_table
from manyview.report.figures import Picture
from manyview.report.page import Table

SMOKE = "This is a smoke run, on a few rows and for a few epochs. Its figures mean nothing."
CELLS = "Each cell is the mean ± the deviation over the trials, times 100"
KEYS = ["dataset", "method", "test", "amount", "metric"]


@cache
def printed() -> pd.DataFrame:
    """Return the two papers' own figures, by `KEYS`."""
    return pd.read_csv(Path(__file__).with_name("printed.csv"))


def select(scores: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """Return the rows in which each named column has the wanted value, or one of a list."""
    for name, values in wanted.items():
        scores = scores[scores[name].isin(values if isinstance(values, list) else [values])]
    return scores


def means(scores: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    """Tabulate the mean score, times 100, by two of the columns."""
    return 100 * scores.pivot_table("value", rows, columns, sort=False)


@dataclass(frozen=True)
class Artifacts:
    """Writes a run's tables and figures into its folder, and marks those of a smoke run."""

    folder: Path
    is_smoke: bool

    def csv(self, file: str, table: pd.DataFrame) -> None:
        write_table(table.assign(note="smoke run") if self.is_smoke else table, self.folder / file)

    def figure(self, name: str, picture: Picture) -> Picture:
        picture.write(self.folder / "figures" / name)
        return picture

    def table(self, name: str, cells: pd.DataFrame, numbers: pd.DataFrame | None = None) -> Table:
        """Write `cells` as Markdown and LaTeX, and the `numbers` behind them as CSV."""
        self.csv(f"tables/{name}.csv", cells if numbers is None else numbers)
        note = [SMOKE, ""] if self.is_smoke else []
        write_text("\n".join([*note, *_markdown(cells), ""]), self.folder / f"tables/{name}.md")
        style = cells.style.hide().format(escape="latex").format_index(escape="latex", axis=1)
        latex = style.to_latex(hrules=True).replace("±", r"$\pm$")
        write_text("\n".join([*note, latex]), self.folder / f"tables/{name}.tex")
        return Table.of(cells.replace(" ± ", "\u00a0±\u00a0", regex=True), limit=len(cells))

    def scores(self, name: str, scores: pd.DataFrame, heading: str, beside: bool = False) -> Table:
        """Write a table of mean scores, with a row for each method.

        Args:
            heading: a format string of `KEYS`, which names the column of each score.
            beside: whether the paper's printed figures stand beside ours, in brackets.
        """
        values = (100 * scores["value"]).groupby([scores[key] for key in KEYS], sort=False)
        numbers = values.agg(["mean", "std", "count"]).reset_index()
        if beside:
            numbers = numbers.merge(printed(), "left", KEYS)
        rows = numbers.to_dict("records")
        long = numbers.assign(
            heading=[heading.format(**row) for row in rows], cell=[_cell(row) for row in rows]
        )
        cells = long.pivot_table("cell", "method", "heading", "first", fill_value="", sort=False)
        return self.table(name, cells.rename_axis(columns=None).reset_index(), numbers)


def _cell(row: dict[str, float]) -> str:
    """Format a cell as `mean ± deviation (printed)`, without the parts that are unknown."""
    formats = {"mean": "{:.1f}", "std": " ± {:.1f}", "printed_mean": " ({:.1f})"}
    known = [key for key in formats if pd.notna(row.get(key))]
    return "".join(formats[key].format(row[key]) for key in known)


def _markdown(cells: pd.DataFrame) -> list[str]:
    def line(texts: Sequence[object]) -> str:
        escaped = (re.sub(r"([\\`*_|<>\[\]])", r"\\\1", str(text)) for text in texts)
        return f"| {' | '.join(escaped)} |"

    return [line(cells.columns), line(["---"] * cells.shape[1]), *map(line, cells.to_numpy())]
