"""The sections of an evaluation's report that belong to one kind of outcome."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from manyview.analysis.curves import RISK_GROUPS, confusion, has_probabilities, risk_groups
from manyview.analysis.result import Evaluation
from manyview.report import outcome_plots as plots
from manyview.report.canvas import picture
from manyview.report.charts import MAX_WRITTEN
from manyview.report.page import Block, Section, Table
from manyview.report.risk_sections import RATE_HEADINGS, rate_cells


def _of_classes(result: Evaluation) -> Iterator[Section]:
    yield _confusion(result)
    yield _by_class(result.classes)
    if not has_probabilities(result):
        return
    if result.run.task.risk_of is None:
        yield from _without_class_of_interest(result)
    yield Section(
        "Referring the doubtful",
        "The error that is left if you accept only the most confident predictions, and have a "
        "person look at the rest.",
        [picture("Error against the share of samples accepted", plots.plot_referral, result)],
    )


def _without_class_of_interest(result: Evaluation) -> Iterator[Section]:
    if result.predictions["label"].nunique() > 1:
        yield Section(
            "ROC curves",
            "Each class against the rest, as the threshold on its probability falls. --positive "
            "names a class of interest, which then gets a calibration slope and a decision curve.",
            [picture("ROC curves", plots.plot_roc, result)],
        )
    yield Section(
        "Calibration",
        "Of the predictions made with 80% confidence, 80% should be right. Below the dotted line a "
        "model is too sure. Larger markers stand for more samples; groups of under five are left "
        "out.",
        [picture("Accuracy against stated confidence", plots.plot_calibration, result)],
    )


def _confusion(result: Evaluation) -> Section:
    counts = confusion(result)
    blocks: list[Block] = [picture("The confusion matrix", plots.plot_confusion, result)]
    if len(counts) > MAX_WRITTEN:
        errors = counts.mask(np.eye(len(counts), dtype=bool), 0)
        pairs = errors.melt(ignore_index=False, value_name="times")
        commonest = pairs[pairs["times"] > 0].sort_values("times", ascending=False, kind="stable")
        blocks.append(Table.of(commonest.reset_index(), limit=10))
    text = "Which classes are taken for which. The diagonal is right."
    if result.settings["repeats"] > 1:
        text += " Each sample counts once in each repeat."
    return Section("Confusion", text, blocks)


def _by_class(classes: pd.DataFrame) -> Section:
    table = classes[["class", "n_samples"]].rename(columns={"n_samples": "samples"})
    text = (
        "When each sample gets its most probable class, with 95% intervals. Predictive values hold "
        "only where the classes have these shares."
    )
    cells = Table.of(table.join(rate_cells(classes)), numeric=RATE_HEADINGS)
    return Section("Each class", text, [cells])


def _of_numbers(result: Evaluation) -> Iterator[Section]:
    text = (
        f"The points are the {result.run.record.scored_samples}. They should lie along the dotted "
        "line, as many above it as below."
    )
    if len(result.predictions) > plots.MAX_POINTS:
        text += f" It shows {plots.MAX_POINTS:,}, drawn at random."
    chart = picture("True against predicted values", plots.plot_predicted, result)
    yield Section("Predicted against true", text, [chart])


def _of_survival(result: Evaluation) -> Iterator[Section]:
    groups = risk_groups(result)
    table = groups.table.drop(columns="p_adjusted")
    table["group"] = np.take(RISK_GROUPS, table["group"])
    table = table.set_axis(["risk", "samples", "events", "median time"], axis=1)
    curves = f"{groups.estimator} curves"
    yield Section(
        "Risk groups",
        f"{curves} of the {result.run.record.scored_samples}, in thirds by the risk that was "
        "predicted for them, with 95% bands. A tick is a censored sample. A group has no median "
        "time unless half of it is seen to have the event.",
        [
            picture(f"{curves} of the risk groups", plots.plot_risk_groups, result),
            Table.of(table),
        ],
    )


SECTIONS: dict[str, Callable[[Evaluation], Iterator[Section]]] = {
    "classify": _of_classes,
    "regress": _of_numbers,
    "survive": _of_survival,
}
