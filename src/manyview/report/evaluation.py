"""The report of `manyview evaluate`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.evaluation.findings import beats_chance
from manyview.evaluation.result import Evaluation
from manyview.evaluation.trial import MODEL
from manyview.io.output import PathLike
from manyview.messages import counted
from manyview.report import evaluation_plots as plots
from manyview.report.canvas import picture
from manyview.report.charts import MAX_WRITTEN
from manyview.report.metadata import metadata_section
from manyview.report.page import Page, Picture, Section, Table

COLUMNS = {  # the heading and the format of each metric
    "accuracy": ("accuracy, %", 100, 1),
    "balanced_accuracy": ("balanced accuracy, %", 100, 1),
    "macro_f1": ("macro F1, %", 100, 1),
    "auroc": ("AUROC", 1, 3),
    "log_loss": ("log loss", 1, 2),
    "calibration_error": ("calibration error, %", 100, 1),
    "set_coverage": ("sets that hold the label, %", 100, 1),
    "set_size": ("classes in a set", 1, 2),
}


def evaluation_report(result: Evaluation, path: PathLike) -> None:
    """Write what `manyview.evaluate` found as one HTML file."""
    settings = result.settings
    groups = f" in {counted(settings['n_groups'], 'group')}" if settings["n_groups"] else ""
    repeats = f", drawn {settings['repeats']} times" * (settings["repeats"] > 1)
    about = (
        f"{counted(settings['n_samples'], 'sample')}{groups}, "
        f"{counted(len(result._classes), 'class')}, {counted(len(settings['views']), 'view')}. "
        f"{counted(settings['folds'], 'fold')}{repeats}; seed {settings['seed']}. Every figure "
        "comes from samples that the model did not train on. Whiskers span two standard errors."
    )
    title = f"Evaluation of {settings['method']}"
    Page(title, about, result.findings, [*_sections(result)]).write(path)


def _sections(result: Evaluation) -> Iterator[Section]:
    yield _comparison(result)
    yield _confusion(result)
    if result.scores.loc[MODEL].notna().all():
        yield from _confidence(result)
    if len(result.views):
        yield _views(result)
        yield _stress(result)
    if len(result.features):
        yield _features(result)
    yield _doubts(result.doubts)
    if len(result.metadata):
        outcome = pd.Series(np.where(result._wrong, "wrong", "right"), name="prediction")
        yield metadata_section(result.metadata, result._about, outcome, "the errors")


def _comparison(result: Evaluation) -> Section:
    scores, errors = result.scores.rename({MODEL: result.settings["method"]}), result.errors
    table = pd.DataFrame({"": scores.index})
    for metric, (heading, factor, digits) in COLUMNS.items():
        table[heading] = [
            f"{factor * value:.{digits}f} ± {factor * error:.{digits}f}" if value == value else ""
            for value, error in zip(scores[metric], errors[metric], strict=True)
        ]
    chart = picture("The accuracy of the model and of its rivals", plots.plot_comparison, result)
    return Section(
        "Against simple models",
        "All on the same folds. A view alone is a logistic regression on that view. In the table, "
        "± is one standard error; lower is better for log loss and calibration error. A prediction "
        f"set should hold the label {result.settings['coverage']:.0%} of the time, and be small.",
        [chart, Table.of(table, numeric=list(table.columns[1:]))],
    )


def _confusion(result: Evaluation) -> Section:
    table = plots.confusion(result)
    blocks: list[Picture | Table] = [picture("The confusion matrix", plots.plot_confusion, result)]
    if len(table) > MAX_WRITTEN:
        pairs = table.mask(np.eye(len(table), dtype=bool), 0)
        pairs = pairs.melt(ignore_index=False, value_name="times")
        commonest = pairs[pairs["times"] > 0].sort_values("times", ascending=False, kind="stable")
        blocks.append(Table.of(commonest.reset_index(), limit=10))
    repeats = " Each sample counts once in each repeat." * (result.settings["repeats"] > 1)
    return Section(
        "Confusion", f"Which classes are taken for which. The diagonal is right.{repeats}", blocks
    )


def _confidence(result: Evaluation) -> Iterator[Section]:
    yield Section(
        "Calibration",
        "Of the predictions made with 80% confidence, 80% should be right. Below the dotted line a "
        "model is too sure. Larger markers stand for more samples; groups of under five are left "
        "out.",
        [picture("Accuracy against stated confidence", plots.plot_calibration, result)],
    )
    yield Section(
        "Referring the doubtful",
        "The error that is left if you accept only the most confident predictions, and have a "
        "person look at the rest.",
        [picture("Error against the share of samples accepted", plots.plot_referral, result)],
    )


def _views(result: Evaluation) -> Section:
    chart = picture("The accuracy lost without each view", plots.plot_view_losses, result)
    return Section(
        "Views",
        "The model was fitted again without each view. Where a whisker reaches 0, the others make "
        "up for that view. Two views that repeat each other can each be spared, but not both.",
        [chart],
    )


def _stress(result: Evaluation) -> Section:
    return Section(
        "Stress tests",
        "In each held-out sample, one view was taken from a sample of another class, or got noise "
        "as large as its features' range; or views were hidden at random.",
        [picture("Accuracy under each stress test", plots.plot_stress, result)],
    )


def _features(result: Evaluation) -> Section:
    blocks = [
        picture(f"The most important features of {view}", plots.plot_features, result, view)
        for view in result.features["view"].unique()
    ]
    caution = " The model is no better than chance, so these are noise." * (
        not beats_chance(result)
    )
    return Section(
        "Features",
        "How far the odds of the true class fall when one feature is shuffled, with its view used "
        "alone. The arrow names the class in which it is highest. Features that repeat each other "
        f"share their importance, and none of this shows a cause.{caution}",
        blocks,
    )


def _doubts(doubts: pd.DataFrame) -> Section:
    text = "Samples on which the model was sure and yet wrong. Their labels are worth a look."
    if "doubt" in doubts:
        text = (
            "The audit's doubt is the probability that a sample's label, or one of its views, "
            "belongs to another sample. A clean audit does not prove that none does."
        )
    formats = {"doubt": "{:.2f}", "confidence": "{:.2f}"}
    none = "None was found. " * doubts.empty
    return Section("Samples to check", none + text, [Table.of(doubts, formats, limit=50)])
