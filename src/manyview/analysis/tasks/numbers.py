"""Scoring predictions of numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import RidgeCV

from manyview.analysis.statistics import (
    Z_95,
    Columns,
    Estimate,
    Interval,
    log_interval,
    mean_and_error,
    ratio_and_error,
    symmetric_interval,
)
from manyview.analysis.tasks.base import MODEL, SLOPE, Metric, Promise, Score, Task, largest
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import NumberAnswers
from manyview.estimators.adapter import RegressorAdapter, standardised
from manyview.messages import rounded
from manyview.outcomes.concordance import concordance_by_row, concordance_leverage
from manyview.outcomes.numbers import NumberTarget

PENALTIES = np.logspace(-1, 6, 15)


def r2(held_out: Columns) -> float:
    labels = held_out["label"]
    errors = held_out["mean_absolute_error"]
    return float(1 - np.mean(errors**2) / labels.var()) if np.ptp(labels) else np.nan


def r2_interval(value: float, error: float, n_subjects: int) -> Interval:
    return value - Z_95 * error, min(value + Z_95 * error, 1)


def calibration_slope(held_out: pd.DataFrame) -> Estimate:
    """Return the slope of the true values on the predicted ones, by least squares."""
    if not np.ptp(held_out["prediction"].to_numpy()):
        return np.nan, np.nan
    values = held_out[["prediction", "label"]].to_numpy(float)
    predicted, true = (values - values.mean(axis=0)).T
    return ratio_and_error(predicted * true, predicted**2, held_out["subject"].to_numpy())


def bias(held_out: pd.DataFrame) -> Estimate:
    """Return by how much the predictions are too high on average."""
    errors = (held_out["prediction"] - held_out["label"]).to_numpy(float)
    return mean_and_error(errors, held_out["subject"].to_numpy())


METRICS = {
    "r2": Metric("R²", summary=r2, interval=r2_interval),
    "mean_absolute_error": Metric("mean absolute error", rounded, interval=log_interval),
    "concordance": Metric("pairs in the right order", "{:.1%}", leverage="leverage"),
    "interval_coverage": Metric("intervals that hold the value", "{:.1%}"),
    "interval_width": Metric("width of an interval", rounded, interval=log_interval),
    SLOPE: Metric(
        "calibration slope", "{:.2f}", estimate=calibration_slope, interval=symmetric_interval
    ),
    "bias": Metric("bias", rounded, estimate=bias, interval=symmetric_interval),
}


@dataclass(frozen=True)
class Regression(Task[NumberTarget, NumberAnswers]):
    """Scores numbers and their intervals. `variance` is that of the held-out values."""

    primary = Score("r2", "R²")
    simple = "ridge regression"
    trivial = "mean"
    has_numbers = True
    support_noun = primary.noun
    adapter = RegressorAdapter

    variance: float
    coverage: float

    @classmethod
    def of(cls, target: NumberTarget, coverage: float, horizon: float | None) -> Self:
        return cls(target, target.values.var(), coverage)

    @property
    def metrics(self) -> dict[str, Metric]:
        return METRICS

    def main_estimates(self, held_out: pd.DataFrame, ranked: pd.DataFrame) -> dict[str, Estimate]:
        subjects = held_out["subject"].to_numpy()
        errors = held_out["mean_absolute_error"].to_numpy()
        values = held_out["label"].to_numpy()
        deviations = values - values.mean() if np.ptp(values) else np.zeros(len(values))
        unexplained, r2_error = ratio_and_error(errors**2, deviations**2, subjects)
        return {
            "r2": (1 - unexplained, r2_error),
            "mean_absolute_error": mean_and_error(errors, subjects),
            **self.estimates(held_out, [SLOPE, "bias"]),
        }

    def judged_on(self, rows: Array) -> Self:
        return replace(self, variance=self.target.values[rows].var() or self.variance)

    @property
    def settings(self) -> dict[str, object]:
        return {"coverage": self.coverage}

    def promised(
        self, answers: NumberAnswers, held_out: pd.DataFrame, predictions: pd.DataFrame
    ) -> Iterator[Promise]:
        yield Promise(
            "intervals hold the value",
            self.coverage,
            held_out["interval_coverage"].to_numpy(),
            "less",
        )

    def rivals(self, data: MultiViewData) -> tuple[Any, Any]:
        return standardised(RidgeCV(PENALTIES), data), DummyRegressor()

    def row_scores(self, answers: NumberAnswers, rows: Array) -> Array:
        return self._explained(answers.prediction, rows)

    def measure(self, answers: NumberAnswers, rows: Array) -> dict[str, Array]:
        values = self.target.values[rows]
        predicted = answers.prediction
        lower, upper = np.full((2, len(rows)), np.nan)
        if answers.intervals is not None:
            lower, upper = answers.intervals.T
        inside = (lower <= values) & (values <= upper)
        is_exact = np.ones(len(rows), bool)
        return {
            "label": values,
            "prediction": predicted,
            "r2": self._explained(predicted, rows),
            "mean_absolute_error": np.abs(predicted - values),
            "leverage": concordance_leverage(values, is_exact),
            "concordance": concordance_by_row(-predicted, values, is_exact),
            "interval_coverage": np.where(np.isnan(lower), np.nan, inside),
            "interval_width": upper - lower,
        }

    def chance(self, held_out: pd.DataFrame) -> dict[str, float]:
        return {"r2": 0.0, "concordance": 0.5}

    def is_wrong(self, held_out: pd.DataFrame) -> Array:
        return largest(held_out["mean_absolute_error"])

    def guide(self) -> str:
        return (
            "R² is the share of the variance that is explained: 1 is perfect, and below 0 is worse "
            f"than the mean. An interval should hold the value {100 * self.coverage:g}% of the "
            "time, and be narrow."
        )

    def stratified_by(self) -> str:
        return "thirds of the outcome"

    def metric_methods(self, scores: pd.DataFrame) -> str:
        return (
            "R² is relative to the variance of the scored values. The calibration slope is that of "
            "the true values on the predicted ones, and the bias is the mean of the predicted less "
            "the true."
        )

    def headline(
        self, scores: pd.DataFrame, held_out: pd.DataFrame, samples: str, likely: str
    ) -> str:
        off = scores["mean_absolute_error"]
        values = self.target.values
        trivial = off.get(self.trivial, np.abs(values - values.mean()).mean())
        mean = "the mean in training" if self.trivial in off else "their mean"
        return (
            f"has an R² of {scores.loc[MODEL, 'r2']:.3f} on {samples} ({likely}). It is off "
            f"by {rounded(off[MODEL])} on average; always naming {mean} is off by "
            f"{rounded(trivial)}."
        )

    def promise_findings(self, scores: pd.Series, predictions: pd.DataFrame) -> Iterator[str]:
        width = scores["interval_width"]
        if np.isinf(width):
            yield f"There are too few subjects for {100 * self.coverage:g}% intervals with bounds."
        elif not np.isnan(width):
            yield (
                f"Its {100 * self.coverage:g}% intervals hold {scores['interval_coverage']:.1%} of "
                f"the true values, and are {rounded(width)} wide on average."
            )

    def _explained(self, predicted: Array, rows: Array) -> Array:
        return 1 - (predicted - self.target.values[rows]) ** 2 / self.variance
