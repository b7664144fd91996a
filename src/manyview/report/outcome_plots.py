"""Plots of held-out predictions, each for one kind of outcome."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import auc, roc_curve

from manyview.analysis.result import Evaluation
from manyview.analysis.survival import SurvivalByGroup
from manyview.analysis.tasks.base import MODEL
from manyview.analysis.tasks.classes import calibration_bins
from manyview.analysis.tasks.survival import calibration_groups
from manyview.messages import InputError
from manyview.report import charts
from manyview.report.canvas import (
    COLOURS,
    DASHES,
    GREY,
    as_percent,
    canvas,
    legend,
    look,
    short,
    shows,
)
from manyview.report.survival_chart import survival_curves

FEWEST_IN_BIN = 5
MAX_POINTS, MAX_CURVES = 1500, 7
RISK_GROUPS = ("low", "middle", "high")


def plot_confusion(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Which classes are taken for which."""
    return charts.cross_table(confusion(result), ax=ax)


def plot_calibration(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The share right against the stated confidence; or observed against predicted survival."""
    models = _models(result, "classify", "survive")
    axes, handles, numbers = canvas(ax, 5.2, 3.1), [], []
    horizon = result.settings.get("horizon")
    for j, (name, held) in enumerate(models.items()):
        bins = calibration_groups(held) if horizon else calibration_bins(held)
        numbers.append(bins.assign(model=name))
        x, y, size = bins[bins["size"] >= min(FEWEST_IN_BIN, bins["size"].max())].to_numpy().T
        handles += axes.plot(x, y, ls=DASHES[j], lw=1, ms=4, **look(j))
        axes.scatter(x, y, 200 * size / len(held), alpha=0.4, clip_on=False, **look(j))
    handles += axes.plot([0, 1], [0, 1], color=GREY, ls=":", zorder=0)
    axes.set(xlabel="stated confidence", ylabel="share right", xlim=(0, 1.03), ylim=(0, 1.03))
    if horizon:
        axes.set(xlabel=f"predicted survival at {horizon:g}", ylabel="observed survival")
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, [*models, "perfect"])
    return shows(axes, pd.concat(numbers))


def plot_roc(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The ROC curve of each of the commonest classes against the rest."""
    _held_out(result, "classify")
    table, numbers, handles = result.predictions, [], {}
    names = table["label"].value_counts().index[:MAX_CURVES].sort_values()
    axes = canvas(ax, 5.2, 3.2)
    for j, name in enumerate(
        names[-1:] if len(result.run.task.target.strata_names) == 2 else names
    ):
        false, true, _ = roc_curve(table["label"] == name, table[f"probability:{name}"])
        line = axes.plot(
            false, true, ls=DASHES[j % len(DASHES)], color=look(j)["color"], clip_on=False
        )
        handles[f"{short(name, 16)}: {auc(false, true):.2f}"] = line[0]
        numbers.append(pd.DataFrame({"class": name, "specificity": 1 - false, "sensitivity": true}))
    axes.plot([0, 1], [0, 1], color=GREY, ls=":", zorder=0)
    axes.set(xlabel="1 − specificity", ylabel="sensitivity", xlim=(0, 1), ylim=(0, 1))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, list(handles.values()), handles, "AUROC")
    return shows(axes, pd.concat(numbers))


def plot_referral(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The error among the most confident share of the samples. A star marks the decisions."""
    models = _models(result, "classify")
    axes, handles, names, table = canvas(ax, 5.2, 2.9), [], list(models), result.predictions
    numbers = []
    for j, held in enumerate(models.values()):
        ranked = held.sort_values("confidence", ascending=False, kind="stable")
        counts = np.unique(np.linspace(len(held) // 20 + 1, len(held), 200).astype(int))
        errors = 1 - ranked["accuracy"].to_numpy().cumsum()[counts - 1] / counts
        numbers.append(
            pd.DataFrame({"model": names[j], "accepted": counts / len(held), "error": errors})
        )
        handles += axes.plot(counts / len(held), errors, ls=DASHES[j], color=look(j)["color"])
    if "decision" in table and len(accepted := table[table["decision"] == "accept"]):
        error = (accepted["prediction"] != accepted["label"]).mean()
        handles += axes.plot(len(accepted) / len(table), error, "k*", ms=12, clip_on=False)
        names.append("the model's decisions")
    axes.set(xlabel="share accepted, the surest first", ylabel="error among those")
    axes.set(xlim=(0, 1.01), ylim=(None, max(axes.get_ylim()[1], 0.01)))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, names)
    return shows(axes, pd.concat(numbers))


def plot_predicted(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """True against predicted numbers, marked by whether the interval holds the true one."""
    held = _held_out(result, "regress")
    held = held.sample(min(len(held), MAX_POINTS), random_state=0)
    axes, missed = canvas(ax, 5.2, 3.3), held["interval_coverage"] == 0
    inside = "inside its interval" if held["interval_coverage"].notna().any() else "a sample"
    kinds = {inside: (~missed, COLOURS[0], "o"), "outside its interval": (missed, COLOURS[5], "X")}
    size, handles = float(np.clip(4000 / len(held), 6, 24)), {}
    for name, (rows, colour, marker) in kinds.items():
        if rows.any():
            x, y = held["prediction"][rows], held["label"][rows]
            handles[name] = axes.scatter(x, y, size, color=colour, marker=marker, lw=0)
    ends = np.quantile(held[["prediction", "label"]], [0, 1])
    perfect = axes.plot(ends, ends, color=GREY, ls=":", zorder=0)
    axes.set(xlabel="predicted", ylabel="true")
    legend(axes, [*handles.values(), *perfect], [*handles, "perfect"])
    return shows(axes, held[["prediction", "label"]].assign(outside=missed))


def plot_risk_groups(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Kaplan-Meier curves of the held-out samples, in thirds by their predicted risk."""
    return survival_curves(risk_groups(result), "time", "risk", RISK_GROUPS, ax=ax)


def confusion(result: Evaluation) -> pd.DataFrame:
    held, classes = _held_out(result, "classify"), result.run.task.target.strata_names
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (held["label"], held["prediction"]), 1)
    return pd.DataFrame(counts, *(pd.Index(classes, name=name) for name in ("label", "prediction")))


def risk_groups(result: Evaluation) -> SurvivalByGroup:
    """Ranks are within folds. A subject counts once, as the test needs independent rows."""
    _held_out(result, "survive")
    held = result.run.ranked[MODEL].drop_duplicates("subject")
    return SurvivalByGroup.compare(held, (len(RISK_GROUPS) * held["risk_rank"]).to_numpy(int))


def _held_out(result: Evaluation, *tasks: str) -> pd.DataFrame:
    if result.run.task.name not in tasks:
        raise InputError(
            f"This plot is for the task {' or '.join(map(repr, tasks))}, and the evaluation's is "
            f"{result.run.task.name!r}."
        )
    return result.run.held_out[MODEL]


def _models(result: Evaluation, *tasks: str) -> dict[str, pd.DataFrame]:
    own, simple = _held_out(result, *tasks), result.run.task.simple
    if simple not in result.run.held_out:
        return {result.settings["method"]: own}
    if np.isnan(result.scores.loc[MODEL, "calibration_error"]):
        return {simple: result.run.held_out[simple]}  # the model gives no probabilities
    return {result.settings["method"]: own, simple: result.run.held_out[simple]}
