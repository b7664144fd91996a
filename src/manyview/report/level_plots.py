"""Plots of a clusterer's levels, and of what drives its embedding."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from manyview.data.matrices import Array
from manyview.fitting.graphs.cuts import overlap
from manyview.messages import InputError
from manyview.report import charts
from manyview.report.canvas import COLOURS, GREY, canvas, shows

N_AXES = 8
LEAST_FLOW = 0.1  # of a cluster: thinner lines would be a tangle
MAX_NUMBERED = 20


def plot_levels(model: Any, *, ax: Axes | None = None) -> Axes:
    """How the clusters of each level split into those of the next (Zappia and Oshlack, 2018)."""
    levels = list(model.levels_[model.labels_ >= 0].T)
    if len(levels) < 2:
        raise InputError("There is only one level. Fit with n_clusters='auto'.")
    counts = [len(each) for each in model.level_stability_]
    flows = [
        _padded(overlap(a, b, counts[i]), counts[i + 1])
        for i, (a, b) in enumerate(pairwise(levels))
    ]
    sizes = [flows[0].sum(axis=1), *(flow.sum(axis=0) for flow in flows)]
    places = [_places(np.arange(counts[0]), sizes[0])]
    for flow, size in zip(flows, sizes[1:], strict=True):
        places.append(_places(np.argsort(places[-1][flow.argmax(axis=0)], kind="stable"), size))
    axes, rows, total = canvas(ax, 5.2, 0.9 + 0.5 * len(levels)), [], len(levels[0])
    for i, flow in enumerate(flows):
        above, below = np.nonzero(flow > LEAST_FLOW * flow.sum(axis=0))
        ends = [
            [(places[i][a], i), (places[i + 1][b], i + 1)]
            for a, b in zip(above, below, strict=True)
        ]
        widths = 0.4 + 14 * flow[above, below] / total
        axes.add_collection(LineCollection(ends, linewidths=widths, color=GREY, alpha=0.6))
        rows += [
            (counts[i], a, counts[i + 1], b, flow[a, b])
            for a, b in zip(*np.nonzero(flow), strict=True)
        ]
    for i, (place, size) in enumerate(zip(places, sizes, strict=True)):
        is_numbered, colour = (
            counts[i] <= MAX_NUMBERED,
            COLOURS[1 if counts[i] == model.n_clusters_ else 4],
        )
        areas = 80 * is_numbered + 4 + 600 * size / total
        axes.scatter(place, [i] * len(place), areas, color=colour, lw=0, zorder=3, clip_on=False)
        for k in range(counts[i] * is_numbered):
            axes.text(place[k], i, str(k), ha="center", va="center", size=7)
    axes.set_yticks(range(len(levels)), map(str, counts))
    axes.set(xticks=[], xlim=(0, 1), ylim=(len(levels) - 0.6, -0.4), ylabel="number of clusters")
    axes.spines[["left", "bottom"]].set_visible(False)
    return shows(
        axes,
        pd.DataFrame(rows, columns=["level", "cluster", "next level", "next cluster", "samples"]),
    )


def plot_axes(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """The share of each view's variance that each of the embedding's first axes explains."""
    return axes_chart(model.axes(X, top=1), ax=ax)


def axes_chart(table: pd.DataFrame, *, ax: Axes | None) -> Axes:
    shares = 100 * table.pivot_table("variance_explained", "axis", "view", sort=False)[:N_AXES]
    written = shares.map(lambda share: f"{share:.1f}")
    return charts.heat_map(
        shares, "variance explained, %", written=written, limits=(0, None), ax=ax
    )


def _padded(flow: Array, width: int) -> Array:
    return np.pad(flow, ((0, 0), (0, width - flow.shape[1])))


def _places(order: Array, sizes: Array) -> Array:
    """From 0 to 1, with more room for a larger cluster."""
    room = (sizes + 2 * sizes.mean())[order]
    return ((room.cumsum() - room / 2) / room.sum())[order.argsort()]
