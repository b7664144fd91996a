"""Scoring predictions of the time to an event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import integrate, stats

from manyview.analysis.cox import KaplanMeier, RidgeCox
from manyview.analysis.tasks.base import MODEL, Metric, Promise, Score, Task, largest
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import SurvivalAnswers
from manyview.engine.survival import ScoredSurvival
from manyview.estimators.adapter import SurvivalAdapter
from manyview.messages import InputError, Option
from manyview.outcomes.concordance import concordance_by_row, concordance_leverage
from manyview.outcomes.survival import SurvivalTarget, survival_at

FOLLOWED = 0.1  # scores end where only this share is still followed, as the weights then grow wild
N_TIMES = 25  # for the integral of the Brier score
MAX_GROUPS = 5
GROUP_SIZE = 30  # a Kaplan-Meier estimate from fewer rows is too rough to compare


def censoring_weights(time: Array, event: Array, at: Array, *, just_before: bool = False) -> Array:
    """Return 1 / G(at), where G(t) is the Kaplan-Meier estimate that censoring comes after t.

    An event that is tied with a censoring comes first, so its row is not at risk of that censoring.
    An event at T is therefore seen with probability G(T-), which `just_before` gives.
    """
    distinct = np.unique(time)
    order = 2 * np.searchsorted(distinct, time) + ~event
    n_passed = np.searchsorted(distinct, at, "left" if just_before else "right")
    uncensored = survival_at(order, ~event, 2 * n_passed - 1)
    return np.divide(1, uncensored, out=np.zeros(len(at)), where=uncensored > 0)


def calibration_groups(held_out: pd.DataFrame) -> pd.DataFrame:
    """Return the `predicted` and `observed` survival at the horizon, in groups of like risk."""
    predicted = held_out["survival"].to_numpy()
    time = held_out["time"].to_numpy()
    event = held_out["event"].to_numpy()
    horizon = held_out["horizon"].iloc[0]
    n_groups = int(np.clip(len(held_out) // GROUP_SIZE, 2, MAX_GROUPS))
    groups = (n_groups * (stats.rankdata(predicted) - 0.5) / len(held_out)).astype(int)
    rows = []
    for group in np.unique(groups):
        members = groups == group
        observed = survival_at(time[members], event[members], horizon)
        rows.append((predicted[members].mean(), float(observed), members.sum()))
    return pd.DataFrame(rows, columns=["predicted", "observed", "size"])


def calibration_error(held_out: pd.DataFrame) -> float:
    if held_out["survival"].isna().any():
        return np.nan
    predicted, observed, sizes = calibration_groups(held_out).to_numpy().T
    return float(np.average(np.abs(predicted - observed), weights=sizes))


@dataclass(frozen=True)
class SurvivalAnalysis(Task[SurvivalTarget, SurvivalAnswers]):
    """Scores risks by concordance, and curves by the Brier score and their calibration.

    Uno's C (Uno et al., 2011) and the Brier score (Graf et al., 1999) weigh each row by the inverse
    probability that it was not censored, among all the study's rows.

    Attributes:
        horizon: the time at which calibration is judged.
        times: at which curves are scored: from the first event to the end of good follow-up,
            both here and in training.
        last_pair_time: the latest event that counts for Uno's C.
        row_weights, time_weights: 1 / G just before each row's time, and at each of `times`.
    """

    metrics: ClassVar[dict[str, Metric]] = {
        "harrell_c": Metric("Harrell's C", is_pairwise=True),
        "uno_c": Metric("Uno's C", is_pairwise=True),
        "integrated_brier": Metric("integrated Brier score"),
        "calibration_error": Metric("calibration error", "{:.1%}", calibration_error),
    }
    primary = Score("harrell_c", "Harrell's C")
    simple = "Cox model"
    trivial = "Kaplan-Meier curve"
    support_noun = primary.noun
    adapter = SurvivalAdapter

    horizon: float
    is_horizon_given: bool
    times: Array
    last_pair_time: float
    row_weights: Array
    time_weights: Array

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
        first = time[event].min()
        last = np.quantile(time[(time < time.max()) | (time <= first)], 1 - FOLLOWED)
        times = np.linspace(first, max(last, first), N_TIMES)
        return cls(
            target=target,
            horizon=horizon,
            is_horizon_given=is_horizon_given,
            times=times,
            last_pair_time=times[-1],
            row_weights=censoring_weights(time, event, time, just_before=True),
            time_weights=censoring_weights(time, event, times),
        )

    def for_fitted(self, answers: SurvivalAnswers) -> Self:
        assert isinstance(answers, ScoredSurvival)
        return self._within(answers.predictor.head.follow_up, "the model's training data")

    def label_columns(self, rows: Array) -> dict[str, Array]:
        return {"time": self.target.time[rows], "event": self.target.event[rows].astype(int)}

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
        return replace(
            self,
            horizon=min(self.horizon, float(follow_up)),
            times=times,
            time_weights=censoring_weights(self.target.time, self.target.event, times),
        )

    @property
    def settings(self) -> dict[str, float]:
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
        time = held_out["time"].to_numpy()
        event = held_out["event"].to_numpy(bool)
        if time.max() >= self.horizon:
            before = censoring_weights(time, event, time, just_before=True)
            had_it = (event & (time <= self.horizon)) * before
            yield Promise(
                f"the mean chance of the event by {self.horizon:g}",
                1 - held_out["survival"].mean(),
                had_it,
                "two-sided",
            )

    def rivals(self, data: MultiViewData) -> tuple[Any, Any]:
        return RidgeCox(), KaplanMeier()

    def row_scores(self, answers: SurvivalAnswers, rows: Array) -> Array:
        return concordance_by_row(
            answers.prediction, self.target.time[rows], self.target.event[rows]
        )

    def measure(self, answers: SurvivalAnswers, rows: Array) -> dict[str, Array]:
        time = self.target.time[rows]
        event = self.target.event[rows]
        risk = answers.prediction
        curves = answers.survival([*self.times, self.horizon])
        pair_weights = self.row_weights[rows] ** 2 * (time <= self.last_pair_time)
        return {
            "time": time,
            "event": event,
            "horizon": np.full(len(rows), self.horizon),
            "survival": curves[:, -1],
            "risk_rank": (stats.rankdata(risk) - 0.5) / len(rows),
            "leverage": concordance_leverage(time, event),
            "harrell_c": concordance_by_row(risk, time, event),
            "uno_c": concordance_by_row(risk, time, event, pair_weights),
            "integrated_brier": self.brier_by_row(curves[:, :-1], rows),
        }

    def brier_by_row(self, curves: Array, rows: Array) -> Array:
        """Return (n,) the squared error of (n, times) curves, averaged over the span of `times`."""
        of_events = (self.target.event * self.row_weights)[rows, None] * curves**2
        is_over = self.target.time[rows, None] <= self.times
        errors = np.where(is_over, of_events, self.time_weights * (1 - curves) ** 2)
        return integrate.trapezoid(errors, dx=1 / (N_TIMES - 1))

    def chance(self, held_out: pd.DataFrame) -> dict[str, float]:
        return {"harrell_c": 0.5}

    def is_wrong(self, held_out: pd.DataFrame) -> Array:
        return largest(held_out["integrated_brier"])

    def guide(self) -> str:
        return (
            "C is the share of pairs whose order of events is foretold; Uno's is corrected for "
            "censoring. The Brier score is the squared error of the curves, up to a time of "
            f"{self.times[-1]:.4g}. Lower is better for it, and for the calibration error."
        )

    def stratified_by(self) -> str:
        if "censored" in self.target.strata_names:
            return "event and censoring"
        return "early and late events"

    def metric_methods(self, scores: pd.DataFrame) -> str:
        return (
            "Uno's C (Uno et al., 2011) and the Brier score (Graf et al., 1999) are weighted for "
            f"censoring, and calibration is judged at a time of {self.horizon:g}."
        )

    def headline(self, scores: pd.DataFrame, samples: str, likely: str) -> str:
        return (
            f"has a Harrell's C of {scores.loc[MODEL, 'harrell_c']:.3f} on {samples} "
            f"({likely}): of two samples, that is how often it tells which has the event first. "
            "Chance gets 0.5."
        )

    def promise_findings(self, scores: pd.Series, predictions: pd.DataFrame) -> Iterator[str]:
        if not np.isnan(error := scores["calibration_error"]):
            yield (
                f"At a time of {self.horizon:g}, the survival that it predicts is "
                f"{100 * error:.1f} points from the observed on average, chance included."
            )
