"""Plots of calibration, referral, clusters and survival."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from manyview.evaluation.metrics import HeldOut, calibration_bins
from manyview.evaluation.survival import Survival
from manyview.report.canvas import DASHES, GREY, as_percent, canvas, legend, look, picture, short
from manyview.views.data import Array

FEWEST_IN_BIN = 5
MAX_IN_LEGEND = 15


@picture
def calibration(models: Mapping[str, HeldOut]) -> Figure:
    figure, axes = canvas(6.4, 3.6)
    handles = []
    for j, held in enumerate(models.values()):
        bins = calibration_bins(held)
        bins = bins[bins["size"] >= min(FEWEST_IN_BIN, bins["size"].max())]
        x, y = bins["confidence"], bins["accuracy"]
        handles += axes.plot(x, y, ls=DASHES[j], lw=1, ms=4, **look(j))
        axes.scatter(
            x, y, 200 * bins["size"] / len(held.labels), alpha=0.4, clip_on=False, **look(j)
        )
    handles += axes.plot([0, 1], [0, 1], color=GREY, ls=":", zorder=0)
    axes.set(xlabel="stated confidence", ylabel="share right", xlim=(0, 1.03), ylim=(0, 1.03))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, [*models, "perfect"])
    return figure


@picture
def risk(models: Mapping[str, HeldOut], chosen: tuple[float, float] | None) -> Figure:
    """The error among the most confident share of the rows; `chosen` is one share and its error."""
    figure, axes = canvas(6.4, 3.2)
    handles, names = [], list(models)
    for j, held in enumerate(models.values()):
        wrong = ~held.right[np.argsort(-held.probability.max(axis=1), kind="stable")]
        counts = np.unique(np.linspace(len(wrong) // 20 + 1, len(wrong), 200).astype(int))
        errors = wrong.cumsum()[counts - 1] / counts
        handles += axes.plot(counts / len(wrong), errors, ls=DASHES[j], color=look(j)["color"])
    if chosen:
        handles += axes.plot(*chosen, "k*", ms=12, clip_on=False)
        names.append("the model's decisions")
    axes.set(xlabel="share accepted, the most confident first", ylabel="error among those")
    axes.set(xlim=(0, 1.01), ylim=(None, max(axes.get_ylim()[1], 0.01)))
    as_percent(axes.xaxis, axes.yaxis)
    legend(axes, handles, names)
    return figure


@picture
def sample_map(points: Array, groups: Array, title: str) -> Figure:
    figure, axes = canvas(6.6, 5)
    names, size = np.unique(groups), float(np.clip(8000 / len(points), 8, 36))
    halo = [withStroke(linewidth=2, foreground="white")]
    font: Any = {"size": 11 if len(names) < 30 else 6, "weight": "bold", "path_effects": halo}
    handles = []
    for j, name in enumerate(names):
        x, y = points[groups == name].T
        handles.append(axes.scatter(x, y, size, lw=0, rasterized=len(points) > 500, **look(j)))
        middle = (np.abs(x - np.median(x)) + np.abs(y - np.median(y))).argmin()
        axes.annotate(
            short(name), (x[middle], y[middle]), (2, 3), textcoords="offset points", **font
        )
    axes.set_axis_off()
    if len(names) <= MAX_IN_LEGEND:
        legend(axes, handles, names, title)
    return figure


@picture
def kaplan_meier(survival: Survival, time: str) -> Figure:
    figure, axes = canvas(6.4, 3.6)
    handles = []
    for k, curve in survival.curves.items():
        colour, censored = look(k)["color"], np.unique(survival.censored[k])
        steps = np.r_[0, curve.quantiles], np.r_[1, curve.probabilities]
        handles += axes.step(*steps, where="post", color=colour, ls=DASHES[k % len(DASHES)])
        censored = censored[:: len(censored) // 200 + 1]
        axes.plot(censored, curve.evaluate(censored), "|", color=colour, ms=6)
    axes.set(xlabel=short(time), ylabel="share without the event", ylim=(0, 1.03), xlim=(0, None))
    as_percent(axes.yaxis)
    legend(axes, handles, survival.curves, "cluster")
    return figure
