"""A table for each protocol, with where it differs from the paper's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from manyview.experiments.artifacts import Artifacts, select
from manyview.experiments.gtmc.draws import CONFLICT_TESTS, OVERLAP
from manyview.experiments.paper import Results
from manyview.experiments.protocols.pairing import BATCH
from manyview.experiments.protocols.plan import impossible_parts
from manyview.experiments.summary import ALL_SETS, beside_printed, summarise
from manyview.messages import listing
from manyview.report.page import Section

SETTINGS = (
    "Every method has its default settings, with no search, and its last epoch counts. GTMC-HOA "
    "does without manyview's discount of unfamiliar views, which is no part of its paper."
)
FILLING = "A method that cannot use missing views gets the training mean in their place."
PAIRING = (
    f"In random batches of {BATCH:,}, each row's first view then takes the nearest unused row of "
    "each other view. A view's code is what the method returns for that view alone: from "
    "`transform`, or else `predict_proba`, or else `predict`. The labels are those of the first "
    "view."
)


@dataclass(frozen=True)
class ProtocolTable:
    """One table.

    Attributes:
        case: a format string of the test, its amount and the metric, which names a row.
        overlap: by which its paired test is corrected.
        only_printed: methods whose printed figures it shows, though they are not run.
    """

    name: str
    title: str
    part: str
    metrics: Sequence[str]
    case: str
    text: str
    overlap: float = 0.0
    only_printed: Sequence[str] = ()

    def section(self, scores: pd.DataFrame, artifacts: Artifacts) -> Section | None:
        """Write the table and return its section, if there are scores for it."""
        rows = select(scores, part=self.part, metric=list(self.metrics))
        if rows.empty:
            return None
        summary = summarise(rows, self.overlap)
        with_printed = beside_printed(summary, self.only_printed)
        text = f"{self.text} {SETTINGS}"
        section = artifacts.comparison(self.name, self.title, text, with_printed, self.case)
        return replace(section, findings=_averages(self.title, summary))


ACCURACY = ["accuracy"]
AGREEMENT = ["ACC", "NMI", "ARI"]
TABLES = (
    ProtocolTable(
        "conflict",
        "Conflictive test sets",
        "conflict",
        ACCURACY,
        "{test}",
        f"Accuracy on a fifth of the rows. {CONFLICT_TESTS} The printed figures are from Table II "
        "of Shi et al. (2024), who tune on each set, and Tables 2 and 3 of Duan et al. (2025), "
        "whose program reports its best epoch on the test rows.",
        OVERLAP,
    ),
    ProtocolTable(
        "labels",
        "Label noise",
        "labels",
        ACCURACY,
        "{amount:.0%} wrong",
        "Accuracy against the true labels of a fifth of the rows, after Xu et al. (2024), whose "
        "Table 2 has the printed figures. TMC is fitted on clean labels. Rows are drawn by its "
        "uncertainty, and each takes the wrong class with the most evidence. Unlike in the paper, "
        "that TMC is linear, on z-scores and for 100 epochs on every set, splits are stratified, "
        "and the rows that are wrong at one rate are wrong at the higher ones.",
        OVERLAP,
        ["TMNR"],
    ),
    ProtocolTable(
        "incomplete-classifiers",
        "Incomplete views, classified",
        "incomplete",
        ACCURACY,
        "{amount:.0%} incomplete",
        "Accuracy on a fifth of the rows. That share of all the rows, training and test alike, "
        "loses one view at random. Lu et al. (2024) made this test for clusterers of two views. "
        f"{FILLING}",
        OVERLAP,
    ),
    ProtocolTable(
        "incomplete-clusterers",
        "Incomplete views, clustered",
        "incomplete",
        AGREEMENT,
        "{amount:.0%} incomplete, {metric}",
        "Exactly that share of the rows loses one view at random, as in Lu et al. (2024), and all "
        "the rows are scored. Completer's own program hides about as many views, but of more than "
        f"two it may take several from one row. {FILLING} The printed figures are from Table 1 of "
        "Dong et al. (2026), whose incomplete rows also have noise, and so are left out.",
    ),
    ProtocolTable(
        "unaligned-classifiers",
        "Unaligned views, classified",
        "unaligned",
        ACCURACY,
        "test rows unaligned",
        "Yang et al. (2021) made this test for clusterers of two views. Here the training rows are "
        "the paired ones, and every view but the first is shuffled among the test rows, a fifth "
        f"of all. {PAIRING}",
        OVERLAP,
    ),
    ProtocolTable(
        "unaligned-clusterers",
        "Partly unaligned views, clustered",
        "unaligned",
        AGREEMENT,
        "{amount:.0%} unaligned, {metric}",
        "After Yang et al. (2021), a random half of the rows stay paired, and alone train. Among "
        f"the others, every view but the first is shuffled. All the rows are paired anew. "
        f"{PAIRING} Unlike in the paper, they are then placed in the clusters of the paired half, "
        "and not clustered anew. A method without `predict` clusters all the rows as they are, "
        "which leaves half of them rightly paired.",
    ),
    ProtocolTable(
        "open",
        "Open sets",
        "open",
        ["CCR"],
        "{amount:.1%} admitted",
        "The share of the rows of known classes that are admitted and right, when a threshold on "
        "the top probability admits that share of the rows of unknown classes. As in OpenViewer's "
        "program, the last 32% of the classes are unknown, a tenth of each known class trains, and "
        "a ninth of the other rows is kept from the test. Unlike there, no method sees that ninth, "
        "a class trains with at least two rows, and the sets are not the paper's.",
    ),
)


def sections(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    """Write and yield each table for which the run has scores, and what was left out."""
    for table in TABLES:
        if section := table.section(results.scores, artifacts):
            yield section
    if reasons := _left_out(results):
        yield Section("Left out", " ".join(reasons), findings=reasons)


def _averages(title: str, summary: pd.DataFrame) -> list[str]:
    """Rank the methods by their mean over the table's rows of its first metric."""
    metric = summary["metric"].iloc[0]
    summary = select(summary, metric=metric)
    if ALL_SETS in set(summary["dataset"]):
        summary = select(summary, dataset=ALL_SETS)
    means = summary.groupby("method")["mean"].mean().sort_values(ascending=False)
    ranking = ", ".join(f"{method} {mean:.1f}" for method, mean in means.items())
    return [f"{title}, mean {metric}: {ranking}."]


def _left_out(results: Results) -> list[str]:
    reasons = [
        f"{name} cannot enter the part {part!r}, which needs {need}."
        for name, data in results.sets.items()
        for part, need in impossible_parts(data).items()
    ]
    unscored = {
        trial.spec.title
        for trial, result in results.trials
        if trial.part == "open" and not (result.scores or result.diverged)
    }
    if unscored:
        reasons.append(
            f"Open sets need `predict_proba`, and so leave out {listing(sorted(unscored))}."
        )
    return reasons
