"""Scoring rows whose cells can be read in more than one way.

A row's answer is one reading of it, or the mean of several. Its set or interval allows for all,
and it is accepted only if every reading would be. So it is as unsure as the feature is important.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.ranges import N_DRAWS
from manyview.engine.cells import Cells
from manyview.engine.engine import FormulaPredictor, Predictor, StackedPredictor
from manyview.engine.stacker import ViewScores
from manyview.outcomes.base import Outcome

OTHER_TRENDS = 0.5, 1.5  # times the trend, for a curve that flattens or steepens
LEAST_PRESENCE = 1e-6  # below it a view has no say, and its cells need no second reading
USABLE = 0.5  # the presence above which a view is more familiar than not

# By a view's position: its (n, d) values within the training range, and how many of
# `Reliance.trend_lengths` each is to go on beyond that.
ReadAs: TypeAlias = Mapping[int, tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Reading:
    """Some rows' scores under one more way of reading them. `rows` are their positions."""

    rows: Array
    views: ViewScores
    presence: Array


@dataclass(frozen=True, eq=False)
class Trend:
    """The secant along which the answers for m rows go on past the end of the training range.

    Attributes:
        rows: (m,) their positions.
        inner: the same rows, moved from the end of the range back into it.
        steps: (m,) how many times that move each row lies beyond the end.
    """

    rows: Array
    inner: MultiViewData
    steps: Array

    def extend(self, at_end: Array, inside: Array) -> None:
        """Carry (n, ...) results on in place, given the (m, ...) results for the `inner` rows."""
        steps = self.steps.reshape(-1, *[1] * (at_end.ndim - 1))
        at_end[self.rows] += steps * (at_end[self.rows] - inside)


@dataclass(frozen=True, eq=False)
class JudgedRows(ABC):
    """Rows beside what a predictor knows of their features.

    Attributes:
        cells: of each view that is judged cell by cell, by its position.
    """

    predictor: Predictor[Any]
    data: MultiViewData
    cells: Mapping[int, Cells]

    @staticmethod
    def of(predictor: Predictor[Any], data: MultiViewData) -> "JudgedRows":
        """Return the rows as this kind of predictor judges them."""
        cells = {v: reliance.cells(data.views[v]) for v, reliance in predictor.reliance.items()}
        if isinstance(predictor, FormulaPredictor):
            return FormulaRows(predictor, data, cells)
        assert isinstance(predictor, StackedPredictor)
        return StackRows(predictor, data, cells)

    def take(self, rows: Array) -> Self:
        cells = {v: of_view.take(rows) for v, of_view in self.cells.items()}
        return replace(self, data=self.data.take(rows), cells=cells)

    @abstractmethod
    def scores(self) -> tuple[ViewScores, Array]:
        """Return the views' scores, and the (n, V) presence with which they are fused."""

    def cells_in_doubt(self) -> dict[int, Array]:
        """Return each view's cells for which sets and intervals must allow for any usual value."""
        return {v: cells.is_in_doubt for v, cells in self.cells.items()}

    def familiarity(self) -> Array:
        """Return (n, V) 0 for a view that is missing, and near 0 for one that is unfamiliar.

        A view may be familiar but for a few strange cells, or but for a few in long tails. Noise
        could pass for one that had both.
        """
        presence = np.zeros((len(self.data), len(self.data.views)))
        for v, familiarity in self._read_views().items():
            presence[:, v] = familiarity(self.data.views[v])
        for v, cells in self.cells.items():
            rows = np.flatnonzero((presence[:, v] < 1) & cells.is_strange.any(axis=1))
            if len(rows):
                without_tails = replace(self._read_views()[v], tails=None)
                if_settled = without_tails(cells.take(rows).for_familiarity())
                presence[rows, v] = np.maximum(presence[rows, v], if_settled)
        return presence

    def are_remote(self, usable: Array) -> Array:
        """Return (n,) whether a row's (n, V) `usable` views are, on average, far from all others.

        In counts, texts and pictures, distances turn on the batch and the length. So such a view is
        far only from where its presence begins to fall.
        """
        excess = np.zeros(len(usable))
        for v, familiarity in self._read_views().items():
            if v in self.cells:
                of_view = familiarity.remoteness(self.cells[v].for_familiarity()) - 1
            else:
                of_view = familiarity.remoteness(self.data.views[v]) - familiarity.grace
            excess += np.where(usable[:, v], of_view, 0)
        return excess > 0

    def other_readings(self, is_in_doubt: Mapping[int, Array], presence: Array) -> list[Reading]:
        """Return the readings with usual values in the cells in doubt, and with other trends."""
        readings = []
        rows = self._resting_on(is_in_doubt, presence)
        if len(rows):
            draws = self._draws(rows, is_in_doubt)
            readings += [Reading(rows, scores, presence[rows]) for scores in draws]
        at_face_value = {v: cells.taken_at_face_value() for v, cells in self.cells.items()}
        has_trend = {v: overshoot != 0 for v, (_, overshoot) in at_face_value.items()}
        rows = self._resting_on(has_trend, presence)
        if not len(rows):
            return readings
        beyond = self.take(rows)
        for factor in OTHER_TRENDS:
            stretched = {
                v: (values[rows], factor * overshoot[rows])
                for v, (values, overshoot) in at_face_value.items()
            }
            readings.append(Reading(rows, beyond._scores(stretched), presence[rows]))
        return readings

    def _read_views(self) -> dict[int, Familiarity]:
        """Return the familiarity of each view that the predictor reads, by its position."""
        by_view = enumerate(self.predictor.familiarity)
        return {v: familiarity for v, familiarity in by_view if familiarity is not None}

    def _resting_on(self, is_marked: Mapping[int, Array], presence: Array) -> Array:
        """Return the rows in which the marked cells of some view matter."""
        rests = np.zeros(len(presence), bool)
        for v, cells in self.cells.items():
            rests |= cells.rest_on(is_marked[v]) & (presence[:, v] > LEAST_PRESENCE)
        return np.flatnonzero(rests)

    def _draws(self, rows: Array, is_marked: Mapping[int, Array]) -> Iterator[ViewScores]:
        """Yield some rows' scores, for each draw of usual values in their marked cells."""
        some = self.take(rows)
        for draw in range(N_DRAWS):
            drawn = {v: cells.drawn(draw, is_marked[v][rows]) for v, cells in some.cells.items()}
            yield some._scores(drawn)

    @abstractmethod
    def _scores(self, read_as: ReadAs) -> ViewScores:
        """Score each view's values, and go on by its overshoot along the model's own trend."""


@dataclass(frozen=True, eq=False)
class StackRows(JudgedRows):
    """Rows for a stack of learners, which does without the values that it cannot believe."""

    predictor: StackedPredictor[Any]

    def scores(self) -> tuple[ViewScores, Array]:
        """Score the rows. With unknown cells that matter, mix the scores of usual values."""
        presence = self.familiarity()
        scores = self._scores(self._believed())
        is_unknown = {v: cells.is_unknown for v, cells in self.cells.items()}
        rows = self._resting_on(is_unknown, presence)
        if len(rows):
            draws = list(self._draws(rows, is_unknown))
            scores.scores[rows] = _mixture(self.predictor.outcome, draws)
            # A row is like a class if it is so with some usual value.
            scores.support[rows] = np.max([draw.support for draw in draws], axis=0)
        return scores, presence

    def as_learners_see_them(self) -> tuple[MultiViewData, Trend | None]:
        """Return the rows within the training range, and the trend of any that go on beyond it.

        A value that cannot be believed stands at its feature's median.
        """
        return self._within_range(self._believed())

    def _believed(self) -> ReadAs:
        return {v: cells.believed() for v, cells in self.cells.items()}

    def _scores(self, read_as: ReadAs) -> ViewScores:
        data, trend = self._within_range(read_as)
        base = self.predictor.base_scores(data)
        if trend is not None:
            trend.extend(base.predictors, self.predictor.base_scores(trend.inner).predictors)
        return self.predictor.stack(base)

    def _within_range(self, read_as: ReadAs) -> tuple[MultiViewData, Trend | None]:
        data = self._with_values({v: values for v, (values, _) in read_as.items()})
        farthest = np.zeros(len(data))
        for _, overshoot in read_as.values():
            if overshoot.any():
                farthest = np.maximum(farthest, np.abs(overshoot).max(axis=1))
        rows = np.flatnonzero(farthest)
        if not len(rows):
            return data, None
        steps = farthest[rows]
        inner = {}
        for v, (values, overshoot) in read_as.items():
            lengths = self.cells[v].reliance.trend_lengths
            inner[v] = values[rows] - lengths * overshoot[rows] / steps[:, None]
        return data, Trend(rows, self.take(rows)._with_values(inner), steps)

    def _with_values(self, values: Mapping[int, Array]) -> MultiViewData:
        views = list(self.data.views)
        for v, of_view in values.items():
            views[v] = self.cells[v].with_values(of_view)
        return replace(self.data, views=tuple(views))


@dataclass(frozen=True, eq=False)
class FormulaRows(JudgedRows):
    """Rows for a panel. Its answer takes each value as given, so all doubt goes to the readings."""

    predictor: FormulaPredictor[Any]

    def scores(self) -> tuple[ViewScores, Array]:
        scores = self.predictor.scores(self.predictor.formula.values(self.data))
        return scores, scores.present.astype(float)

    def cells_in_doubt(self) -> dict[int, Array]:
        """Also doubt every cell of a view that is unfamiliar as a whole."""
        is_unfamiliar = self.data.present & (self.familiarity() < USABLE)
        return {v: cells | is_unfamiliar[:, [v]] for v, cells in super().cells_in_doubt().items()}

    def _scores(self, read_as: ReadAs) -> ViewScores:
        by_view = []
        for v, (values, overshoot) in sorted(read_as.items()):
            by_view.append(values + self.cells[v].reliance.trend_lengths * overshoot)
        return self.predictor.scores(np.hstack(by_view))


def score_views(predictor: Predictor[Any], data: MultiViewData) -> tuple[ViewScores, Array]:
    """Return the views' scores and their (n, V) presence, in float64, each row by itself."""
    return JudgedRows.of(predictor, data).scores()


def _mixture(outcome: Outcome, draws: Sequence[ViewScores]) -> Array:
    """Return (n, V + J, K) each source's score for an even mixture of the draws."""
    scores = np.stack([draw.scores for draw in draws], axis=2)
    n_rows, n_sources, n_draws, width = scores.shape
    log_weight = np.full((n_rows * n_sources, n_draws), -np.log(n_draws))
    mixed = outcome.mixture(log_weight, scores.reshape(-1, n_draws, width))
    return mixed.reshape(n_rows, n_sources, width)
