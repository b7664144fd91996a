"""The ways to fit a preprocessing chain to the training rows of a view."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from manyview.data.matrices import Array, as_dense, row_chunks
from manyview.data.views import View
from manyview.encoding.chain import Chain, Step, apply_steps
from manyview.encoding.constants import (
    CELL_COMPONENTS,
    DAMPED_COMPONENTS,
    FEWEST_FOR_NOISE,
    LIFT,
    LIMIT,
    MAX_COMPONENTS,
    MAX_FIT_CELLS,
    MAX_FIT_ROWS,
    NOISE_MARGIN,
    NOISE_SHARE,
    POWER_STEPS,
    SKEWED,
    SPREAD_FLOOR,
    WIDE,
)
from manyview.encoding.counts import count_steps, follows_depth
from manyview.encoding.fences import end_of_tail, fenced
from manyview.encoding.pca import principal_axes
from manyview.encoding.steps import Clip, Impute, Project, Root, Scale, Sphere, UnitRows
from manyview.encoding.summary import Summary, is_counts, is_mostly_zero

Scaling: TypeAlias = Literal["standard", "minmax", "none"]


def scaled(
    view: View, scaling: Scaling, *, clip: bool = False, centre: bool = False, robust: bool = False
) -> Chain:
    """Fill gaps with the training mean, and scale each feature as the papers do.

    Args:
        clip: whether values stop one whole range outside the training range.
        centre: whether the training mean goes to 0, whatever the scaling.
        robust: whether wild cells count as lying at the fences, in the mean and the range.
    """
    summary = fenced(view)[1] if robust else Summary.of(view.measured())
    origin, spread = {
        "standard": (summary.mean, summary.std),
        "minmax": (summary.low, summary.span),
        "none": (np.zeros(view.width), np.ones(view.width)),
    }[scaling]
    steps = (
        Impute(summary.mean),
        *([_near_range(summary)] if clip else []),
        Scale(summary.mean if centre else origin, summary.reciprocal(spread)),
        _within_limit(view.width),
    )
    return Chain(steps, apply_steps(steps, summary.mean[None])[0])


def normalising_steps(view: View) -> list[Step]:
    """Return steps that fill gaps, clip wild values, and put the features on one scale.

    Counts are rooted, and their rows put at unit length (the Hellinger transform). In any other
    view, skewed features are rooted, and each is divided by its deviation. Nothing is centred,
    so a view that is mostly zero stays so.
    """
    clip, summary = fenced(view)
    zeros = np.zeros(view.width)
    steps: list[Step] = [Impute(summary.mean), clip]
    if is_counts(view, summary):
        return [*steps, Root(np.ones(view.width, bool)), UnitRows()]
    origin = zeros if is_mostly_zero(view) else summary.low
    rooted = _is_skewed(view, clip, summary) & (summary.low >= origin)
    steps += [Scale(origin, summary.reciprocal(summary.span)), Root(rooted)]
    shaped = Summary.of(apply_steps(steps, view.measured()))
    return [*steps, Scale(zeros, shaped.reciprocal(shaped.std + SPREAD_FLOOR * shaped.std.mean()))]


def normalised(view: View) -> Chain:
    """Fit `normalising_steps`, and then centre the rows, at a mean square length of 1."""
    steps = normalising_steps(view)
    shaped = Summary.of(apply_steps(steps, view.measured()))
    factor = shaped.varies / max(float(np.linalg.norm(shaped.std)), 1e-6)
    return Chain((*steps, Scale(shaped.mean, factor)), np.zeros(view.width))


def straight(view: View) -> Chain:
    """Fill gaps and standardise, at a mean square length of 1, but bend nothing.

    An indicator keeps its step of 1, so that a rare one is not magnified. Values stop only past the
    end of a feature's own tail, so that a trend goes on into a long one.
    """
    values = as_dense(view.measured())
    cells = Impute(Summary.of(values).mean)(values)
    clip = Clip(-end_of_tail(-cells), end_of_tail(cells))
    summary = Summary.of(clip(values))
    factor = summary.reciprocal(np.where(summary.is_two_valued, summary.span, summary.std))
    factor /= max(float(np.linalg.norm(summary.std * factor)), 1e-6)
    return Chain((Impute(summary.mean), clip, Scale(summary.mean, factor)), np.zeros(view.width))


def balanced(view: View, rng: np.random.Generator, *, unit: Literal["row", "cell"]) -> Chain:
    """Fit `components`, on a sphere that gives each `row` or each `cell` a mean square of 1."""
    chain, sphere = components(view, rng)
    if unit == "cell":
        sphere = replace(sphere, radius=(chain.width + 1) ** 0.5)
    return Chain((*chain.steps, sphere), np.zeros(chain.width + 1))


def components(view: View, rng: np.random.Generator) -> tuple[Chain, Sphere]:
    """Fit at most 64 principal components of the normalised view, with a total variance of 1.

    Every view then has the same weight, whatever its width and units. A component of variance λ
    is weighted by (λ + c)^(-1/2), which damps the strongest; those at the level of the noise are
    damped too.

    Returns:
        The chain, and the unit sphere on which its rows are to be compared.
    """
    most_rows = MAX_FIT_CELLS if view.assay else MAX_FIT_ROWS
    view = view.take(np.sort(rng.permutation(np.flatnonzero(view.present))[:most_rows]))
    steps = count_steps(view, view.assay) if view.assay else normalising_steps(view)
    values = apply_steps(steps, view.values)
    if view.width > WIDE:
        values = values.astype(np.float32)
    rank = CELL_COMPONENTS if view.assay else MAX_COMPONENTS
    mean, axes, variance = principal_axes(values, rank, rng, POWER_STEPS)
    if view.assay == "peaks":
        is_kept = ~follows_depth(Project(mean, axes)(values), values)
        axes, variance = axes[:, is_kept], variance[is_kept]
    variance = variance.astype(float) + 1e-12
    floor = max(variance[:DAMPED_COMPONENTS][-1], NOISE_MARGIN * variance[-1])
    weights = (variance + floor) ** -0.5
    if len(variance) > FEWEST_FOR_NOISE:
        weights *= 1 - NOISE_SHARE * variance[-1] / variance
    steps.append(Project(mean, (axes * np.sqrt(weights / (weights @ variance))).astype(axes.dtype)))
    lift = float(LIFT * np.square(variance / variance.sum()).sum())
    return Chain(tuple(steps), np.zeros(len(variance))), Sphere(lift, 1.0)


def _near_range(summary: Summary) -> Clip:
    """Return a step that stops values one whole range outside the training range.

    One wild cell in a wide view leaves it familiar, and must not sway a model by itself.
    """
    return Clip(summary.low - summary.span, summary.high + summary.span)


def _within_limit(width: int) -> Clip:
    return Clip(np.full(width, -LIMIT), np.full(width, LIMIT))


def _is_skewed(view: View, clip: Clip, summary: Summary) -> Array:
    """Return (d,) whether each feature has a longer right tail than chance explains."""
    inverse_std = summary.reciprocal(summary.std)
    n_rows = view.present.sum()
    cubes = np.zeros(view.width)
    for rows in row_chunks(len(view.present), view.width):
        z = (clip(view.dense(rows)) - summary.mean) * inverse_std
        cubes += np.nansum(z * z * z, axis=0)
    return cubes / n_rows > SKEWED + 2 * (6 / n_rows) ** 0.5  # two standard errors
