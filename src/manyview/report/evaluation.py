"""The report of `manyview evaluate`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.evaluation.findings import CLEAR, beats_chance
from manyview.evaluation.result import Evaluation
from manyview.evaluation.trial import LOGISTIC, MODEL
from manyview.io.output import PathLike
from manyview.messages import counted
from manyview.report import charts, plots
from manyview.report.metadata import metadata_section
from manyview.report.page import Page, Picture, Section, Table
from manyview.views.validate import as_word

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
N_FEATURES = 10


def evaluation_report(result: Evaluation, path: PathLike) -> None:
    """Write what `manyview.evaluate` found as one HTML file."""
    settings = result.settings
    groups = f" in {counted(settings['n_groups'], 'group')}" if settings["n_groups"] else ""
    repeats = f", dealt {settings['repeats']} times" * (settings["repeats"] > 1)
    about = (
        f"{counted(settings['n_samples'], 'sample')}{groups}, "
        f"{counted(len(result._classes), 'class')}, {counted(len(settings['views']), 'view')}. "
        f"{counted(settings['folds'], 'fold')}{repeats}; seed {settings['seed']}. Every figure "
        "comes from samples that the model did not train on. Whiskers span two standard errors."
    )
    Page(f"Evaluation of {settings['method']}", about, result.findings, [*_sections(result)]).write(
        path
    )


def _sections(result: Evaluation) -> Iterator[Section]:
    names = {MODEL: result.settings["method"]}
    yield _comparison(result.scores.rename(names), result.errors.rename(names), result)
    yield _confusion(result)
    if result.scores.loc[MODEL].notna().all():
        yield from _confidence(result)
    if len(result.views):
        yield _views(result.views.set_index("view"))
        yield _stress(result.stress.replace({"model": names}))
    if len(result.features):
        yield _features(result)
    yield _doubts(result.doubts)
    if len(result.metadata):
        outcome = np.where(result._wrong, "wrong", "right")
        yield metadata_section(result.metadata, result._about, outcome, "prediction", "the errors")


def _comparison(scores: pd.DataFrame, errors: pd.DataFrame, result: Evaluation) -> Section:
    table = pd.DataFrame({"": scores.index})
    for metric, (heading, factor, digits) in COLUMNS.items():
        table[heading] = [
            f"{factor * value:.{digits}f} ± {factor * error:.{digits}f}" if value == value else ""
            for value, error in zip(scores[metric], errors[metric], strict=True)
        ]
    chart = charts.bars(
        "The accuracy of the model and of each simple rival",
        scores["accuracy"],
        "accuracy",
        margins=CLEAR * errors["accuracy"],
        percent=True,
        first_only=True,
        limit=1,
        width=7,
    )
    return Section(
        "Against simple models",
        "All on the same folds. A view alone is a logistic regression on that view. In the table, "
        "± is one standard error; lower is better for log loss and calibration error. A prediction "
        f"set should hold the label {result.settings['coverage']:.0%} of the time, and be small.",
        [chart, Table.of(table, numeric=list(table.columns[1:]))],
    )


def _confusion(result: Evaluation) -> Section:
    held, classes = result._held_out[MODEL], result._classes
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (held.labels, held.predicted), 1)
    table = pd.DataFrame(
        counts, pd.Index(classes, name="label"), pd.Index(classes, name="prediction")
    )
    blocks: list[Picture | Table] = [charts.cross_table("The confusion matrix", table)]
    if len(classes) > charts.MAX_WRITTEN:
        pairs = table.mask(np.eye(len(classes), dtype=bool), 0).melt(
            ignore_index=False, value_name="times"
        )
        commonest = pairs[pairs["times"] > 0].sort_values("times", ascending=False, kind="stable")
        blocks.append(Table.of(commonest.reset_index(), limit=10))
    repeats = " Each sample counts once in each repeat." * (result.settings["repeats"] > 1)
    return Section(
        "Confusion", f"Which classes are taken for which. The diagonal is right.{repeats}", blocks
    )


def _confidence(result: Evaluation) -> Iterator[Section]:
    models = {
        result.settings["method"]: result._held_out[MODEL],
        LOGISTIC: result._held_out[LOGISTIC],
    }
    yield Section(
        "Calibration",
        "Of the predictions made with 80% confidence, 80% should be right. Below the dotted line a "
        "model is too sure. Larger markers stand for more samples; groups of under five are left "
        "out.",
        [plots.calibration("Accuracy against stated confidence", models)],
    )
    table, chosen = result.predictions, None
    if "decision" in table and len(accepted := table[table["decision"] == "accept"]):
        chosen = len(accepted) / len(table), (accepted["prediction"] != accepted["label"]).mean()
    yield Section(
        "Referring the doubtful",
        "The error that is left if you accept only the most confident predictions, and have a "
        "person look at the rest.",
        [plots.risk("Error against the share of samples accepted", models, chosen)],
    )


def _views(views: pd.DataFrame) -> Section:
    chart = charts.bars(
        "The accuracy lost without each view",
        100 * views["lost"],
        "points of accuracy lost without the view",
        margins=100 * CLEAR * views["error"],
        width=6,
    )
    return Section(
        "Views",
        "The model was fitted again without each view. Where a whisker reaches 0, the others make "
        "up for that view. Two views that repeat each other can each be spared, but not both.",
        [chart],
    )


def _stress(stress: pd.DataFrame) -> Section:
    accuracy, error = (
        stress.pivot_table(column, "test", "model", sort=False) for column in ("accuracy", "error")
    )
    return Section(
        "Stress tests",
        "In each held-out sample, one view was taken from a sample of another class, or got noise "
        "as large as its features' range; or views were hidden at random.",
        [charts.dots("Accuracy under each stress test", accuracy, CLEAR * error, "accuracy")],
    )


def _features(result: Evaluation) -> Section:
    blocks = []
    for view, features in result.features.groupby("view", sort=False):
        top = features[:N_FEATURES]
        names = [
            _worded(name, "feature")
            + ("" if pd.isna(highest) else f" ↑{_worded(highest, 'class')}")
            for name, highest in zip(top["feature"], top["higher_in"], strict=True)
        ]
        blocks.append(
            charts.bars(
                f"The most important features of {view}",
                top["importance"].set_axis(names),
                "fall in log odds",
                margins=CLEAR * top["error"].fillna(0),
                title=str(view),
            )
        )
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


def _worded(name: object, noun: str) -> str:
    return f"{noun} {as_word(name)}" if as_word(name).isdigit() else as_word(name)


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
