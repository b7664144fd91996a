"""The section that relates columns about the samples to clusters or errors."""

import pandas as pd

from manyview.report.canvas import picture
from manyview.report.cluster_plots import plot_relation
from manyview.report.page import Section, Table, p_value

MAX_PLOTTED = 6


def metadata_section(
    relations: pd.DataFrame, metadata: pd.DataFrame, outcome: pd.Series, what: str
) -> Section:
    """`what` speaks of the outcome in a sentence."""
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
            *(picture(f"{c} against {what}", plot_relation, metadata[c], outcome) for c in related),
        ],
    )
