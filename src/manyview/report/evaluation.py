"""The report of `manyview evaluate`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.analysis.curves import has_probabilities
from manyview.analysis.result import Evaluation
from manyview.analysis.statistics import p_value
from manyview.analysis.verdicts import beats_chance
from manyview.io.output import PathLike
from manyview.messages import counted
from manyview.report import evaluation_plots as plots
from manyview.report import methods, performance, risk_sections
from manyview.report.canvas import picture
from manyview.report.examples import example_sections
from manyview.report.metadata import metadata_section
from manyview.report.outcome_sections import SECTIONS
from manyview.report.page import Format, Page, Section, Table
from manyview.report.panel import panel_sections
from manyview.report.validation import promises_section, shift_section


def evaluation_report(result: Evaluation, path: PathLike) -> None:
    """Write a report on what `evaluate` or `validate` found.

    It opens with the key figures and the findings, and ends with a paragraph of methods for a
    paper. The page is one HTML file that works offline.

    Args:
        result: what `evaluate` or `validate` returned.
        path: the HTML file to write. Its figures go into `figures/` beside it.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from manyview import evaluate
        >>> X, y = load_diabetes(return_X_y=True)
        >>> result = evaluate(Ridge(), X, y, views=[4, 6], folds=2, diagnose=False)
        >>> with TemporaryDirectory() as folder:
        ...     evaluation_report(result, f"{folder}/report.html")
    """
    settings = result.settings
    groups = f" in {counted(settings['n_groups'], 'group')}" if settings["n_groups"] else ""
    about = (
        f"{counted(settings['n_samples'], 'sample')}{groups}, {result.run.task.target.describe()}, "
        f"{counted(len(settings['views']), 'view')}. Ranges and whiskers are 95% confidence "
        "intervals, and p-values are adjusted for the number of comparisons."
    )
    if result.run.record.scores_training_rows:
        kind = "Training scores"
        about += " Every score comes from samples that the model learnt from, and flatters it."
    elif settings["folds"]:
        kind = "Evaluation"
        folds = result.run.record.folds
        if folds is not None and folds.kind == "ordered":
            about += " Every score comes from later samples than the model trained on."
        else:
            about += " Every score comes from samples that the model did not train on."
    else:
        kind = "Validation"
    sections = [*_sections(result), methods.of_evaluation(result)]
    title = f"{kind} of {settings['method']}"
    key_figures = list(performance.key_figures(result))
    Page(title, about, result.findings, sections, result.run.record.notes, key_figures).write(path)


def _sections(result: Evaluation) -> Iterator[Section]:
    """Yield what a paper needs first, and then the diagnosis."""
    yield from risk_sections.calibration_and_benefit(result)
    yield performance.performance(result)
    yield from performance.comparison(result)
    if result.panel:
        yield from panel_sections(result.panel)
    if len(result.added):
        yield _added(result)
    yield from risk_sections.thresholds(result)
    yield from performance.subgroups(result)
    if len(result.promises):
        yield promises_section(result.promises)
    yield from SECTIONS[result.run.task.name](result)
    if len(result.views):
        yield _views(result)
        yield _stress(result)
    if len(result.measured):
        yield _measured(result)
    if len(result.shift):
        yield shift_section(result.shift, result.shifted_features)
    if len(result.features):
        yield _features(result)
    yield from example_sections(result.words, result.pictures, result.run.task.stratum_noun)
    if len(result.doubts) or (result.settings["folds"] and _looked_for_doubts(result)):
        yield _doubts(result.doubts)
    if len(result.metadata):
        verdicts = np.where(result.run.is_wrong, *result.run.task.verdicts)
        outcome = pd.Series(verdicts, name="prediction")
        yield metadata_section(result.run.relations, outcome, "the errors")


def _added(result: Evaluation) -> Section:
    task = result.run.task
    reference = result.settings["reference"]
    score = result.run.compared_by
    table = result.added[["view", f"{score.name}_without", f"{score.name}_with", "p_adjusted"]]
    formats: dict[str, Format] = {
        f"{score.noun} without": score.show,
        f"{score.noun} with": score.show,
        "p": p_value,
    }
    return Section(
        f"What the views add to {reference}",
        f"The model was fitted on {reference!r} alone, and again with each other view; a view "
        f"alone in the tables above is a {task.simple}, and so scores otherwise. Where a whisker "
        "reaches 0, this study does not show that the view adds anything. Each p is adjusted for "
        "all the comparisons of models in this report.",
        [
            picture(f"The {score.noun} that each view adds", plots.plot_added, result),
            Table.of(table.set_axis(["added", *formats], axis=1), formats),
        ],
    )


def _views(result: Evaluation) -> Section:
    description = f"The {result.run.compared_by.noun} lost without each view"
    return Section(
        "Views",
        "The model was fitted again without each view. Where a whisker reaches 0, the others make "
        "up for that view. Two views that repeat each other can each be spared, but not both.",
        [picture(description, plots.plot_view_losses, result)],
    )


def _stress(result: Evaluation) -> Section:
    noun = result.run.task.primary.noun
    return Section(
        "Stress tests",
        "In each held-out sample, one view was taken from a sample with another outcome, or got "
        "noise as large as its features' range; or views were hidden at random.",
        [picture(f"The {noun} under each stress test", plots.plot_stress, result)],
    )


def _measured(result: Evaluation) -> Section:
    noun = result.run.task.primary.noun
    return Section(
        "How many views to measure",
        "Each held-out sample got its views one at a time: the one that the model expected to tell "
        "the most about that sample, or one at random.",
        [picture(f"The {noun} by the number of views", plots.plot_measured, result)],
    )


def _features(result: Evaluation) -> Section:
    blocks = [
        picture(f"The most important features of {view}", plots.plot_features, result, view)
        for view in result.features["view"].unique()
    ]
    text = (
        f"The fall in {result.run.task.support_noun} when one feature is shuffled, with its view "
        "used alone. The arrow names the outcome at which it is highest. Features that repeat each "
        "other share their importance, and none of this shows a cause."
    )
    if not beats_chance(result):
        text += " The model is no better than chance, so these are noise."
    return Section("Features", text, blocks)


def _looked_for_doubts(result: Evaluation) -> bool:
    """Return whether the model had an audit, or else probabilities by which to be sure."""
    doubts = result.doubts
    return "doubt" in doubts or ("confidence" in doubts and has_probabilities(result))


def _doubts(doubts: pd.DataFrame) -> Section:
    text = "Samples on which the model was sure and yet wrong. Their labels are worth a look."
    if "doubt" in doubts:
        text = (
            "The audit's doubt is the probability that a sample's label, or one of its views, "
            "belongs to another sample. A clean audit does not prove that none does."
        )
    formats = dict.fromkeys(["doubt", "confidence"], "{:.2f}")
    if doubts.empty:
        text = f"None was found. {text}"
    return Section("Samples to check", text, [Table.of(doubts, formats, limit=50)])
