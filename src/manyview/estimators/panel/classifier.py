"""A logistic regression on a few columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from manyview.data.views import MultiViewData
from manyview.engine.classes import ScoredClasses
from manyview.engine.conformal.calibration import Calibration
from manyview.engine.engine import Engine
from manyview.engine.formula import Sum
from manyview.engine.opinion import OpinionHead, ProbabilityMap
from manyview.engine.scored import Scored
from manyview.estimators.panel.base import PanelEstimator
from manyview.estimators.trusted.classifier import ConformalClassifier
from manyview.fitting.panel.recalibration import with_probability_map
from manyview.fitting.recalibration import fit_probability_map
from manyview.outcomes.classes import Classes, ClassTarget


@dataclass(eq=False, repr=False, kw_only=True)
class PanelClassifier(ConformalClassifier, PanelEstimator[OpinionHead]):
    """A logistic regression on a few columns, whose printed formula is the model.

    The columns are chosen across the views, by forward selection under a ridge penalty. The
    coefficients are shrunk until held-out rows are calibrated. Sets and decisions are those of
    `TrustedClassifier`, and rest on folds that each chose their own columns.

    `intercept_ + X @ coefficients_` is the log odds of `classes_[1]`. More than two classes have a
    column each, whose softmax gives the probabilities.

    Args:
        max_features: the most columns that the formula may have. A category counts once. It has
            fewer if held-out rows do clearly better with fewer.
        always: columns that must be in it, as `view:feature`, or by their own names.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            name to width or to columns. Names such as `rna:ESR1` need none.
        max_error: the share of errors to bear among accepted samples.
        coverage: how often a prediction set must hold the true class.
        coverage_per_class: whether that must hold within each class. With `auto`, classes of too
            few rows are pooled, and it holds over the pool. False asks for it only on average.
        class_weight: `balanced`, or a dict from class to weight. The intercept becomes that of a
            population in which each class is that much more common.
        device: has no use here, as a panel needs no network.
        n_jobs: how many threads to use, which does not change the answers. None takes as many as
            `OMP_NUM_THREADS` allows, and -1 all the cores.
        random_state: the seed.

    Examples:
        >>> from sklearn.datasets import load_breast_cancer
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> model = PanelClassifier(max_features=3, always="mean texture", random_state=0)
        >>> len(model.fit({"biopsy": X}, y).coefficients_)
        3
    """

    @property
    def _outputs(self) -> pd.Index | None:
        return pd.Index(self.classes_) if len(self.classes_) > 2 else None

    def _fit(self, data: MultiViewData, target: ClassTarget) -> None:
        tilt = ProbabilityMap(0.0, np.log(self._class_weights(target)))
        super()._fit(data, target)
        predictor = with_probability_map(self.formula_predictor, tilt)
        self.engine_ = replace(self.engine_, predictor=predictor)
        self._tell_if_uncertified()

    def _fit_head(self, target: ClassTarget, fusion: Sum, calibration: Calibration) -> OpinionHead:
        assert isinstance(fusion.outcome, Classes)
        base_rate = special.softmax(fusion.outcome.log_base_rate.astype(float))
        return OpinionHead(target.classes, base_rate, novelty=None, log_temperature=np.zeros(()))

    def _recalibrated(
        self, scored: Scored[OpinionHead, Any], target: ClassTarget, probabilities: bool
    ) -> Engine[OpinionHead]:
        if probabilities:
            assert isinstance(scored, ScoredClasses)
            mapping = fit_probability_map(scored.probability, target.values)
            scored = self._rescored(scored, with_probability_map(self.formula_predictor, mapping))
        return super()._recalibrated(scored, target, probabilities)
