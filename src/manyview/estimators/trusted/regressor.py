"""The default regressor."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from torch import Tensor

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.conformal.calibration import Pattern, calibration_rows
from manyview.engine.conformal.intervals import half_widths
from manyview.engine.spread import SpreadModel
from manyview.engine.stacker import ViewScores
from manyview.estimators.trusted.assessment import NumberAssessment
from manyview.estimators.trusted.base import TrustedEstimator, is_usable
from manyview.fitting.audit import Audit
from manyview.outcomes.labels import as_numbers
from manyview.outcomes.numbers import Numbers


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedRegressor(RegressorMixin, TrustedEstimator):
    """Predicts a number, with an interval that holds for the views that the sample has.

    It is the engine of `TrustedClassifier` with a Gaussian outcome: base learners are stacked in
    each view, and the views are pooled by their precision, under the hypotheses that none or one of
    them is another sample's. A skewed or heavy-tailed outcome is turned into normal scores first.

    The model keeps training rows, so its file is as private as the data.

    Args:
        coverage: how often an interval must hold the true value.
        views, learners, max_features, device, verbose: as for `TrustedClassifier`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = TrustedRegressor(views={"body": 4, "blood": 6}, random_state=0)
        >>> low, high = model.fit(X[:300], y[:300]).predict_interval(X[300:]).T
        >>> bool(np.mean((low <= y[300:]) & (y[300:] <= high)) > 0.85)
        True
    """

    coverage: float = 0.9

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """(n,) the expected value."""
        X = self._in_batches(X, batches)
        return np.concatenate([self._answer(scores) for scores in self._fused(X)])

    def predict_interval(
        self, X: Any, coverage: float | None = None, *, batches: Any = None
    ) -> Array:
        """(n, 2) the lower and upper bounds. `coverage` overrides the model's, 0.9 at first."""
        X = self._in_batches(X, batches)
        result = self.assess(X, coverage=coverage)
        return np.column_stack([result.lower, result.upper])

    def assess(
        self, X: Any, *, coverage: float | None = None, batches: Any = None
    ) -> NumberAssessment:
        """Each sample's prediction and interval, and what each of its views says."""
        X = self._in_batches(X, batches)
        coverage = self._setting("coverage", coverage)
        chunks, *rest = zip(*self._estimate(X), strict=True)
        fields = NumberAssessment._join(chunks, self.schema_.given_order)
        mean, deviation, usable = map(np.concatenate, rest)
        reach = deviation * half_widths(self.calibration_, self._nonconformity, usable, coverage)
        lower, upper = self._outcome.decode(mean - reach), self._outcome.decode(mean + reach)
        expected = fields["prediction"]  # which a long tail can pull past a narrow interval
        return NumberAssessment(
            **fields, lower=np.minimum(lower, expected), upper=np.maximum(upper, expected)
        )._of(X, self.schema_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R² on the labelled samples. Labels are paired with samples as in `fit`."""
        known, labels, weights = self._to_score(X, y, sample_weight)
        return float(r2_score(labels.astype(float), self.predict(X)[known], sample_weight=weights))

    @property
    def _outcome(self) -> Numbers:
        outcome = self.meta_learner_.fusion.outcome
        assert isinstance(outcome, Numbers)
        return outcome

    @property
    def _strata_names(self) -> Array:
        return np.array(["low", "middle", "high"], dtype=object)

    def _answer(self, scores: Tensor) -> Array:
        return self._outcome.expectation(scores)

    def _audit_columns(self, audit: Audit, rows: Array) -> dict[str, Array]:
        return {"label": self.labels_seen_[rows], "prediction": audit.predicted[rows]}

    def _encode(self, labels: pd.Series) -> Array:
        return as_numbers(labels)

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        rng, outcome, self.labels_seen_ = self._rng(), Numbers.fit(labels), labels
        self._fit_engine(data, outcome.encode(labels), groups, outcome, rng)
        held = self.calibration_
        found = self.meta_learner_.fusion(held.scores, held.scores.present.float())
        mean, deviation = outcome.moments(found.mixture)
        rows, residuals = data.take(calibration_rows(len(data))), (held.y - mean) / deviation
        projections = self.ensemble_.projections
        self.spread_: SpreadModel = SpreadModel.fit(
            rows, residuals.numpy(), held.subjects, projections, rng
        )

    def _encode_later(self, labels: pd.Series) -> Tensor:
        return self._outcome.encode(as_numbers(labels, must_vary=False))

    def _recalibrate(self, data: MultiViewData, labels: Any) -> None:
        estimates = self.spread_.estimate(data, self.ensemble_.projections)
        self.spread_ = replace(self.spread_, held_out=estimates.float())
        every_view = np.ones((1, len(data.views)), bool)
        half_widths(self.calibration_, self._nonconformity, every_view, self.coverage)  # may warn

    def _explained(
        self, views: ViewScores, presence: Tensor, fused: Tensor
    ) -> Callable[[Tensor], Tensor]:
        """The latent mean, times the outcome's units for each of its own on the way to this row."""
        outcome, mean = self._outcome, self._outcome.moments(fused)[0].numpy()
        mean = np.where(np.abs(mean) < 1e-3, 1e-3, mean)
        units = torch.tensor((outcome.decode(mean) - outcome.decode(0 * mean)) / mean)
        return lambda scores: units * outcome.moments(scores)[0]

    def _estimate(self, X: Any) -> Iterator[tuple[dict[str, Any], Array, Array, Array]]:
        """For runs of rows: their assessment, the mean and deviation of z, and the usable views."""
        for chunk, views, presence in self._score_views(X):
            found = self.meta_learner_.fusion(views, presence)
            mean, deviation = self._outcome.moments(found.mixture)
            estimates = self.spread_.estimate(chunk, self.ensemble_.projections)
            deviation = deviation * self.spread_.factor(estimates, presence)
            fields = self._view_fields(chunk, views, presence, found)
            yield fields, mean.numpy(), deviation.numpy(), is_usable(presence)

    def _nonconformity(self, pattern: Pattern) -> Array:
        found = self.meta_learner_.fusion(pattern.scores, pattern.presence)
        mean, deviation = self._outcome.moments(found.mixture)
        factor = self.spread_.factor(self.spread_.held_out[pattern.held_out], pattern.presence)
        return ((pattern.y - mean).abs() / deviation / factor).numpy()
