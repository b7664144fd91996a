"""The two sides of an outcome: the labels of some rows, and the distribution that is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from manyview.arrays import Values
from manyview.data.matrices import Array
from manyview.data.subjects import number_groups
from manyview.data.views import Labels, MultiViewData, is_labelled
from manyview.messages import InputError, counted, notify


class Outcome(Protocol):
    """An exponential family around the outcome's distribution in the training rows.

    A score s, of `n_scores` numbers, stands for p(y | s) = p₀(y) exp(s · t(y) - A(s)). So a score
    of 0 says nothing, and the scores of independent views add up. `y` is in the outcome's own
    coding, as `Target.encode` gives it. In scores, the rows are the last axis but one.
    """

    @property
    def n_scores(self) -> int: ...

    def strata(self, y: Values) -> Array:
        """Return (n,) groups of like outcomes, numbered from 0, which every fold should share."""

    def from_estimates(self, estimates: Values) -> Values:
        """Return (n, R, T) predictors, from a learner's estimates of the centred targets."""

    def from_predictor(self, predictor: Values) -> Values:
        """Return (n, R, T) predictors, from one that a learner fitted by the likelihood."""

    def link(self, predictor: Values, intercept: Values) -> Values:
        """Return the score of a (..., T) predictor, given parameters that start at 0."""

    def log_partition(self, scores: Values) -> Values:
        """Return A(s)."""

    def agreement(self, first: Values, second: Values) -> Values:
        """Return the log Bayes factor that two scores are of one outcome, and not of two."""
        apart = self.log_partition(first) + self.log_partition(second)
        return self.log_partition(first + second) - apart

    def expected_statistics(self, scores: Array) -> Array:
        """Return the mean of t(y) under each score, which is the gradient of A."""

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        """Return -log p(y | s), with a share of `smoothing` for the chance that y is anything."""

    def mixture(self, log_weight: Values, scores: Values) -> Values:
        """Return the score nearest to a mixture of (n, H, n_scores) scores, by (n, H) weights."""

    def predict(self, scores: Array) -> Array:
        """Return what each score predicts: a class's position, a number or a risk."""


@dataclass(frozen=True)
class Misfit:
    """The weighted sum of some rows' log losses, and its gradient.

    Attributes:
        slopes: (n, T) with respect to each row's predictor.
        intercept_slopes: with respect to the intercept.
    """

    loss: float
    slopes: Array
    intercept_slopes: Array


Objective: TypeAlias = Callable[[Array, Array], Misfit]  # of an (n, T) predictor and an intercept


class LearnableOutcome(Outcome, Protocol):
    """An outcome that learners can be fitted to. One from an old model file only predicts."""

    @property
    def n_predictors(self) -> int:
        """T, the width of a predictor."""

    @property
    def n_intercepts(self) -> int: ...

    def targets(self, y: Array) -> Array:
        """Return the columns that a learner fits by least squares."""

    def contrasts(self, y: Array) -> Array:
        """Return the columns against which features are screened and whitened."""

    def objective(self, y: Array, weights: Array, smoothing: float = 0.0) -> Objective:
        """Return the log loss of `link`'s scores for these rows, in a form that is fast to fit."""


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """The checked outcome of some rows. There is a subclass for each kind of outcome.

    Attributes:
        task: the kind's name, as the reader's `task` has it.
        noun: what a sentence calls it.
        too_little: what rows are left with, if nothing can be learnt from them.
        values: a row for each sample, none of them missing.
        groups: (n,) the subjects that were given, numbered from 0; or None.
        weights: (n,) how much each row counts, in a fit or a score; or None.
    """

    task: ClassVar[str]
    noun: ClassVar[str]
    too_little: ClassVar[str]

    values: Array
    groups: Array | None = None
    weights: Array | None = None

    @staticmethod
    @abstractmethod
    def check_kind(labels: Labels) -> Labels:
        """Return labels, which may have gaps, in the form that `of` takes; or refuse them."""

    @classmethod
    @abstractmethod
    def of(cls, labels: Labels) -> Self:
        """Read labels that have no gaps."""

    def __len__(self) -> int:
        return len(self.values)

    def with_groups(self, groups: pd.Series | None) -> Self:
        """Return the target with these subjects, if there are any."""
        return self if groups is None else replace(self, groups=number_groups(groups))

    @cached_property
    def subjects(self) -> Array:
        """(n,) the groups; without any, each row is a subject of its own."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @cached_property
    def row_weights(self) -> Array:
        """(n,) the weights, at a mean of 1. Without any, all rows count alike."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    @property
    @abstractmethod
    def strata(self) -> Array:
        """(n,) groups of like outcomes, numbered from 0."""

    @property
    @abstractmethod
    def strata_names(self) -> Array:
        """What a table calls each of the strata."""

    @abstractmethod
    def can_learn(self, rows: Array) -> bool:
        """Return whether these rows hold enough to fit a model."""

    def require_learnable(self) -> None:
        """Refuse a target from which nothing can be learnt, if `of` has not."""
        return

    @abstractmethod
    def fit_outcome(self) -> LearnableOutcome:
        """Fit the outcome's distribution to these rows."""

    @abstractmethod
    def encode(self, outcome: Outcome) -> Array:
        """Return the values as an outcome codes them, which may have been fitted to other rows."""

    @abstractmethod
    def score(self, predicted: Array) -> float:
        """Return the usual score of an estimator's `predict` for these rows."""

    @abstractmethod
    def as_y(self) -> Array:
        """Return the values as the estimators of scikit-learn or scikit-survival take them."""

    @abstractmethod
    def columns(self, rows: Array) -> dict[str, Array]:
        """Return some rows' outcomes, as the columns of a table of results."""

    def prediction_column(self, predicted: Array) -> dict[str, Array]:
        """Return what `Outcome.predict` gave, as a column beside those."""
        return {"prediction": predicted}

    @abstractmethod
    def describe(self) -> str:
        """Return a few words about the values, such as `3 classes`."""


def usable_rows(labels: Labels, data: MultiViewData, purpose: str = "training") -> Array:
    """Return the positions of the rows that have a label and a view, and tell of the others."""
    has_label = is_labelled(labels)
    has_view = data.present.any(axis=1)
    if not (has_label & has_view).any():
        raise InputError("No sample has both a label and a view. Check the labels and the data.")
    for lacking, what in ((~has_label, "a label"), (has_label & ~has_view, "any view")):
        if lacking.any():
            notify(f"Left out of {purpose}: {counted(lacking.sum(), 'sample')} without {what}.")
    return np.flatnonzero(has_label & has_view)
