"""Correcting the location and the scale of each batch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array, Matrix, as_dense, map_rows
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData, View, as_word
from manyview.encoding.constants import (
    FEWEST_FOR_PRIOR,
    MAX_BATCH_ROWS,
    MIN_BATCH,
    SAMPLED_ROWS,
)
from manyview.encoding.fences import fences
from manyview.encoding.summary import Summary, is_mostly_zero
from manyview.messages import InputError, Option, counted, listing, warn


@dataclass(frozen=True, eq=False)
class BatchEffect:
    """A batch's mean and deviation of each feature. Where zeros are kept, the mean is 0."""

    mean: Array
    scale: Array


@dataclass(frozen=True, eq=False)
class BatchCorrection:
    """Corrects one view's features: x ↦ mean + scale · (x - batch mean) / batch scale.

    As in ComBat (Johnson et al., 2007), a batch's offset and log scale are shrunk towards those of
    its other features, as far as chance could explain their spread. No label takes part. A view
    that is mostly zero keeps its zeros: each feature is only multiplied, to match its mean.

    Attributes:
        target: the training rows' mean, and their deviation within batches.
        is_corrected: (d,) not so for categories, dates, words and other features of two values.
        known: the effect of each training batch.
    """

    target: BatchEffect
    is_corrected: Array
    keeps_zeros: bool
    min_rows: int
    known: dict[str, BatchEffect]

    @classmethod
    def fit(cls, view: View, is_measured: Array, batches: Array | None) -> Self:
        keeps_zeros = sparse.issparse(view.values) or is_mostly_zero(view)
        names = [] if batches is None else pd.unique(batches[view.present]).tolist()
        parts = [replace(view, present=view.present & (batches == x)) for x in names] or [view]
        effects, sizes = zip(*(_effect(part, keeps_zeros) for part in parts), strict=True)
        mean = _pooled([effect.mean for effect in effects], sizes)
        if keeps_zeros:
            scale = _pooled([effect.scale for effect in effects], sizes)
        else:
            degrees_of_freedom = [(size - 1).clip(0) for size in sizes]
            scale = _pooled([effect.scale**2 for effect in effects], degrees_of_freedom) ** 0.5
        is_corrected = is_measured & (scale > 0) & ~_is_binary(view)
        correction = cls(BatchEffect(mean, scale), is_corrected, keeps_zeros, MIN_BATCH, {})
        known = {
            name: correction._shrunk(effect, size)
            for name, effect, size in zip(names, effects, sizes, strict=False)
        }
        return replace(correction, known=known)

    def __call__(self, view: View, batches: Array) -> tuple[View, list[str]]:
        """Return the corrected view, and the new batches that were too small to be corrected."""
        names = pd.unique(batches).tolist()
        effects = []
        small = []
        for name in names:
            rows = view.present & (batches == name)
            if name in self.known:
                effects.append(self.known[name])
            elif rows.sum() >= self.min_rows:
                effect, sizes = _effect(replace(view, present=rows), self.keeps_zeros)
                effects.append(self._shrunk(effect, sizes))
            else:
                effects.append(self.target)
                if rows.any():
                    small.append(name)
        ones = np.ones((len(names), view.width))
        scales = np.array([e.scale for e in effects])
        means = np.array([e.mean for e in effects])
        factor = np.divide(self.target.scale, scales, out=ones, where=self.is_corrected)
        offset = (self.target.mean - factor * means) * self.is_corrected
        batch = pd.Index(names).get_indexer(batches)
        values = map_rows(view.values, lambda x, rows: _affine(x, batch[rows], factor, offset))
        return replace(view, values=values), small

    def _shrunk(self, effect: BatchEffect, sizes: Array) -> BatchEffect:
        """Shrink a batch's effect on each feature towards that on its other features."""
        target = self.target
        used = self.is_corrected & (sizes > 0)
        mean = target.mean.copy()
        scale = target.scale.copy()
        n = sizes[used]
        offset = (effect.mean - target.mean)[used] / target.scale[used]
        # One more row of the usual kind keeps the ratio of a constant feature above 0.
        ratio = ((n - 1) * (effect.scale[used] / target.scale[used]) ** 2 + 1) / n
        scale[used] *= np.exp(_towards_prior(np.log(ratio), 2 / (n - 1).clip(1)) / 2)
        if not self.keeps_zeros:
            noise = (scale / target.scale.clip(1e-300))[used] ** 2 / n
            mean[used] += target.scale[used] * _towards_prior(offset, noise)
        return BatchEffect(mean, scale)


def correct(corrections: Sequence[BatchCorrection] | None, data: MultiViewData) -> MultiViewData:
    """Correct the batches of every view.

    It takes all the rows of the input at once, so that a new batch is aligned from all that it has.
    """
    if data.batches is None:
        if corrections and any(correction.known for correction in corrections):
            warn(
                "The model was fitted with batches, and these samples have none, so they are not "
                "corrected. Give theirs with ",
                Option("batches"),
                ".",
            )
        return data
    if corrections is None:
        raise InputError(
            "This model is too old to hold what ", Option("batches"), " needs. Fit it again."
        )
    names = batch_names(data.batches)
    if len(data) >= MIN_BATCH:  # a few samples may well come from as many batches
        known = {name for correction in corrections for name in correction.known}
        refuse_lone_batches(data.batches, known)
    views = []
    too_small: set[str] = set()
    for correction, view in zip(corrections, data.views, strict=True):
        corrected, small_batches = correction(view, names)
        views.append(corrected)
        too_small.update(small_batches)
    if too_small:
        warn(
            f"The new batch {listing(sorted(too_small))} is not corrected in every view: that "
            f"needs {corrections[0].min_rows} of its samples at once.",
            topic="small new batches",
        )
    return replace(data, views=tuple(views))


def refuse_lone_batches(batches: pd.Series, known: Collection[str] = ()) -> None:
    """Fail if most samples are alone in their batch, as when barcodes are given for batches.

    One sample cannot show a batch's effect. The `known` batches had theirs measured in training.
    """
    names = pd.Series(batch_names(batches))
    lone_names = names[~names.duplicated(keep=False) & ~names.isin(known)]
    if len(lone_names) > len(names) / 2:
        raise InputError(
            f"{len(lone_names):,} of {counted(len(names), 'sample')} are alone in their batch "
            f"({listing(lone_names, 3)}), so these look like sample names or barcodes, and no "
            "batch effect can be estimated from them. Give ",
            Option("batches"),
            " a column that many samples share, such as the run, plate or site, or leave it out.",
        )


def batch_names(batches: pd.Series) -> Array:
    """Return (n,) each sample's batch as a word."""
    if batches.hasnans:
        raise InputError(
            f"{counted(batches.isna().sum(), 'sample')} without a batch cannot be corrected: "
            f"{listing(batches.index[batches.isna()])}. Give each sample its batch."
        )
    codes, names = pd.factorize(batches)
    return np.array([as_word(name) for name in names.tolist()], object)[codes]


def _effect(view: View, keeps_zeros: bool) -> tuple[BatchEffect, Array]:
    """Return the effect of the rows that have the view, and (d,) each feature's number of values.

    Wild cells count as lying at the fences.
    """
    view = view.take(subsample(np.flatnonzero(view.present), MAX_BATCH_ROWS))
    if keeps_zeros:
        values = abs(view.values)
        summary = Summary.of(values)
        return BatchEffect(0 * summary.mean, summary.mean), np.asarray((values > 0).sum(0))
    values = fences(view)(view.dense())
    summary = Summary.of(values)
    sizes = np.isfinite(values).sum(axis=0)
    unbiased = np.sqrt(sizes / (sizes - 1).clip(1))
    return BatchEffect(summary.mean, summary.std * summary.varies * unbiased), sizes


def _pooled(values: Sequence[Array], weights: Sequence[Array]) -> Array:
    return np.sum(np.multiply(values, weights), axis=0) / np.sum(weights, axis=0).clip(1)


def _towards_prior(estimates: Array, noise: Array) -> Array:
    """Return the posterior mean, under a normal prior that is fitted to the estimates."""
    if len(estimates) < FEWEST_FOR_PRIOR:
        return estimates
    centre = estimates.mean()
    spread = max(estimates.var(ddof=1) - noise.mean(), 0)
    return centre + (estimates - centre) * spread / (spread + noise)


def _is_binary(view: View) -> Array:
    values = view.take(subsample(np.flatnonzero(view.present), 10 * SAMPLED_ROWS)).values
    return Summary.of(values).is_two_valued


def _affine(values: Matrix, batch: Array, factor: Array, offset: Array) -> Matrix:
    """Return values · factor + offset, where `factor` and `offset` have a row for each batch."""
    if isinstance(values, np.ndarray) or offset.any():
        return as_dense(values) * factor[batch] + offset[batch]
    cells = values.data * factor[batch.repeat(np.diff(values.indptr)), values.indices]
    return sparse.csr_array((cells, values.indices, values.indptr), values.shape)
