"""Plots of held-out predictions, each for one kind of outcome."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from manyview.analysis import curves
from manyview.analysis.result import Evaluation
from manyview.analysis.tasks.base import MODEL
from manyview.analysis.tasks.classes import Decisions, calibration_bins
from manyview.messages import InputError
from manyview.report import charts, risk_plots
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
MAX_POINTS = 1500


def plot_confusion(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix: which classes are taken for which.

    Args:
        result: what `evaluate` or `validate` returned for classes.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    _require_task(result, "classify")
    return charts.cross_table(curves.confusion(result), ax=ax)


def plot_calibration(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the observed against the predicted risk, as a smooth curve with its 95% band.

    For more than two classes with none of interest, it is the share right against the confidence.

    Args:
        result: what `evaluate` or `validate` returned for classes or survival.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    _require_task(result, "classify", "survive")
    if result.run.task.risk_of:
        return risk_plots.calibration_curves(result, ax)
    models = _models_with_probabilities(result)
    axes = canvas(ax, 5.2, 3.1)
    handles = []
    numbers = []
    for j, (name, held_out) in enumerate(models.items()):
        bins = calibration_bins(held_out)
        numbers.append(bins.assign(model=name))
        is_shown = bins["size"] >= min(FEWEST_IN_BIN, bins["size"].max())
        x, y, size = bins[is_shown].to_numpy().T
        handles += axes.plot(x, y, ls=DASHES[j], lw=1, ms=4, **look(j))
        axes.scatter(x, y, 200 * size / len(held_out), alpha=0.4, clip_on=False, **look(j))
    handles += axes.plot([0, 1], [0, 1], color=GREY, ls=":", zorder=0)
    axes.set(xlabel="stated confidence", ylabel="share right", xlim=(0, 1.03), ylim=(0, 1.03))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, [*models, "perfect"])
    return shows(axes, pd.concat(numbers))


def plot_roc(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curve of the class of interest, or of the event by the horizon.

    With no class of interest, each of the seven commonest is drawn against the rest.

    Args:
        result: what `evaluate` or `validate` returned for classes or survival.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    _require_task(result, "classify", "survive")
    if result.run.task.risk_of:
        return risk_plots.risk_roc_curves(result, ax)
    if not curves.has_probabilities(result):
        raise InputError("ROC curves need probabilities. Evaluate a model with `predict_proba`.")
    axes = canvas(ax, 5.2, 3.2)
    handles = {}
    numbers = []
    for j, roc in enumerate(curves.roc_curves(result)):
        dashes = DASHES[j % len(DASHES)]
        [line] = axes.plot(
            roc.false_positive, roc.true_positive, ls=dashes, color=look(j)["color"], clip_on=False
        )
        handles[f"{short(roc.label, 16)}: {roc.area:.2f}"] = line
        rates = {"specificity": 1 - roc.false_positive, "sensitivity": roc.true_positive}
        numbers.append(pd.DataFrame({"class": roc.label, **rates}))
    axes.plot([0, 1], [0, 1], color=GREY, ls=":", zorder=0)
    axes.set(xlabel="1 − specificity", ylabel="sensitivity", xlim=(0, 1), ylim=(0, 1))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, list(handles.values()), handles, "AUROC")
    return shows(axes, pd.concat(numbers))


def plot_referral(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the error that is left if only the most confident predictions are accepted.

    A star marks the model's own decisions, if it makes any.

    Args:
        result: what `evaluate` or `validate` returned for classes.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    _require_task(result, "classify")
    models = _models_with_probabilities(result)
    axes = canvas(ax, 5.2, 2.9)
    names = list(models)
    handles = []
    numbers = []
    for j, (name, held_out) in enumerate(models.items()):
        curve = curves.referral_curve(held_out)
        colour = look(j)["color"]
        handles += axes.plot(curve["accepted"], curve["error"], ls=DASHES[j], color=colour)
        curve.insert(0, "model", name)
        numbers.append(curve)
    if decisions := Decisions.of(result.predictions):
        handles += axes.plot(decisions.share, decisions.error, "k*", ms=12, clip_on=False)
        names.append("the model's decisions")
    axes.set(xlabel="share accepted, the surest first", ylabel="error among those")
    axes.set(xlim=(0, 1.01), ylim=(None, max(axes.get_ylim()[1], 0.01)))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, names)
    return shows(axes, pd.concat(numbers))


def plot_predicted(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw true against predicted numbers, marked by whether the interval holds the true one.

    Args:
        result: what `evaluate` or `validate` returned for numbers.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    _require_task(result, "regress")
    held_out = result.run.held_out[MODEL]
    shown = held_out.sample(min(len(held_out), MAX_POINTS), random_state=0)
    missed = shown["interval_coverage"] == 0
    inside = "inside its interval" if shown["interval_coverage"].notna().any() else "a sample"
    kinds = {inside: (~missed, COLOURS[0], "o"), "outside its interval": (missed, COLOURS[5], "X")}
    size = float(np.clip(4000 / len(shown), 6, 24))
    axes = canvas(ax, 5.2, 3.3)
    handles = {}
    for name, (rows, colour, marker) in kinds.items():
        if rows.any():
            x, y = shown.loc[rows, ["prediction", "label"]].to_numpy().T
            handles[name] = axes.scatter(x, y, size, color=colour, marker=marker, lw=0)
    ends = np.quantile(shown[["prediction", "label"]], [0, 1])
    perfect = axes.plot(ends, ends, color=GREY, ls=":", zorder=0)
    axes.set(xlabel="predicted", ylabel="true")
    legend(axes, [*handles.values(), *perfect], [*handles, "perfect"])
    return shows(axes, shown[["prediction", "label"]].assign(outside=missed))


def plot_risk_groups(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw Kaplan-Meier curves of the held-out samples, in thirds by their predicted risk.

    With competing events, they are Aalen-Johansen curves of the cumulative incidence.

    Args:
        result: what `evaluate` or `validate` returned for survival.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    _require_task(result, "survive")
    return survival_curves(curves.risk_groups(result), "time", "risk", curves.RISK_GROUPS, ax=ax)


def _require_task(result: Evaluation, *tasks: str) -> None:
    if result.run.task.name not in tasks:
        raise InputError(
            f"This plot is for the task {' or '.join(map(repr, tasks))}, and the evaluation's is "
            f"{result.run.task.name!r}."
        )


def _models_with_probabilities(result: Evaluation) -> dict[str, pd.DataFrame]:
    """Return the held-out rows of the model and of its simple rival, by their names in a legend."""
    held_out = result.run.held_out
    simple = result.run.task.simple
    model = {result.settings["method"]: held_out[MODEL]}
    if simple not in held_out:
        return model
    rival = {simple: held_out[simple]}
    return model | rival if curves.has_probabilities(result) else rival
