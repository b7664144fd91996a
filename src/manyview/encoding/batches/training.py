"""Correcting the batches of the training rows. No label takes part, so none can leak."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData, View
from manyview.encoding.batches.effects import BatchCorrection, BatchEffect, Observed
from manyview.encoding.batches.groups import LEAST_RATIO, TINY, moved
from manyview.encoding.batches.names import batch_names
from manyview.encoding.batches.shared_groups import group_offsets, shared_groups
from manyview.encoding.batches.space import column_means, comparable
from manyview.encoding.constants import MIN_BATCH
from manyview.encoding.steps import Impute
from manyview.messages import listing, notify

MAX_ROWS = 4000  # show the groups, and bound the time and the memory,
LEAST_SAMPLED = 50  # but each batch gives so many rows, if it has them
SCALING_STEPS = 30  # of proportional fitting, after which the factors hardly change

# What all the rows would show without batch effects, and each batch that has a mix of its own
Expected: TypeAlias = tuple[BatchEffect, dict[str, BatchEffect]]


def correct_training(
    data: MultiViewData, is_measured: Sequence[Array]
) -> tuple[list[BatchCorrection], MultiViewData]:
    """Return each view's correction, and the corrected rows.

    The corrections are fitted also without batches, so that a later batch can be aligned.

    If the rows form distinct groups, as cell types do, batches are compared within those. If not,
    all the batches get one mean, and a real difference between them is erased.

    Args:
        is_measured: for each view, (d,) which features may be corrected.
    """
    names = None if data.batches is None else batch_names(data.batches)
    pooled = [
        BatchCorrection.pooling(view, measured, names)
        for view, measured in zip(data.views, is_measured, strict=True)
    ]
    corrections = [correction for correction, _ in pooled]
    if names is None:
        return corrections, data
    _tell_of_lone_samples(names)
    mixed = _with_own_mixes(data, corrections, names)
    fitted = [
        _with_known_effects(correction, observed, *of_view)
        for (correction, observed), of_view in zip(pooled, mixed, strict=True)
    ]
    views = [fit(view, names, fit.known) for fit, view in zip(fitted, data.views, strict=True)]
    return fitted, replace(data, views=tuple(views))


def _tell_of_lone_samples(names: Array) -> None:
    batches, sizes = np.unique(names, return_counts=True)
    if (sizes == 1).any():
        notify(
            f"The features of batch {listing(batches[sizes == 1], 3)} are not corrected: a batch "
            "of one sample cannot show a batch effect."
        )


def _with_known_effects(
    correction: BatchCorrection,
    observed: Mapping[str, Observed],
    target: BatchEffect,
    expected: Mapping[str, BatchEffect],
) -> BatchCorrection:
    correction = replace(correction, target=target)
    known = {
        name: correction.effect(shown, expected.get(name, target))
        for name, shown in observed.items()
    }
    return replace(correction, known=known)


def _with_own_mixes(
    data: MultiViewData, corrections: Sequence[BatchCorrection], names: Array
) -> list[Expected]:
    """Return what is expected of each view, given each batch's mix of groups."""
    one_mix: list[Expected] = [(correction.target, {}) for correction in corrections]
    sizes = pd.Series(names).value_counts(sort=False)
    large = sizes.index[sizes >= MIN_BATCH].to_numpy()
    if len(large) < 2:
        return one_mix
    per_batch = max(MAX_ROWS // len(large), LEAST_SAMPLED)
    large = large[subsample(len(large), MAX_ROWS // LEAST_SAMPLED)]
    rows = np.concatenate([subsample(np.flatnonzero(names == name), per_batch) for name in large])
    sample = data.take(rows)
    batches = (names[rows, None] == large).astype(float)
    memberships = shared_groups(sample, corrections, batches)
    if memberships is None:
        return one_mix
    mixed: list[Expected] = []
    for view, correction in zip(sample.views, corrections, strict=True):
        if not correction.is_corrected.any() or view.present.sum() < MIN_BATCH:
            mixed.append((correction.target, {}))
            continue
        fit = _by_factors if correction.keeps_zeros else _by_offsets
        has_view = view.present
        target, by_batch = fit(
            view.take(has_view), correction, batches[has_view], memberships[has_view]
        )
        mixed.append((target, dict(zip(large.tolist(), by_batch, strict=True))))
    return mixed


def _by_offsets(
    view: View, correction: BatchCorrection, batches: Array, memberships: Array
) -> tuple[BatchEffect, list[BatchEffect]]:
    """Return what all the rows and each batch would show, where row = batch + group."""
    columns = np.flatnonzero(correction.is_corrected)
    centred = np.zeros((len(batches), view.width))
    for is_member in batches.T[batches.any(axis=0)] > 0:
        values = comparable(view.take(is_member), correction, columns)
        centred[np.ix_(is_member, columns)] = np.nan_to_num(values - column_means(values))
    shares = memberships.mean(axis=0)
    offsets = group_offsets(centred, batches, memberships)
    offsets -= shares @ offsets
    mixes = batches.T @ memberships / batches.sum(axis=0).clip(1)[:, None]
    between = mixes @ offsets**2 - (mixes @ offsets) ** 2  # (B, d)
    within = (1 - batches.mean(axis=0) @ between).clip(LEAST_RATIO)
    target = moved(correction, np.zeros(view.width), within + shares @ offsets**2)
    by_batch = zip(mixes @ offsets, within + between, strict=True)
    return target, [moved(correction, offset, variance) for offset, variance in by_batch]


def _by_factors(
    view: View, correction: BatchCorrection, batches: Array, memberships: Array
) -> tuple[BatchEffect, list[BatchEffect]]:
    """Return what all the rows and each batch would show, where row = batch · group."""
    values = abs(Impute(np.zeros(view.width))(view.values))
    counts = batches.T @ memberships
    batch_sums = batches.T @ values
    usual = batch_sums.sum(axis=0) / len(batches) + TINY
    group_sums = memberships.T @ values + usual  # one more usual row keeps each mean above 0
    means = np.tile(usual, (memberships.shape[1], 1))
    for _ in range(SCALING_STEPS):
        factors = batch_sums / (counts @ means + TINY)
        means = group_sums / (counts.T @ factors + 1)
    mixes = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ratios = mixes @ means / (memberships.mean(axis=0) @ means)
    return correction.target, [moved(correction, ratio - 1, np.ones(1)) for ratio in ratios]
