"""Scoring rows whose cells can be read in more than one way.

A row's answer is one reading of it, or the mean of several. Its set or interval allows for all.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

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


@dataclass(frozen=True, eq=False)
class Reading:
    """Some rows' scores under one more way of reading them. `rows` are their positions."""

    rows: Array
    views: ViewScores
    presence: Array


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
        rows = self._resting_on({v: x != 0 for v, (_, x) in at_face_value.items()}, presence)
        for factor in OTHER_TRENDS if len(rows) else ():
            stretched = {v: (x[rows], factor * by[rows]) for v, (x, by) in at_face_value.items()}
            readings.append(Reading(rows, self.take(rows)._scores(stretched), presence[rows]))
        return readings

    def _read_views(self) -> dict[int, Familiarity]:
        return {v: known for v, known in enumerate(self.predictor.familiarity) if known is not None}

    def _resting_on(self, is_marked: Mapping[int, Array], presence: Array) -> Array:
        """Return the rows in which the marked cells of some view matter."""
        rests = np.zeros(len(presence), bool)
        for v, cells in self.cells.items():
            rests |= cells.rest_on(is_marked[v]) & (presence[:, v] > LEAST_PRESENCE)
        return np.flatnonzero(rests)

    def _draws(self, rows: Array, is_marked: Mapping[int, Array]) -> Iterator[ViewScores]:
        some = self.take(rows)
        for draw in range(N_DRAWS):
            drawn = {v: cells.drawn(draw, is_marked[v][rows]) for v, cells in some.cells.items()}
            yield some._scores(drawn)

    @abstractmethod
    def _scores(self, read_as: Mapping[int, tuple[Array, Array]]) -> ViewScores:
        """Score each view's values, and go on by its overshoot along the model's own trend."""


@dataclass(frozen=True, eq=False)
class StackRows(JudgedRows):
    """Rows for a stack of learners, which does without the values that it cannot believe."""

    predictor: StackedPredictor[Any]

    def scores(self) -> tuple[ViewScores, Array]:
        """Where cells that matter are unknown, a view's score is a mixture."""
        presence = self.familiarity()
        scores = self._scores({v: cells.believed() for v, cells in self.cells.items()})
        is_unknown = {v: cells.is_unknown for v, cells in self.cells.items()}
        rows = self._resting_on(is_unknown, presence)
        if len(rows):
            draws = list(self._draws(rows, is_unknown))
            scores.scores[rows] = _mixture(self.predictor.outcome, draws)
            # A row is like a class if it is so with some usual value.
            scores.support[rows] = np.max([draw.support for draw in draws], axis=0)
        return scores, presence

    def _scores(self, read_as: Mapping[int, tuple[Array, Array]]) -> ViewScores:
        """The trend is the secant from the values back into the training range."""
        predictor = self.predictor
        base = predictor.base_scores(self._with_values({v: x for v, (x, _) in read_as.items()}))
        distance = np.zeros(len(self.data))
        for _, overshoot in read_as.values():
            if overshoot.any():
                distance = np.maximum(distance, np.abs(overshoot).max(axis=1))
        rows = np.flatnonzero(distance)
        if len(rows):
            steps = distance[rows, None]
            inner = {}
            for v, (values, overshoot) in read_as.items():
                reliance = self.cells[v].reliance
                span = reliance.trend_span * np.nan_to_num(reliance.ranges.span, posinf=0)
                inner[v] = values[rows] - span * overshoot[rows] / steps
            inside = predictor.base_scores(self.take(rows)._with_values(inner))
            rise = base.predictors[rows] - inside.predictors
            base.predictors[rows] += steps[..., None, None] * rise
        return predictor.stack(base)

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
        is_unfamiliar = self.data.present & (self.familiarity() < 0.5)
        return {v: cells | is_unfamiliar[:, [v]] for v, cells in super().cells_in_doubt().items()}

    def _scores(self, read_as: Mapping[int, tuple[Array, Array]]) -> ViewScores:
        by_view = []
        for v, (values, overshoot) in sorted(read_as.items()):
            reliance = self.cells[v].reliance
            span = reliance.trend_span * np.nan_to_num(reliance.ranges.span, posinf=0)
            by_view.append(values + span * overshoot)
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
