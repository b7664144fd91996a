"""The section that relates columns about the samples to clusters or errors."""

import numpy as np
import pandas as pd

from manyview.evaluation.associations import is_categorical
from manyview.report import charts
from manyview.report.page import Picture, Section, Table, p_value
from manyview.views.data import Array
from manyview.views.validate import as_word

MAX_PLOTTED = 6


def metadata_section(
    relations: pd.DataFrame, metadata: pd.DataFrame, outcome: Array, name: str, what: str
) -> Section:
    """`name` labels the outcome's axis, and `what` speaks of it in a sentence."""
    table = pd.DataFrame(
        {
            "column": relations["column"],
            "samples": relations["n_samples"],
            "strength": relations["strength"],
            "adjusted p": relations["p_adjusted"],
            "related": relations["related"].map({True: "yes", False: "no"}),
        }
    )
    related = relations["column"][relations["related"]][:MAX_PLOTTED]
    return Section(
        "Metadata",
        f"How strongly each column goes with {what}, from 0 to 1. A technical column that is "
        "related, such as a batch or a site, is a warning sign. Categories get a χ² test and "
        "numbers a Kruskal-Wallis test, adjusted for the number of columns.",
        [
            Table.of(table, {"strength": "{:.2f}", "adjusted p": p_value}),
            *(_plot(metadata[column], outcome, name, what) for column in related),
        ],
    )


def _plot(column: pd.Series, outcome: Array, name: str, what: str) -> Picture:
    values, groups = column.dropna(), outcome[column.notna().to_numpy()]
    description = f"{column.name} against {what}"
    if is_categorical(values):
        words = values.map(as_word).to_numpy()
        counts = pd.crosstab(words, groups, rownames=[str(column.name)], colnames=[name])
        return charts.cross_table(description, counts)
    parts = {group: values.to_numpy(float)[groups == group] for group in np.unique(groups)}
    return charts.boxes(description, parts, name, str(column.name))
