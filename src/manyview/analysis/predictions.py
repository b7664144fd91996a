"""All the numbers of the report of `manyview predict`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from manyview.analysis.passes import Passes
from manyview.analysis.use_record import MAX_ANALYSED, UseRecord
from manyview.data.matrices import Array
from manyview.engine.assessment import SUSPECT_BELOW, Assessment
from manyview.engine.classes import ScoredClasses
from manyview.engine.explanation import explain
from manyview.engine.information import best_next_view
from manyview.engine.scored import Scored
from manyview.engine.shift import Drift
from manyview.estimators.neural.evidential import Assessed
from manyview.messages import Message, quietly

MAX_EXPLAINED = 50


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why one sample got its answer.

    Attributes:
        sample: its name.
        top_classes: the answer and the runner-up; empty unless the model predicts classes.
        baseline: the number or risk to which the contributions are added; None for classes.
        by_view: each view's contribution.
        features: each feature's `value` and `contribution`, the largest first.
        next_view: the missing view that would tell the most, or an empty string.
    """

    sample: object
    top_classes: tuple[object, ...]
    baseline: float | None
    by_view: pd.Series
    features: pd.DataFrame
    next_view: str


@dataclass(frozen=True, eq=False)
class Spread:
    """The least, the median and the greatest of some numbers."""

    least: float
    median: float
    greatest: float

    @classmethod
    def of(cls, numbers: pd.Series) -> Self:
        return cls(*numbers.quantile([0, 0.5, 1]))


@dataclass(frozen=True, eq=False, kw_only=True)
class PredictionAnalysis:
    """A model's answers for new samples, which of them to doubt, and why.

    Attributes:
        record: the model, and the rows that it was given.
        notes: the warnings about the rows and their answers.
        table: the answers, indexed by position; the least confident first, if they have one.
        answer: the column of `table` that holds the answer.
        summary: the count of each class or cluster; or the spread of the numbers or risks.
        is_doubtful: for each row of `table`, whether it needs a second look.
        opinions: what each view says, from a classifier that tells.
        coverage, max_error: the promises of the default classifier; else None.
        explanations: of the first doubtful samples; None without any, or if the model cannot.
        drift: how the samples differ from those in training.
    """

    record: UseRecord
    notes: tuple[Message, ...]
    table: pd.DataFrame
    answer: str
    summary: pd.Series | Spread
    is_doubtful: pd.Series
    opinions: Assessment | None
    coverage: float | None
    max_error: float | None
    explanations: list[Explanation] | None
    drift: Drift

    @property
    def absent_views(self) -> list[str]:
        """The model's views that no sample has."""
        given = set(self.drift.views["view"])
        return [name for name in self.record.views if name not in given]


def analyse_predictions(passes: Passes) -> PredictionAnalysis:
    """Analyse the answers for all the rows, or for a random part of very many."""
    with quietly() as warnings:
        answers = passes.sample(MAX_ANALYSED)
        table = answers.table().reset_index(drop=True)
        answer = next(name for name in ("risk", "prediction", "cluster") if name in table)
        if "confidence" in table:
            table = table.sort_values("confidence", kind="stable")
            summary = table[answer].value_counts()
        else:
            summary = Spread.of(table[answer])
        if len(answers) == len(passes.prepared):
            drift = passes.drift
        else:
            drift = passes.model.drift(answers.prepared)
        is_doubtful = _is_doubtful(table)
        explanations = None
        if isinstance(answers, Scored) and is_doubtful.any():
            explanations = _explain(answers, table.index[is_doubtful][:MAX_EXPLAINED].to_numpy())
    return PredictionAnalysis(
        record=UseRecord.of(passes.model, passes.prepared, len(answers)),
        notes=(*answers.notes, *warnings),
        table=table,
        answer=answer,
        summary=summary,
        is_doubtful=is_doubtful,
        opinions=answers.assessment if isinstance(answers, ScoredClasses | Assessed) else None,
        coverage=answers.coverage if isinstance(answers, ScoredClasses) else None,
        max_error=answers.max_error if isinstance(answers, ScoredClasses) else None,
        explanations=explanations,
        drift=drift,
    )


def _is_doubtful(table: pd.DataFrame) -> pd.Series:
    """Mark the referred rows; or, without decisions, those with a suspect view or with none."""
    if "reason" in table:
        return table["reason"] != ""
    reliability = table.filter(regex="^reliability:")
    return (reliability < SUSPECT_BELOW).any(axis=1) | reliability.isna().all(axis=1)


def _explain(scored: Scored[Any, Any], rows: Array) -> list[Explanation]:
    scored = scored.take(rows)
    next_views = best_next_view(scored, np.ones(len(rows), bool))
    top_classes = np.empty((len(rows), 0))
    if isinstance(scored, ScoredClasses):
        ranking = np.argsort(-scored.probability, axis=1, kind="stable")
        top_classes = scored.classes[ranking[:, :2]]
    contributions = explain(scored, None).groupby(level=0)
    baselines = {}
    if not isinstance(scored, ScoredClasses):
        totals = contributions["contribution"].sum()
        baselines = (scored.explained().answers[totals.index] - totals).to_dict()
    return [
        Explanation(
            sample=scored.prepared.samples[row],
            top_classes=tuple(top_classes[row]),
            baseline=baselines.get(row),
            by_view=features.groupby("view", sort=False)["contribution"].sum(),
            features=features,
            next_view=next_views[row],
        )
        for row, features in contributions
    ]
