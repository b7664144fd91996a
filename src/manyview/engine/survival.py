"""A default predictor's answers for survival: risks, curves and median times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from manyview.arrays import Values
from manyview.data.event_codes import name_cause
from manyview.data.matrices import Array
from manyview.engine.answers import SurvivalAnswers
from manyview.engine.assessment import SurvivalAssessment
from manyview.engine.doubts import SOME
from manyview.engine.scored import Explained, Scored
from manyview.messages import InputError, Option, quietly, warn
from manyview.outcomes.base import Outcome
from manyview.outcomes.competing import CompetingHazards
from manyview.outcomes.hazards import TimeOutcome
from manyview.outcomes.proportional import ProportionalHazards

OTHER_UNIT = 6.0  # times the median time: just below the days of a week
OTHER_UNIT_TOPIC = "another unit of time"


@dataclass(frozen=True, eq=False)
class Recalibration:
    """Fits the curves to another population. The risks stay as they are."""

    outcome: TimeOutcome
    weights: Values

    def __call__(self, scores: Values) -> Values:
        return self.outcome.recalibrated(scores, self.weights)


@dataclass(frozen=True, eq=False)
class SurvivalHead:
    """What a model of survival knows beyond its hazards.

    Attributes:
        follow_up: the longest time for which a training sample was followed.
        median_time: that of the training samples, censored or not.
        recalibration: that of a copy which was calibrated on another population.
        cause: the code of the event of interest.
        event_value: what marked it in the user's table, if they named that or others competed.
    """

    follow_up: float
    median_time: float
    recalibration: Recalibration | None = None
    cause: int = 1
    event_value: str | None = None

    @property
    def cause_name(self) -> str:
        return name_cause(self.cause, self.event_value)

    def causes(self, outcome: Outcome) -> Array:
        """Return the codes of the events that the model knows."""
        if isinstance(outcome, CompetingHazards | ProportionalHazards):
            return outcome.causes
        return np.array([self.cause])

    def warn_of_other_unit(self, times: Array) -> None:
        """Warn if new samples' times seem to be in another unit than those in training."""
        old, new = self.median_time, np.median(times)
        if max(old, new) > OTHER_UNIT * min(old, new):
            warn(
                f"The median time is {new:g} here, and was {old:g} in training. If the units "
                "differ, convert these times: calibrating cannot make up for that.",
                topic=OTHER_UNIT_TOPIC,
            )


@dataclass(frozen=True, eq=False)
class ScoredSurvival(Scored[SurvivalHead, SurvivalAssessment], SurvivalAnswers):
    """One pass of a model of survival, with the `times` at which its assessment gives curves."""

    times: Sequence[float] | Array = ()

    @property
    def prediction(self) -> Array:
        return self.predicted

    def at(self, times: Sequence[float] | Array) -> Self:
        """Return the same answers, whose assessment and table have the survival at these times."""
        return replace(self, times=times)

    @property
    def causes(self) -> Array:
        return self.predictor.head.causes(self.predictor.outcome)

    def survival(self, times: Sequence[float] | Array) -> Array:
        return self._within_follow_up(self._outcome.curves, times)

    def incidences(self, times: Sequence[float] | Array) -> Array:
        """Return (n, causes, times) the chance of each cause's event by each time."""
        return self._within_follow_up(self._outcome.incidences, times)

    def incidence(self, times: Sequence[float] | Array) -> Array:
        return self.incidences(times)[:, self.causes.tolist().index(self.predictor.head.cause)]

    def _within_follow_up(
        self, curves: Callable[[Array, Array], Array], times: Sequence[float] | Array
    ) -> Array:
        """Return the calibrated curves at the times; NaN beyond the follow-up in training."""
        at = _checked(times)
        follow_up = self.predictor.head.follow_up
        if (at > follow_up).any():
            warn(
                f"No training sample was followed beyond a time of {follow_up:g}, so survival "
                "after that is unknown, and is given as a missing value. Check the unit of the "
                "times."
            )
        self._refuse_other_units()
        return np.where(at <= follow_up, curves(self._calibrated, at), np.nan)

    def explained(self) -> Explained:
        """Explain the risk."""
        return Explained(self.predicted, self.predictor.outcome.predict)

    def _assess(self) -> SurvivalAssessment:
        survival = self.survival(self.times)
        with quietly():  # which would warn of the same times again
            incidence = self.incidences(self.times)
        return SurvivalAssessment(
            **self._scalar_fields(),
            median_time=self._outcome.median(self._calibrated),
            times=_checked(self.times),
            survival=survival,
            causes=self.causes,
            incidence=incidence,
        )

    def _refuse_other_units(self) -> None:
        """Stop at a column that is plainly in other units, as a curve has no bounds to widen."""
        for v, doubted in self.doubts.columns.items():
            if doubted.is_plain.any() and self.usable[:, v].mean() > SOME:
                raise InputError(
                    self.doubts.describe(v),
                    " If these samples truly differ so, `calibrate` the model on some of them.",
                )

    @property
    def _calibrated(self) -> Array:
        recalibration = self.predictor.head.recalibration
        return self.fused if recalibration is None else recalibration(self.fused)

    @property
    def _outcome(self) -> TimeOutcome:
        assert isinstance(self.predictor.outcome, TimeOutcome)
        return self.predictor.outcome


def _checked(times: Sequence[float] | Array) -> Array:
    numbers = np.array(pd.to_numeric(np.ravel(times), errors="coerce"), float)
    if not (numbers >= 0).all():
        raise InputError(Option("times"), f" must be numbers, 0 or more, not {times!r}.")
    return numbers
