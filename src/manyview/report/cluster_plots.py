"""Plots of clusters. Each draws on `ax`, or on a new figure, and returns the axes."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from sklearn.manifold import TSNE

from manyview.analysis.associations import check_columns, is_categorical, survival_by_subject
from manyview.data.events import events_in
from manyview.data.labels import align
from manyview.data.matrices import Array
from manyview.data.subjects import number_groups, subject_column
from manyview.data.views import as_word
from manyview.messages import InputError, notify
from manyview.report import charts
from manyview.report.canvas import canvas, legend, look, short, shows
from manyview.report.survival_chart import survival_curves

AROUND, OWN_PLACE = 20, 0.7  # a group's name stands on the map if it has that share of those points
MAX_MAPPED = 2000
MAX_IN_LEGEND = 15
MAX_BARS = 20


def plot_map(embedding: Any, groups: Any, *, ax: Axes | None = None) -> Axes:
    """t-SNE of up to 2,000 rows of what `transform` gives, marked by cluster or by any `groups`."""
    title, rows = _name(groups), np.random.default_rng(0).permutation(len(groups))[:MAX_MAPPED]
    points = _tsne(np.asarray(embedding, float)[rows].tobytes(), len(rows))
    numbers = pd.DataFrame({"row": rows, "x": points[:, 0], "y": points[:, 1]})
    column = pd.Series(groups).iloc[rows].reset_index(drop=True)
    if column.dtype.kind == "f" and not is_categorical(column):
        axes, size = canvas(ax, 5.2, 4.2), float(np.clip(8000 / len(rows), 8, 36))
        colours = colormaps["viridis"].with_extremes(bad="#d5dae0")
        dots = axes.scatter(
            points[:, 0], points[:, 1], size, column, cmap=colours, lw=0, plotnonfinite=True
        )
        axes.figure.colorbar(dots, ax=axes, label=short(title), shrink=0.5, aspect=15)
        axes.set_axis_off()
        return shows(axes, numbers.assign(**{title: column}))

    axes, handles = canvas(ax, 5.2, 4.2), []
    codes, names = pd.factorize(column, sort=True, use_na_sentinel=False)
    names = ["missing" if pd.isna(name) else name for name in names]
    size, halo = float(np.clip(8000 / len(rows), 8, 36)), [withStroke(linewidth=2, foreground="w")]
    font: Any = {"size": 11 if len(names) < 30 else 6, "weight": "bold", "path_effects": halo}
    for j, name in enumerate(names):
        x, y = points[codes == j, :2].T
        handles.append(axes.scatter(x, y, size, lw=0, rasterized=len(rows) > 500, **look(j)))
        middle = (np.abs(x - np.median(x)) + np.abs(y - np.median(y))).argmin()
        place = x[middle], y[middle]
        nearest = np.square(points[:, :2] - place).sum(axis=1).argsort()[: min(len(x), AROUND)]
        if np.mean(codes[nearest] == j) > OWN_PLACE or len(names) > MAX_IN_LEGEND:
            axes.annotate(short(name), place, (2, 3), textcoords="offset points", **font)
    axes.set_axis_off()
    if len(names) <= MAX_IN_LEGEND:
        legend(axes, handles, names, title)
    return shows(axes, numbers.assign(**{title: column}))


@lru_cache(maxsize=1)  # a report draws one map in several colours
def _tsne(embedding: bytes, n_rows: int) -> Array:
    points = np.pad(np.frombuffer(embedding).reshape(n_rows, -1), ((0, 0), (0, 1)))
    if n_rows <= 10:
        return points
    # scikit-learn's own rate is never below 50, which flings the points of a small map apart.
    rates = {"learning_rate": n_rows / 16, "early_exaggeration": 4, "max_iter": 500}
    return np.asarray(
        TSNE(perplexity=min(30, n_rows / 4), random_state=0, **rates).fit_transform(points)
    )


def plot_cluster_count(model: Any, *, ax: Axes | None = None) -> Axes:
    """The score of each number of clusters that a `ConsensusClusterer` tried."""
    if model.n_clusters_scores_.empty:
        raise InputError("No numbers of clusters were tried. Fit with n_clusters='auto'.")
    scores = model.n_clusters_scores_.sort_index().to_frame()
    return charts.curves(scores, "number of clusters", "score", ax=ax)


def plot_sizes(groups: Any, *, ax: Axes | None = None) -> Axes:
    """How many samples have each cluster or class."""
    return _by_group(pd.Series(groups).value_counts().sort_index(), _name(groups), "samples", ax)


def plot_stability(model: Any, *, ax: Axes | None = None) -> Axes:
    """How well each cluster of a `ConsensusClusterer` comes back when samples are left out."""
    return _by_group(pd.Series(model.stability_), "cluster", "stability", ax, limit=1)


def plot_view_weights(model: Any, *, ax: Axes | None = None) -> Axes:
    """The weight that a `ConsensusClusterer` gave each view."""
    return charts.bars(model.view_weights_, "weight", percent=True, ax=ax)


def plot_relation(column: pd.Series, groups: Any, *, ax: Axes | None = None) -> Axes:
    """Labels or metadata against the `groups` of the same rows: a cross table, or box plots."""
    values, among = column.dropna(), np.asarray(groups)[column.notna().to_numpy()]
    if not is_categorical(values):
        parts = {group: values.to_numpy(float)[among == group] for group in np.unique(among)}
        return charts.boxes(parts, _name(groups), _name(column, "value"), ax=ax)
    counts = pd.crosstab(values.map(as_word).to_numpy(), among)
    counts = counts.iloc[np.argsort(counts.to_numpy().argmax(axis=1), kind="stable")]
    named = counts.rename_axis(index=_name(column, "label"), columns=_name(groups))
    return charts.cross_table(named, ax=ax)


def plot_survival(
    metadata: pd.DataFrame,
    time: str,
    event: str,
    clusters: Any,
    *,
    groups: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Kaplan-Meier curves of two columns, by the `clusters` of the same rows.

    Args:
        groups: each row's subject, or the name of that column. A subject counts once, by its first
            row. By default a column such as `patient` is used; `False` makes the rows independent.
    """
    events = events_in(metadata, time, event)
    survival = survival_by_subject(events, np.asarray(clusters), _subjects(metadata, groups))
    return survival_curves(survival, time, "cluster", ax=ax)


def _subjects(metadata: pd.DataFrame, groups: Any) -> Array:
    """Number each row's subject, by the `groups` of `plot_survival`."""
    if isinstance(groups, str):
        check_columns(metadata, [groups], "groups")
        groups = metadata[groups]
    elif groups is None and (column := subject_column([metadata])) is not None:
        groups = column
        notify(
            f"Took the column {column.name!r} for the subjects, so each counts once. If the rows "
            "are independent, give groups=False."
        )
    if groups is None or groups is False:
        return np.arange(len(metadata))
    return number_groups(align(groups, metadata.index, False, "groups"))


def _name(values: Any, default: str = "cluster") -> str:
    return str(getattr(values, "name", None) or default)


def _by_group(
    values: pd.Series, noun: str, label: str, ax: Axes | None, limit: float | None = None
) -> Axes:
    if values.index.dtype.kind not in "iu":
        return charts.bars(values.nlargest(30), label, limit=limit, ax=ax)
    if len(values) > MAX_BARS:
        return charts.curves(values.to_frame(), noun, label, ax=ax)
    return charts.bars(values.rename(lambda k: f"{noun} {k}"), label, limit=limit, ax=ax)
