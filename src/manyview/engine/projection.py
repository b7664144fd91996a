"""The forms in which base learners see a view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.chain import Chain
from manyview.encoding.pca import principal_axes
from manyview.encoding.recipes import normalised
from manyview.encoding.screening import screen
from manyview.engine.constants import (
    MAX_AXIS_ROWS,
    N_DESCRIPTORS,
    N_PRINCIPAL,
    N_WHITENED,
    SCATTER_FLOOR,
)
from manyview.engine.rows import ByRow


@dataclass(frozen=True)
class Features(ByRow):
    """Some rows of a view, in each form that a learner may read.

    `plain` and `white` are centred, of mean square length 1, and 0 where the view is missing.

    Attributes:
        plain: the kept features, on one scale.
        white: the strongest of them, with the scatter that the outcome leaves evened out.
        raw: the strongest as they are, on the CPU, and with NaN for a gap or a missing view.
        gate: for explaining, how far each of `raw` counts, from 0 to 1; else it has no columns.
    """

    plain: Tensor
    white: Tensor
    raw: Tensor
    gate: Tensor

    @classmethod
    def side_by_side(cls, views: Sequence[Self], shown: Sequence[bool]) -> Self:
        """Join the views into one, in which those that are not `shown` are missing."""

        def joined(blocks: list[Tensor], missing: float) -> Tensor:
            pairs = zip(blocks, shown, strict=True)
            return torch.cat([x if show else torch.full_like(x, missing) for x, show in pairs], 1)

        scale = len(views) ** -0.5  # keeps the mean square length at 1
        return cls(
            plain=joined([view.plain for view in views], 0).mul_(scale),
            white=joined([view.white for view in views], 0).mul_(scale),
            raw=joined([view.raw for view in views], np.nan),
            gate=joined([view.gate for view in views], 0),
        )


@dataclass(frozen=True, eq=False)
class ViewProjection:
    """Screens and normalises a view, and whitens it as regularised discriminant analysis does.

    white = gain · (Σ / floor + I)^(-1/2) · plain, where Σ is the covariance of the features'
    residuals on the targets (Friedman, 1989).

    Attributes:
        columns, strongest: the features that screening kept, as in `Screened`.
        scatter: (d, r) the leading axes of Σ.
        shrink: (r,) the share of each such direction that whitening removes.
        principal_axes: (d, 48 or fewer) of `plain`.
    """

    columns: Array
    strongest: Array
    chain: Chain
    scatter: Tensor
    shrink: Tensor
    gain: float
    principal_axes: Tensor

    @classmethod
    def fit(cls, view: View, targets: Tensor, limit: int | None, rng: np.random.Generator) -> Self:
        """Learn from rows that all have the view, and that come in random order."""
        screened = screen(view, targets.numpy(), limit, rng)
        view = view.take(slice(MAX_AXIS_ROWS)).select(screened.columns)
        chain = normalised(view)
        plain = torch.from_numpy(chain(view)).float()
        targets = targets[:MAX_AXIS_ROWS]
        targets = targets - targets.mean(0)

        strong = plain[:, screened.strongest]
        width = len(screened.strongest)
        residual = strong - targets @ (torch.linalg.pinv(targets, rtol=1e-4) @ strong)
        scatter, variance = _axes(residual, N_WHITENED, rng)
        # Whiten less where there are few rows for the width, and the scatter is poorly known.
        floor = residual.square().mean().item() + 1e-6 / view.width
        base, per_feature = SCATTER_FLOOR
        floor *= base + per_feature * width / len(plain)
        if len(variance) < width:
            floor += variance[-1].item()
        shrink = 1 - (floor / (variance + floor)).sqrt()
        length = _whiten(strong, scatter, shrink).square().sum(1).mean().sqrt().item()
        gain = 1 / max(length, 1e-6)

        principal = leading_axes(plain, min(N_PRINCIPAL, view.width), rng)
        return cls(screened.columns, screened.strongest, chain, scatter, shrink, gain, principal)

    def __call__(self, view: View, like: Tensor) -> Features:
        """Return the view's features, with the type and the device of `like`."""
        plain = torch.from_numpy(self.chain(view.select(self.columns))).to(like)
        return self._features(plain, torch.from_numpy(self.raw(view)), plain[:, :0])

    def gated(self, features: Features, gate: Tensor) -> Features:
        """Shrink each kept feature towards its mean, by an (n, d) gate from 0 to 1."""
        return self._features(gate * features.plain, features.raw, gate[:, self.strongest])

    def describe(self, view: View) -> Array:
        """Return (n, 24 or fewer) the features of a narrow view, or a wide one's components."""
        plain = self.chain(view.select(self.columns))
        axes = self.principal_axes[:, :N_DESCRIPTORS].numpy()
        return (plain if plain.shape[1] <= N_DESCRIPTORS else plain @ axes).astype(np.float32)

    def _features(self, plain: Tensor, raw: Tensor, gate: Tensor) -> Features:
        white = self.gain * _whiten(plain[:, self.strongest], self.scatter, self.shrink)
        return Features(plain, white, raw, gate)

    def raw(self, view: View) -> Array:
        """Return the strongest features as they are, with NaN for a gap."""
        return view.select(self.columns[self.strongest]).dense()

    def components(self, features: Features) -> Tensor:
        """Return (n, 48 or fewer) principal components, by which views are compared."""
        return features.plain @ self.principal_axes.to(features.plain)


def leading_axes(rows: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Return (d, count) axes, padded with zeros, along which the rows have a mean variance of 1."""
    axes, variance = _axes(rows, count, rng)
    return F.pad(axes / variance.mean().clamp_min(1e-9).sqrt(), (0, count - axes.shape[1]))


def _whiten(plain: Tensor, scatter: Tensor, shrink: Tensor) -> Tensor:
    scatter = scatter.to(plain)
    return plain - torch.linalg.multi_dot([plain, scatter * shrink.to(plain), scatter.T])


def _axes(rows: Tensor, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    _, axes, variance = principal_axes(rows.cpu().numpy(), count, rng, power_steps=2)
    return torch.tensor(axes).float(), torch.tensor(variance).float()
