"""A default predictor's answers for numbers: expected values, and intervals."""

from dataclasses import dataclass
from functools import partial

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, with_axis
from manyview.data.matrices import Array, Rows
from manyview.data.views import MultiViewData
from manyview.engine.answers import NumberAnswers
from manyview.engine.assessment import NumberAssessment
from manyview.engine.conformal.calibration import Pattern
from manyview.engine.conformal.intervals import half_widths
from manyview.engine.engine import Engine, Predictor, StackedPredictor
from manyview.engine.learners.base import BaseLearner
from manyview.engine.scored import Explained, Scored
from manyview.outcomes.numbers import NumberOutcome

NEAR_ZERO = 1e-3  # of the mean of z, by which the outcome's units are divided


@dataclass(frozen=True, eq=False)
class SpreadModel:
    """Factors on a row's deviation, below and above its mean μ: exp(f(μ) + Σ_v π_v w_v d_v).

    f is linear between knots, with values of its own for each side. So intervals follow a skew,
    and noise that grows with the mean. d_v is an estimate by trees, from view v, of the size of the
    out-of-fold residual beyond that (Papadopoulos et al., 2008). Each half of the subjects has its
    own trees, and is scored by the other's, so that calibration sees honest estimates. A new row
    gets the mean of both. The weights w are 0 where the noise is the same everywhere.

    Attributes:
        trees: each view's two; or none, where its weight is 0.
        held_out: (m, V) d for the rows of the calibration.
        sides: (knots, 2) f below and above.
    """

    trees: tuple[tuple[BaseLearner, ...], ...]
    weights: Values
    held_out: Array
    knots: Array
    sides: Values

    def estimate(self, data: MultiViewData, predictor: "Predictor[SpreadModel]") -> Array:
        """Return (n, V) d for new rows."""
        estimates = np.zeros((len(data), len(self.trees)))
        for v, halves in enumerate(self.trees):
            if halves:
                assert isinstance(predictor, StackedPredictor)
                features = predictor.ensemble.projections[v].raw(data.views[v])
                estimates[:, v] = np.mean([trees(features).values[:, 0] for trees in halves], 0)
        return estimates

    def factors(self, mean: Array, estimates: Array, presence: Array) -> Array:
        """Return (n, 2) the factors below and above."""
        return np.exp(self.log_factors(mean, estimates, presence))

    def log_factors(self, mean: Array, estimates: Array, presence: Array) -> Values:
        """Return their logarithms, which have a gradient in the `sides` and the `weights`."""
        hats = np.column_stack([np.interp(mean, self.knots, y) for y in np.eye(len(self.knots))])
        by_views = anp.matmul(presence * estimates, self.weights)
        return anp.matmul(hats, self.sides) + with_axis(by_views, 1)


@dataclass(frozen=True, eq=False)
class ScoredNumbers(Scored[SpreadModel, NumberAssessment], NumberAnswers):
    """One pass of a regressor, with the `coverage` that its intervals promise."""

    coverage: float

    @property
    def prediction(self) -> Array:
        return self.predicted

    @property
    def intervals(self) -> Array:
        return np.column_stack([self.assessment.lower, self.assessment.upper])

    def explained(self) -> Explained:
        """Explain the mean of z, in the outcome's units on the way from 0 to each row's."""
        outcome = _outcome(self.predictor)
        mean = outcome.moments(self.fused)[0]
        mean = np.where(np.abs(mean) < NEAR_ZERO, NEAR_ZERO, mean)
        origin = outcome.decode(np.zeros_like(mean))
        units = (outcome.decode(mean) - origin) / mean
        return Explained(self.predicted, lambda scores: origin + units * outcome.moments(scores)[0])

    def _assess(self) -> NumberAssessment:
        outcome = _outcome(self.predictor)
        spread = self.predictor.head
        chunks = self.prepared.data.chunks()
        estimates = np.concatenate([spread.estimate(chunk, self.predictor) for chunk in chunks])
        reach = interval_reach(self.engine, self.usable, self.coverage)

        def bounds(fused: Array, presence: Array, rows: Rows) -> tuple[Array, Array]:
            mean, deviation = outcome.moments(fused)
            factors = spread.factors(mean, estimates[rows], presence)
            below, above = deviation * reach[rows] * factors.T
            return mean - below, mean + above

        lower, upper = bounds(self.fused, self.presence, slice(None))
        for reading in self.doubts.readings():
            fused = self.predictor.fusion(reading.views, reading.presence).mixture
            rows = reading.rows
            low, high = bounds(fused, reading.presence, rows)
            lower[rows] = np.minimum(lower[rows], low)
            upper[rows] = np.maximum(upper[rows], high)
        fields = self._scalar_fields()
        expected = fields["prediction"]
        return NumberAssessment(
            **fields,
            lower=np.minimum(outcome.decode(lower), expected),
            upper=np.maximum(outcome.decode(upper), expected),
        )


def interval_reach(engine: Engine[SpreadModel], usable: Array, coverage: float) -> Array:
    """Return (n,) how many deviations an interval must reach, for rows with these usable views."""
    nonconformity = partial(_nonconformity, engine.predictor)
    return half_widths(engine.calibration, nonconformity, usable, coverage, engine.by_pattern)


def _nonconformity(predictor: Predictor[SpreadModel], pattern: Pattern) -> Array:
    """Return the held-out rows' residuals, each in its own deviations."""
    fused = predictor.fusion(pattern.scores, pattern.presence).mixture
    mean, deviation = _outcome(predictor).moments(fused)
    spread = predictor.head
    factors = spread.factors(mean, spread.held_out[pattern.held_out], pattern.presence)
    return in_own_factors((pattern.y - mean) / deviation, factors)


def in_own_factors(residuals: Array, factors: Array) -> Array:
    """Return the size of each residual, over the (n, 2) factor of the side on which it lies."""
    below, above = factors.T
    return np.maximum(-residuals / below, residuals / above)


def _outcome(predictor: Predictor[SpreadModel]) -> NumberOutcome:
    assert isinstance(predictor.outcome, NumberOutcome)
    return predictor.outcome
