"""Plots of what `evaluate` found. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from manyview.analysis.curves import interval_margins
from manyview.analysis.result import Evaluation
from manyview.analysis.statistics import Z_95
from manyview.analysis.tasks.base import MODEL
from manyview.data.views import as_word
from manyview.messages import InputError, Option, listing
from manyview.report import charts
from manyview.report.canvas import as_percent

N_FEATURES = 10
DIAGNOSE = Option("diagnose", True)
LOWEST = -1.0  # R² has no floor, and one failed rival must not squeeze the others together


def plot_comparison(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the score of the model and of each simple rival, with 95% confidence intervals.

    Args:
        result: what `evaluate` or `validate` returned.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from manyview import evaluate
        >>> X, y = load_diabetes(return_X_y=True)
        >>> result = evaluate(Ridge(), X, y, views=[4, 6], folds=2, diagnose=False)
        >>> plot_comparison(result, ax=Figure().subplots()).get_xlabel()
        'R²'
    """
    score = result.run.compared_by
    scores = result.scores[score.name].rename({MODEL: result.settings["method"]})
    margins = interval_margins(result, scores, result.errors[score.name])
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
    """Draw the score that is lost when the model is fitted without each view.

    Args:
        result: what `evaluate` returned for two views or more, with its diagnosis.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    return _gaps(result, _diagnosis(result.views), "lost", "lost without the view", ax)


def plot_added(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the score that each view adds to the reference view.

    Args:
        result: what `evaluate` returned with a `reference` view and its diagnosis.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    if result.added.empty:
        raise InputError(
            "This was not measured. Evaluate with a ", Option("reference"), " and ", DIAGNOSE, "."
        )
    return _gaps(result, result.added, "gain", f"added to {result.settings['reference']}", ax)


def plot_stress(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the accuracy, R² or Harrell's C when views are swapped, noisy or missing.

    Args:
        result: what `evaluate` returned for two views or more, with its diagnosis.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    score = result.run.task.primary
    stress = _diagnosis(result.stress).replace({"model": {MODEL: result.settings["method"]}})
    scores = stress.pivot_table(score.name, "test", "model", sort=False, dropna=False)
    errors = stress.pivot_table("error", "test", "model", sort=False, dropna=False)
    margins = {name: interval_margins(result, scores[name], errors[name]) for name in scores}
    return charts.dots(scores, margins, score.noun, percent=score.is_share, floor=LOWEST, ax=ax)


def plot_measured(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the score as each sample gets more of its views: as `next_view` says, or at random.

    Args:
        result: what `evaluate` returned for a `Trusted` model of two to six views, with its
            diagnosis.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    score = result.run.task.primary
    scores = _diagnosis(result.measured).pivot_table(score.name, "n_views", "order")
    axes = charts.curves(scores, "views measured", score.noun, ax=ax)
    if score.is_share:
        as_percent(axes.yaxis)
    return axes


def plot_features(result: Evaluation, view: str, *, ax: Axes | None = None) -> Axes:
    """Draw a view's ten most important features, each with the outcome at which it is highest.

    Args:
        result: what `evaluate` returned, with its diagnosis.
        view: the view's name.
        ax: the axes to draw on; by default those of a new figure.

    Returns:
        The axes.
    """
    features = _diagnosis(result.features)
    top = features[features["view"] == view][:N_FEATURES]
    if top.empty:
        views = listing(features["view"].unique())
        raise InputError(Option("view"), f" must be {views}, not {view!r}.")
    names = list(map(_feature_label, top["feature"], top["higher_in"]))
    importance = top["importance"].set_axis(names)
    margins = Z_95 * top["error"].fillna(0)
    label = f"fall in {result.run.task.support_noun}"
    return charts.bars(importance, label, margins=margins, title=view, ax=ax)


def _gaps(result: Evaluation, table: pd.DataFrame, column: str, what: str, ax: Axes | None) -> Axes:
    """Draw a column of differences between models, with the table's own 95% intervals."""
    score = result.run.compared_by
    gaps = table.set_index("view")[column]
    margins = np.abs([gaps.to_numpy() - table["low"], table["high"] - gaps.to_numpy()])
    label = f"{score.noun} {what}"
    if score.is_share:
        gaps = 100 * gaps
        margins = 100 * margins
        label = f"points of {label}"
    return charts.bars(gaps, label, margins=margins, width=5.2, ax=ax)


def _diagnosis(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError("This was not measured. Evaluate two views or more, with ", DIAGNOSE, ".")
    return table


def _feature_label(feature: object, highest_in: object) -> str:
    label = _worded(feature, "feature")
    return label if pd.isna(highest_in) else f"{label} ↑{_worded(highest_in, 'class')}"


def _worded(name: object, noun: str) -> str:
    """Put the noun before a name that is only a number."""
    return f"{noun} {as_word(name)}" if as_word(name).isdigit() else as_word(name)
