"""The few features and directions of a view in which a batch's mix is looked for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array, Matrix, as_dense
from manyview.data.views import View
from manyview.encoding.batches.effects import BatchCorrection
from manyview.encoding.batches.groups import PRIOR_ROWS, TINY, GroupMoments
from manyview.encoding.constants import MIN_COUNT_WIDTH
from manyview.encoding.fences import fences
from manyview.encoding.pca import principal_axes
from manyview.encoding.steps import Impute, Root, unit_rows

MAX_COLUMNS = 200  # that best tell the groups apart hold nearly all that a wide view knows of them
MAX_FACTORS = 10  # of the correlation within groups,
ROWS_PER_FACTOR = 10  # each of which needs so many rows
MAX_DISCRIMINANTS = 8  # of one view
RIDGE = 0.05  # of a feature's variance, so that near copies do not magnify their difference
LEAST_WITHIN = 0.01  # of a feature's variance, should it be constant within each group
WEAKEST = 1e-3  # of the strongest discriminant's variance between groups


def comparable(view: View, correction: BatchCorrection, columns: Array) -> Matrix:
    """Return some columns of the rows, which all have the view, in a form fit for distances.

    Counts are rooted, and freed of their depth. Other features are in deviations from the training
    mean, with wild cells at the fences.
    """
    if correction.keeps_zeros:
        zeros = np.zeros(view.width)
        roots = Root(np.ones(view.width, bool))(abs(Impute(zeros)(view.values)))
        return (unit_rows(roots) if view.width >= MIN_COUNT_WIDTH else roots)[:, columns]
    view = view.select(columns)
    values = fences(view)(view.dense())
    return (values - correction.target.mean[columns]) / correction.target.scale[columns]


@dataclass(frozen=True, eq=False)
class ViewSpace:
    """Some m features of a view, standardised within the K groups, and q discriminants of them.

    Attributes:
        columns: (m,) the features, in order.
        centre, unit: (m,) their mean, and their deviation within groups, as `comparable` has them.
        offsets: (K, m) each group's mean.
        loadings, noise: (m, r) and (m,): the correlation within groups is LLᵀ + diag(noise).
        discriminants: (m, q) the directions that tell the groups apart (Fisher, 1936).
        spreads: the least and the most that a group has of the mean of `squares_across`.
    """

    columns: Array
    centre: Array
    unit: Array
    offsets: Array
    loadings: Array
    noise: Array
    discriminants: Array
    spreads: tuple[float, float]

    @classmethod
    def fit(
        cls, values: Matrix, columns: Array, members: Array, moments: GroupMoments, least: float
    ) -> tuple[Self, Array]:
        """Return the space, and (n, q) how far each row lies from its group on the discriminants.

        Args:
            values: the `comparable` form of the `columns`.
            members: (n, K) indicators of the rows' groups.
            moments: those of the groups in these values.
            least: the variance that each feature is known to have. One that is nearly always the
                same may show less here, where its other values are taken for wild.
        """
        shares = members.mean(axis=0)
        between = shares @ moments.offsets**2
        within = np.max([moments.within, LEAST_WITHIN * between, least - between], axis=0)
        strength = np.where(within > TINY, between / (within + TINY), -1)
        chosen = np.sort(np.argsort(-strength, kind="stable")[:MAX_COLUMNS])
        unit = np.sqrt(np.where(within > TINY, within, 1)[chosen])
        cells = as_dense(values[:, chosen])
        centre = column_means(cells)
        rows = np.nan_to_num((cells - centre) / unit)
        residuals = rows - members @ (members.T @ rows / members.sum(axis=0).clip(1)[:, None])
        offsets = moments.offsets[:, chosen] / unit
        loadings, noise = _factors(residuals)
        discriminants = _discriminants(offsets, shares, loadings, noise)
        spreads = _range_of_spreads(residuals, members, offsets)
        space = cls(columns[chosen], centre, unit, offsets, loadings, noise, discriminants, spreads)
        return space, residuals @ discriminants

    def standardised(self, view: View, correction: BatchCorrection) -> Array:
        """Return (n, m) rows, which all have the view, with NaN for a gap."""
        return (as_dense(comparable(view, correction, self.columns)) - self.centre) / self.unit

    def correlation(self, is_used: Array) -> Array:
        """Return the correlation within groups, among the features that a mask marks."""
        loadings = self.loadings[is_used]
        return loadings @ loadings.T + np.diag(self.noise[is_used])


def has_values(values: Array) -> Array:
    """Return whether each column has anything but gaps."""
    return np.asarray(np.isfinite(values).any(axis=0))


def column_means(values: Array) -> Array:
    """Return each column's mean without its gaps, or 0 if it has no value."""
    return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1)


def squares_across(centred: Array, offsets: Array) -> Array:
    """Return (n,) each row's mean square across the directions in which the groups differ.

    It shows the scale of a batch, whatever its mix. It is 0 if there is no other direction.
    """
    _, lengths, axes = np.linalg.svd(offsets, full_matrices=False)
    axes = axes[lengths > WEAKEST * lengths[0]]
    if len(axes) == centred.shape[1]:
        return np.zeros(len(centred))
    return np.square(centred - centred @ axes.T @ axes).mean(axis=1)


def _range_of_spreads(residuals: Array, members: Array, offsets: Array) -> tuple[float, float]:
    """Return the least and the most that a group has of the mean of `squares_across`."""
    squares = squares_across(residuals, offsets)
    totals = squares @ members + PRIOR_ROWS * squares.mean()
    by_group = totals / (members.sum(axis=0) + PRIOR_ROWS)
    return float(by_group.min()), float(by_group.max())


def _factors(residuals: Array) -> tuple[Array, Array]:
    """Return the (m, r) loadings and the (m,) noise of the rows' leading principal axes."""
    n_rows, width = residuals.shape
    count = int(np.clip(n_rows // ROWS_PER_FACTOR, 1, MAX_FACTORS))
    _, axes, variance = principal_axes(residuals, count, np.random.default_rng(0), power_steps=2)
    # Chance alone gives an axis up to this variance, in proportion to the noise.
    by_chance = (1 + np.sqrt(width / n_rows)) ** 2
    rest = max(residuals.var(axis=0).sum() - variance.sum(), 0) / max(width - len(variance), 1)
    loadings = axes * np.sqrt((variance - by_chance * rest).clip(0))
    return loadings, (1 - np.square(loadings).sum(axis=1)).clip(0) + RIDGE


def _discriminants(offsets: Array, shares: Array, loadings: Array, noise: Array) -> Array:
    """Return (m, q) directions of unit variance within groups, along which the groups differ."""
    scaled = loadings / noise[:, None]
    inner = np.eye(loadings.shape[1]) + loadings.T @ scaled
    weighted = offsets.T * np.sqrt(shares)
    solved = weighted / noise[:, None] - scaled @ np.linalg.solve(inner, scaled.T @ weighted)
    between, rotation = np.linalg.eigh(weighted.T @ solved)
    strongest = np.argsort(-between)[:MAX_DISCRIMINANTS]
    useful = strongest[between[strongest] > max(WEAKEST * between.max(), TINY)]
    return solved @ rotation[:, useful] / np.sqrt(between[useful])
