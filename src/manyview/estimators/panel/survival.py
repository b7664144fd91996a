"""A Cox regression on a few columns."""

from dataclasses import dataclass
from typing import Any

from manyview.engine.conformal.calibration import Calibration
from manyview.engine.engine import Engine
from manyview.engine.formula import Sum
from manyview.engine.scored import Scored
from manyview.engine.survival import SurvivalHead
from manyview.estimators.panel.base import PanelEstimator
from manyview.estimators.trusted.survival import SurvivalEstimator
from manyview.fitting.panel.recalibration import with_baseline, with_slope
from manyview.messages import notify
from manyview.outcomes.survival import SurvivalTarget


@dataclass(eq=False, repr=False, kw_only=True)
class PanelSurvival(SurvivalEstimator, PanelEstimator[SurvivalHead]):
    """A Cox regression on a few columns, whose printed formula is the model.

    The columns are chosen and shrunk as in `PanelClassifier`. `intercept_ + X @ coefficients_` is
    the log hazard ratio against an average training sample, which `predict` returns. The survival
    is the baseline's to the power of that ratio. `y` is as for `TrustedSurvival`.

    With competing events it is the model of Fine and Gray (1999), for the incidence of `cause`.
    The other causes have no coefficients: they are shared alike by all who escape that one.

    Args:
        max_features: the most columns that the formula may have. A category counts once. It has
            fewer if held-out rows do clearly better with fewer.
        always: columns that must be in it, as `view:feature`, or by their own names.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            name to width or to columns. Names such as `rna:ESR1` need none.
        cause: among competing events, the value of the one that the formula is for; by default the
            first. A column of just 1 and 2 needs it, since R means otherwise.
        device: has no use here, as a panel needs no network.
        n_jobs: how many threads to use, which does not change the answers. None takes as many as
            `OMP_NUM_THREADS` allows, and -1 all the cores.
        random_state: the seed.

    Attributes:
        causes_: the codes of the events, in the order of `predict_incidence`.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["lab:a", "lab:b", "lab:c"])
        >>> time = rng.exponential(np.exp(-X["lab:b"]))
        >>> y = pd.DataFrame({"time": time.clip(max=2), "event": time < 2})
        >>> PanelSurvival(max_features=1, random_state=0).fit(X, y).coefficients_.round().to_dict()
        {'lab:b': 1.0}
    """

    def _fit_head(
        self, target: SurvivalTarget, fusion: Sum, calibration: Calibration
    ) -> SurvivalHead:
        if target.has_competing:
            notify(
                f"The formula is for the incidence of {target.cause_name}, allowing for the "
                "competing events. Their incidences are averages, with no predictors of their own."
            )
        return self._head_for(target)

    def _recalibrated(
        self, scored: Scored[SurvivalHead, Any], target: SurvivalTarget, probabilities: bool
    ) -> Engine[SurvivalHead]:
        predictor = self.formula_predictor
        if probabilities:
            predictor = with_slope(predictor, target, scored.fused)
            scored = self._rescored(scored, predictor)
        scored = self._rescored(scored, with_baseline(predictor, target, scored.fused))
        return super()._recalibrated(scored, target, probabilities)
