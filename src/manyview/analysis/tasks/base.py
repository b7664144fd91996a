"""The base of the three tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from manyview.analysis.statistics import wilson_interval
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import Answers
from manyview.estimators.adapter import Adapter
from manyview.outcomes.base import Target

T = TypeVar("T", bound=Target)
A = TypeVar("A", bound=Answers)

MODEL = "model"
LARGE_ERRORS = 0.25  # the share of the rows that count as wrong, where no answer is exactly right


@dataclass(frozen=True)
class Metric:
    """How a metric is computed and shown.

    Attributes:
        summary: its value on a table of held-out rows. By default, that is the mean of the column
            with the metric's name.
        is_pairwise: whether it compares rows, which must then have come from the same fit.
    """

    heading: str
    style: str = "{:.3f}"
    summary: Callable[[pd.DataFrame], float] | None = None
    is_pairwise: bool = False

    def show(self, value: float, error: float) -> str:
        if not np.isfinite(value):
            return "" if np.isnan(value) else "no bounds"
        return f"{self.style.format(value)} ± {self.style.format(error).removesuffix('%')}"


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
        metrics: by name.
        primary: the metric of the first finding and of the stress tests.
        support_noun: what `support` measures.
        stratum_noun: what a sentence calls one of the target's strata.
        has_numbers: whether the labels are quantities.
        verdicts: the words for a row that `is_wrong`, and for another.
        simple, trivial: the names of the rival that sees the views, and of the one that does not.
        adapter: gives any scikit-learn estimator of this outcome the interface of ours.
    """

    metrics: ClassVar[Mapping[str, Metric]]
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
    def of(cls, target: T, coverage: float, horizon: float | None) -> Self: ...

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

        `leverage` is for pairwise metrics, as `statistics.join_pseudo_values` takes it.
        """

    def held_out(self, answers: A, rows: Array) -> pd.DataFrame:
        """Return a table of what `measure` gives, with each row's position and subject."""
        subjects = self.target.subjects[rows]
        return pd.DataFrame({"row": rows, "subject": subjects, **self.measure(answers, rows)})

    def label_columns(self, rows: Array) -> dict[str, Array]:
        """Return some rows' outcomes, for the table of predictions."""
        return self.target.columns(rows)

    @abstractmethod
    def chance(self, held_out: pd.DataFrame) -> dict[str, float]:
        """Return what some metrics come to for a model that knows nothing."""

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
        """Return a sentence for the Methods on how the metrics are defined, if any needs one."""

    @abstractmethod
    def headline(self, scores: pd.DataFrame, samples: str, likely: str) -> str:
        """Return the first finding, after the model's name. `samples` says which were scored."""

    @abstractmethod
    def promise_findings(self, scores: pd.Series, predictions: pd.DataFrame) -> Iterator[str]:
        """Yield findings on how well the model knew its own errors."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, float]: ...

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

    def interval(self, value: float, error: float, n_subjects: int) -> tuple[float, float]:
        """Return a score's 95% interval, which stays within what the score can be."""
        return wilson_interval(value, error, n_subjects)


AnyTask: TypeAlias = Task[Any, Any]


def largest(losses: pd.Series) -> Array:
    """Mark the rows with the largest losses."""
    return np.asarray(losses > losses.quantile(1 - LARGE_ERRORS))
