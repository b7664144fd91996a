"""The default model of the time to an event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from manyview.data.events import require_events
from manyview.data.matrices import Array
from manyview.data.views import Labels, MultiViewData, is_labelled
from manyview.engine.recalibration import Recalibration
from manyview.engine.stacker import ViewScores
from manyview.estimators.trusted.assessment import SurvivalAssessment
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.fitting.audit import Audit
from manyview.messages import InputError, counted, warn
from manyview.outcomes.concordance import concordance
from manyview.outcomes.labels import survival_labels
from manyview.outcomes.survival import Survival, survival_strata, survival_strata_names

OTHER_UNIT = 6.0  # times the median time: just below the days of a week
FEW_EVENTS = 20  # with fewer, the standard error of C is above 0.07


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedSurvival(TrustedEstimator):
    """Predicts the risk of an event and a survival curve, from right-censored times.

    It is the engine of `TrustedClassifier` with a probit transformation model as its outcome:
    S(t | x) = Φ((μ(x) - g(t)) / σ), where g comes from the Kaplan-Meier curve, and μ and σ from the
    views that the sample has. Hazards need not be proportional. Censoring must say nothing of the
    risk, beyond what the views do.

    `y` is a DataFrame or a structured array with the fields `event` and `time`. The model keeps
    training rows, so its file is as private as the data.

    Args:
        views, learners, max_features, device, verbose: as for `TrustedClassifier`.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(200, 4))
        >>> time = rng.exponential(np.exp(-X[:, 0]))
        >>> y = pd.DataFrame({"time": time.clip(max=2), "event": time < 2})
        >>> model = TrustedSurvival(views=[2, 2], random_state=0).fit(X, y)
        >>> (model.predict_survival([[-2, 0, 0, 0], [2, 0, 0, 0]], [0.5]) > 0.5).tolist()
        [[True], [False]]
    """

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """(n,) the risk, -μ: higher for an earlier event, and 0 for an average sample."""
        X = self._in_batches(X, batches)
        return np.concatenate([self._answer(scores) for scores in self._fused(X)])

    def predict_survival(
        self, X: Any, times: Sequence[float] | Array, *, batches: Any = None
    ) -> Array:
        """(n, times) the probability of being free of the event after each of the times.

        It is NaN at a time beyond the longest follow-up in training, of which nothing is known.
        """
        X = self._in_batches(X, batches)
        fused, at = list(self._fused(X)), self._check_times(times)
        return np.concatenate([self._curves(self._calibrated(scores), at) for scores in fused])

    def assess(
        self, X: Any, *, times: Sequence[float] | Array = (), batches: Any = None
    ) -> SurvivalAssessment:
        """Each sample's risk, median time and survival at `times`, and what each view says."""
        X = self._in_batches(X, batches)
        runs, at, chunks = list(self._score_views(X)), self._check_times(times), []
        for chunk, views, presence in runs:
            found = self.meta_learner_.fusion(views, presence)
            fields = self._view_fields(chunk, views, presence, found)
            fields["median_time"] = self._outcome.median(scores := self._calibrated(found.mixture))
            chunks.append(fields | {"survival": self._curves(scores, at)})
        fields = SurvivalAssessment._join(chunks, self.schema_.given_order)
        return SurvivalAssessment(**fields, times=at)._of(X, self.schema_)

    def score(self, X: Any, y: Any = None) -> float:
        """Harrell's C on the labelled samples. Labels are paired with samples as in `fit`."""
        known, labels, _ = self._to_score(X, y, None)
        time, event = labels["time"].to_numpy(), labels["event"].to_numpy(bool)
        return concordance(self.predict(X)[known], time, event)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _outcome(self) -> Survival:
        outcome = self.meta_learner_.fusion.outcome
        assert isinstance(outcome, Survival)
        return outcome

    @property
    def _strata_names(self) -> Array:
        return survival_strata_names(self.labels_seen_[:, 1].astype(bool))

    @property
    def _follow_up(self) -> float:
        """The longest time for which a training sample was followed."""
        return float(self.labels_seen_[:, 0].max())

    def _curves(self, scores: Tensor, times: Array) -> Array:
        return np.where(times <= self._follow_up, self._outcome.curves(scores, times), np.nan)

    def _strata(self, labels: Labels) -> Array:
        known = is_labelled(labels)
        time = labels["time"][known].to_numpy(float)
        event = labels["event"][known].to_numpy(bool)
        strata = np.zeros(len(labels), int)
        strata[known] = survival_strata(time, event)
        return strata

    def _audit_columns(self, audit: Audit, rows: Array) -> dict[str, Array]:
        time, event = self.labels_seen_[rows].T
        return {"time": time, "event": event.astype(bool), "risk": audit.predicted[rows]}

    def _labels(self, data: MultiViewData) -> pd.DataFrame:
        return survival_labels(self._given_labels(data))

    def _encode(self, labels: pd.DataFrame) -> Array:
        require_events(labels)
        if (n_events := int(labels["event"].sum())) < FEW_EVENTS:
            warn(
                f"There are only {counted(n_events, 'event')}. What a survival model can learn "
                "depends on the events, not on the samples, so expect rough risks and curves."
            )
        return labels[["time", "event"]].to_numpy(float)

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        time, event, self.labels_seen_ = labels[:, 0], labels[:, 1].astype(bool), labels
        outcome = Survival.fit(time, event)
        self.recalibration_: Recalibration | None = None
        self._fit_engine(data, outcome.encode(time, event), groups, outcome, self._rng())

    def _check_unit(self, labels: pd.DataFrame) -> None:
        old, new = (np.median(x) for x in (self.labels_seen_[:, 0], labels["time"].to_numpy(float)))
        if max(old, new) > OTHER_UNIT * min(old, new):
            warn(
                f"The median time is {new:.3g} here, and was {old:.3g} in training. If the units "
                "differ, convert these times: calibrating cannot make up for that."
            )

    def _encode_later(self, labels: pd.DataFrame) -> Tensor:
        self._check_unit(labels)
        return self._outcome.encode_later(
            labels["time"].to_numpy(float), labels["event"].to_numpy(bool)
        )

    def _recalibrate(self, data: MultiViewData, labels: pd.DataFrame) -> None:
        require_events(labels)
        if (n_events := int(labels["event"].sum())) < FEW_EVENTS:
            warn(
                f"There are too few events to calibrate on with any precision: {n_events}, where "
                f"{FEW_EVENTS} would do. So the curves stay near those of training."
            )
        held = self.calibration_
        assert held.presence is not None
        fused = self.meta_learner_.fusion(held.scores, held.presence).mixture
        self.recalibration_ = Recalibration.fit(self._outcome, fused, held.y)

    def _calibrated(self, scores: Tensor) -> Tensor:
        return scores if self.recalibration_ is None else self.recalibration_(scores)

    def _explained(
        self, views: ViewScores, presence: Tensor, fused: Tensor
    ) -> Callable[[Tensor], Tensor]:
        return lambda scores: -self._outcome.moments(scores)[0]

    def _answer(self, scores: Tensor) -> Array:
        return -self._outcome.moments(scores)[0].numpy() + 0.0

    def _check_times(self, times: Any) -> Array:
        at = pd.to_numeric(pd.Series(np.ravel(times)), errors="coerce").to_numpy(float)
        if not (at >= 0).all():
            raise InputError(f"`times` must be numbers, 0 or more, not {times!r}.")
        if (at > self._follow_up).any():
            warn(
                f"No training sample was followed beyond a time of {self._follow_up:g}, so "
                "survival after that is unknown, and is given as a missing value. Check the unit "
                "of the times."
            )
        return at
