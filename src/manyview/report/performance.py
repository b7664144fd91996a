"""What opens an evaluation's report: the key figures, and the tables of metrics behind them."""

from collections.abc import Iterator

import pandas as pd

from manyview.analysis.result import Evaluation
from manyview.analysis.statistics import SIGNIFICANT, p_equals, p_value
from manyview.analysis.tasks.base import CALIBRATION, FEWEST_CASES, FEWEST_SUBJECTS, MODEL
from manyview.analysis.verdicts import (
    above_chance,
    beats_best_guess,
    calibration_verdicts,
    reference_gain,
)
from manyview.report.canvas import picture
from manyview.report.evaluation_plots import plot_comparison
from manyview.report.page import KeyFigure, Section, Table

MAX_SUBGROUPS = 40
TOO_SMALL = "too small to tell"


def key_figures(result: Evaluation) -> Iterator[KeyFigure]:
    """Yield the figures that say whether the model works, and whether it beats its rivals."""
    score = result.run.compared_by.name
    if result.run.record.scores_training_rows:
        yield _of_metric(result, score, "a training score, which flatters")
        return
    signs = above_chance(result)
    if not signs:
        yield _of_metric(result, score, "not clearly better than chance")
        return
    if beats_best_guess(result, score):
        yield _of_metric(result, score, "better than chance")
    else:
        yield _of_metric(result, score, "not clearly better than one answer for all")
        yield _of_metric(result, signs[0], "better than chance")
    for name, fault in calibration_verdicts(result).items():
        yield _of_metric(result, name, f"predictions {fault}" if fault else "not clearly off")
    simple = result.run.task.simple
    if simple in result.gains.index:
        yield _of_gain(result, f"a {simple}", result.gains.loc[simple])
    if (gain := reference_gain(result)) is not None:
        yield _of_gain(result, f"{result.settings['reference']} alone", gain)


def _of_metric(result: Evaluation, name: str, verdict: str) -> KeyFigure:
    metric = result.run.task.metrics[name]
    value, low, high = result.intervals.loc[(MODEL, name)]
    return KeyFigure(metric.heading, metric.write(value), metric.show_interval(low, high), verdict)


def _of_gain(result: Evaluation, rival: str, gain: pd.Series) -> KeyFigure:
    score = result.run.compared_by
    verdict = "not clear"
    if gain["p_adjusted"] < SIGNIFICANT:
        verdict = "better" if gain["gain"] > 0 else "worse"
    value, low, high = map(score.show_gain, gain[["gain", "low", "high"]])
    verdict += ", " + p_equals(gain["p_adjusted"]).replace(" ", "\N{NO-BREAK SPACE}")
    return KeyFigure(f"{score.gain_noun} over {rival}", value, f"{low} to {high}", verdict)


def performance(result: Evaluation) -> Section:
    """Show every metric of the model and of its main rivals, as a paper's table does."""
    task = result.run.task
    first = [name for name in (result.run.compared_by.name, task.area, *CALIBRATION) if name]
    metrics = {name: task.metrics[name] for name in [*first, *task.metrics] if name in task.metrics}
    table = pd.DataFrame({"": [metric.heading for metric in metrics.values()]})
    for model in (MODEL, *result.run.main_rivals):
        intervals = result.intervals.loc[model]
        cells = [metric.show(*intervals.loc[name]) for name, metric in metrics.items()]
        table[result.settings["method"] if model == MODEL else model] = cells
    table = table[table.iloc[:, 1] != ""]
    text = f"Each metric with its 95% confidence interval. {task.guide()}"
    if task.risk_of:
        text += (
            f" The risks of {task.risk_of} are calibrated if the slope and observed / expected are "
            "1, and the intercept is 0."
        )
    return Section("Performance", text, [Table.of(table, numeric=[*table.columns[1:]])])


def comparison(result: Evaluation) -> Iterator[Section]:
    """Yield the section on the model's gain over each rival, if it has any."""
    gains = result.gains
    if gains.empty:
        return
    score = result.run.compared_by
    metric = result.run.task.metrics[score.name]
    ends = gains[["gain", "low", "high"]].map(score.show_gain)
    cells = {
        metric.heading: [metric.show(*result.intervals.loc[(x, score.name)]) for x in gains.index],
        "the model's gain": ends["gain"] + " (" + ends["low"] + " to " + ends["high"] + ")",
    }
    table = pd.DataFrame({"rival": gains.index, **cells, "p": gains["p_adjusted"]})
    chart = picture(f"The {score.noun} of the model and its rivals", plot_comparison, result)
    title = "Against each view alone"
    rivals = "A view alone is the same model with its other views hidden."
    if result.settings["folds"]:
        title = "Against simple models"
        rivals = f"All on the same folds. A view alone is a {result.run.task.simple} on that view."
    yield Section(
        title,
        f"{rivals} A gain is paired, sample by sample. Its p is adjusted for the number of "
        "comparisons, and its interval is not.",
        [chart, Table.of(table, {"p": p_value}, numeric=list(cells))],
    )


def subgroups(result: Evaluation) -> Iterator[Section]:
    """Yield the section on the main metrics within the groups of the metadata, if it has any."""
    groups = result.subgroups
    if groups.empty:
        return
    task = result.run.task
    table = pd.DataFrame({"subgroup": groups["column"] + " = " + groups["subgroup"]})
    table["samples"] = groups["n_samples"]
    too_few = f"under {FEWEST_SUBJECTS} subjects"
    if "n_cases" in groups:
        table["cases"] = groups["n_cases"]
        too_few = f"under {FEWEST_CASES} cases ({task.risk_of}) or under {FEWEST_CASES} others"
    shown = [name for name in groups if name in task.metrics and name != "calibration_intercept"]
    for name in shown:
        metric = task.metrics[name]
        cells = list(map(metric.show, groups[name], groups[f"{name}_low"], groups[f"{name}_high"]))
        instead = TOO_SMALL if name == shown[0] else ""
        table[metric.heading] = pd.Series(cells).mask(groups["too_small"], instead)
    yield Section(
        "Subgroups",
        f"With 95% intervals. A subgroup with {too_few} is {TOO_SMALL}. Among many "
        "subgroups some differ by chance, and a group of like samples is harder to rank.",
        [Table.of(table, limit=MAX_SUBGROUPS, numeric=[*table.columns[1:]])],
    )
