"""Fitting the head for numbers: which rows are harder to predict, and to which side."""

from dataclasses import dataclass, replace
from typing import Self

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, column
from manyview.data.matrices import Array
from manyview.engine.conformal.calibration import Calibration
from manyview.engine.fusion import ViewFusion
from manyview.engine.learners.base import BaseLearner
from manyview.engine.numbers import SpreadModel, in_own_factors
from manyview.fitting.engine import HeldOut
from manyview.fitting.learners.tree_losses import SquaredError
from manyview.fitting.learners.trees import Grower
from manyview.fitting.optimise import minimise
from manyview.outcomes.numbers import Numbers

TAIL = 0.05  # the quantile that each side is fitted to. Calibration scales them to any coverage
FEWEST_SUBJECTS = 80  # fewer have just a few in the tails, to which a fit would cost coverage
SUBJECTS_A_KNOT, MAX_KNOTS = 150, 6  # so that each knot sees some in either tail
OUTER_KNOTS = 0.02, 0.98  # as quantiles of the rows' means
MAX_RESIDUAL = 4.0  # times the mean, so that one outlier does not mark its neighbours as hard
N_ROUNDS = 25
LEAF_SHARE, MIN_LEAF, MAX_LEAF = 0.06, 5, 50  # a residual's size is noisy, and needs many rows
TREES = {"learning_rate": 0.15, "num_leaves": 4, "feature_fraction": 0.7, "num_threads": 1}
LEAST_RESIDUAL = 1e-3  # deviations: where a side has no residuals, its bound stops here
SOFTNESS = 0.05  # of the bound: rounds off the corner of the quantile loss, for L-BFGS
# In nats: some tens of rows must show that a view tells the spread, or that a side differs.
VIEW_PENALTY, SIDE_PENALTY = 1.0, 1.0


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of the calibration's m rows.

    Attributes:
        mean: (m,) what was predicted.
        residuals: (m,) in the predicted deviations.
        presence, weights: (m, V) the views that each row has, and (m,) how much it counts.
    """

    mean: Array
    residuals: Array
    presence: Array
    weights: Array

    @classmethod
    def of(cls, fusion: ViewFusion, calibration: Calibration) -> Self:
        assert isinstance(fusion.outcome, Numbers)
        presence = calibration.scores.present.astype(float)
        mean, deviation = fusion.outcome.moments(fusion(calibration.scores, presence).mixture)
        residuals = (calibration.y.clip(*fusion.outcome.limits) - mean) / deviation
        return cls(mean, residuals, presence, calibration.row_weights)


def fit_sides(fusion: ViewFusion, calibration: Calibration) -> SpreadModel:
    """Fit the factors below and above, as functions of the mean alone."""
    errors = Errors.of(fusion, calibration)
    n_knots = int(np.clip(calibration.n_subjects // SUBJECTS_A_KNOT, 1, MAX_KNOTS))
    knots = np.unique(np.quantile(errors.mean, np.linspace(*OUTER_KNOTS, n_knots)))
    no_estimates = np.zeros(errors.presence.shape, np.float32)
    no_trees = ((),) * errors.presence.shape[1]
    spread = SpreadModel(no_trees, no_estimates[0], no_estimates, knots, np.zeros((len(knots), 2)))
    if calibration.n_subjects < FEWEST_SUBJECTS:
        return spread
    return _fit_factors(spread, errors)


def fit_spread(held_out: HeldOut, rng: np.random.Generator) -> SpreadModel:
    """Fit the two sides, then trees to the residuals that those leave, and then both together."""
    spread = fit_sides(held_out.fusion, held_out.calibration)
    if held_out.calibration.n_subjects < FEWEST_SUBJECTS:
        return spread
    errors = Errors.of(held_out.fusion, held_out.calibration)
    factors = spread.factors(errors.mean, spread.held_out, errors.presence)
    sizes = in_own_factors(errors.residuals, factors)
    sizes = (sizes / max(sizes.mean(), 1e-12)).clip(max=MAX_RESIDUAL)
    trees, estimates = _fit_trees(held_out, sizes - sizes.mean(), rng)
    spread = _fit_factors(replace(spread, held_out=estimates), errors)
    used = (halves if weight else () for halves, weight in zip(trees, spread.weights, strict=True))
    return replace(spread, trees=tuple(used))


def _fit_trees(
    held_out: HeldOut, sizes: Array, rng: np.random.Generator
) -> tuple[list[tuple[BaseLearner, ...]], Array]:
    """Return each view's trees for the two halves of the subjects, and (m, V) their estimates."""
    calibration = held_out.calibration
    assert calibration.positions is not None
    data = held_out.data.take(calibration.positions)
    weights = calibration.row_weights
    is_first = rng.permutation(calibration.n_subjects)[calibration.subjects] % 2 == 0
    min_leaf = int(np.clip(LEAF_SHARE * len(sizes), MIN_LEAF, MAX_LEAF))

    def grown(x: Array, rows: Array) -> BaseLearner | None:
        if rows.sum() < 2 * min_leaf:
            return None
        parameters = TREES | {"min_data_in_leaf": min_leaf, "seed": int(rng.integers(2**30))}
        grower = Grower.start(x[rows], SquaredError(sizes[rows], weights[rows]), parameters, [])
        return None if grower is None else grower.grown(N_ROUNDS)

    by_view: list[tuple[BaseLearner, ...]] = []
    estimates = np.zeros(data.present.shape, np.float32)
    for v, view in enumerate(data.views):
        x = held_out.ensemble.projections[v].raw(view)
        first = grown(x, view.present & is_first)
        second = grown(x, view.present & ~is_first)
        if first is None or second is None:
            by_view.append(())
            continue
        by_view.append((first, second))
        by_other = np.where(is_first[:, None], second(x).values, first(x).values)
        estimates[:, v] = by_other[:, 0] * view.present
    return by_view, estimates


def _fit_factors(start: SpreadModel, errors: Errors) -> SpreadModel:
    """Make the factors the residuals' quantiles in either tail."""
    residuals = errors.residuals

    def loss(weights: Values, sides: Values) -> Values:
        trial = replace(start, weights=weights, sides=sides)
        log_factors = trial.log_factors(errors.mean, start.held_out, errors.presence)
        misfit = _quantile_loss(-residuals, column(log_factors, 0))
        misfit = misfit + _quantile_loss(residuals, column(log_factors, 1))
        penalty = VIEW_PENALTY * anp.sum(anp.square(weights))
        penalty += SIDE_PENALTY * anp.sum(anp.square(sides - anp.mean(sides)))
        return (anp.dot(errors.weights, misfit) + penalty) / len(residuals)

    return replace(start, **minimise(loss, ["weights"], weights=start.weights, sides=start.sides))


def _quantile_loss(residuals: Array, log_bounds: Values) -> Values:
    """Return the quantile loss of the residuals' logarithms, less a constant.

    It is least where a share `TAIL` of the residuals lies above the bound. On that scale a quiet
    row counts as much as a noisy one, and an outlier little more than any other row beyond it.
    """
    log_residuals = np.log(residuals.clip(min=LEAST_RESIDUAL))
    excess = SOFTNESS * anp.logaddexp(0, (log_residuals - log_bounds) / SOFTNESS)
    return (log_bounds + excess / TAIL) / 2
