"""Each outcome's loss, as LightGBM is told of it. The trees add up to a predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.learners.base import TrainingSet
from manyview.outcomes.classes import Classes
from manyview.outcomes.hazards import LearnableTime
from manyview.outcomes.numbers import Numbers

if TYPE_CHECKING:
    from lightgbm import Booster

# A log loss below this share of chance's, or below so many nats in all, must fall as much as that
# one would. Else easy classes would never stop.
LEAST_LOG_LOSS, LEAST_TOTAL = 0.25, 100.0
LEAST_CURVATURE = 1e-3  # of a row that was censored before any event


class TreeLoss(Protocol):
    """The loss on some rows."""

    @property
    def parameters(self) -> dict[str, Any]:
        """LightGBM's, which name the objective and the metric."""

    @property
    def columns(self) -> dict[str, Array]:
        """The arguments of the rows' `Dataset`."""

    @property
    def spread(self) -> Array:
        """As in `BoostedTrees`."""

    @property
    def log_link(self) -> float | None:
        """As in `BoostedTrees`."""

    @property
    def gradients(self) -> Callable[[Array, Any], tuple[Array, Array]] | None:
        """The function that gives them with the curvatures, if LightGBM has none of its own."""

    def on(self, rows: TrainingSet) -> "TreeLoss":
        """Return the same loss, for held-out rows."""

    def measure(self, booster: "Booster") -> float:
        """Return its mean, where these are the rows that the booster watches."""

    def scale(self, mean: float) -> float:
        """Return the size against which a fall of the mean is judged."""


def tree_loss(rows: TrainingSet, is_plain: bool) -> TreeLoss:
    """Return the outcome's loss. Unless it `is_plain`, a second form lets two learners differ.

    That has a log link for a skewed amount, and a tree for the hazard's trend beside its level.
    """
    outcome = rows.outcome
    if isinstance(outcome, Classes):
        return LogLoss(rows.y, rows.weights, outcome.log_base_rate)
    if isinstance(outcome, LearnableTime):
        n_outputs = outcome.n_causes if is_plain else 2 * outcome.n_causes
        return HazardLoss(rows, n_outputs, np.zeros(outcome.n_intercepts))
    assert isinstance(outcome, Numbers)
    log_link = outcome.mean / outcome.scale if outcome.floor == 0 and not is_plain else None
    return SquaredError(outcome.targets(rows.y)[:, 0], rows.weights, log_link)


@dataclass(frozen=True, eq=False)
class SquaredError:
    """The squared error; or with a `log_link` Tweedie's deviance, where noise grows with size."""

    values: Array
    weights: Array
    log_link: float | None = None

    gradients = None
    spread = np.ones((1, 1))

    @property
    def parameters(self) -> dict[str, Any]:
        objective = "l2" if self.log_link is None else "tweedie"
        return {"objective": objective, "metric": "l2", "boost_from_average": False}

    @property
    def columns(self) -> dict[str, Array]:
        label = self.values
        if self.log_link is not None:  # LightGBM refuses a fold whose amounts are all 0
            label = (1 + self.values / self.log_link).clip(min=1e-9)
        return {"label": np.ascontiguousarray(label), "weight": self.weights}

    def on(self, rows: TrainingSet) -> TreeLoss:
        return SquaredError(rows.outcome.targets(rows.y)[:, 0], rows.weights, self.log_link)

    def measure(self, booster: "Booster") -> float:
        return _watched_loss(booster)

    def scale(self, mean: float) -> float:
        return 2 * mean  # so that the share is of the error's root


@dataclass(frozen=True, eq=False)
class LogLoss:
    """The log loss of classes. Two share one tree a round, and more have one each."""

    y: Array
    weights: Array
    log_base_rate: Array

    gradients = None
    log_link = None

    @property
    def parameters(self) -> dict[str, Any]:
        if self._is_binary:
            return {"objective": "binary"}
        return {"objective": "multiclass", "num_class": len(self.log_base_rate)}

    @property
    def columns(self) -> dict[str, Array]:
        start = np.tile(self.log_base_rate.astype(float), (len(self.y), 1))
        if self._is_binary:
            start = start[:, 1] - start[:, 0]
        return {"label": self.y, "weight": self.weights, "init_score": start}

    @property
    def spread(self) -> Array:
        return np.array([[-0.5, 0.5]]) if self._is_binary else np.eye(len(self.log_base_rate))

    def on(self, rows: TrainingSet) -> TreeLoss:
        return LogLoss(rows.y, rows.weights, self.log_base_rate)

    def measure(self, booster: "Booster") -> float:
        return _watched_loss(booster)

    def scale(self, mean: float) -> float:
        by_chance = -np.exp(self.log_base_rate) @ self.log_base_rate
        return max(mean, LEAST_LOG_LOSS * float(by_chance), LEAST_TOTAL / len(self.y))

    @property
    def _is_binary(self) -> bool:
        return len(self.log_base_rate) == 2


@dataclass(eq=False)
class HazardLoss:
    """The likelihood of the hazards.

    Attributes:
        n_outputs: one for each cause's level, or two with its trend.
        intercept: of each period. It follows the trees, by a Newton step each round, and the loss
            on held-out rows shares it.
    """

    rows: TrainingSet
    n_outputs: int
    intercept: Array

    log_link = None

    def __post_init__(self) -> None:
        outcome, y, weights = self.rows.outcome, self.rows.y, self.rows.weights
        assert isinstance(outcome, LearnableTime)
        self._events = weights[:, None] * outcome.events(y)
        self._events_by_period = outcome.events_by_period(y, weights)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"objective": "none", "metric": "none", "num_class": self.n_outputs}

    @property
    def columns(self) -> dict[str, Array]:
        return {"label": np.zeros(len(self.rows))}

    @property
    def spread(self) -> Array:
        return np.eye(self.n_outputs)

    def gradients(self, sums: Array, _: Any) -> tuple[Array, Array]:
        misfit = self.rows.objective(self._predictor(sums), self.intercept)
        self.intercept -= (misfit.intercept_slopes / (self._events_by_period + 1)).clip(-1, 1)
        # The slope of the level is the expected events less the observed; its curvature, the first.
        n_causes = self._events.shape[1]
        expected = (misfit.slopes[:, :n_causes] + self._events).clip(min=LEAST_CURVATURE)
        slopes = misfit.slopes[:, : self.n_outputs].reshape(sums.shape)
        return slopes, np.tile(expected, self.n_outputs // n_causes).reshape(sums.shape)

    def on(self, rows: TrainingSet) -> TreeLoss:
        return HazardLoss(rows, self.n_outputs, self.intercept)

    def measure(self, booster: "Booster") -> float:
        def metric(sums: Array, _: Any) -> tuple[str, float, bool]:
            return "loss", self.rows.objective(self._predictor(sums), self.intercept).loss, False

        return _watched_loss(booster, metric) / self.rows.weights.sum()

    def scale(self, mean: float) -> float:
        return max(float(self._events.sum(axis=1).mean()), LEAST_TOTAL / len(self.rows))

    def _predictor(self, sums: Array) -> Array:
        """Return the trees' sums as a whole predictor, whose trend is 0 if they have none."""
        padding = np.eye(self.n_outputs, self.rows.outcome.n_predictors)
        return sums.reshape(len(self.rows), -1) @ padding


def _watched_loss(
    booster: "Booster", metric: Callable[[Array, Any], tuple[str, float, bool]] | None = None
) -> float:
    """Return the one metric of the one set of rows that the booster watches."""
    [(_, _, loss, *_)] = booster.eval_valid(metric)
    return loss
