"""The protocol of a base learner."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from torch import Tensor

from manyview.engine.projection import Features
from manyview.outcomes.base import Outcome


@dataclass(frozen=True)
class TrainingSet:
    """The rows that have one view, or all the views side by side.

    Attributes:
        features, targets: at most 16,000 of them, in random order. The targets are centred.
        more_rows: gives a view's features and `y` in up to 250,000 of them, a chunk at a time.
        is_small: whether the data is so small that further variants cost little.
        effort: the share of its usual number of trees that a learner is to grow.
    """

    outcome: Outcome
    features: Features
    targets: Tensor
    more_rows: Callable[[], Iterable[tuple[Features, Tensor]]]
    is_joint: bool
    is_small: bool
    effort: float = 1.0


@dataclass(frozen=True)
class Prediction:
    """What a base learner says of n rows.

    Attributes:
        predictors: (n, R, T) one or more, as the outcome reads them. The stacker weighs each.
        nearness: (n,) the similarity of the nearest training row, from a learner that knows it.
    """

    predictors: Tensor
    nearness: Tensor | None = None


class BaseLearner(Protocol):
    """A fitted model that predicts the outcome from features.

    Attributes:
        joins_views: whether it is also fitted on all the views side by side.
    """

    joins_views: ClassVar[bool]

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> "Sequence[BaseLearner]":
        """Fit one learner, or several variants. Every fold must give as many predictors."""

    def __call__(self, features: Features, outcome: Outcome) -> Prediction: ...
