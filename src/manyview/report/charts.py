"""Plain kinds of chart, which know nothing of what they show."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from manyview.data.matrices import Array
from manyview.report.canvas import (
    COLOURS,
    DASHES,
    GREY,
    as_percent,
    canvas,
    legend,
    literal,
    look,
    short,
    shows,
    with_names,
)

MAX_NAMED = 40  # rows or columns of a heat map that get their names
MAX_WRITTEN = 15  # and that get their values


def bars(
    values: pd.Series,
    label: str,
    *,
    margins: Any = None,
    title: str = "",
    percent: bool = False,
    first_only: bool = False,
    limit: float | None = None,
    width: float = 4.6,
    ax: Axes | None,
) -> Axes:
    """Draw a bar for each name, with whiskers of ± `margins`. `first_only` greys the others."""
    axes = canvas(ax, width, 0.75 + _title_height(title) + 0.24 * len(values), title)
    colours = [GREY if first_only and i else COLOURS[0] for i in range(len(values))]
    axes.barh(range(len(values)), values, 0.7, xerr=margins, color=colours, error_kw={"lw": 1})
    axes.set_yticks(range(len(values)), [short(name, 34) for name in values.index])
    axes.set(xlabel=literal(label), ylim=(len(values) - 0.4, -0.6))
    axes.set_xlim(right=limit)
    axes.axvline(0, color="black", lw=0.8)
    axes.xaxis.set_major_locator(
        MaxNLocator(5, steps=[1, 2, 5, 10], integer=values.dtype.kind == "i")
    )
    if percent:
        as_percent(axes.xaxis)
    numbers = values.to_frame(label)
    if margins is not None:
        below, above = np.broadcast_to(margins, (2, len(values)))
        numbers = numbers.assign(low=values - below, high=values + above)
    return shows(axes, with_names(numbers))


def dots(
    values: pd.DataFrame,
    margins: Mapping[str, Array],
    label: str,
    *,
    percent: bool,
    floor: float,
    ax: Axes | None,
) -> Axes:
    """Draw a dot with whiskers for each row and column. One below `floor` is an arrow there."""
    n_rows, n_columns = values.shape
    axes = canvas(ax, 5.2, 0.8 + n_rows * (0.15 + 0.14 * n_columns))
    handles = []
    for j, (name, column) in enumerate(values.items()):
        places = np.arange(n_rows) + 0.6 * ((j + 0.5) / n_columns - 0.5)
        is_low = column < floor
        shown = column.mask(is_low)
        handles.append(axes.errorbar(shown, places, xerr=margins[name], ls="", **look(j)))
        axes.plot(np.full(is_low.sum(), floor), places[is_low], "<", color=look(j)["color"])
    axes.set_yticks(range(n_rows), map(short, values.index))
    axes.set(xlabel=label, ylim=(n_rows - 0.5, -0.5))
    axes.set_xlim(np.clip(axes.get_xlim(), floor - 0.03, 1.005).tolist())
    axes.grid(axis="x", color="#e3e7eb")
    if percent:
        as_percent(axes.xaxis)
    legend(axes, handles, values.columns)
    numbers = values.copy()
    for name in values:
        below, above = np.broadcast_to(margins[name], (2, n_rows))
        numbers[f"{name}: low"] = values[name] - below
        numbers[f"{name}: high"] = values[name] + above
    return shows(axes, with_names(numbers))


def histogram(values: pd.Series, *, ax: Axes | None) -> Axes:
    axes = canvas(ax, 5, 2.6)
    counts, edges, _ = axes.hist(values, "sturges", color=COLOURS[0], edgecolor="white")
    axes.set(xlabel=short(values.name), ylabel="samples")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return shows(axes, pd.DataFrame({"from": edges[:-1], "to": edges[1:], "samples": counts}))


def curves(
    values: pd.DataFrame,
    x_label: str,
    y_label: str,
    *,
    title: str = "",
    log: bool = False,
    width: float = 5.2,
    ax: Axes | None,
) -> Axes:
    """Draw a line for each column, against the index. An empty column leaves its colour unused."""
    axes = canvas(ax, width if values.shape[1] > 1 else 4.6, 3, title)
    handles = [
        axes.plot(column.dropna(), ls=DASHES[j % len(DASHES)], ms=4, **look(j))[0]
        for j, (_, column) in enumerate(values.items())
        if column.notna().any()
    ]
    axes.set(xlabel=literal(x_label), ylabel=literal(y_label))
    if log:
        axes.set_xscale("log")
        axes.set_xticks(values.index, [_tick(x) for x in values.index])
        axes.set_xticks([], minor=True)
    elif values.index.dtype.kind == "i":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(handles) > 1:
        legend(axes, handles, values.columns[values.notna().any()])
    return shows(axes, with_names(values.rename_axis(x_label)))


def _tick(x: float) -> str:
    """Write a number exactly, in the shorter of two forms: `2048` or `1e8`."""
    scientific = np.format_float_scientific(x, trim="-", exp_digits=1).replace("+", "")
    return min(f"{x:g}", scientific, key=len)


def _title_height(title: str) -> float:
    return 0.25 if title else 0


def heat_map(
    shades: pd.DataFrame,
    scale: str,
    *,
    written: pd.DataFrame | None = None,
    signed: bool = False,
    limits: tuple[float | None, float | None] = (0, 1),
    title: str = "",
    longest: int = 36,
    ax: Axes | None,
) -> Axes:
    """Draw a table as shades, with the names of its index and its columns along the axes."""
    n_rows, n_columns = shades.shape
    row_names = [short(name, longest) for name in shades.index]
    column_names = [short(name, longest) for name in shades.columns]
    longest_heading = max(map(len, column_names))
    slanted = longest_heading > 5
    width = 1.7 + 0.075 * max(map(len, row_names)) + min(0.5 * n_columns, 5.5)
    headings_height = 0.05 * longest_heading if slanted else 0
    height = 0.9 + headings_height + _title_height(title)
    height += 5 if n_rows > 2 * MAX_NAMED else max(n_rows * (0.36 if n_rows <= 12 else 0.19), 1.5)
    axes = canvas(ax, min(width, 9.4), height, title)
    colours = "RdBu_r" if signed else "Blues"
    image = axes.imshow(
        shades, colours, vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="none"
    )
    axes.figure.colorbar(image, ax=axes, label=scale, shrink=min(1, 3 / height), aspect=15)
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(*_thinned(column_names, MAX_NAMED // 2), **(slant if slanted else {}))
    axes.set_yticks(*_thinned(row_names, 2 * MAX_NAMED if n_rows <= 2 * MAX_NAMED else 20))
    axes.set(xlabel=short(shades.columns.name or ""), ylabel=short(shades.index.name or ""))
    if written is not None and n_columns <= MAX_WRITTEN and n_rows <= MAX_NAMED:
        dark = np.asarray(image.norm(shades.to_numpy())) > 0.6
        for (i, j), text in np.ndenumerate(written.to_numpy()):
            colour = "white" if dark[i, j] else "black"
            axes.text(j, i, str(text or ""), ha="center", va="center", color=colour, size=8)
    return shows(axes, with_names(shades if written is None else written))


def cross_table(counts: pd.DataFrame, *, ax: Axes | None) -> Axes:
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    return heat_map(shares, "share of the row", written=counts, ax=ax)


def boxes(groups: Mapping[Any, Array], x_label: str, y_label: str, *, ax: Axes | None) -> Axes:
    axes = canvas(ax, min(2.2 + 0.4 * len(groups), 9), 2.8)
    axes.boxplot(list(groups.values()), widths=0.6, medianprops={"color": COLOURS[0], "lw": 2})
    places, names = _thinned([short(name) for name in groups], MAX_NAMED // 2)
    axes.set_xticks(np.add(places, 1), names)
    axes.set(xlabel=short(x_label), ylabel=short(y_label))
    summary = pd.DataFrame({name: pd.Series(values).describe() for name, values in groups.items()})
    return shows(axes, with_names(summary.T.rename_axis(x_label)))


def _thinned(names: Sequence[str], most: int) -> tuple[range, Sequence[str]]:
    """Return the places and the names of at `most` so many evenly spaced ticks."""
    step = math.ceil(len(names) / most)
    return range(0, len(names), step), names[::step]
