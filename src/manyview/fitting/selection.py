"""Which base learners stay, and on which views. They race on each fold's held-out rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.ensemble import as_predictors, sources
from manyview.engine.features import Features, JointFeatures
from manyview.engine.learners.base import BaseLearner
from manyview.fitting.learners import FADING
from manyview.fitting.stacker import Stack, fit_stack, source_presence, stacking_weights
from manyview.fitting.training import BySource, ProjectedRows, TrainingData
from manyview.outcomes.base import Outcome
from manyview.outcomes.classes import Classes
from manyview.outcomes.hazards import LearnableTime

MIN_JOINT_ROWS = 100  # must have a set of views together, to weigh the joint learners on it
LEAST_SHARE = 0.03  # of a stack's answer, that a learner must make up to stay in the model
FEWEST_JUDGES = 800  # rows times predictors, from which a costly learner may be dropped early
# Nats a row that it must save. A view's learners matter less, as the joint ones answer too.
GAIN_OF_WHOLE, GAIN_OF_VIEW = 0.001, 0.01
CLASS_COST_OF_WHOLE, CLASS_COST_OF_VIEW = 2, 0.5  # times that for trees, for each of many classes
CHANCE_GAIN = 2.0  # nats, which a further weight or two may save by luck
MANY_ROWS, MANY_A_PREDICTOR = 4000, 1000  # from either on, kernels and networks are costly too
# Of learners that stand in for each other, the first here are the first to go.
TREES = "trees", "random trees"  # they stay or go together, as their mean is better than either
BY_COST = ("plain kernel",), ("white kernel",), ("stretched kernel",), TREES, ("network",)


@dataclass(frozen=True, eq=False)
class Race:
    """The (n, R, T) predictors of each source's learners, for the rows held out so far."""

    rows: Array
    has_source: Array
    predictors: BySource[Array]

    @classmethod
    def of(cls, learners: BySource[BaseLearner], held_out: ProjectedRows, subsets: Array) -> Self:
        """Run the learners on held-out rows, and the joint ones on the largest of the subsets."""
        largest = subsets[-1:]
        features = sources(held_out.views, largest)
        outcome = held_out.training.outcome
        pairs = zip(learners[: len(features)], features, strict=True)
        predictors = [_predictors(*pair, outcome) for pair in pairs]
        return cls(held_out.rows, source_presence(held_out.present, largest), predictors)

    def after(self, earlier: Self) -> Self:
        """Return both races as one, among the learners of this one."""
        predictors = [
            {name: np.concatenate([before[name], values]) for name, values in now.items()}
            for before, now in zip(earlier.predictors, self.predictors, strict=True)
        ]
        rows = np.concatenate([earlier.rows, self.rows])
        return type(self)(rows, np.concatenate([earlier.has_source, self.has_source]), predictors)

    def among(self, names: Sequence[Collection[str]]) -> Self:
        """Return the race among just these learners of each source."""
        predictors = [
            {name: of_source[name] for name in wanted}
            for of_source, wanted in zip(self.predictors, names, strict=True)
        ]
        return replace(self, predictors=predictors)

    def survivors(self, training: TrainingData, is_over: bool) -> list[set[str]]:
        """Name each source's learners that earn their cost. A source never loses them all.

        Costly learners may go after any fold. Once the race `is_over`, so do all that have no say.
        """
        y, weights = training.y[self.rows], training.weights[self.rows]
        outcome = training.outcome
        strata = outcome.strata(y)
        survivors = []
        for v, predictors in enumerate(self.predictors):
            stacked = np.concatenate(list(predictors.values()), axis=1)
            row_weights = stacking_weights(stacked, self.has_source[:, v], strata, weights, outcome)
            is_whole = v == len(self.predictors) - 1
            heat = Heat(training, predictors, y, row_weights, is_whole)
            names = heat.worth_their_cost()
            if is_over:
                names = heat.with_a_say(names)
            survivors.append(_with_a_fading_kernel(names, list(predictors), outcome))
        return survivors


@dataclass(frozen=True, eq=False)
class Heat:
    """One source's part of a race. The rows that lack the source have a weight of 0."""

    training: TrainingData
    predictors: Mapping[str, Array]
    y: Array
    weights: Array
    is_whole: bool

    def worth_their_cost(self) -> list[str]:
        """Return the learners that are cheap, or without which the stack's loss would rise."""
        names = list(self.predictors)
        n_rows, n_predictors = len(self.training.y), self.training.outcome.n_predictors
        is_large = n_rows > min(MANY_ROWS, MANY_A_PREDICTOR * n_predictors)
        costly = BY_COST if is_large else [TREES]
        on_trial = [family for family in costly if set(family) & set(names)]
        if isinstance(self.training.outcome, LearnableTime):  # whose trees cost the most
            on_trial.sort(key=lambda family: family != TREES)
        if not on_trial or np.count_nonzero(self.weights) * n_predictors < FEWEST_JUDGES:
            return names
        loss = self._stack(names).loss
        for family in on_trial:
            others = [name for name in names if name not in family]
            without = self._stack(others).loss if others else np.inf
            if without - loss < self._least_gain(family, loss):
                names, loss = others, without
        return names

    def with_a_say(self, names: list[str]) -> list[str]:
        """Return those that make up some of the stack's answer; or the first, if it has none."""
        weights = self._stack(names).weights
        if not weights.any():
            return names[:1]
        ends = np.cumsum([self.predictors[name].shape[1] for name in names])
        rows = self.weights > 0
        sizes = np.array(
            [
                np.einsum("nrt,r->nt", self.predictors[name][rows], of_learner).std(axis=0).sum()
                for name, of_learner in zip(names, np.split(weights, ends[:-1]), strict=True)
            ]
        )
        has_say = sizes >= LEAST_SHARE * sizes.sum()
        return [name for name, stays in zip(names, has_say, strict=True) if stays]

    def _stack(self, names: Sequence[str]) -> Stack:
        predictors = np.concatenate([self.predictors[name] for name in names], axis=1)
        return fit_stack(predictors, self.y, self.weights, self.training.outcome)

    def _least_gain(self, family: Sequence[str], loss: float) -> float:
        """Return the nats by which a family of learners must lower the stack's `loss`, to stay."""
        outcome = self.training.outcome
        n_judges = int(np.count_nonzero(self.weights))
        is_classes = isinstance(outcome, Classes)
        if not self.is_whole:
            gain = max(GAIN_OF_VIEW * n_judges, CHANCE_GAIN)
        else:  # for classes, a share of the loss, where that is small
            gain = GAIN_OF_WHOLE * (min(loss, n_judges) if is_classes else n_judges)
        if family == TREES and isinstance(outcome, LearnableTime):
            # Each cause's level and trend has a weight of its own, which saves a nat by luck.
            return gain + sum(x.shape[1] for name, x in self.predictors.items() if name in TREES)
        if family != TREES or not is_classes or outcome.n_scores == 2:
            return gain
        # Each class has trees of its own, so those cost so many times more.
        cost = CLASS_COST_OF_WHOLE if self.is_whole else CLASS_COST_OF_VIEW
        return max(gain * outcome.n_scores * cost, CHANCE_GAIN)


def _predictors(
    learners: Mapping[str, BaseLearner], features: Features, outcome: Outcome
) -> dict[str, Array]:
    return {
        name: as_predictors(outcome, learner, learner(features[learner.form]).values)
        for name, learner in learners.items()
    }


def _with_a_fading_kernel(names: list[str], tried: Sequence[str], outcome: Outcome) -> set[str]:
    """Keep one such kernel for the novelty of classes: the small one, if no other has stayed."""
    if set(FADING) & set(names) or not isinstance(outcome, Classes):
        return set(names)
    cheapest_first = [name for name in reversed(FADING) if name in tried]
    return {*names, *cheapest_first[:1]}


def choose_subsets(joint: Mapping[str, BaseLearner], held_out: ProjectedRows) -> Array:
    """Choose nested sets of views for the joint learners, so that no view is needed by all.

    Views are ranked by how many rows have them, and then by how much the joint learners lose
    without them. The sets are the first two views, all the complete ones, and as many as enough
    rows have together.
    """
    training, n_views = held_out.training, len(held_out.views)
    if n_views <= 2:
        return np.ones((n_views - 1, n_views), bool)
    present = training.data.present
    completeness = present.mean(axis=0).round(1)
    order = np.lexsort([_fit_without_each_view(joint, held_out), -completeness])
    together = np.logical_and.accumulate(present[:, order], axis=1).sum(axis=0)
    most = max(int(np.sum(together >= min(MIN_JOINT_ROWS, len(present) / 2))), 2)
    sizes = np.unique(np.clip([2, np.sum(completeness == 1), most], 2, most))
    return order.argsort() < sizes[:, None]


def _fit_without_each_view(joint: Mapping[str, BaseLearner], held_out: ProjectedRows) -> Array:
    """Return (V,) how steeply the cheap joint learners lower the loss, with each view hidden."""
    training, rows = held_out.training, held_out.rows
    outcome = training.outcome
    objective = outcome.objective(training.y[rows], training.weights[rows])
    no_predictor = np.zeros((len(rows), outcome.n_predictors))
    at_chance = objective(no_predictor, np.zeros(outcome.n_intercepts))
    costly = set().union(*BY_COST)
    cheap = {name: learner for name, learner in joint.items() if name not in costly} or joint
    fits = []
    for shown in ~np.eye(len(held_out.views), dtype=bool):
        predictors = _predictors(cheap, JointFeatures(held_out.views, shown.tolist()), outcome)
        fits.append(-sum(np.einsum("nrt,nt->", x, at_chance.slopes) for x in predictors.values()))
    return np.array(fits)
