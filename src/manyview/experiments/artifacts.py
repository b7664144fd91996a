"""Tables and figures, each written to files of its own and handed on to the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from manyview.experiments.summary import LEVEL
from manyview.io.output import write_text
from manyview.io.tables import write_table
from manyview.report.figures import Picture
from manyview.report.page import Section, Table

SMOKE = "This is a smoke run, on a few rows and for a few epochs. Its figures mean nothing."
BEHIND = "†"
LEGEND = (
    "Each cell is the mean ± the deviation over the trials, times 100. The best of a row is in "
    f"bold, and {BEHIND} marks those below it in a paired t-test (p < {1 - LEVEL:.2f}, with no "
    "correction for the number of tests)."
)
LATEX_SIGNS = {"±": r"$\pm$", BEHIND: r"$\dagger$", "<": "$<$", ">": "$>$", "|": "$|$"}

Cell = tuple[int, int]  # a row and a column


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
    """Writes a run's tables and figures into its folder, and marks those of a smoke run.

    Attributes:
        summaries: the numbers of each comparison that it has written, by name.
    """

    folder: Path
    is_smoke: bool
    summaries: dict[str, pd.DataFrame] = field(default_factory=dict)

    def csv(self, file: str, table: pd.DataFrame) -> None:
        write_table(table.assign(note="smoke run") if self.is_smoke else table, self.folder / file)

    def figure(self, name: str, picture: Picture) -> Picture:
        picture.write(self.folder / "figures" / name)
        return picture

    def table(
        self,
        name: str,
        cells: pd.DataFrame,
        numbers: pd.DataFrame | None = None,
        bold: frozenset[Cell] = frozenset(),
        notes: Sequence[str] = (),
    ) -> Table:
        """Write `cells` as Markdown and LaTeX, and the `numbers` behind them as CSV."""
        self.csv(f"tables/{name}.csv", cells if numbers is None else numbers)
        warning = [SMOKE, ""] if self.is_smoke else []
        markdown = [*warning, *_markdown(cells, bold), *(f"\n{note}" for note in notes)]
        write_text("\n".join([*markdown, ""]), self.folder / f"tables/{name}.md")
        latex = [*warning, *_latex(cells, bold), *(f"% {note}" for note in notes)]
        write_text("\n".join([*latex, ""]), self.folder / f"tables/{name}.tex")
        unbroken = cells.replace(" ± ", "\u00a0±\u00a0", regex=True)
        return replace(Table.of(unbroken, limit=len(cells)), bold=bold)

    def comparison(
        self, name: str, title: str, text: str, summary: pd.DataFrame, case: str
    ) -> Section:
        """Write a table of mean scores, with a column for each method and each printed figure.

        Args:
            text: what was measured. It also stands below the table in its files.
            summary: as `summarise` returns it.
            case: a format string of its columns, which names a row within its data set.
        """
        texts: dict[tuple[str, str], dict[str, str]] = {}
        printed: dict[tuple[str, str], dict[str, str]] = {}
        best = []
        for score in summary.to_dict("records"):
            row = score["dataset"], case.format(**score)
            texts.setdefault(row, {})
            if pd.notna(score["mean"]):
                texts[row][score["method"]] = _measured(score)
            if pd.notna(score.get("printed_mean")):
                heading = f"{score['method']}, printed in {score['source']}"
                printed.setdefault(row, {})[heading] = f"{score['printed_mean']:.1f}"
            if score["best"]:
                best.append((row, score["method"]))
        rows = list(texts)
        parts = [
            pd.DataFrame(rows, columns=["dataset", "test"]),
            pd.DataFrame([texts[row] for row in rows]),
            pd.DataFrame([printed.get(row, {}) for row in rows]),
        ]
        cells = pd.concat(parts, axis=1).fillna("")
        methods = list(parts[1].columns)
        bold = frozenset((rows.index(row), 2 + methods.index(method)) for row, method in best)
        table = self.table(name, cells, summary, bold, [text, LEGEND])
        self.summaries[name] = summary
        return Section(title, f"{text} {LEGEND}", [table])


def _measured(score: dict[str, float]) -> str:
    """Format a score as `mean ± deviation†`, without the parts that one trial cannot give."""
    deviation = f" ± {score['std']:.1f}" if pd.notna(score["std"]) else ""
    mark = BEHIND if score["p"] < 1 - LEVEL else ""
    return f"{score['mean']:.1f}{deviation}{mark}"


def _markdown(cells: pd.DataFrame, bold: frozenset[Cell]) -> list[str]:
    def escaped(text: object) -> str:
        return re.sub(r"([\\`*_|<>\[\]])", r"\\\1", str(text))

    body = [[escaped(text) for text in row] for row in cells.to_numpy()]
    for row, column in bold:
        body[row][column] = f"**{body[row][column]}**"
    lines = [[*map(escaped, cells.columns)], ["---"] * cells.shape[1], *body]
    return [f"| {' | '.join(line)} |" for line in lines]


def _latex(cells: pd.DataFrame, bold: frozenset[Cell]) -> list[str]:
    commands = np.full(cells.shape, "", object)
    for cell in bold:
        commands[cell] = "textbf:--rwrap"
    style = cells.style.hide().format(escape="latex").format_index(escape="latex", axis=1)
    latex = style.apply(lambda _: commands, axis=None).to_latex(hrules=True)
    return latex.translate(str.maketrans(LATEX_SIGNS)).splitlines()
