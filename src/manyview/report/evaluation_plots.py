"""Plots of what `evaluate` found. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from manyview.analysis.result import Evaluation
from manyview.analysis.statistics import Z_95
from manyview.analysis.tasks.base import MODEL
from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.messages import InputError, listing
from manyview.report import charts
from manyview.report.canvas import as_percent

N_FEATURES = 10
LOWEST = -1.0  # R² has no floor, and one failed rival must not squeeze the others together


def plot_comparison(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The score by which the model and each simple rival are compared, with its 95% interval."""
    score = result.run.compared_by
    scores = result.scores[score.name].rename({MODEL: result.settings["method"]})
    margins = _margins(result, scores, result.errors[score.name])
    axes = charts.bars(
        scores,
        score.noun,
        margins=margins,
        percent=score.is_share,
        first_only=True,
        limit=1,
        width=5.2,
        ax=ax,
    )
    axes.set_xlim(left=max(axes.get_xlim()[0], LOWEST))
    return axes


def plot_view_losses(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The score that is lost when the model is fitted without each view."""
    return _gaps(result, _diagnosis(result.views), "lost", "lost without the view", ax)


def plot_added(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The score that each view adds to the reference view."""
    if result.added.empty:
        raise InputError("This was not measured. Evaluate with reference=VIEW and diagnose=True.")
    return _gaps(result, result.added, "gain", f"added to {result.settings['reference']}", ax)


def plot_stress(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The accuracy, R² or C when views are swapped, noisy or missing."""
    score = result.run.task.primary
    stress = _diagnosis(result.stress).replace({"model": {MODEL: result.settings["method"]}})
    scores, errors = (
        stress.pivot_table(column, "test", "model", sort=False, dropna=False)
        for column in (score.name, "error")
    )
    margins = {name: _margins(result, scores[name], errors[name]) for name in scores}
    return charts.dots(scores, margins, score.noun, percent=score.is_share, floor=LOWEST, ax=ax)


def plot_measured(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The score as each sample gets more of its views: as `next_view` says, or at random."""
    score = result.run.task.primary
    scores = _diagnosis(result.measured).pivot_table(score.name, "n_views", "order")
    axes = charts.curves(scores, "views measured", score.noun, ax=ax)
    if score.is_share:
        as_percent(axes.yaxis)
    return axes


def plot_features(result: Evaluation, view: str, *, ax: Axes | None = None) -> Axes:
    """A view's ten most important features, each with the outcome at which it is highest."""
    features, task = _diagnosis(result.features), result.run.task
    if (top := features[features["view"] == view][:N_FEATURES]).empty:
        raise InputError(f"`view` must be {listing(features['view'].unique())}, not {view!r}.")
    names = [
        _worded(name, "feature") + ("" if pd.isna(highest) else f" ↑{_worded(highest, 'class')}")
        for name, highest in zip(top["feature"], top["higher_in"], strict=True)
    ]
    importance, margins = top["importance"].set_axis(names), Z_95 * top["error"].fillna(0)
    label = f"fall in {task.support_noun}"
    return charts.bars(importance, label, margins=margins, title=view, ax=ax)


def _margins(result: Evaluation, scores: pd.Series, errors: pd.Series) -> Array:
    """(2, n) how far each interval reaches below and above its score."""
    each = zip(scores, errors, strict=True)
    ends = np.array([result.run.task.interval(*pair, len(result.run.wrong)) for pair in each])
    return np.abs(ends.T - scores.to_numpy())


def _gaps(result: Evaluation, table: pd.DataFrame, column: str, what: str, ax: Axes | None) -> Axes:
    score = result.run.compared_by
    gaps = table.set_index("view")[[column, "error"]]
    label = f"{score.noun} {what}"
    if score.is_share:
        gaps = 100 * gaps
        label = f"points of {label}"
    return charts.bars(gaps[column], label, margins=Z_95 * gaps["error"], width=5.2, ax=ax)


def _diagnosis(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError("This was not measured. Evaluate two views or more, with diagnose=True.")
    return table


def _worded(name: object, noun: str) -> str:
    return f"{noun} {as_word(name)}" if as_word(name).isdigit() else as_word(name)
