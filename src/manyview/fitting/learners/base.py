"""The protocol by which a base learner is fitted, and sizes itself on held-out rows."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import linalg

from manyview.data.matrices import Array
from manyview.engine.features import Features
from manyview.engine.learners.base import BaseLearner
from manyview.outcomes.base import LearnableOutcome, Objective


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that have one view, or all the views side by side, in random order.

    Attributes:
        threads: how many a learner may use.
    """

    outcome: LearnableOutcome
    features: Features
    y: Array
    weights: Array
    threads: int = 1

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def targets(self) -> Array:
        """What least squares fits. They are centred, so that having a view is no evidence."""
        return self.outcome.targets(self.y) - self._mean_target

    def squared_error(self, estimates: Array, held_out: "TrainingSet") -> float:
        """Return the loss of estimates, learnt from these rows, of other rows' targets."""
        errors = estimates - (held_out._uncentred_targets - self._mean_target)
        return float(held_out.weights @ np.square(errors, dtype=float).sum(axis=1))

    def log_loss(self, predictor: Array) -> float:
        """Return these rows' weighted log loss in all, under an (n, T) predictor."""
        return self.objective(predictor, np.zeros(self.outcome.n_intercepts)).loss

    @cached_property
    def objective(self) -> Objective:
        return self.outcome.objective(self.y, self.weights)

    @cached_property
    def _uncentred_targets(self) -> Array:
        """Kept only for held-out rows, on which every setting is judged."""
        return self.outcome.targets(self.y)

    @cached_property
    def _mean_target(self) -> Array:
        targets = self.outcome.targets(self.y)
        return np.average(targets, axis=0, weights=self.weights).astype(np.float32)


@dataclass(frozen=True)
class Search:
    """One fold's learners at a row of settings, such as ever smaller penalties, or more rounds.

    Attributes:
        losses: on the fold's held-out rows. They may end early, once they no longer fall.
        learner: gives the learner at a position among them.
    """

    losses: Sequence[float]
    learner: Callable[[int], BaseLearner]

    @classmethod
    def among(cls, tried: Iterable[tuple[BaseLearner, float]]) -> "Search":
        """Take all of some learners and their losses."""
        learners, losses = zip(*tried, strict=True)
        return cls(losses, learners.__getitem__)

    @classmethod
    def while_improving(
        cls, tried: Iterable[tuple[BaseLearner, float]], patience: int, least_fall: float = 0.0
    ) -> "Search":
        """Take learners and their losses, until `patience` in a row have brought no such fall."""
        taken = []
        best, n_at_best = math.inf, 0
        for learner, loss in tried:
            taken.append((learner, loss))
            if loss < best - least_fall:
                best, n_at_best = loss, len(taken)
            if len(taken) - n_at_best >= patience:
                break
        return cls.among(taken)

    def at(self, setting: int) -> BaseLearner:
        """Return the learner at a setting; or the last one, if the search ended before that."""
        return self.learner(min(setting, len(self.losses) - 1))


def best_setting(searches: Sequence[Search]) -> int:
    """Return the one setting of least loss over several folds."""
    longest = max(len(search.losses) for search in searches)
    by_fold = (search.losses for search in searches)
    padded = [np.pad(losses, (0, longest - len(losses)), "edge") for losses in by_fold]
    return int(np.sum(padded, axis=0).argmin())


class Candidate(Protocol):
    """A way to fit a base learner."""

    def search(self, rows: TrainingSet, held_out: TrainingSet, rng: np.random.Generator) -> Search:
        """Fit one fold at every setting that may prove the best."""

    def fit(
        self, rows: TrainingSet, setting: int, growth: float, rng: np.random.Generator
    ) -> BaseLearner:
        """Fit at a setting that the folds chose, to `growth` times as many rows as each had."""


def solve(matrix: Array, right: Array) -> Array:
    """Solve a positive definite system. The matrix is lost."""
    factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right, check_finite=False)


def normal_equations(blocks: Iterable[Array], rows: TrainingSet) -> tuple[Array, Array]:
    """Return XᵀWX and XᵀW·targets in float64, from consecutive runs of the rows of X."""
    gram: Array = np.zeros(())
    moment: Array = np.zeros(())
    start = 0
    for block in blocks:
        run = slice(start, start + len(block))
        root = np.sqrt(rows.weights[run])[:, None]
        weighted = block * root
        gram = gram + weighted.T @ weighted
        moment = moment + weighted.T @ (root * rows.targets[run])
        start = run.stop
    return gram, moment
