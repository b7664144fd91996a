"""A default predictor's answers for numbers: expected values, and intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from manyview.arrays import Values, cast
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import NumberAnswers
from manyview.engine.assessment import NumberAssessment
from manyview.engine.conformal.calibration import Pattern
from manyview.engine.conformal.intervals import half_widths
from manyview.engine.engine import Engine, Predictor
from manyview.engine.learners.trees import Trees
from manyview.engine.projection import ViewProjection
from manyview.engine.scored import Scored
from manyview.outcomes.numbers import Numbers

NEAR_ZERO = 1e-3  # of the latent mean, by which the outcome's units are divided


@dataclass(frozen=True, eq=False)
class SpreadModel:
    """A factor exp(Σ_v π_v w_v d_v) on a row's deviation (Papadopoulos et al., 2008).

    d_v is a forest's estimate, from view v, of the relative size of the out-of-fold residual. Each
    half of the subjects has its own forests, and is scored by the other's, so that calibration sees
    honest estimates. A new row gets the mean of both. The weights w maximise a Laplace likelihood,
    and are near 0 where the noise is the same everywhere.

    Attributes:
        held_out: (m, V) d for the rows of the calibration.
    """

    forests: tuple[tuple[Trees, Trees], ...]
    weights: Array
    held_out: Array

    def estimate(self, data: MultiViewData, projections: Sequence[ViewProjection]) -> Array:
        """Return (n, V) d for new rows."""
        estimates = []
        for forests, projection, view in zip(self.forests, projections, data.views, strict=True):
            features = projection.raw(view)
            estimates.append(sum(forest.estimate(features) for forest in forests) / 2)
        return np.hstack(estimates)

    def factor(self, estimates: Array, presence: Array) -> Array:
        return np.exp((presence * estimates) @ self.weights)


@dataclass(frozen=True, eq=False)
class ScoredNumbers(Scored[SpreadModel, NumberAssessment], NumberAnswers):
    """`coverage` is what the intervals promise."""

    coverage: float

    @property
    def prediction(self) -> Array:
        return self.predicted

    @property
    def intervals(self) -> Array:
        return np.column_stack([self.assessment.lower, self.assessment.upper])

    def explained(self) -> Callable[[Values], Values]:
        """Explain the latent mean, in the outcome's units on the way from 0 to each row's."""
        outcome = _outcome(self.predictor)
        mean = outcome.moments(self.fused)[0]
        mean = np.where(np.abs(mean) < NEAR_ZERO, NEAR_ZERO, mean)
        units = (outcome.decode(mean) - outcome.decode(np.zeros_like(mean))) / mean
        return lambda scores: cast(units, scores) * outcome.moments(scores)[0]

    def _assess(self) -> NumberAssessment:
        outcome, spread = _outcome(self.predictor), self.predictor.head
        projections = self.predictor.ensemble.projections
        estimates = [spread.estimate(chunk, projections) for chunk in self.prepared.data.chunks()]
        mean, deviation = outcome.moments(self.fused)
        deviation = deviation * spread.factor(np.concatenate(estimates), self.presence)
        reach = deviation * interval_reach(self.engine, self.usable, self.coverage)
        fields = self._scalar_fields()
        expected = fields["prediction"]  # which a long tail can pull past a narrow interval
        return NumberAssessment(
            **fields,
            lower=np.minimum(outcome.decode(mean - reach), expected),
            upper=np.maximum(outcome.decode(mean + reach), expected),
        )


def interval_reach(engine: Engine[SpreadModel], usable: Array, coverage: float) -> Array:
    """Return (n,) how many deviations an interval must reach, for rows with these usable views."""
    nonconformity = partial(_nonconformity, engine.predictor)
    return half_widths(engine.calibration, nonconformity, usable, coverage)


def _nonconformity(predictor: Predictor[SpreadModel], pattern: Pattern) -> Array:
    """Return the held-out rows' residuals, each in its own deviations."""
    fused = predictor.fusion(pattern.scores, pattern.presence).mixture
    mean, deviation = _outcome(predictor).moments(fused)
    spread = predictor.head
    factor = spread.factor(spread.held_out[pattern.held_out], pattern.presence)
    return np.abs(pattern.y - mean) / deviation / factor


def _outcome(predictor: Predictor[SpreadModel]) -> Numbers:
    assert isinstance(predictor.outcome, Numbers)
    return predictor.outcome
