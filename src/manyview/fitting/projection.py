"""Fitting the forms in which base learners see a view."""

import numpy as np

from manyview.data.matrices import CHUNK_CELLS, Array
from manyview.data.views import View
from manyview.encoding.chain import Chain
from manyview.encoding.constants import WIDE
from manyview.encoding.fences import fenced
from manyview.encoding.pca import principal_axes
from manyview.encoding.recipes import normalised, straight
from manyview.encoding.screening import screen
from manyview.encoding.summary import is_counts
from manyview.engine.projection import TreeInput, ViewProjection, whiten

MAX_AXIS_ROWS = 2000  # estimate the leading axes about as well as more would
N_WHITENED = 96  # directions of residual scatter that are shrunk; later ones are near the floor
N_PRINCIPAL = 48  # components for comparing views; later ones seldom correlate
SCATTER_FLOOR = 0.1, 3.0  # of the mean variance, plus so much for each feature per row
SAME_FORM = 0.999  # the correlation from which `plain` is as straight as the feature itself
# Side by side each feature counts alike, as in one table. But a view counts for no more than so
# many, or a few clinical columns would be lost among genes.
FULL_VIEW = 100
LEVEL_PRIOR = 10.0  # rows at the overall mean, which keep a rare level from either end of the order


def fit_projection(
    view: View, contrasts: Array, origins: Array, limit: int | None, rng: np.random.Generator
) -> ViewProjection:
    """Learn from rows that all have the view, and that come in random order.

    Args:
        view: encoded.
        contrasts: the rows' outcomes, as `LearnableOutcome.contrasts` gives them.
        origins: for each encoded column, the user's column that it comes from.
        limit: the most features to keep.
        rng: for screening, and for the principal axes.
    """
    screened = screen(view, contrasts, limit, rng)
    leading = slice(max(MAX_AXIS_ROWS, CHUNK_CELLS // len(screened.columns)))
    view = view.take(leading).select(screened.columns)
    contrasts = contrasts[leading] - contrasts[leading].mean(axis=0)
    chain = normalised(view)
    plain = chain(view.take(slice(MAX_AXIS_ROWS))).astype(np.float32)
    strongest = screened.strongest
    scatter, shrink, gain = _whitening(
        plain[:, strongest], contrasts[: len(plain)], view.width, rng
    )
    tree_input = _tree_input(
        view.select(strongest), contrasts, origins[screened.columns][strongest]
    )
    n_features = view.width - sum(len(indicators) - 1 for indicators in tree_input.levels)
    return ViewProjection(
        columns=screened.columns,
        strongest=strongest,
        chain=chain,
        scatter=scatter,
        shrink=shrink,
        gain=gain,
        principal_axes=leading_axes(plain, min(N_PRINCIPAL, view.width), rng),
        tree_input=tree_input,
        straight=_straight_if_other(view, plain),
        joint_weight=float(min(n_features, FULL_VIEW)),
    )


def leading_axes(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Return (d, count) axes, padded with zeros, along which the rows have a mean variance of 1."""
    axes, variance = _axes(rows, count, rng)
    axes = axes / np.sqrt(variance.mean().clip(min=1e-9))
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))


def _axes(rows: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return up to `count` principal axes, and the variance along each."""
    count = min(count, max(len(rows) // 2, 1))  # axes that spanned the rows would give them away
    _, axes, variance = principal_axes(rows, count, rng, power_steps=2)
    return axes.astype(np.float32), variance.astype(np.float32)


def _whitening(
    strong: Array, contrasts: Array, n_kept: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Return a projection's `scatter`, `shrink` and `gain`."""
    n_rows, width = strong.shape
    contrasts = (contrasts - contrasts.mean(axis=0)).astype(np.float32)
    residual = strong - contrasts @ (np.linalg.pinv(contrasts, 1e-4) @ strong)
    scatter, variance = _axes(residual, N_WHITENED, rng)
    # Whiten less where there are few rows for the width, and the scatter is poorly known.
    base, per_feature = SCATTER_FLOOR
    floor = float(np.square(residual).mean()) + 1e-6 / n_kept
    floor *= base + per_feature * width / n_rows
    if len(variance) < width:
        floor += float(variance[-1])
    shrink = 1 - np.sqrt(floor / (variance + floor))
    length = float(np.sqrt(np.square(whiten(strong, scatter, shrink)).sum(axis=1).mean()))
    return scatter, shrink, 1 / max(length, 1e-6)


def _straight_if_other(view: View, plain: Array) -> Chain | None:
    """Return the chain of the form `straight`, for a table of measurements that `plain` bends."""
    if view.form or view.width > WIDE or is_counts(view, fenced(view)[1]):
        return None
    chain = straight(view)
    unbent = chain(view.take(slice(len(plain))))
    unbent -= unbent.mean(axis=0)
    products = np.sum(unbent * plain, axis=0)
    lengths = np.linalg.norm(unbent, axis=0) * np.linalg.norm(plain - plain.mean(axis=0), axis=0)
    return chain if (products < SAME_FORM * lengths).any() else None


def _tree_input(view: View, contrasts: Array, origins: Array) -> TreeInput:
    """Find each category's indicators, and order them along the outcome (Fisher, 1958)."""
    levels = []
    shared, counts = np.unique(origins, return_counts=True)
    could_be_categories = shared[counts > 1] if view.form is None else ()
    for origin in could_be_categories:
        positions = np.flatnonzero(origins == origin)
        values = np.nan_to_num(view.select(positions).dense())
        is_indicator = ((values == 0) | (values == 1)).all(axis=0)
        positions, members = positions[is_indicator], values[:, is_indicator]
        if len(positions) > 1 and members.sum(axis=1).max() == 1:
            sizes = members.sum(axis=0)[:, None]
            effects = members.T @ contrasts / (sizes + LEVEL_PRIOR)
            direction = np.linalg.svd(effects * np.sqrt(sizes), full_matrices=False)[2][0]
            levels.append(positions[np.argsort(effects @ direction, kind="stable")])
    numbers = np.setdiff1d(np.arange(view.width), np.concatenate([[], *levels]))
    summary = fenced(view)[1]
    factor = np.where(summary.varies, summary.reciprocal(summary.span), 1.0)
    return TreeInput(numbers, summary.mean[numbers], factor[numbers], tuple(levels))
