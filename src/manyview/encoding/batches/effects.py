"""A batch's effect on the location and the scale of one view's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array, Matrix, as_dense, map_rows
from manyview.data.sampling import subsample
from manyview.data.views import View
from manyview.encoding.constants import FEWEST_FOR_PRIOR, MAX_BATCH_ROWS, MIN_BATCH, SAMPLED_ROWS
from manyview.encoding.fences import fences
from manyview.encoding.summary import Summary, is_mostly_zero, sample_rows


@dataclass(frozen=True, eq=False)
class BatchEffect:
    """A batch's mean and deviation of each feature.

    Where zeros are kept, the mean is 0, and the scale is the mean absolute value.
    """

    mean: Array
    scale: Array


@dataclass(frozen=True, eq=False)
class Observed:
    """What a batch's rows show, which its effect and its mix of samples make together.

    Attributes:
        sizes: (d,) each feature's number of values; or of those other than 0, where zeros are kept.
    """

    mean: Array
    scale: Array
    sizes: Array

    @classmethod
    def of(cls, view: View, rows: Array, keeps_zeros: bool) -> Self:
        """Measure those of the masked rows that have the view. Wild cells lie at the fences."""
        view = view.take(subsample(np.flatnonzero(view.present & rows), MAX_BATCH_ROWS))
        if keeps_zeros:
            values = abs(view.values)
            summary = Summary.of(values)
            return cls(np.zeros_like(summary.mean), summary.mean, np.asarray((values > 0).sum(0)))
        values = fences(view)(view.dense())
        summary = Summary.of(values)
        sizes = np.isfinite(values).sum(axis=0)
        unbiased = np.sqrt(sizes / (sizes - 1).clip(1))
        return cls(summary.mean, summary.std * summary.varies * unbiased, sizes)


@dataclass(frozen=True, eq=False)
class BatchCorrection:
    """Corrects one view's features: x ↦ mean + scale · (x - batch mean) / batch scale.

    As in ComBat (Johnson et al., 2007), a batch's offset and log scale are shrunk towards those of
    its other features, as far as chance could explain their spread. A view that is mostly zero
    keeps its zeros: each feature is only multiplied, to match its mean.

    Attributes:
        target: the training rows' mean, and their deviation without the batches' effects.
        is_corrected: (d,) not so for categories, dates, words and other features of two values.
        known: the effect of each training batch.
    """

    target: BatchEffect
    is_corrected: Array
    keeps_zeros: bool
    min_rows: int
    known: dict[str, BatchEffect]

    @classmethod
    def pooling(
        cls, view: View, is_measured: Array, batches: Array | None
    ) -> tuple[Self, dict[str, Observed]]:
        """Return a correction that knows no batch's effect yet, and what each batch shows."""
        keeps_zeros = sparse.issparse(view.values) or is_mostly_zero(view)
        names = [] if batches is None else pd.unique(batches[view.present]).tolist()
        if not is_measured.any():
            idle = Observed(*np.zeros((3, view.width)))
            effect = BatchEffect(idle.mean, idle.scale)
            return cls(effect, is_measured, keeps_zeros, MIN_BATCH, {}), dict.fromkeys(names, idle)
        observed = {name: Observed.of(view, batches == name, keeps_zeros) for name in names}
        parts = list(observed.values()) or [Observed.of(view, view.present, keeps_zeros)]
        sizes = [part.sizes for part in parts]
        mean = _pooled([part.mean for part in parts], sizes)
        if keeps_zeros:
            scale = _pooled([part.scale for part in parts], sizes)
        else:
            degrees_of_freedom = [(size - 1).clip(0) for size in sizes]
            scale = _pooled([part.scale**2 for part in parts], degrees_of_freedom) ** 0.5
        is_corrected = is_measured & (scale > 0) & ~_is_two_valued(view)
        return cls(BatchEffect(mean, scale), is_corrected, keeps_zeros, MIN_BATCH, {}), observed

    def __call__(self, view: View, batches: Array, effects: Mapping[str, BatchEffect]) -> View:
        """Take each batch's effect out of its rows. A batch that is not listed stays as it is."""
        if not self.is_corrected.any():
            return view
        batch, names = pd.factorize(batches)
        listed = [effects.get(name, self.target) for name in names]
        scales = np.array([effect.scale for effect in listed])
        means = np.array([effect.mean for effect in listed])
        ones = np.ones((len(names), view.width))
        factor = np.divide(self.target.scale, scales, out=ones, where=self.is_corrected)
        offset = (self.target.mean - factor * means) * self.is_corrected
        values = map_rows(view.values, lambda x, rows: _affine(x, batch[rows], factor, offset))
        return replace(view, values=values)

    def effect(self, observed: Observed, expected: BatchEffect) -> BatchEffect:
        """Return the mean and scale that a batch would show if it had the training rows' mix.

        A batch of one sample gets no effect. All that sets that sample apart would be taken for
        one, and the correction would turn it into the average sample.

        Args:
            observed: what it shows.
            expected: what rows of its own mix would show without a batch effect.
        """
        if observed.sizes.max() <= 1:
            return self.target
        used = self.is_corrected & (observed.sizes > 0)
        n = observed.sizes[used]
        unit = expected.scale[used]
        # One more row of the usual kind keeps the ratio of a constant feature above 0.
        variance_ratio = ((n - 1) * (observed.scale[used] / unit) ** 2 + 1) / n
        stretch = np.exp(_towards_prior(np.log(variance_ratio), 2 / (n - 1).clip(1)) / 2)
        mean = self.target.mean.copy()
        scale = self.target.scale.copy()
        scale[used] *= stretch
        if not self.keeps_zeros:
            by_mix = stretch * (expected.mean - self.target.mean)[used]
            offset = (observed.mean - self.target.mean)[used] - by_mix
            mean[used] += unit * _towards_prior(offset / unit, stretch**2 / n)
        return BatchEffect(mean, scale)


def _pooled(values: Sequence[Array], weights: Sequence[Array]) -> Array:
    return np.sum(np.multiply(values, weights), axis=0) / np.sum(weights, axis=0).clip(1)


def _towards_prior(estimates: Array, noise: Array) -> Array:
    """Return the posterior mean, under a normal prior that is fitted to the estimates."""
    if len(estimates) < FEWEST_FOR_PRIOR:
        return estimates
    centre = estimates.mean()
    spread = max(estimates.var(ddof=1) - noise.mean(), 0)
    return centre + (estimates - centre) * spread / (spread + noise)


def _is_two_valued(view: View) -> Array:
    values = sample_rows(view, 10 * SAMPLED_ROWS).values
    return Summary.of(values).is_two_valued


def _affine(values: Matrix, batch: Array, factor: Array, offset: Array) -> Matrix:
    """Return values · factor + offset, where `factor` and `offset` have a row for each batch."""
    if isinstance(values, np.ndarray) or offset.any():
        return as_dense(values) * factor[batch] + offset[batch]
    cells = values.data * factor[batch.repeat(np.diff(values.indptr)), values.indices]
    return sparse.csr_array((cells, values.indices, values.indptr), values.shape)
