"""The default regressor, and what it shares with a panel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.preparer import Prepared
from manyview.engine.assessment import NumberAssessment
from manyview.engine.engine import Engine
from manyview.engine.numbers import ScoredNumbers, SpreadModel, interval_reach
from manyview.engine.scored import Scored
from manyview.estimators.trusted.base import TrustedEstimator, with_head
from manyview.estimators.trusted.stacked import StackedEstimator
from manyview.fitting.spread import fit_spread
from manyview.messages import InputError, Option
from manyview.outcomes.numbers import NumberTarget


@dataclass(eq=False, repr=False, kw_only=True)
class ConformalRegressor(RegressorMixin, TrustedEstimator[SpreadModel]):
    """A regressor with prediction intervals."""

    target_type = NumberTarget

    coverage: float = 0.9

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """Predict each sample's number.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n,) expected values.
        """
        return self._by_chunk(X, batches, lambda scored: scored.prediction)

    def predict_interval(
        self, X: Any, coverage: float | None = None, *, batches: Any = None
    ) -> Array:
        """Predict an interval for each sample, from the views that it has.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            coverage: how often an interval must hold the true value; by default the model's.
            batches: each sample's batch, to correct.

        Returns:
            (n, 2) the lower and the upper bounds.
        """
        return self._scored(self.prepare(X, batches=batches), coverage).intervals

    def assess(
        self, X: Any, *, coverage: float | None = None, batches: Any = None
    ) -> NumberAssessment:
        """Give each sample's prediction and interval, and what each of its views says.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            coverage: how often an interval must hold the true value; by default the model's.
            batches: each sample's batch, to correct.

        Returns:
            The assessment. Its `to_frame()` is the table that `manyview predict` writes.
        """
        return self._scored(self.prepare(X, batches=batches), coverage).assessment

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, batches: Any = None
    ) -> float:
        """Measure R² on the labelled samples.

        Args:
            X: the samples.
            y: their numbers, paired with them as in `fit`.
            sample_weight: how much each sample counts.
            batches: each sample's batch, to correct.

        Returns:
            The share of the variance that is explained.
        """
        return self._score(X, y, sample_weight, batches)

    def answer(self, prepared: Prepared) -> ScoredNumbers:
        return self._scored(prepared, None)

    def _scored(self, prepared: Prepared, coverage: float | None) -> ScoredNumbers:
        coverage = self._setting("coverage", coverage)
        return ScoredNumbers.of(self.engine_, prepared, self.n_jobs, coverage=coverage)

    def _recalibrated(
        self, scored: Scored[SpreadModel, Any], target: NumberTarget, probabilities: bool
    ) -> Engine[SpreadModel]:
        if probabilities:
            raise InputError(
                "A model of numbers gives no probabilities, and its intervals are always "
                "calibrated. Leave out ",
                Option("probabilities"),
                ".",
            )
        engine = super()._recalibrated(scored, target, probabilities)
        spread = scored.predictor.head
        estimates = spread.estimate(scored.prepared.data, scored.predictor)
        return with_head(engine, replace(spread, held_out=estimates.astype(np.float32)))

    def _tell_if_too_few(self) -> None:
        every_view = self.engine_.predictor.all_views
        interval_reach(self.engine_, every_view, self.coverage)  # warns if it has no bound


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedRegressor(ConformalRegressor, StackedEstimator[SpreadModel]):
    """Predicts a number, with an interval that holds for the views that the sample has.

    It is the engine of `TrustedClassifier` with a Gaussian outcome: base learners are stacked in
    each view, and the views are pooled by their precision, under the hypotheses that none or one of
    them is another sample's. It predicts the mean, and a skewed outcome needs no transform.

    By default its file holds no names and no training rows, but it is not anonymous.

    Args:
        coverage: how often an interval must hold the true value.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            name to width or to columns. Names such as `rna:ESR1` need none.
        learners: names out of `linear`, `kernel`, `trees` and `network`, which are then all
            kept. `auto` lets them race on held-out rows, and drops those that add nothing.
        max_features: the most features that a view may use, as a dict from view to number, or
            one number for all. `panel_` lists those that were chosen.
        text_encoder: a pretrained model for columns of text: its name on the hub, or its folder.
        picture_encoder: the same, for columns of pictures.
        device: `auto`, `cpu` or `cuda`, for those encoders.
        n_jobs: how many threads to use, which does not change the answers. None takes as many as
            `OMP_NUM_THREADS` allows, and -1 all the cores.
        verbose: whether to show a progress bar on a terminal.
        random_state: the seed.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = TrustedRegressor(views={"body": 4, "blood": 6}, random_state=0)
        >>> low, high = model.fit(X[:300], y[:300]).predict_interval(X[300:]).T
        >>> bool(np.mean((low <= y[300:]) & (y[300:] <= high)) > 0.85)
        True
    """

    def _fit(self, data: MultiViewData, target: NumberTarget) -> None:
        self._fit_engine(data, target, fit_spread)
