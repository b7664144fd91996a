"""Finding, without labels, distinct groups of rows that the training batches hold in other shares.

The model is a Gaussian mixture with one covariance, in which each batch has its own shift and its
own shares of the groups. It is fitted by EM, and the number of groups is chosen by BIC.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, stats
from scipy.sparse import csgraph
from scipy.spatial import distance

from manyview.data.matrices import Array, as_dense
from manyview.data.views import MultiViewData, View
from manyview.encoding.batches.effects import BatchCorrection
from manyview.encoding.batches.groups import TINY
from manyview.encoding.batches.space import comparable
from manyview.encoding.pca import principal_axes
from manyview.encoding.summary import Summary

MAX_COLUMNS = 2000  # the most varied of a wide view show its groups
MAX_AXES = 12  # of each view, and of all together
GROUP_COUNTS = 2, 3, 4, 5, 6, 8, 11
ROWS_PER_GROUP = 15  # on average, at the least
PATIENCE = 2  # counts of groups that are tried after the best so far
MAX_STEPS = 60
TOLERANCE = 1e-4  # of the log likelihood of a row
K_MEANS_STEPS = 10
RIDGE = 1e-2  # of the mean variance, so that tied values cannot make a group infinitely tight
PRIOR_ROWS = 0.5  # of each group in each batch

# When two groups are one kind of sample, on which a batch had an effect of its own
APART = 0.35  # the overlap of their shares of the batches, below which they seldom occur together
NEAR = 0.8  # of the usual distance between the groups of two rows of one batch

# What the groups must show, or all the batches are taken to have one mix
DISTINCT = 0.85  # a row's mean membership of its likeliest group; slices of one cloud have less
SIGNIFICANT = 1e-3  # the p of a χ² test of equal shares


@dataclass(frozen=True, eq=False)
class _Fit:
    memberships: Array
    bic: float


def shared_groups(
    data: MultiViewData, corrections: Sequence[BatchCorrection], batches: Array
) -> Array | None:
    """Return (n, K) memberships of groups, or None unless their shares differ between batches.

    Args:
        data: uncorrected rows.
        batches: (n, B) indicators of their batches.
    """
    by_view = [
        _view_coordinates(view, correction, batches)
        for view, correction in zip(data.views, corrections, strict=True)
        if correction.is_corrected.any() and view.present.sum() >= ROWS_PER_GROUP
    ]
    if not by_view:
        return None
    rng = np.random.default_rng(0)
    centred, offsets = (np.hstack(parts) for parts in zip(*by_view, strict=True))
    axes = principal_axes(centred, MAX_AXES, rng)[1]
    rows = centred @ axes
    if not rows.any():
        return None
    # A batch's own mean is the better start for a large shift, and no shift for a very odd mix.
    starts = rows, rows + batches @ offsets @ axes
    best = _expectation_maximisation(rows, batches, np.ones((len(rows), 1)))
    n_worse = 0
    for count in GROUP_COUNTS:
        if count * ROWS_PER_GROUP > len(rows) or n_worse == PATIENCE:
            break
        fits = [_expectation_maximisation(rows, batches, _k_means(x, count)) for x in starts]
        fit = min(fits, key=lambda fit: fit.bic)
        n_worse = 0 if fit.bic < best.bic else n_worse + 1
        best = min(best, fit, key=lambda fit: fit.bic)
    as_one_batch = _expectation_maximisation(rows, np.ones((len(rows), 1)), best.memberships)
    if as_one_batch.bic <= best.bic:
        return None
    memberships = _with_counterparts_joined(best.memberships, rows, batches)
    return memberships if _shares_differ(memberships, batches) else None


def _view_coordinates(
    view: View, correction: BatchCorrection, batches: Array
) -> tuple[Array, Array]:
    """Return (n, r) rows about their batch's mean, and the (B, r) means, on principal axes."""
    columns = np.flatnonzero(correction.is_corrected)
    values = comparable(view.take(view.present), correction, columns)
    most_varied = np.argsort(-Summary.of(values).std, kind="stable")[:MAX_COLUMNS]
    cells = as_dense(values[:, most_varied])
    members = batches[view.present]
    means = members.T @ np.nan_to_num(cells) / (members.T @ np.isfinite(cells)).clip(1)
    centred = np.nan_to_num(cells - members @ means)
    width = centred.shape[1]
    count = min(MAX_AXES, width // 2 + 1)
    axes = principal_axes(centred, count, np.random.default_rng(0), power_steps=3)[1]
    scores = centred @ axes
    # What the axes leave out shows each batch's scale, whatever its mix.
    rest = np.square(centred).sum(axis=1) - np.square(scores).sum(axis=1)
    unit = np.sqrt(np.square(centred).mean()) + TINY
    if rest.mean() > RIDGE * unit**2:
        variance = (members.T @ rest + rest.mean()) / (members.sum(axis=0) + 1)
        scores /= (members @ np.sqrt(variance / rest.mean()))[:, None]
    rows = np.zeros((len(batches), axes.shape[1]))
    rows[view.present] = scores
    return rows / unit, means @ axes / unit


def _k_means(rows: Array, count: int) -> Array:
    """Return (n, count) indicators of a rough partition."""
    from sklearn.cluster import kmeans_plusplus  # slow to import, and prediction does not need it

    centres = kmeans_plusplus(rows, count, random_state=0)[0]
    for _ in range(K_MEANS_STEPS):
        nearest = (rows @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        members = np.eye(count)[nearest]
        centres = members.T @ rows / members.sum(axis=0).clip(1)[:, None]
    return members


def group_offsets(centred: Array, batches: Array, memberships: Array) -> Array:
    """Return the (K, d) means of groups, from rows that are centred within their batches.

    This is the least-squares fit of row = batch + group. The groups are compared only within
    batches, so a difference that no batch shows within itself is put down to the batches.
    """
    counts = batches.T @ memberships
    mixes = counts / counts.sum(axis=1, keepdims=True).clip(TINY)
    normal = np.diag(counts.sum(axis=0) + PRIOR_ROWS) - counts.T @ mixes
    return np.linalg.solve(normal, memberships.T @ centred)


def _expectation_maximisation(rows: Array, batches: Array, memberships: Array) -> _Fit:
    """Fit the mixture to (n, r) rows that are centred within their batches."""
    n_rows, width = rows.shape
    n_batches = batches.shape[1]
    n_groups = memberships.shape[1]
    sizes = batches.sum(axis=0)[:, None]
    ridge = RIDGE * rows.var(axis=0).mean() * np.eye(width)
    log_likelihood = -np.inf
    for _ in range(MAX_STEPS):
        counts = batches.T @ memberships
        centres = group_offsets(rows, batches, memberships)
        aligned = rows + batches @ (counts / sizes @ centres)
        cross = aligned.T @ memberships @ centres
        scatter = aligned.T @ aligned - cross - cross.T + centres.T * counts.sum(axis=0) @ centres
        root = linalg.cholesky(scatter / n_rows + ridge, lower=True)
        whiten = np.linalg.inv(root).T
        points = aligned @ whiten
        means = centres @ whiten
        shares = (counts + PRIOR_ROWS) / (sizes + n_groups * PRIOR_ROWS)
        joint = points @ means.T - np.square(means).sum(axis=1) / 2 + batches @ np.log(shares)
        peak = joint.max(axis=1, keepdims=True)
        density = np.exp(joint - peak)
        total = density.sum(axis=1, keepdims=True)
        memberships = density / total
        before = log_likelihood
        log_likelihood = (peak + np.log(total)).sum() - np.square(points).sum() / 2
        log_likelihood -= n_rows * np.log(np.diag(root)).sum()
        if log_likelihood - before < TOLERANCE * n_rows:
            break
    n_parameters = (n_groups - 1) * (width + n_batches)
    return _Fit(memberships, n_parameters * np.log(n_rows) - 2 * log_likelihood)


def _with_counterparts_joined(memberships: Array, rows: Array, batches: Array) -> Array:
    """Join the groups that lie near each other, but in different batches.

    A batch may affect one kind of sample more than the others, as a stimulus does with cells. That
    kind then makes a group in each batch, and would have no say in the batches' effects.
    """
    counts = batches.T @ memberships
    centres = group_offsets(rows, batches, memberships)
    squares = distance.squareform(distance.pdist(centres, "sqeuclidean"))
    pairs = counts.T @ (counts / counts.sum(axis=1, keepdims=True))
    np.fill_diagonal(pairs, 0)
    usual = (pairs * squares).sum() / (pairs.sum() + TINY)
    spread = counts / (counts.sum(axis=0) + TINY)
    overlap = np.minimum(spread[:, :, None], spread[:, None, :]).sum(axis=0)
    are_counterparts = (overlap < APART) & (squares < NEAR**2 * usual)
    n_joined, joined = csgraph.connected_components(are_counterparts)
    return memberships @ np.eye(n_joined)[joined]


def _shares_differ(memberships: Array, batches: Array) -> bool:
    """Return whether the groups are distinct, and the batches hold them in other shares."""
    if memberships.shape[1] == 1 or memberships.max(axis=1).mean() < DISTINCT:
        return False
    return stats.chi2_contingency(batches.T @ memberships + TINY).pvalue < SIGNIFICANT
