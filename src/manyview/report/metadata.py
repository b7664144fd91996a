"""The section that relates columns about the samples to clusters or errors."""

import pandas as pd

from manyview.analysis.associations import censored_times
from manyview.analysis.statistics import p_value
from manyview.report.canvas import picture
from manyview.report.cluster_plots import plot_relation
from manyview.report.page import Section, Table

MAX_PLOTTED = 6


def metadata_section(
    relations: pd.DataFrame, metadata: pd.DataFrame, outcome: pd.Series, what: str, note: str = ""
) -> Section:
    """Show the `relations` of the metadata to the outcome.

    `what` speaks of the outcome in a sentence, and `note` ends the section's text.
    """
    table = pd.DataFrame(
        {
            "column": relations["column"],
            "samples": relations["n_samples"],
            "strength": relations["strength"],
            "adjusted p": relations["p_adjusted"],
            "related": relations["related"].map({True: "yes", False: "no"}),
        }
    )
    related = relations["column"][relations["related"] & (relations["kind"] != "survival")]
    times = "".join(
        f" {time!r} looks like a time to an event, so it "
        + (f"gets a log-rank test with {event!r}." if event else "is left out: name its event.")
        for time, event in censored_times(metadata).items()
    )
    return Section(
        "Metadata",
        f"How strongly each column goes with {what}, from 0 to 1. A technical column that is "
        "related, such as a batch or a site, is a warning sign. Categories get a χ² test and "
        "numbers a Kruskal-Wallis test, adjusted for the number of columns." + times + note,
        [
            Table.of(table, {"strength": "{:.2f}", "adjusted p": p_value}),
            *(
                picture(f"{name} against {what}", plot_relation, metadata[name], outcome)
                for name in related[:MAX_PLOTTED]
            ),
        ],
    )
