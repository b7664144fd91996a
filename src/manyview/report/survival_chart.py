"""Kaplan-Meier curves as journals print them."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from manyview.analysis.statistics import p_equals
from manyview.analysis.survival import SurvivalByGroup
from manyview.data.sampling import subsample
from manyview.report.canvas import DASHES, as_percent, canvas, legend, look, short, shows

MAX_DETAILED = 6  # more groups get no bands and no numbers at risk
MAX_TICKS = 200
LINE = 12  # points between the rows of the numbers at risk


def survival_curves(
    survival: SurvivalByGroup, time: str, noun: str, names: Sequence[str] = (), *, ax: Axes | None
) -> Axes:
    """With 95% bands, a tick for each censored sample, numbers at risk and the log-rank test."""
    detailed = len(survival.curves) <= MAX_DETAILED
    axes, handles = canvas(ax, 5.2, 3.6 + 0.17 * detailed * (1 + len(survival.curves))), []
    numbers = []
    labels = {k: names[k] if names else str(k) for k in survival.curves}
    for k, curve in survival.curves.items():
        colour, times = look(k)["color"], np.r_[0, curve.quantiles]
        steps = np.r_[1, curve.probabilities]
        handles += axes.step(times, steps, where="post", color=colour, ls=DASHES[k % len(DASHES)])
        censored = np.unique(survival.censored[k])
        censored = subsample(censored, MAX_TICKS)
        axes.plot(censored, curve.evaluate(censored), "|", color=colour, ms=6)
        at_risk = len(own := np.sort(survival.times[k])) - np.searchsorted(own, times)
        numbers.append(
            pd.DataFrame({noun: labels[k], "time": times, "at_risk": at_risk, "survival": steps})
        )
        if detailed:
            with warnings.catch_warnings(action="ignore"):  # undefined where the curve is 0 or 1
                band = curve.confidence_interval(method="log-log")
            low, high = (np.r_[1, side.probabilities] for side in (band.low, band.high))
            axes.fill_between(times, low, high, step="post", color=colour, alpha=0.12, lw=0)
            numbers[-1] = numbers[-1].assign(low=low, high=high)
    axes.set(xlabel=short(time), ylabel="share without the event", ylim=(0, 1.03), xlim=(0, None))
    if not np.isnan(survival.p_value):
        axes.set_title(f"log-rank {p_equals(survival.p_value)}", size=9, loc="right")
    if detailed:
        _numbers_at_risk(axes, survival, labels)
    as_percent(axes.yaxis)
    legend(axes, handles, labels.values(), noun)
    return shows(axes, pd.concat(numbers))


def _numbers_at_risk(axes: Axes, survival: SurvivalByGroup, labels: dict[int, str]) -> None:
    def write(text: str, time: float, line: int, shift: int = 0, **style: str) -> None:
        offset, frame = (shift, -38 - LINE * line), axes.get_xaxis_transform()
        axes.annotate(text, (time, 0), offset, frame, "offset points", size=8, **style)  # type: ignore[arg-type]

    ticks = [tick for tick in axes.get_xticks() if 0 <= tick <= axes.get_xlim()[1]]
    write("at risk", 0, 0, -16, ha="right", weight="bold")
    for line, (k, label) in enumerate(labels.items(), 1):
        write(label, 0, line, -16, ha="right", color=look(k)["color"])
        for tick in ticks:
            write(f"{np.sum(survival.times[k] >= tick):,}", tick, line, ha="center")
