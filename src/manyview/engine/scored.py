"""One pass of a default predictor, or of a panel, over prepared rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from manyview.arrays import Values
from manyview.data.matrices import Array, Rows, row_chunks
from manyview.data.views import MultiViewData
from manyview.encoding.preparer import Prepared
from manyview.engine.answers import Answers
from manyview.engine.assessment import ViewAssessment
from manyview.engine.doubts import Doubts
from manyview.engine.engine import Engine, Head, Predictor
from manyview.engine.fusion import Hypotheses
from manyview.engine.readings import USABLE, score_views
from manyview.engine.stacker import ViewScores
from manyview.memo import Memo, Memoising
from manyview.messages import Message, noting, repeat_warning
from manyview.threads import count_threads, in_threads, serial_algebra

T = TypeVar("T")
Result = TypeVar("Result", bound=ViewAssessment)


@dataclass(frozen=True)
class Explained:
    """A number for each row that contributions are to add up to.

    Attributes:
        answers: (n,) as the user gets them.
        of_scores: gives the same, or nearly, from the rows' fused scores, and has a gradient.
    """

    answers: Array
    of_scores: Callable[[Values], Values]


@dataclass(frozen=True, eq=False)
class Scored(Answers, Memoising, Generic[Head, Result]):
    """The base learners' work, done once. All else that is said of the rows follows from it.

    There is a subclass for each outcome.

    Attributes:
        views: each view's score.
        presence: (n, V) 0 for a view that is missing, and near 0 for one that is unfamiliar.
    """

    engine: Engine[Head]
    views: ViewScores
    presence: Array

    @classmethod
    def of(
        cls, engine: Engine[Head], prepared: Prepared, n_jobs: int | None, **settings: Any
    ) -> Self:
        """Score the rows. The `settings` are the fields of the subclass."""
        passes = map_chunks(partial(score_views, engine.predictor), prepared.data, n_jobs)
        views = ViewScores.join([scores for scores, _ in passes])
        presence = np.concatenate([weights for _, weights in passes])
        return cls(prepared, engine, views, presence, **settings)

    def take(self, rows: Rows) -> Self:
        prepared = self.prepared.take(rows)
        return replace(
            self, prepared=prepared, views=self.views[rows], presence=self.presence[rows]
        )

    def hiding(self, hidden: Array) -> Self:
        """Return the answers without the views that an (n, V) mask marks. Nothing is scored."""
        return replace(
            self,
            prepared=self.prepared.hiding(hidden),
            views=replace(self.views, present=self.views.present & ~hidden),
            presence=self.presence * ~hidden,
        )

    @property
    def predictor(self) -> Predictor[Head]:
        return self.engine.predictor

    @property
    def usable(self) -> Array:
        """(n, V) whether each view is there, and more familiar than not."""
        return self.presence > USABLE

    @property
    def as_read(self) -> Prepared:
        """The rows without the views in which they have nothing that the predictor reads."""
        return self.prepared.hiding(~self.views.present)

    @cached_property
    def doubts(self) -> Doubts:
        """What is in doubt about the rows' values."""
        return Doubts(self.predictor, self.prepared, self.presence)

    def fusions(self) -> Iterator[tuple[ViewScores, Array, Hypotheses]]:
        """Yield the views' scores, their presence and their fusion, a few rows at a time."""
        for run in row_chunks(len(self), self.views.scores[:1].size):
            yield self._last_run.get(run.start, partial(self._fusion, run))

    def _fusion(self, run: slice) -> tuple[ViewScores, Array, Hypotheses]:
        views = self.views[run]
        presence = self.presence[run]
        return views, presence, self.predictor.fusion(views, presence)

    @cached_property
    def _last_run(self) -> Memo[tuple[ViewScores, Array, Hypotheses]]:
        """Holds one run, so that rows which make no more than that are fused only once."""
        return Memo(1)

    @cached_property
    def fused(self) -> Array:
        """(n, K) the one score of each row."""
        return np.concatenate([hypotheses.mixture for *_, hypotheses in self.fusions()])

    @cached_property
    def predicted(self) -> Array:
        """(n,) what the fused scores predict: a class's position, a number or a risk."""
        runs = row_chunks(len(self), self.fused.shape[1])
        return np.concatenate([self.predictor.outcome.predict(self.fused[rows]) for rows in runs])

    @property
    def assessment(self) -> Result:
        """All that is said of each row, with its calibrated promises."""
        return self._assessment_and_notes[0]

    @property
    def notes(self) -> tuple[Message, ...]:
        return (*self.prepared.notes, *self._assessment_and_notes[1])

    def table(self) -> pd.DataFrame:
        return self.assessment.to_frame()

    @abstractmethod
    def explained(self) -> Explained:
        """Return what is to be explained of these rows."""

    @abstractmethod
    def _assess(self) -> Result:
        """Return the assessment. Its warnings are gathered as `notes`."""

    @cached_property
    def _assessment_and_notes(self) -> tuple[Result, list[Message]]:
        with noting() as notes:
            assessment = self._assess()
            for v, doubted in self.doubts.columns.items():
                if doubted.is_foreign.any():
                    repeat_warning(self.doubts.describe(v))
            return assessment, notes

    def _scalar_fields(self) -> dict[str, Any]:
        """Return the fields of a `ScalarAssessment`, for an outcome that predicts one number."""
        outcome, order = self.predictor.outcome, self.prepared.schema.given_order
        conflict, by_view, swapped = [], [], []
        for views, presence, hypotheses in self.fusions():
            conflict.append(hypotheses.conflict)
            swapped.append(hypotheses.swapped)
            by_view.append(outcome.predict(self.predictor.fusion.alone(views, presence)))
        view_prediction = np.where(self.views.present, np.concatenate(by_view), np.nan)
        reliability = self.presence * (1 - np.concatenate(swapped)) * self.doubts.known()
        return {
            **ViewAssessment.common_fields(self.as_read, np.concatenate(conflict), reliability),
            "prediction": self.predicted,
            "view_prediction": view_prediction[:, order],
        }


def map_chunks(
    function: Callable[[MultiViewData], T], data: MultiViewData, n_jobs: int | None
) -> list[T]:
    """Return the function's result for each run of rows, with a run to a thread at a time."""
    chunks = data.chunks("Predicting")
    first_two = list(islice(chunks, 2))
    if len(first_two) == 1:  # counting the threads would take longer than one row does
        return [function(first_two[0])]
    n_threads = count_threads(n_jobs)
    chunks = chain(first_two, chunks)
    results: list[T] = []
    with serial_algebra:
        while some := list(islice(chunks, n_threads)):
            results += in_threads([partial(function, chunk) for chunk in some], n_threads)
    return results
