"""What a model keeps of its training rows, to tell a later batch's shift from its mix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.subjects import rows_per_subject
from manyview.data.views import MultiViewData, View
from manyview.encoding.batches.effects import BatchCorrection
from manyview.encoding.batches.groups import GroupMoments, ViewGroups
from manyview.encoding.batches.names import batch_names
from manyview.encoding.batches.space import RIDGE, ViewSpace, comparable
from manyview.encoding.constants import GROUP_SIZE

MAX_ROWS = 2000  # place a group's mean well enough, and bound the time and the memory
MAX_GROUPS = 30  # the largest; the others are pooled as one more
MAX_HALVINGS = 3  # give a group 8 components, which follow a skewed or a split one well enough
COMPONENT_ROWS = 4 * GROUP_SIZE  # the fewest in a part of a group
LEAST_VARIANCE = 0.8  # of a corrected feature, which is 1 but for chance
KEPT_APART = 0.8  # of a component's distance from its group: the rest smooths the mixture


@dataclass(frozen=True, eq=False)
class Mixture:
    """The corrected training rows as a mixture of K groups, such as classes or clusters.

    On the q discriminants of all the views, each group is a mixture of Gaussian components with one
    covariance. No mean is of fewer than 5 rows.

    Attributes:
        shares: (K,) of the groups.
        is_graded: whether the groups are cut from a continuous outcome, from low to high.
        groups, spaces: for each view; None for one that has nothing to correct.
        owners, weights: (G,) each component's group, and its share of that.
        centres: (G, q) the components' means.
        covariance: (q, q) within a component.
        size: the number of independent rows that it was fitted on.
        batch_sizes: that of each training batch.
        per_subject: how many rows a subject had, on average.
    """

    shares: Array
    is_graded: bool
    groups: Sequence[ViewGroups | None]
    spaces: Sequence[ViewSpace | None]
    owners: Array
    weights: Array
    centres: Array
    covariance: Array
    size: float
    batch_sizes: dict[str, float]
    per_subject: float

    @classmethod
    def fit(
        cls,
        data: MultiViewData,
        corrections: Sequence[BatchCorrection],
        strata: Array,
        is_graded: bool,
    ) -> Self:
        """Describe corrected training rows, by the (n,) numbers of their groups."""
        rows = subsample(len(data), MAX_ROWS)
        members = _largest_groups(strata[rows])
        is_grouped = members.any(axis=1)
        rows = rows[is_grouped]
        members = members[is_grouped]
        groups: list[ViewGroups | None] = []
        spaces: list[ViewSpace | None] = []
        residuals = [np.zeros((len(rows), 0))]
        for view, correction in zip(data.views, corrections, strict=True):
            has_view = view.present[rows]
            if not correction.is_corrected.any() or has_view.sum() < GROUP_SIZE:
                groups.append(None)
                spaces.append(None)
                continue
            view_groups, space, measured = _fit_view(
                view.take(rows[has_view]), correction, members[has_view]
            )
            groups.append(view_groups)
            spaces.append(space)
            residuals.append(np.full((len(rows), measured.shape[1]), np.nan))
            residuals[-1][has_view] = measured
        joint = np.hstack(residuals)
        depths = range(1 if is_graded else MAX_HALVINGS + 1)
        splits = [_Components.of(joint, members, halvings) for halvings in depths]
        components = min(splits, key=lambda split: split.aic)
        group_centres = _group_centres(spaces, members.shape[1])
        per_subject = rows_per_subject(data)
        return cls(
            shares=members.mean(axis=0),
            is_graded=is_graded,
            groups=groups,
            spaces=spaces,
            owners=components.owners,
            weights=components.weights,
            centres=group_centres[components.owners] + components.departures,
            covariance=components.covariance,
            size=len(rows) / per_subject,
            batch_sizes=_batch_sizes(data, per_subject),
            per_subject=per_subject,
        )

    @property
    def group_centres(self) -> Array:
        """(K, q) the groups' means."""
        return _group_centres(self.spaces, len(self.shares))

    @property
    def group_covariance(self) -> Array:
        """(q, q) the covariance within a group."""
        departures = self.centres - self.group_centres[self.owners]
        return self.covariance + departures.T * self.weights * self.shares[self.owners] @ departures


def _largest_groups(strata: Array) -> Array:
    """Return (n, K) indicators of the largest strata, in order, and then of all the others.

    Those others are in no group if they are too few for a mean.
    """
    sizes = np.bincount(strata)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_GROUPS])
    members = strata[:, None] == largest[sizes[largest] >= GROUP_SIZE]
    is_other = ~members.any(axis=1)
    if is_other.sum() >= GROUP_SIZE or is_other.all():
        members = np.column_stack([members, is_other])
    return members.astype(float)


def _fit_view(
    view: View, correction: BatchCorrection, members: Array
) -> tuple[ViewGroups, ViewSpace, Array]:
    """Return a view's groups, its space, and the rows' residuals there."""
    columns = np.flatnonzero(correction.is_corrected)
    values = comparable(view, correction, columns)
    moments = GroupMoments.of(values, members)
    offsets, variances = np.zeros((2, members.shape[1], view.width), np.float32)
    if correction.keeps_zeros:
        of_counts = GroupMoments.of(abs(view.select(columns).values), members)
        offsets[:, columns] = of_counts.offsets / correction.target.scale[columns]
    else:
        offsets[:, columns] = moments.offsets
        variances[:, columns] = moments.variances
    least = 0.0 if correction.keeps_zeros else LEAST_VARIANCE
    space, residuals = ViewSpace.fit(values, columns, members, moments, least)
    return ViewGroups(offsets, variances), space, residuals


def _group_centres(spaces: Sequence[ViewSpace | None], n_groups: int) -> Array:
    by_view = [space.offsets @ space.discriminants for space in spaces if space is not None]
    return np.hstack([np.zeros((n_groups, 0)), *by_view])


@dataclass(frozen=True, eq=False)
class _Components:
    """One way to split the groups. The fields are those of a `Mixture`, but for two.

    Attributes:
        departures: (G, q) of the components' means from their groups'.
        aic: Akaike's criterion. Needless components would pass chance off as a group's shape.
    """

    owners: Array
    weights: Array
    departures: Array
    covariance: Array
    aic: float

    @classmethod
    def of(cls, residuals: Array, members: Array, halvings: int) -> Self:
        """Split each group by its rows' (n, q) residuals, which may have gaps."""
        is_measured = np.isfinite(residuals).astype(float)
        filled = np.nan_to_num(residuals)
        by_group = [_halved(filled[is_member > 0], halvings) for is_member in members.T]
        parts = [part for of_group in by_group for part in of_group]
        owners = np.repeat(np.arange(len(by_group)), [len(of_group) for of_group in by_group])
        sizes = np.array([len(part) for part in parts])
        weights = sizes / members.sum(axis=0)[owners]
        departures = KEPT_APART * np.array([part.mean(axis=0) for part in parts])
        within_groups = filled.T @ filled / (is_measured.T @ is_measured).clip(1)
        variance, axes = np.linalg.eigh(
            within_groups - departures.T * sizes @ departures / len(filled)
        )
        variance = variance.clip(RIDGE)

        points = filled @ axes / np.sqrt(variance)
        means = departures @ axes / np.sqrt(variance)
        joint = points @ means.T - np.square(means).sum(axis=1) / 2 + np.log(weights)
        by_components = np.logaddexp.reduce(np.where(members[:, owners], joint, -np.inf), axis=1)
        deviance = np.square(points).sum() + len(points) * np.log(variance).sum()
        aic = deviance - 2 * by_components.sum() + 2 * (departures.size + len(parts))
        return cls(owners, weights, departures, axes * variance @ axes.T, aic)


def _halved(rows: Array, halvings: int) -> list[Array]:
    """Cut the rows at their mean on their principal axis, and each part again."""
    if not halvings or len(rows) < 2 * COMPONENT_ROWS or not rows.shape[1]:
        return [rows]
    centred = rows - rows.mean(axis=0)
    is_above = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    if min(is_above.sum(), (~is_above).sum()) < GROUP_SIZE:
        return [rows]
    return _halved(rows[is_above], halvings - 1) + _halved(rows[~is_above], halvings - 1)


def _batch_sizes(data: MultiViewData, per_subject: float) -> dict[str, float]:
    """Return the number of independent rows in each batch, by its name."""
    if data.batches is None:
        return {}
    names, sizes = np.unique(batch_names(data.batches), return_counts=True)
    return dict(zip(names.tolist(), (sizes / per_subject).clip(1).tolist(), strict=True))
