"""The section that relates columns about the samples to clusters or errors."""

import pandas as pd

from manyview.analysis.associations import Relations
from manyview.analysis.statistics import p_value
from manyview.report.canvas import picture
from manyview.report.cluster_plots import plot_relation
from manyview.report.page import Section, Table

MAX_PLOTTED = 6


def metadata_section(
    relations: Relations, outcome: pd.Series, what: str, note: str = ""
) -> Section:
    """Show the `relations` of the metadata to the outcome.

    `what` speaks of the outcome in a sentence, and `note` ends the section's text.
    """
    text = (
        f"How strongly each column goes with {what}, from 0 to 1. A technical column that is "
        "related, such as a batch or a site, is a warning sign. Categories get a χ² test and "
        "numbers a Kruskal-Wallis test, adjusted for the number of columns."
    )
    for time, event in relations.times.items():
        fate = f"gets a log-rank test with {event!r}" if event else "is left out: name its event"
        text += f" {time!r} looks like a time to an event, so it {fate}."
    tests = relations.table
    columns = {
        "column": tests["column"],
        "samples": tests["n_samples"],
        "strength": tests["strength"],
        "adjusted p": tests["p_adjusted"],
        "related": tests["related"].map({True: "yes", False: "no"}),
    }
    table = Table.of(pd.DataFrame(columns), {"strength": "{:.2f}", "adjusted p": p_value})
    pictures = [
        picture(f"{name} against {what}", plot_relation, relations.metadata[name], outcome)
        for name in relations.plottable[:MAX_PLOTTED]
    ]
    return Section("Metadata", text + note, [table, *pictures])
