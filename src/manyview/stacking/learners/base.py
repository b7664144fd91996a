"""The protocol of a base learner."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from torch import Tensor

from manyview.outcomes.base import Outcome
from manyview.stacking.projection import Features


@dataclass(frozen=True)
class TrainingSet:
    """The rows that have one view, or all the views side by side.

    Attributes:
        features, targets: at most 16,000 of them, in random order. The targets are centred.
        every_row: gives the features and `y` of them all, a chunk at a time.
        is_small: whether the data is so small that further variants cost little.
    """

    outcome: Outcome
    features: Features
    targets: Tensor
    every_row: Callable[[], Iterable[tuple[Features, Tensor]]]
    is_joint: bool
    is_small: bool


@dataclass(frozen=True)
class Prediction:
    """Attributes:
    predictors: (n, R, T) one or more, as the outcome reads them. The stacker weighs each.
    nearness: (n,) the similarity of the nearest training row, from a learner that knows it.
    """

    predictors: Tensor
    nearness: Tensor | None = None


class BaseLearner(Protocol):
    """A saved `part` that predicts the outcome from features.

    Attributes:
        joins_views: whether it is also fitted on all the views side by side.
        is_costly: whether `auto` uses it only where a pilot fold shows a gain.
        suits_few_rows: whether `auto` uses it where the rows are too few for such a pilot.
    """

    name: ClassVar[str]
    joins_views: ClassVar[bool]
    is_costly: ClassVar[bool]
    suits_few_rows: ClassVar[bool]

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> Sequence[Self]:
        """One fitted learner, or several variants. Every fold must give as many predictors."""

    def __call__(self, features: Features, outcome: Outcome) -> Prediction: ...
