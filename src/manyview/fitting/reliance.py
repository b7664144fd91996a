"""Measuring how much the answers rest on each feature, by giving held-out rows other values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyview.data.matrices import Array, row_chunks
from manyview.data.views import MultiViewData, View
from manyview.encoding.ranges import FeatureRanges
from manyview.encoding.screening import stratum_effects
from manyview.encoding.steps import UnitRows
from manyview.engine.cells import Reliance
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.fusion import Fusion
from manyview.engine.projection import ViewProjection
from manyview.engine.stacker import ViewStacker
from manyview.fitting.training import TrainingData
from manyview.outcomes.base import Outcome

MOST_TRIED, FEWEST_TRIED = 128, 8  # features that are tried one by one: in all, and in each view
FEWEST_ROWS, MOST_ROWS, ALL_ROWS = 16, 64, 2048  # for each of those, and for all together
FEWEST_HELD_OUT = 10  # rows that have a view. With fewer, its training rows are tried too
# A move matters from so many nats, which for a number is 3% of the noise's variance. With a weak
# signal, it matters from this share of the move that another row's whole view causes.
LEAST_MOVE, LEAST_SHARE, NO_MOVE = 0.06, 0.05, 0.01


@dataclass(frozen=True)
class FoldModel:
    """The ensemble of one fold, under the meta-learner. `unseen` are the rows that it left out."""

    ensemble: ViewEnsemble
    stacker: ViewStacker
    fusion: Fusion
    unseen: Array

    def scores(self, data: MultiViewData, v: int) -> Array:
        """Return (2, n, K) the score of view v alone, and that of all the views."""
        views = self.stacker(self.ensemble(data, np.float32))
        pooled = self.fusion.pooled(views, views.present.astype(np.float32))
        return np.stack([views.scores[:, v], pooled[:, 0]]).astype(float)


def fit_reliance(
    training: TrainingData,
    projections: Sequence[ViewProjection],
    model: FoldModel,
    rng: np.random.Generator,
) -> dict[int, Reliance]:
    """Return the reliance on each view of separate measurements, by its position."""
    views = training.data.views
    judged = [v for v, view in enumerate(views) if _has_cells(view, projections[v])]
    n_tried = max(MOST_TRIED // max(len(judged), 1), FEWEST_TRIED)
    in_all = sum(min(len(projections[v].columns), n_tried) for v in judged)
    n_rows = int(np.clip(ALL_ROWS // max(in_all, 1), FEWEST_ROWS, MOST_ROWS))
    reliance = {}
    for v in judged:
        projection = projections[v]
        columns = projection.columns
        categories = [projection.strongest[levels] for levels in projection.tree_input.levels]
        origins = training.origins[v][columns]
        is_measured = training.is_measured[v][columns]
        ranges = FeatureRanges.fit(views[v], columns, origins, is_measured, categories, rng)
        features = _features(len(columns), categories)
        weights = Trials(training, model, v, ranges).weights(features, n_tried, n_rows, rng)
        reliance[v] = Reliance(ranges, weights, np.ones(len(columns), bool))
    return reliance


def _has_cells(view: View, projection: ViewProjection) -> bool:
    """Return whether a value means something by itself, as a count or a word's weight does not."""
    return not (view.form or any(isinstance(step, UnitRows) for step in projection.chain.steps))


def _features(width: int, categories: Sequence[Array]) -> Array:
    """Number the columns from 0, with one number for all the indicators of a category."""
    numbers = np.arange(width)
    for indicators in categories:
        numbers[indicators] = indicators.min()
    return np.unique(numbers, return_inverse=True)[1]


@dataclass(frozen=True)
class Trials:
    """Held-out rows that have view v, in which some of its columns take other rows' values."""

    training: TrainingData
    model: FoldModel
    v: int
    ranges: FeatureRanges

    def weights(
        self, features: Array, n_tried: int, n_rows: int, rng: np.random.Generator
    ) -> Array:
        """Return (d,) how far the answers move, in units of the least move that matters.

        The likeliest features are tried one by one, and the others together, whose move they share.
        A part of a date or a string is never changed alone in real rows, so it weighs no more than
        the whole does.
        """
        view, origins = self.training.data.views[self.v], self.ranges.origins
        pool = self.model.unseen[view.present[self.model.unseen]]
        if len(pool) < FEWEST_HELD_OUT:
            pool = np.flatnonzero(view.present)
        if len(pool) < 2:
            return np.zeros(len(features))
        strata = self.training.outcome.strata(self.training.y[pool])
        some = view.take(pool[:ALL_ROWS]).select(self.ranges.columns)
        tried = _likeliest(some, strata[:ALL_ROWS], features, n_tried)
        parts = [*(features == feature for feature in tried), ~np.isin(features, tried)]
        by_origin = (origins == origin for origin in np.unique(origins[~self.ranges.is_measured]))
        wholes = [columns for columns in by_origin if np.ptp(features[columns])]

        chances = 1 / np.bincount(strata)[strata]  # so that a rare class has its say
        chances /= chances.sum()
        trials = np.array([*parts, *wholes, np.ones(len(features), bool)])
        rows = rng.choice(pool, n_rows, p=chances)
        donors = rng.choice(pool, len(trials) * n_rows, p=chances)
        *moves, of_view = self._moves(trials, rows, donors)

        by_column = (moves[: len(parts)] / np.sum(parts, axis=1).clip(1)) @ parts
        for columns, move in zip(wholes, moves[len(parts) :], strict=True):
            by_column[columns] = by_column[columns].clip(max=move)
        return (by_column / np.clip(LEAST_SHARE * of_view, NO_MOVE, LEAST_MOVE)).astype(np.float32)

    def _moves(self, trials: Array, rows: Array, donors: Array) -> Array:
        """Return for each row of (t, d) `trials` the larger move, of the view's score or of all."""
        data, v = self.training.data, self.v
        before = self.model.scores(data.take(rows), v)
        is_replaced = np.zeros((len(trials), data.views[v].width), bool)
        is_replaced[:, self.ranges.columns] = trials
        trial, place = np.divmod(np.arange(len(donors)), len(rows))
        moves = []
        for run in row_chunks(len(donors), sum(view.width for view in data.views)):
            some = data.take(rows[place[run]])
            views = list(some.views)
            lent = data.views[v].dense(donors[run])
            values = np.where(is_replaced[trial[run]], lent, views[v].dense())
            views[v] = replace(views[v], values=values)
            after = self.model.scores(replace(some, views=tuple(views)), v)
            moves.append(_divergence(self.training.outcome, before[:, place[run]], after))
        return np.hstack(moves).reshape(2, len(trials), len(rows)).mean(axis=2).max(axis=0)


def _likeliest(view: View, strata: Array, features: Array, count: int) -> Array:
    """Return all the features; or the `count` of them whose means differ most between strata."""
    if features.max() < count:
        return np.arange(features.max() + 1)
    effects = stratum_effects(view, strata, strata.max() + 1)
    strength = np.bincount(features, np.square(effects).sum(axis=0))
    return np.argsort(-strength, kind="stable")[:count]


def _divergence(outcome: Outcome, first: Array, second: Array) -> Array:
    """Return Jeffreys' divergence, in an exponential family (s₁ - s₂) · (∇A(s₁) - ∇A(s₂))."""
    statistics = outcome.expected_statistics(first) - outcome.expected_statistics(second)
    return np.sum((first - second) * statistics, axis=-1).clip(0)
