"""Plots of clusters. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from manyview.analysis.associations import is_categorical, subjects_in, survival_by_subject
from manyview.data.events import events_in
from manyview.data.frames import as_pandas
from manyview.data.views import as_word
from manyview.estimators.consensus import ConsensusClusterer
from manyview.messages import InputError, Option
from manyview.report import charts
from manyview.report.canvas import name_of
from manyview.report.survival_chart import survival_curves

MAX_BARS = 20  # of numbered clusters; more are drawn as a curve
MAX_NAMED_BARS = 30


def plot_cluster_count(model: ConsensusClusterer, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each number of clusters that was tried.

    Args:
        model: a `ConsensusClusterer` that was fitted with `n_clusters="auto"`.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    if model.n_clusters_scores_.empty:
        raise InputError(
            "No numbers of clusters were tried. Fit with ", Option("n_clusters", "auto"), "."
        )
    return count_chart(model.n_clusters_scores_, ax=ax)


def count_chart(scores: pd.Series, *, ax: Axes | None) -> Axes:
    return charts.curves(scores.sort_index().to_frame(), "number of clusters", "score", ax=ax)


def plot_sizes(groups: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how many samples have each cluster or class; of named ones, the 30 commonest.

    Args:
        groups: each sample's cluster or class.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> axes = plot_sizes(["a", "b", "a"], ax=Figure().subplots())
        >>> [int(bar.get_width()) for bar in axes.patches]
        [2, 1]
    """
    return _by_group(pd.Series(groups).value_counts().sort_index(), name_of(groups), "samples", ax)


def plot_stability(model: ConsensusClusterer, *, ax: Axes | None = None) -> Axes:
    """Draw how well each cluster comes back when samples are left out, from 0 to 1.

    Args:
        model: a fitted `ConsensusClusterer`.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    return stability_chart(pd.Series(model.stability_), ax=ax)


def stability_chart(stability: pd.Series, *, ax: Axes | None) -> Axes:
    return _by_group(stability, "cluster", "stability", ax, limit=1)


def plot_view_weights(model: ConsensusClusterer, *, ax: Axes | None = None) -> Axes:
    """Draw the weight that the clusterer gave each view.

    Args:
        model: a fitted `ConsensusClusterer`.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    return weights_chart(model.view_weights_, ax=ax)


def weights_chart(weights: pd.Series, *, ax: Axes | None) -> Axes:
    return charts.bars(weights, "weight", percent=True, ax=ax)


def plot_relation(column: pd.Series, groups: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a column against clusters: a cross table of categories, or box plots of numbers.

    Args:
        column: labels, or a column of the metadata. Its missing values are left out.
        groups: the cluster or class of the same rows, in the same order.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    column = as_pandas(column)
    values = column.dropna()
    among = np.asarray(groups)[column.notna().to_numpy()]
    if not is_categorical(values):
        parts = {group: values.to_numpy(float)[among == group] for group in np.unique(among)}
        return charts.boxes(parts, name_of(groups), name_of(column, "value"), ax=ax)
    counts = pd.crosstab(values.map(as_word).to_numpy(), among)
    counts = counts.iloc[np.argsort(counts.to_numpy().argmax(axis=1), kind="stable")]
    named = counts.rename_axis(index=name_of(column, "label"), columns=name_of(groups))
    return charts.cross_table(named, ax=ax)


def plot_survival(
    metadata: pd.DataFrame,
    time: str,
    event: str,
    clusters: Any,
    *,
    cause: int | str | None = None,
    groups: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's Kaplan-Meier curve, with the numbers at risk and the log-rank test.

    With competing events, they are Aalen-Johansen curves, and the test is cause-specific.

    Args:
        metadata: a table about the samples.
        time: its column of times.
        event: its column of whether the event happened; or `NAME=VALUE`, to say which value is
            the event.
        clusters: the cluster of each row, numbered from 0.
        cause: among competing events, the value of the one of interest; by default 1.
        groups: each row's subject, or the name of that column. A subject counts once, by its first
            row. By default a column such as `patient` is used; `False` makes the rows independent.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> import pandas as pd
        >>> from matplotlib.figure import Figure
        >>> table = pd.DataFrame({"months": [2, 3, 5, 8, 13, 21], "died": [1, 1, 1, 0, 1, 0]})
        >>> clusters = [0, 0, 0, 1, 1, 1]
        >>> axes = plot_survival(table, "months", "died", clusters, ax=Figure().subplots())
        >>> axes.get_title("right")
        'log-rank p = 0.025'
    """
    metadata = as_pandas(metadata)
    events = events_in(metadata, time, event, cause=cause)
    survival = survival_by_subject(events, np.asarray(clusters), subjects_in(metadata, groups))
    return survival_curves(survival, time, "cluster", ax=ax)


def _by_group(
    values: pd.Series, noun: str, label: str, ax: Axes | None, limit: float | None = None
) -> Axes:
    if values.index.dtype.kind not in "iu":
        return charts.bars(values.nlargest(MAX_NAMED_BARS), label, limit=limit, ax=ax)
    if len(values) > MAX_BARS:
        return charts.curves(values.to_frame(), noun, label, ax=ax)
    return charts.bars(values.rename(lambda k: f"{noun} {k}"), label, limit=limit, ax=ax)
