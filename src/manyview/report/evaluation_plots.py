"""Plots of what `evaluate` found. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from manyview.data.validate import as_word
from manyview.evaluation.findings import CLEAR
from manyview.evaluation.metrics import HeldOut, calibration_bins
from manyview.evaluation.result import Evaluation
from manyview.evaluation.trial import LOGISTIC, MODEL
from manyview.messages import InputError, listing
from manyview.report import charts
from manyview.report.canvas import DASHES, GREY, as_percent, canvas, legend, look

FEWEST_IN_BIN = 5
N_FEATURES = 10


def plot_comparison(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The accuracy of the model and of each simple rival, with two standard errors."""
    accuracy = result.scores["accuracy"].rename({MODEL: result.settings["method"]})
    margins = CLEAR * result.errors["accuracy"].to_numpy()
    return charts.bars(
        accuracy,
        "accuracy",
        margins=margins,
        percent=True,
        first_only=True,
        limit=1,
        width=7,
        ax=ax,
    )


def plot_confusion(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Which classes are taken for which."""
    return charts.cross_table(confusion(result), ax=ax)


def plot_calibration(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The share of predictions that are right, against the confidence with which they were made."""
    axes, models, handles = canvas(ax, 6.4, 3.6), _models(result), []
    for j, held in enumerate(models.values()):
        bins = calibration_bins(held)
        bins = bins[bins["size"] >= min(FEWEST_IN_BIN, bins["size"].max())]
        x, y, areas = bins["confidence"], bins["accuracy"], 200 * bins["size"] / len(held.labels)
        handles += axes.plot(x, y, ls=DASHES[j], lw=1, ms=4, **look(j))
        axes.scatter(x, y, areas, alpha=0.4, clip_on=False, **look(j))
    handles += axes.plot([0, 1], [0, 1], color=GREY, ls=":", zorder=0)
    axes.set(xlabel="stated confidence", ylabel="share right", xlim=(0, 1.03), ylim=(0, 1.03))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, [*models, "perfect"])
    return axes


def plot_referral(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The error among the most confident share of the samples. A star marks the decisions."""
    axes, models = canvas(ax, 6.4, 3.2), _models(result)
    handles, names, table = [], list(models), result.predictions
    for j, held in enumerate(models.values()):
        wrong = ~held.right[np.argsort(-held.probability.max(axis=1), kind="stable")]
        counts = np.unique(np.linspace(len(wrong) // 20 + 1, len(wrong), 200).astype(int))
        errors = wrong.cumsum()[counts - 1] / counts
        handles += axes.plot(counts / len(wrong), errors, ls=DASHES[j], color=look(j)["color"])
    if "decision" in table and len(accepted := table[table["decision"] == "accept"]):
        error = (accepted["prediction"] != accepted["label"]).mean()
        handles += axes.plot(len(accepted) / len(table), error, "k*", ms=12, clip_on=False)
        names.append("the model's decisions")
    axes.set(xlabel="share accepted, the most confident first", ylabel="error among those")
    axes.set(xlim=(0, 1.01), ylim=(None, max(axes.get_ylim()[1], 0.01)))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, names)
    return axes


def plot_view_losses(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The accuracy that is lost when the model is fitted without each view."""
    views = 100 * _diagnosis(result.views).set_index("view")[["lost", "error"]]
    label = "points of accuracy lost without the view"
    return charts.bars(views["lost"], label, margins=CLEAR * views["error"], width=6, ax=ax)


def plot_stress(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The accuracy when views are swapped, noisy or missing."""
    stress = _diagnosis(result.stress).replace({"model": {MODEL: result.settings["method"]}})
    accuracy, error = (
        stress.pivot_table(column, "test", "model", sort=False) for column in ("accuracy", "error")
    )
    return charts.dots(accuracy, CLEAR * error, "accuracy", ax=ax)


def plot_features(result: Evaluation, view: str, *, ax: Axes | None = None) -> Axes:
    """A view's ten most important features, each with the class in which it is highest."""
    features = _diagnosis(result.features)
    if (top := features[features["view"] == view][:N_FEATURES]).empty:
        raise InputError(f"`view` must be {listing(features['view'].unique())}, not {view!r}.")
    names = [
        _worded(name, "feature") + ("" if pd.isna(highest) else f" ↑{_worded(highest, 'class')}")
        for name, highest in zip(top["feature"], top["higher_in"], strict=True)
    ]
    importance, margins = top["importance"].set_axis(names), CLEAR * top["error"].fillna(0)
    return charts.bars(importance, "fall in log odds", margins=margins, title=view, ax=ax)


def confusion(result: Evaluation) -> pd.DataFrame:
    held, classes = result._held_out[MODEL], result._classes
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (held.labels, held.predicted), 1)
    return pd.DataFrame(counts, *(pd.Index(classes, name=name) for name in ("label", "prediction")))


def _models(result: Evaluation) -> dict[str, HeldOut]:
    held = result._held_out
    return {result.settings["method"]: held[MODEL], LOGISTIC: held[LOGISTIC]}


def _diagnosis(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError("This was not measured. Evaluate two views or more, with diagnose=True.")
    return table


def _worded(name: object, noun: str) -> str:
    return f"{noun} {as_word(name)}" if as_word(name).isdigit() else as_word(name)
