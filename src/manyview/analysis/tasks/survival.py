"""Scoring predictions of the time to an event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import integrate, stats

from manyview.analysis.censoring import (
    COMPETING,
    EVENT,
    aalen_johansen,
    censoring_weights,
    status_of,
)
from manyview.analysis.cox import AalenJohansen, RidgeCox
from manyview.analysis.observed import Forecasts, ObservedByHorizon, observed_in
from manyview.analysis.ranking import auc_by_row, auc_leverage, weighted_wolbers_by_row
from manyview.analysis.statistics import Columns, Estimate, mean_and_error, no_interval
from manyview.analysis.tasks.base import (
    BRIER,
    CALIBRATION,
    MODEL,
    Metric,
    Promise,
    Score,
    Task,
    largest,
)
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import SurvivalAnswers
from manyview.engine.survival import ScoredSurvival
from manyview.estimators.adapter import SurvivalAdapter
from manyview.messages import InputError, Option
from manyview.outcomes.concordance import concordance_by_row, concordance_leverage
from manyview.outcomes.survival import SurvivalTarget

FOLLOWED = 0.1  # scores end where only this share is still followed, as the weights then grow wild
N_TIMES = 25  # for the integral of the Brier score
MAX_GROUPS = 5
AUC = "auc_at_horizon"
GROUP_SIZE = 30  # an observed risk from fewer rows is too rough to compare


def calibration_error(held_out: Columns) -> float:
    """Return the mean gap between the predicted and the observed risk, in groups of like risk.

    It is NaN without risks, or if the follow-up ends before the horizon.
    """
    predicted = held_out["risk"]
    time = held_out["time"]
    status = held_out["status"]
    horizon = held_out["horizon"][0]
    if np.isnan(predicted).any() or not ObservedByHorizon.of(time, status, horizon).is_known:
        return np.nan
    n_groups = int(np.clip(len(time) // GROUP_SIZE, 2, MAX_GROUPS))
    groups = (n_groups * (stats.rankdata(predicted) - 0.5) / len(time)).astype(int)
    total = 0.0
    for group in np.unique(groups):
        members = groups == group
        observed = aalen_johansen(time[members], status[members], horizon)
        total += members.sum() * abs(predicted[members].mean() - observed)
    return float(total / len(time))


def scored_times(time: Array, event: Array) -> Array:
    """Return evenly spaced times, from the first event to the end of good follow-up."""
    first = time[event].min()
    last = np.quantile(time[(time < time.max()) | (time <= first)], 1 - FOLLOWED)
    return np.linspace(first, max(last, first), N_TIMES)


def time_to_event(time: Array, status: Array) -> Array:
    """Return times by which a row with a competing event outlasts all the others."""
    return np.where(status == COMPETING, time.max() + 1, time)


@dataclass(frozen=True)
class SurvivalAnalysis(Task[SurvivalTarget, SurvivalAnswers]):
    """Scores risks by concordance, and curves by the Brier score and their calibration.

    Uno's C (Uno et al., 2011) and the Brier score (Graf et al., 1999) weigh each row by the inverse
    probability that it was not censored, among all the `judged` rows.

    Attributes:
        horizon: the time by which the risk of the event is judged.
        times: at which curves are scored: from the first event to the end of good follow-up,
            both here and in training.
        last_pair_time: the latest event that counts for Uno's C.
        judged: the rows that are held out, which may be followed otherwise than the rest.
    """

    primary = Score("harrell_c", "Harrell's C")
    simple = "Cox model"
    trivial = "Kaplan-Meier curve"
    support_noun = primary.noun
    adapter = SurvivalAdapter
    weighted_c: ClassVar[str] = "Uno's C"

    horizon: float
    is_horizon_given: bool
    times: Array
    last_pair_time: float
    judged: Array

    @classmethod
    def of(cls, target: SurvivalTarget, coverage: float, horizon: float | None) -> Self:
        time = target.time
        event = target.event
        is_horizon_given = horizon is not None
        if horizon is None:
            horizon = min(float(f"{np.median(time[event]):.2g}"), time.max())
        elif not 0 < horizon <= time.max():
            raise InputError(
                Option("horizon"),
                f" must be above 0 and at most {time.max():g}, the longest follow-up, not "
                f"{horizon:g}. Check the unit of the times.",
            )
        times = scored_times(time, event)
        task_type: Any = CompetingRisks if target.has_competing else cls
        return task_type(target, horizon, is_horizon_given, times, times[-1], np.arange(len(time)))

    def judged_on(self, rows: Array) -> Self:
        rows = np.unique(rows)
        times = self.times
        if self.target.event[rows].any():
            times = scored_times(self.target.time[rows], self.target.event[rows])
        return replace(self, times=times, last_pair_time=times[-1], judged=rows)

    @cached_property
    def row_weights(self) -> Array:
        """1 / G just before each row's time."""
        return self._censoring_weights(self.target.time, just_before=True)

    @cached_property
    def time_weights(self) -> Array:
        """1 / G at each of `times`."""
        return self._censoring_weights(self.times, just_before=False)

    def _censoring_weights(self, at: Array, just_before: bool) -> Array:
        has_ended = self.target.status[self.judged] > 0
        return censoring_weights(
            self.target.time[self.judged], has_ended, at, just_before=just_before
        )

    @property
    def metrics(self) -> dict[str, Metric]:
        by_horizon = f"at {self.horizon:g}"
        return {
            "harrell_c": Metric(self.primary.noun, leverage="leverage"),
            "uno_c": Metric(self.weighted_c, leverage="leverage"),
            "integrated_brier": Metric("integrated Brier score"),
            "calibration_error": Metric(
                "calibration error", "{:.1%}", calibration_error, interval=no_interval
            ),
            AUC: Metric(f"AUC {by_horizon}", leverage="auc_leverage"),
            **CALIBRATION,
            "brier_at_horizon": replace(BRIER, heading=f"Brier score {by_horizon}"),
        }

    @property
    def risk_of(self) -> str:
        return f"the event by {self.horizon:g}"

    @property
    def area(self) -> str:
        return AUC

    def for_fitted(self, answers: SurvivalAnswers) -> Self:
        assert isinstance(answers, ScoredSurvival)
        return self._within(answers.predictor.head.follow_up, "the model's training data")

    def risk_columns(self, held_out: pd.DataFrame) -> dict[str, Array]:
        return {"risk_at_horizon": held_out["risk"].to_numpy()}

    def label_columns(self, rows: Array) -> dict[str, Array]:
        return {"time": self.target.time[rows], "event": self.target.status[rows]}

    def trained_on(self, training_sets: Sequence[Array]) -> Self:
        follow_up = min(self.target.time[rows].max() for rows in training_sets)
        return self._within(follow_up, "the training rows of some fold")

    def _within(self, follow_up: float, source: str) -> Self:
        """Return the task with no curve scored after `follow_up`, where a model has none."""
        if self.is_horizon_given and self.horizon > follow_up:
            raise InputError(
                Option("horizon"),
                f" must be at most {follow_up:g}, the longest follow-up in {source}, not "
                f"{self.horizon:g}. Survival after that cannot be predicted.",
            )
        first, last = np.minimum(self.times[[0, -1]], follow_up)
        times = np.linspace(first, last, N_TIMES)
        return replace(self, horizon=min(self.horizon, float(follow_up)), times=times)

    @property
    def settings(self) -> dict[str, object]:
        return {"horizon": self.horizon}

    def subgroups(self, held_out: pd.DataFrame) -> dict[str, Array]:
        """Halve the rows by risk, as curves may be right on average and yet wrong for all."""
        return {
            "the risk": np.where(
                held_out["risk_rank"] < 0.5, "in the lower half", "in the upper half"
            )
        }

    def promised(
        self, answers: SurvivalAnswers, held_out: pd.DataFrame, predictions: pd.DataFrame
    ) -> Iterator[Promise]:
        """Promise the share with the event by the horizon, weighted for these rows' censoring."""
        if (forecasts := Forecasts.of(held_out)) is not None:
            name = f"the mean chance of {self.risk_of}"
            yield Promise(name, forecasts.risk.mean(), forecasts.observed.cases, "two-sided")

    def rivals(self, data: MultiViewData) -> tuple[Any, Any]:
        return RidgeCox(), AalenJohansen()

    def row_scores(self, answers: SurvivalAnswers, rows: Array) -> Array:
        time = self.target.time_to_cause[rows]
        return concordance_by_row(answers.prediction, time, self.target.event[rows])

    def measure(self, answers: SurvivalAnswers, rows: Array) -> dict[str, Array]:
        time = self.target.time[rows]
        status = status_of(self.target.status[rows], self.target.cause)
        observed = ObservedByHorizon.of(time, status, self.horizon)
        incidence = answers.incidence([*self.times, self.horizon])
        risk = incidence[:, -1]
        predicted = answers.prediction
        return {
            "time": time,
            "status": status,
            "horizon": np.full(len(rows), self.horizon),
            "prediction": predicted,
            "risk": risk,
            "risk_rank": (stats.rankdata(predicted) - 0.5) / len(rows),
            "leverage": concordance_leverage(self.target.time_to_cause[rows], status == EVENT),
            "harrell_c": self.row_scores(answers, rows),
            "uno_c": self._weighted_concordance(predicted, rows),
            "integrated_brier": self.brier_by_row(incidence[:, :-1], rows),
            "auc_leverage": auc_leverage(observed),
            AUC: auc_by_row(_ranking(risk, predicted), observed),
        }

    def main_estimates(self, held_out: pd.DataFrame, ranked: pd.DataFrame) -> dict[str, Estimate]:
        subjects = ranked["subject"].to_numpy()
        predicted = ranked["prediction"].to_numpy()
        status = ranked["status"].to_numpy()
        time = time_to_event(ranked["time"].to_numpy(), status)
        area = auc_by_row(_ranking(ranked["risk"].to_numpy(), predicted), observed_in(ranked))
        concordance = concordance_by_row(predicted, time, status == EVENT)
        return {
            "harrell_c": mean_and_error(concordance, subjects),
            AUC: mean_and_error(area, subjects),
            **self.estimates(held_out, CALIBRATION),
        }

    def _weighted_concordance(self, predicted: Array, rows: Array) -> Array:
        time = self.target.time[rows]
        pair_weights = self.row_weights[rows] ** 2 * (time <= self.last_pair_time)
        return concordance_by_row(predicted, time, self.target.event[rows], pair_weights)

    def brier_by_row(self, incidence: Array, rows: Array) -> Array:
        """Return (n,) the squared error of (n, times) risks, averaged over the span of `times`."""
        weights = (self.row_weights * (self.target.status > 0))[rows, None]
        once_over = weights * (self.target.event[rows, None] - incidence) ** 2
        is_over = self.target.time[rows, None] <= self.times
        errors = np.where(is_over, once_over, self.time_weights * incidence**2)
        return integrate.trapezoid(errors, dx=1 / (N_TIMES - 1))

    def chance(self, held_out: pd.DataFrame) -> dict[str, float]:
        return {"harrell_c": 0.5}

    def is_wrong(self, held_out: pd.DataFrame) -> Array:
        return largest(held_out["integrated_brier"])

    def guide(self) -> str:
        return (
            f"C is the share of pairs whose order of events is foretold; {self.weighted_c} is "
            "corrected for censoring. A Brier score is the squared error of the risks, and lower "
            f"is better; the integrated one runs up to a time of {self.times[-1]:.4g}."
        )

    def stratified_by(self) -> str:
        if "censored" in self.target.strata_names:
            return "event and censoring"
        return "early and late events"

    def metric_methods(self, scores: pd.DataFrame) -> str:
        return (
            "Uno's C (Uno et al., 2011), the AUC (Blanche et al., 2013) and the Brier score (Graf "
            "et al., 1999) are weighted for censoring. Risks were judged at a time of "
            f"{self.horizon:g}, against the Kaplan-Meier estimate. The calibration slope came from "
            "a Cox model on their complementary log-log, with the follow-up ended there (McLernon "
            "et al., 2023), and the intercept and the curve from pseudo-values."
        )

    def headline(
        self, scores: pd.DataFrame, held_out: pd.DataFrame, samples: str, likely: str
    ) -> str:
        return (
            f"has a {self.primary.noun} of {scores.loc[MODEL, 'harrell_c']:.3f} on {samples} "
            f"({likely}): of two samples, that is how often it tells which has the event first. "
            "Chance gets 0.5."
        )


@dataclass(frozen=True)
class CompetingRisks(SurvivalAnalysis):
    """Scores the cumulative incidence of one cause. A row with another never has that event."""

    primary = Score("harrell_c", "Wolbers' C")
    trivial = "Aalen-Johansen curve"
    support_noun = primary.noun
    weighted_c = "weighted C"

    @property
    def risk_of(self) -> str:
        return f"{self.target.cause_name} by {self.horizon:g}"

    @property
    def settings(self) -> dict[str, object]:
        return {**super().settings, "cause": self.target.cause}

    def stratified_by(self) -> str:
        return "the event of interest"

    def metric_methods(self, scores: pd.DataFrame) -> str:
        sentences = (
            f"The event of interest was {self.target.cause_name}, and a sample with a competing "
            "event counted as one that never has it, in C (Wolbers et al., 2009) as in the other "
            "metrics. The weighted C (Wolbers et al., 2014), the AUC (Blanche et al., 2013) and "
            "the Brier score (Graf et al., 1999) are weighted for censoring. Cumulative incidences "
            f"were judged at a time of {self.horizon:g}, against the Aalen-Johansen estimate. The "
            "calibration slope, intercept and curve came from its pseudo-values, the first two "
            "with a complementary log-log link (van Geloven et al., 2022)."
        )
        if self.simple in scores.index:
            sentences += (
                " The simple rival combined ridge Cox models of the cause-specific hazards."
            )
        return sentences

    def _weighted_concordance(self, predicted: Array, rows: Array) -> Array:
        status = status_of(self.target.status[rows], self.target.cause)
        return weighted_wolbers_by_row(
            predicted, self.target.time[rows], status, self.row_weights[rows], self.last_pair_time
        )


def _ranking(risk: Array, predicted: Array) -> Array:
    """Return the risks by the horizon; or from a model that gives no curves, its predictions."""
    return predicted if np.isnan(risk).any() else risk
