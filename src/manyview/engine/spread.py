"""Which rows are harder to predict than others, for the width of their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from manyview.arrays import non_negative
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.constants import (
    MAX_RESIDUAL,
    MAX_SPREAD_LEAF,
    N_SPREAD_TREES,
    SPREAD_LEAF_SHARE,
    SPREAD_PENALTY,
)
from manyview.engine.learners.trees import Trees
from manyview.engine.optimise import minimise
from manyview.engine.projection import ViewProjection


@dataclass(frozen=True, eq=False)
class SpreadModel:
    """A factor exp(Σ_v π_v w_v d_v) on a row's deviation (Papadopoulos et al., 2008).

    d_v is a forest's estimate, from view v, of the relative size of the out-of-fold residual. Each
    half of the subjects has its own forests, and is scored by the other's, so that calibration sees
    honest estimates. A new row gets the mean of both. The weights w maximise a Laplace likelihood,
    and are near 0 where the noise is the same everywhere.

    Attributes:
        held_out: (m, V) d for the rows of the calibration set.
    """

    forests: tuple[tuple[Trees, Trees], ...]
    weights: Tensor
    held_out: Tensor

    @classmethod
    def fit(
        cls,
        data: MultiViewData,
        residuals: Array,
        subjects: Array,
        projections: Sequence[ViewProjection],
        rng: np.random.Generator,
    ) -> Self:
        sizes = np.abs(residuals).clip(max=MAX_RESIDUAL)
        sizes, halves = (
            sizes / max(sizes.mean(), 1e-12),
            rng.permutation(subjects.max() + 1)[subjects] % 2,
        )
        leaf = int(np.clip(SPREAD_LEAF_SHARE * len(sizes), 1, MAX_SPREAD_LEAF))
        forests, estimates = [], np.zeros(data.present.shape, np.float32)
        for v, (view, projection) in enumerate(zip(data.views, projections, strict=True)):
            raw, targets = projection.raw(view), (sizes - 1)[:, None] * view.present[:, None]
            first, second = (
                Trees.forest(raw[halves == h], targets[halves == h], N_SPREAD_TREES, leaf, rng)
                for h in (0, 1)
            )
            estimates[:, v] = np.where(
                halves, first.estimate(raw)[:, 0], second.estimate(raw)[:, 0]
            )
            forests.append((first, second))
        held_out, observed = torch.tensor(estimates * data.present), torch.tensor(sizes).float()

        def loss(weights: Tensor, offset: Tensor) -> Tensor:
            log_scale = held_out @ non_negative(weights) + offset
            penalty = SPREAD_PENALTY * weights.square().sum() / len(sizes)
            return (log_scale + observed / log_scale.exp()).mean() + penalty

        best = minimise(loss, weights=torch.zeros(len(forests)), offset=torch.zeros(()))
        return cls(tuple(forests), non_negative(best["weights"]), held_out)

    def estimate(self, data: MultiViewData, projections: Sequence[ViewProjection]) -> Tensor:
        """(n, V) d for new rows."""
        raws = (p.raw(view) for p, view in zip(projections, data.views, strict=True))
        each = zip(self.forests, raws, strict=True)
        return torch.tensor(np.hstack([(a.estimate(x) + b.estimate(x)) / 2 for (a, b), x in each]))

    def factor(self, estimates: Tensor, presence: Tensor) -> Tensor:
        return ((presence * estimates) @ self.weights.to(estimates)).exp()
