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
    """n rows. But for `raw`, they are centred, of mean square length 1, and 0 where missing.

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
        """The views as one, in which those that are not `shown` are missing."""

        def joined(field: str, missing: float) -> Tensor:
            each = zip((vars(view)[field] for view in views), shown, strict=True)
            return torch.cat([x if show else torch.full_like(x, missing) for x, show in each], 1)

        plain, white = (joined(field, 0).mul_(len(views) ** -0.5) for field in ("plain", "white"))
        return cls(plain, white, joined("raw", np.nan), joined("gate", 0))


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
        kept = screen(view, targets.numpy(), limit, rng)
        view, targets = view.take(slice(MAX_AXIS_ROWS)), targets[:MAX_AXIS_ROWS]
        chain = normalised(view := view.select(kept.columns))
        plain, targets = torch.from_numpy(chain(view)).float(), targets - targets.mean(0)
        strong, width = plain[:, kept.strongest], len(kept.strongest)
        residual = strong - targets @ (torch.linalg.pinv(targets, rtol=1e-4) @ strong)
        scatter, variance = _axes(residual, N_WHITENED, rng)
        # Whiten less where there are few rows for the width, and the scatter is poorly known.
        floor = residual.square().mean().item() + 1e-6 / view.width
        floor *= SCATTER_FLOOR[0] + SCATTER_FLOOR[1] * width / len(plain)
        floor += variance[-1].item() if len(variance) < width else 0
        shrink = 1 - (floor / (variance + floor)).sqrt()
        gain = 1 / max(_whiten(strong, scatter, shrink).square().sum(1).mean().sqrt().item(), 1e-6)
        principal = leading_axes(plain, min(N_PRINCIPAL, view.width), rng)
        return cls(kept.columns, kept.strongest, chain, scatter, shrink, gain, principal)

    def __call__(self, view: View, like: Tensor) -> Features:
        """Features with the type and the device of `like`."""
        plain = torch.from_numpy(self.chain(view.select(self.columns))).to(like)
        return self._features(plain, torch.from_numpy(self.raw(view)), plain[:, :0])

    def gated(self, features: Features, gate: Tensor) -> Features:
        """With each kept feature moved only so far from its mean as the (n, d) gate is open."""
        return self._features(gate * features.plain, features.raw, gate[:, self.strongest])

    def describe(self, view: View) -> Array:
        """(n, 24 or fewer) the features of a narrow view, or the components of a wide one."""
        plain = self.chain(view.select(self.columns))
        axes = self.principal_axes[:, :N_DESCRIPTORS].numpy()
        return (plain if plain.shape[1] <= N_DESCRIPTORS else plain @ axes).astype(np.float32)

    def _features(self, plain: Tensor, raw: Tensor, gate: Tensor) -> Features:
        white = self.gain * _whiten(plain[:, self.strongest], self.scatter, self.shrink)
        return Features(plain, white, raw, gate)

    def raw(self, view: View) -> Array:
        return view.select(self.columns[self.strongest]).dense()

    def components(self, features: Features) -> Tensor:
        """(n, 48 or fewer) principal components, by which views are compared with each other."""
        return features.plain @ self.principal_axes.to(features.plain)


def leading_axes(rows: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """(d, count) axes, padded with zeros, along which the rows have a mean variance of 1."""
    axes, variance = _axes(rows, count, rng)
    return F.pad(axes / variance.mean().clamp_min(1e-9).sqrt(), (0, count - axes.shape[1]))


def _whiten(plain: Tensor, scatter: Tensor, shrink: Tensor) -> Tensor:
    scatter = scatter.to(plain)
    return plain - torch.linalg.multi_dot([plain, scatter * shrink.to(plain), scatter.T])


def _axes(rows: Tensor, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    _, axes, variance = principal_axes(rows.cpu().numpy(), count, rng, power_steps=2)
    return torch.tensor(axes).float(), torch.tensor(variance).float()
