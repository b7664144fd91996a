"""Plots of a clusterer's levels, and of what drives its embedding."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from manyview.analysis.clusters.structure import Levels
from manyview.data.matrices import Array
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.estimators.consensus import ConsensusClusterer
from manyview.messages import InputError, Option
from manyview.report import charts
from manyview.report.canvas import COLOURS, GREY, canvas, shows

N_AXES = 8
LEAST_FLOW = 0.1  # of a cluster: thinner lines would be a tangle
MAX_NUMBERED = 20
CHOSEN = COLOURS[1]
OTHER = COLOURS[4]


def plot_levels(model: ConsensusClusterer, *, ax: Axes | None = None) -> Axes:
    """Draw how the clusters of each level split into those of the next.

    This is a clustering tree (Zappia and Oshlack, 2018). The chosen level is orange.

    Args:
        model: a `ConsensusClusterer` that was fitted with `n_clusters="auto"`.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    levels = Levels.of(model)
    if len(levels.counts) < 2:
        raise InputError("There is only one level. Fit with ", Option("n_clusters", "auto"), ".")
    return levels_chart(levels, ax=ax)


def levels_chart(levels: Levels, *, ax: Axes | None) -> Axes:
    n_levels = len(levels.counts)
    places = _places_by_level(levels)
    axes = canvas(ax, 5.2, 0.9 + 0.5 * n_levels)
    for level, flow in enumerate(levels.flows):
        _draw_flow(axes, level, flow, places[level], places[level + 1])
    for level, sizes in enumerate(levels.sizes):
        is_chosen = levels.counts[level] == levels.chosen
        _draw_clusters(axes, level, places[level], sizes, CHOSEN if is_chosen else OTHER)
    axes.set_yticks(range(n_levels), map(str, levels.counts))
    axes.set(xticks=[], xlim=(0, 1), ylim=(n_levels - 0.6, -0.4), ylabel="number of clusters")
    axes.spines[["left", "bottom"]].set_visible(False)
    rows = [
        (levels.counts[level], coarse, levels.counts[level + 1], fine, flow[coarse, fine])
        for level, flow in enumerate(levels.flows)
        for coarse, fine in np.argwhere(flow)
    ]
    columns = ["level", "cluster", "next level", "next cluster", "samples"]
    return shows(axes, pd.DataFrame(rows, columns=columns))


def _draw_flow(axes: Axes, level: int, flow: Array, above: Array, below: Array) -> None:
    """Join the clusters of a level to those of the next, by lines as wide as what they share."""
    is_drawn = flow > LEAST_FLOW * flow.sum(axis=0)
    ends = [[(above[a], level), (below[b], level + 1)] for a, b in np.argwhere(is_drawn)]
    widths = 0.4 + 14 * flow[is_drawn] / flow.sum()
    axes.add_collection(LineCollection(ends, linewidths=widths, color=GREY, alpha=0.6))


def _draw_clusters(axes: Axes, level: int, places: Array, sizes: Array, colour: str) -> None:
    is_numbered = len(places) <= MAX_NUMBERED
    least_area = 84 if is_numbered else 4
    areas = least_area + 600 * sizes / sizes.sum()
    axes.scatter(places, [level] * len(places), areas, color=colour, lw=0, zorder=3, clip_on=False)
    if is_numbered:
        for cluster, place in enumerate(places):
            axes.text(place, level, str(cluster), ha="center", va="center", size=7)


def _places_by_level(levels: Levels) -> list[Array]:
    """Place each level's clusters in the order of those that they mostly come from."""
    first_sizes, *later_sizes = levels.sizes
    places = [_places(np.arange(len(first_sizes)), first_sizes)]
    for flow, sizes in zip(levels.flows, later_sizes, strict=True):
        parent_places = places[-1][flow.argmax(axis=0)]
        places.append(_places(np.argsort(parent_places, kind="stable"), sizes))
    return places


def _places(order: Array, sizes: Array) -> Array:
    """Place clusters in an order from 0 to 1, with more room for a larger one."""
    room = (sizes + 2 * sizes.mean())[order]
    middles = (room.cumsum() - room / 2) / room.sum()
    return middles[order.argsort()]


def plot_axes(model: MultiViewClusterer, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the share of each view's variance that each of the embedding's first axes explains.

    Args:
        model: a fitted clusterer.
        X: the samples, in any form that `fit` takes.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    return axes_chart(model.axes(X, top=1), ax=ax)


def axes_chart(table: pd.DataFrame, *, ax: Axes | None) -> Axes:
    shares = 100 * table.pivot_table("variance_explained", "axis", "view", sort=False)[:N_AXES]
    written = shares.map(lambda share: f"{share:.1f}")
    return charts.heat_map(
        shares, "variance explained, %", written=written, limits=(0, None), ax=ax
    )
