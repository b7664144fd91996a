"""Fitting the head for numbers: which rows are harder to predict than others."""

import numpy as np
import torch
from torch import Tensor

from manyview.arrays import non_negative
from manyview.data.matrices import Array
from manyview.engine.conformal.calibration import calibration_rows
from manyview.engine.constants import (
    MAX_RESIDUAL,
    MAX_SPREAD_LEAF,
    N_SPREAD_TREES,
    SPREAD_LEAF_SHARE,
    SPREAD_PENALTY,
)
from manyview.engine.learners.trees import Trees
from manyview.engine.numbers import SpreadModel
from manyview.fitting.engine import HeldOut
from manyview.fitting.optimise import minimise
from manyview.outcomes.numbers import Numbers


def fit_spread(held_out: HeldOut, rng: np.random.Generator) -> SpreadModel:
    """Fit forests to the sizes of the calibration rows' residuals, and weigh the views' forests."""
    data = held_out.data.take(calibration_rows(len(held_out.data)))
    sizes, subjects = _relative_residuals(held_out), held_out.calibration.subjects
    halves = rng.permutation(subjects.max() + 1)[subjects] % 2
    min_leaf = int(np.clip(SPREAD_LEAF_SHARE * len(sizes), 1, MAX_SPREAD_LEAF))
    forests, estimates = [], np.zeros(data.present.shape, np.float32)
    for v, view in enumerate(data.views):
        features = held_out.ensemble.projections[v].raw(view)
        targets = (sizes - 1)[:, None] * view.present[:, None]
        first, second = (
            Trees.forest(features[rows], targets[rows], N_SPREAD_TREES, min_leaf, rng)
            for rows in (halves == 0, halves == 1)
        )
        by_first, by_second = first.estimate(features)[:, 0], second.estimate(features)[:, 0]
        estimates[:, v] = np.where(halves == 1, by_first, by_second) * view.present
        forests.append((first, second))
    return SpreadModel(tuple(forests), _fit_weights(estimates, sizes), estimates)


def _relative_residuals(held_out: HeldOut) -> Array:
    """Return the size of each calibration row's residual, over the mean of those sizes."""
    fusion, calibration = held_out.fusion, held_out.calibration
    assert isinstance(fusion.outcome, Numbers)
    fused = fusion(calibration.scores, calibration.scores.present.astype(np.float32)).mixture
    mean, deviation = fusion.outcome.moments(fused)
    sizes = np.abs((calibration.y - mean) / deviation).clip(max=MAX_RESIDUAL)
    return sizes / max(sizes.mean(), 1e-12)


def _fit_weights(estimates: Array, sizes: Array) -> Array:
    """Maximise the Laplace likelihood of the residuals."""
    by_view, observed = torch.tensor(estimates), torch.tensor(sizes).float()

    def loss(weights: Tensor, offset: Tensor) -> Tensor:
        log_scale = by_view @ non_negative(weights) + offset
        penalty = SPREAD_PENALTY * weights.square().sum() / len(sizes)
        return (log_scale + observed / log_scale.exp()).mean() + penalty

    best = minimise(loss, weights=torch.zeros(estimates.shape[1]), offset=torch.zeros(()))
    return non_negative(best["weights"]).numpy()
