"""The map of the samples."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from manyview.analysis.associations import is_categorical
from manyview.data.matrices import Array
from manyview.engine.clusters.map import SampleMap
from manyview.report.canvas import canvas, legend, look, name_of, short, shows

# A group's name stands on the map if the group has that share of so many points around its middle.
LEAST_SHARE = 0.7
N_AROUND = 20
MAX_IN_LEGEND = 15


def plot_map(embedding: Any, groups: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a t-SNE map of up to 2,000 samples, coloured by cluster or by any other column.

    Args:
        embedding: (n, d) coordinates, such as a clusterer's `transform` gives.
        groups: (n,) each sample's cluster, class or number.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    return map_chart(SampleMap.of(np.asarray(embedding, float)), groups, ax=ax)


def map_chart(sample_map: SampleMap, groups: Any, *, ax: Axes | None) -> Axes:
    title = name_of(groups)
    points = sample_map.points
    column = pd.Series(groups).iloc[sample_map.rows].reset_index(drop=True)
    size = float(np.clip(8000 / len(points), 8, 36))
    axes = canvas(ax, 5.2, 4.2)
    if column.dtype.kind == "f" and not is_categorical(column):
        _draw_numbers(axes, points, column, size, title)
    else:
        _draw_groups(axes, points, column, size, title)
    axes.set_axis_off()
    numbers = pd.DataFrame({"row": sample_map.rows, "x": points[:, 0], "y": points[:, 1]})
    return shows(axes, pd.concat([numbers, column.rename(title)], axis=1))


def _draw_numbers(axes: Axes, points: Array, numbers: pd.Series, size: float, title: str) -> None:
    colours = colormaps["viridis"].with_extremes(bad="#d5dae0")
    x, y = points.T
    dots = axes.scatter(x, y, size, numbers, cmap=colours, lw=0, plotnonfinite=True)
    axes.figure.colorbar(dots, ax=axes, label=short(title), shrink=0.5, aspect=15)


def _draw_groups(axes: Axes, points: Array, groups: pd.Series, size: float, title: str) -> None:
    codes, names = pd.factorize(groups, sort=True, use_na_sentinel=False)
    names = ["missing" if pd.isna(name) else name for name in names]
    has_legend = len(names) <= MAX_IN_LEGEND
    halo = [withStroke(linewidth=2, foreground="w")]
    font: Any = {"size": 11 if len(names) < 30 else 6, "weight": "bold", "path_effects": halo}
    handles = []
    for j, name in enumerate(names):
        x, y = points[codes == j].T
        handles.append(axes.scatter(x, y, size, lw=0, rasterized=len(points) > 500, **look(j)))
        middle = (np.abs(x - np.median(x)) + np.abs(y - np.median(y))).argmin()
        place = (x[middle], y[middle])
        nearest = np.square(points - place).sum(axis=1).argsort()[: min(len(x), N_AROUND)]
        if not has_legend or np.mean(codes[nearest] == j) > LEAST_SHARE:
            is_long = len(short(name)) > 3
            axes.annotate(
                short(name), place, ha="center", **font | ({"size": 7} if is_long else {})
            )
    if has_legend:
        legend(axes, handles, names, title)
