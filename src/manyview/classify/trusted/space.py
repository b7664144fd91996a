"""The coordinates in which one view's witnesses see it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.classify.trusted.screening import screen
from manyview.parts import part
from manyview.views.balance import is_counts
from manyview.views.data import Array, View
from manyview.views.projection import principal_axes
from manyview.views.scaling import Summary

N_WHITENED = 96  # directions of within-class scatter that are shrunk
N_COMPACT = 64
N_PRINCIPAL = 48
SKEWED = 0.2
MAX_AXIS_ROWS = 2000


@dataclass(frozen=True)
class Coordinates:
    """n rows of one view, centred.

    Attributes:
        plain: (n, d) the kept features, on one scale, at a mean square length of 1.
        white: (n, d) the same with the scatter within classes evened out, at that length too.
        compact: (n, 64) the leading components of `white`, for a network.
        principal: (n, 48) the leading components of `plain`, which owe nothing to the labels.
    """

    plain: Tensor
    white: Tensor
    compact: Tensor
    principal: Tensor


@part
class Standardiser:
    """Clips wild values, evens out skewed features by a square root, and centres and scales.

    Counts are rooted, and their rows are put at unit length in place of scaling each feature.
    """

    fill: Tensor
    low: Tensor
    span: Tensor
    rooted: Tensor
    counts: bool
    mean: Tensor
    factor: Tensor

    @classmethod
    def fit(cls, view: View) -> Self:
        summary = Summary.of(view)
        counts = is_counts(view, summary)
        fill, low = torch.tensor(summary.mean), torch.tensor(summary.low)
        span = torch.tensor((summary.high - summary.low) * summary.varies)
        values = torch.from_numpy(view.dense())
        skew = ((values - fill) / torch.tensor(summary.std)).pow(3).nanmean(0)
        rooted, ones = (skew > SKEWED) | counts, torch.ones_like(fill)
        shaped = cls(fill, low, span, rooted, counts, 0 * ones, ones)(values)
        std = shaped.std(0, correction=0)
        factor = ones if counts else 1 / (std + 0.1 * std.mean()).clamp_min(1e-12)
        factor = factor / (factor * std).norm().clamp_min(1e-6)
        return cls(fill, low, span, rooted, counts, shaped.mean(0), factor)

    def __call__(self, values: Tensor) -> Tensor:
        fill, low, span = self.fill.to(values), self.low.to(values), self.span.to(values)
        above = (values.where(~values.isnan(), fill) - low).clamp(-span, 2 * span)
        if self.counts:
            shaped = F.normalize(above.clamp_min(0).sqrt())
        else:
            share = above / span.where(span > 0, 1)
            shaped = share.where(~self.rooted.to(values.device), share.clamp_min(0).sqrt())
        return (shaped - self.mean.to(values)) * self.factor.to(values)


@part
class Space:
    """Attributes:
    columns: the features that screening kept.
    scatter: (d, r) the main directions of scatter within classes.
    shrink: (r,) the share of each such direction that whitening removes.
    gain: brings `white` back to a mean square length of 1.
    within: the variance within classes that is then left in a direction.
    """

    columns: Array
    standardise: Standardiser
    scatter: Tensor
    shrink: Tensor
    gain: float
    within: float
    compact_axes: Tensor
    principal_axes: Tensor

    @classmethod
    def fit(cls, view: View, labels: Array, limit: int | None, rng: np.random.Generator) -> Self:
        """Learn from rows that all have the view, and that come in random order."""
        columns = screen(view, labels, limit)
        view, labels = view.take(slice(MAX_AXIS_ROWS)).select(columns), labels[:MAX_AXIS_ROWS]
        standardise = Standardiser.fit(view)
        plain = standardise(torch.from_numpy(view.dense())).float()
        members = F.one_hot(torch.tensor(labels)).float()
        residual = plain - members @ class_means(plain, members)
        scatter, variance = _axes(residual, N_WHITENED, rng)
        # Whiten less where there are few rows for the width, and the scatter is poorly known.
        average = residual.square().mean().item() + 1e-6 / plain.shape[1]
        floor = average * (0.1 + 3 * plain.shape[1] / len(plain))
        floor += variance[-1].item() if len(variance) < plain.shape[1] else 0
        shrink = 1 - (floor / (variance + floor)).sqrt()
        white = plain - (plain @ scatter * shrink) @ scatter.T
        gain = 1 / max(white.square().sum(1).mean().sqrt().item(), 1e-6)
        compact = _leading(gain * white, N_COMPACT, rng)
        principal = _leading(plain, N_PRINCIPAL, rng)
        return cls(columns, standardise, scatter, shrink, gain, floor * gain**2, compact, principal)

    def __call__(self, view: View, like: Tensor) -> Coordinates:
        """Coordinates with the type and the device of `like`."""
        values = torch.from_numpy(view.select(self.columns).dense()).to(like.device)
        plain, scatter = self.standardise(values).to(like), self.scatter.to(like)
        white = self.gain * (plain - (plain @ scatter * self.shrink.to(like)) @ scatter.T)
        compact = white @ self.compact_axes.to(like)
        return Coordinates(plain, white, compact, plain @ self.principal_axes.to(like))


def class_means(rows: Tensor, members: Tensor) -> Tensor:
    """(K, d) means of (n, d) rows, from (n, K) indicators. An empty class lies at the origin."""
    return members.T @ rows / members.sum(0).clamp_min(1)[:, None]


def _axes(rows: Tensor, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    _, axes, variance = principal_axes(rows.numpy(), count, rng, power_steps=2)
    return torch.tensor(axes).float(), torch.tensor(variance).float()


def _leading(rows: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """(d, count) axes, padded with zeros, along which the rows have a mean variance of 1."""
    axes, variance = _axes(rows, count, rng)
    return F.pad(axes / variance.mean().clamp_min(1e-9).sqrt(), (0, count - axes.shape[1]))
