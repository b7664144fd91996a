"""The base of the three tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from manyview.analysis import calibration
from manyview.analysis.observed import Forecasts, observed_in
from manyview.analysis.statistics import (
    Columns,
    Estimate,
    Interval,
    count_subjects,
    log_interval,
    symmetric_interval,
    wilson_interval,
)
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import Answers
from manyview.estimators.adapter import Adapter
from manyview.messages import InputError, Option
from manyview.outcomes.base import Target

T = TypeVar("T", bound=Target)
A = TypeVar("A", bound=Answers)

MODEL = "model"
LARGE_ERRORS = 0.25  # the share of the rows that count as wrong, where no answer is exactly right
# A subgroup needs so many subjects, and so many cases and others. With 20 of each, the 95% interval
# of an AUROC is still about 0.3 wide.
FEWEST_SUBJECTS = 30
FEWEST_CASES = 20
SLOPE = "calibration_slope"


@dataclass(frozen=True)
class Metric:
    """How a metric is computed and shown.

    Attributes:
        summary: its value on a table of held-out rows, whose error is then found by resampling.
        estimate: its value and its error on such a table. With neither of these, the metric is the
            mean of the column with its name.
        leverage: if it compares rows, which must then have come from the same fit: the column
            that `statistics.join_pseudo_values` needs.
        interval: gives the 95% interval from its value, its error and the number of subjects.
    """

    heading: str
    style: str | Callable[[float], str] = "{:.3f}"
    summary: Callable[[Columns], float] | None = None
    estimate: Callable[[pd.DataFrame], Estimate] | None = None
    leverage: str | None = None
    interval: Callable[[float, float, int], Interval] = wilson_interval

    @property
    def is_pairwise(self) -> bool:
        return self.leverage is not None

    def write(self, value: float) -> str:
        return self.style.format(value) if isinstance(self.style, str) else self.style(value)

    def show(self, value: float, low: float, high: float) -> str:
        """Write a value with its interval."""
        if not np.isfinite(value):
            return "" if np.isnan(value) else "no bounds"
        if np.isnan(low):
            return self.write(value)
        return f"{self.write(value)} ({self.show_interval(low, high)})"

    def show_interval(self, low: float, high: float) -> str:
        return f"{self.write(low).removesuffix('%')} to {self.write(high)}"


def of_risks(measure: Callable[[Forecasts], Estimate]) -> Callable[[pd.DataFrame], Estimate]:
    """Return the measure as one of held-out rows, which is NaN if they have no risks."""
    return partial(_measure_risks, measure)


def _measure_risks(measure: Callable[[Forecasts], Estimate], held_out: pd.DataFrame) -> Estimate:
    forecasts = Forecasts.of(held_out)
    return (np.nan, np.nan) if forecasts is None else measure(forecasts)


CALIBRATION = {
    SLOPE: Metric(
        "calibration slope",
        "{:.2f}",
        estimate=of_risks(calibration.calibration_slope),
        interval=symmetric_interval,
    ),
    "calibration_intercept": Metric(
        "calibration intercept",
        "{:z.2f}",
        estimate=of_risks(calibration.calibration_intercept),
        interval=symmetric_interval,
    ),
    "observed_expected": Metric(
        "observed / expected",
        "{:.2f}",
        estimate=of_risks(calibration.observed_expected),
        interval=log_interval,
    ),
}
BRIER = Metric("Brier score", estimate=of_risks(calibration.brier_score))


@dataclass(frozen=True)
class Score:
    """A metric by which models are ranked: the mean of a value for each row, the higher the better.

    Attributes:
        name: its key among the task's metrics, and its column in tables.
        noun: how a sentence names it.
        is_share: whether it is shown in percent.
    """

    name: str
    noun: str
    is_share: bool = False

    def show(self, value: float) -> str:
        return f"{value:.1%}" if self.is_share else f"{value:.3f}"

    @property
    def gain_noun(self) -> str:
        """How a sentence names what `show_gain` writes."""
        return f"points of {self.noun}" if self.is_share else self.noun

    def show_gain(self, gain: float) -> str:
        """Write a difference with its sign; that of a share, in points."""
        return f"{100 * gain:+z.1f}" if self.is_share else f"{gain:+z.3f}"

    def show_gap(self, gap: float) -> str:
        return f"{100 * abs(gap):.1f} points" if self.is_share else f"{abs(gap):.3f}"


@dataclass(frozen=True)
class Promise:
    """The mean of `values`, which are NaN where it does not apply, was promised to be `level`.

    It is broken if that mean is clearly `less`, `greater`, or off on either side (`two-sided`).
    """

    name: str
    level: float
    values: Array
    side: str


@dataclass(frozen=True)
class Task(ABC, Generic[T, A]):
    """How a model's answers, of the type A, are scored against a study's target.

    Attributes:
        primary: the metric of the first finding and of the stress tests.
        support_noun: what `support` measures.
        stratum_noun: what a sentence calls one of the target's strata.
        has_numbers: whether the labels are quantities.
        verdicts: the words for a row that `is_wrong`, and for another.
        simple, trivial: the names of the rival that sees the views, and of the one that does not.
        adapter: gives any scikit-learn estimator of this outcome the interface of ours.
    """

    primary: ClassVar[Score]
    support_noun: ClassVar[str]
    stratum_noun: ClassVar[str] = "outcome"
    has_numbers: ClassVar[bool] = False
    verdicts: ClassVar[tuple[str, str]] = ("worst quarter", "the others")
    simple: ClassVar[str]
    trivial: ClassVar[str]
    adapter: ClassVar[type[Adapter]]

    target: T

    @classmethod
    @abstractmethod
    def of(cls, target: T, coverage: float, horizon: float | None) -> Self:
        """Return the task of scoring this target. Each outcome takes the setting that it needs."""

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """The metrics, by their columns in `Evaluation.scores`."""

    @property
    def risk_of(self) -> str | None:
        """What the column `risk` is the chance of, as a sentence names it; None without one."""
        return None

    @property
    def area(self) -> str | None:
        """The metric that is the area under the ROC curve of that risk."""
        return None

    def with_positive(self, positive: object) -> Self:
        """Return the task with the class of interest that the user named, or else its own."""
        if positive is not None:
            raise InputError(
                Option("positive"),
                f" names a class, but this model predicts {self.target.noun}. Leave it out.",
            )
        return self

    @property
    def name(self) -> str:
        return self.target.task

    def for_fitted(self, answers: A) -> Self:
        """Return the task, once the fitted model that gave these answers is to be validated."""
        return self

    def subgroups(self, held_out: pd.DataFrame) -> dict[str, Array]:
        """Return groups within which to check the promises, beside those of the metadata."""
        return {}

    @abstractmethod
    def promised(
        self, answers: A, held_out: pd.DataFrame, predictions: pd.DataFrame
    ) -> Iterator[Promise]:
        """Yield what the model promised of these rows."""

    @abstractmethod
    def rivals(self, data: MultiViewData) -> tuple[Any, Any]:
        """Return the simple and the trivial rival, as estimators for `adapter`."""

    @abstractmethod
    def row_scores(self, answers: A, rows: Array) -> Array:
        """Return (n,) values whose mean is the primary score, from the answers for these `rows`."""

    @abstractmethod
    def measure(self, answers: A, rows: Array) -> dict[str, Array]:
        """Return the columns from which `metrics` are computed, the primary score's among them.

        Where the task has a risk, they include those that `Forecasts` reads.
        """

    @abstractmethod
    def main_estimates(self, held_out: pd.DataFrame, ranked: pd.DataFrame) -> dict[str, Estimate]:
        """Return the main metrics of a subgroup's rows, from all the folds together."""

    def count_cases(self, held_out: pd.DataFrame) -> int | None:
        """Count the samples that have what the risk is of; None if the task has no risk."""
        if self.risk_of is None:
            return None
        return held_out["row"][observed_in(held_out).is_case].nunique()

    def is_too_small(self, held_out: pd.DataFrame) -> bool:
        """Return whether a subgroup has too few subjects for its metrics to say anything."""
        subjects = held_out["subject"].to_numpy()
        if self.risk_of is None:
            return count_subjects(subjects) < FEWEST_SUBJECTS
        observed = observed_in(held_out)
        is_other = ~observed.is_case & (observed.weights > 0)
        fewest = min(count_subjects(subjects[observed.is_case]), count_subjects(subjects[is_other]))
        return fewest < FEWEST_CASES

    def estimates(self, held_out: pd.DataFrame, names: Iterable[str]) -> dict[str, Estimate]:
        """Return those of the named metrics that have an `estimate` of their own."""
        estimators = {name: self.metrics[name].estimate for name in names}
        return {name: estimate(held_out) for name, estimate in estimators.items() if estimate}

    def held_out(self, answers: A, rows: Array) -> pd.DataFrame:
        """Return a table of what `measure` gives, with each row's position and subject."""
        subjects = self.target.subjects[rows]
        return pd.DataFrame({"row": rows, "subject": subjects, **self.measure(answers, rows)})

    def risk_columns(self, held_out: pd.DataFrame) -> dict[str, Array]:
        """Return the risk that was judged, if the model's table of predictions lacks it."""
        return {}

    def label_columns(self, rows: Array) -> dict[str, Array]:
        """Return some rows' outcomes, for the table of predictions."""
        return self.target.columns(rows)

    @abstractmethod
    def chance(self, held_out: pd.DataFrame) -> dict[str, float]:
        """Return what some metrics come to for a model that knows nothing."""

    def best_guess(self, held_out: pd.DataFrame) -> dict[str, float]:
        """Return `chance`, with the most that one answer for all rows gets of any other score."""
        return self.chance(held_out)

    @abstractmethod
    def is_wrong(self, held_out: pd.DataFrame) -> Array:
        """Return (n,) whether each held-out row counts as an error."""

    @abstractmethod
    def guide(self) -> str:
        """Say how to read the metrics."""

    @abstractmethod
    def stratified_by(self) -> str:
        """Name the target's strata, to end the words `stratified by`."""

    @abstractmethod
    def metric_methods(self, scores: pd.DataFrame) -> str | None:
        """Return sentences for the Methods on how the metrics are defined, if any needs one."""

    @abstractmethod
    def headline(
        self, scores: pd.DataFrame, held_out: pd.DataFrame, samples: str, likely: str
    ) -> str:
        """Return the first finding, after the model's name. `samples` says which were scored."""

    def promise_findings(self, scores: pd.Series, predictions: pd.DataFrame) -> Iterator[str]:
        """Yield findings on how well the model knew its own errors."""
        yield from ()

    @property
    @abstractmethod
    def settings(self) -> dict[str, object]:
        """The task's part of `Evaluation.settings`."""

    def comparison_score(self, held_out: pd.DataFrame) -> Score:
        """Return the score by which the model with these held-out rows is compared with others."""
        return self.primary

    def refit_scores(self, answers: A, rows: Array) -> dict[str, Array]:
        """Return (n,) values of the primary score, and of any that `comparison_score` may pick."""
        return {self.primary.name: self.row_scores(answers, rows)}

    def judged_on(self, rows: Array) -> Self:
        """Return the task, once it is known which rows are held out."""
        return self

    def trained_on(self, training_sets: Sequence[Array]) -> Self:
        """Return the task, once it is known on which rows each fold trains."""
        return self

    def support(self, answers: A, rows: Array) -> Array:
        """Return (n,) how well each row is predicted, for measuring the importance of features."""
        return self.row_scores(answers, rows)

    def complete(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return the folds' predictions, with what some folds' models could not give."""
        return predictions

    def by_class(self, held_out: pd.DataFrame) -> pd.DataFrame:
        """Return each class's rates, for an outcome that has classes."""
        return pd.DataFrame()

    def doubts(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return the rows to check, for a model without an audit."""
        return predictions.loc[[], ["sample"]]


AnyTask: TypeAlias = Task[Any, Any]


def largest(losses: pd.Series) -> Array:
    """Mark the rows with the largest losses."""
    return np.asarray(losses > losses.quantile(1 - LARGE_ERRORS))
