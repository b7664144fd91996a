"""How far the rows of a group share their outcome, beyond what their features explain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.outcomes.base import LearnableOutcome, Target
from manyview.outcomes.classes import ClassTarget

N_FOLDS = 4  # of the groups, for the ridge regressions
PENALTIES = np.array([0.001, 0.03, 0.3, 3.0, 1000.0])  # times the mean eigenvalue of the features
MAX_CONTRASTS = 16  # more classes are mixed at random into so many columns
# A test is made of every likely column of every fit, and a false alarm costs a feature.
BEYOND_CHANCE = 3.5  # standard errors


@dataclass(frozen=True)
class Correlation:
    """A correlation between rows, and its standard error if they were independent."""

    value: float
    error: float

    def beyond(self, control: float) -> "Correlation":
        """Return what is left once a correlation that unrelated rows have too is taken off."""
        return Correlation(self.value - max(control, 0), self.error)

    @property
    def z(self) -> float:
        """The correlation in standard errors."""
        return self.value / self.error

    def is_clearly(self, least: float) -> bool:
        """Return whether it is at least so large, and beyond chance."""
        return self.value >= least and self.z > BEYOND_CHANCE


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A target of any kind as columns of numbers, which are worked out only if they are needed."""

    target: Target

    @cached_property
    def _coded(self) -> tuple[LearnableOutcome, Array]:
        outcome = self.target.fit_outcome()
        return outcome, self.target.encode(outcome)

    def __call__(self, rows: Array) -> Array:
        """Return (rows, k) centred columns."""
        target = self.target
        if isinstance(target, ClassTarget):  # without a fit, as a cohort may lack some classes
            columns = _class_codes(len(target.classes))[target.values[rows]]
        elif target.can_learn(rows):
            outcome, y = self._coded
            columns = outcome.contrasts(y[rows]).astype(float)
        else:
            columns = np.zeros((len(rows), 1))
        return columns - columns.mean(axis=0)

    def are_named_by(self, groups: Array) -> bool:
        """Return whether most classes lie in one group each, which could then not be held out."""
        if not isinstance(self.target, ClassTarget):
            return False
        strata = self.target.strata
        n_strata = strata.max() + 1
        pairs = pd.unique(groups.astype(np.int64) * n_strata + strata)
        n_groups = np.bincount(pairs % n_strata)
        return bool(np.median(n_groups[n_groups > 0]) < 2)


def _class_codes(n_classes: int) -> Array:
    """Return a row of numbers for each class: its indicator, or a random one for many classes."""
    if n_classes <= MAX_CONTRASTS:
        return np.eye(n_classes)
    return np.random.default_rng(0).normal(size=(n_classes, MAX_CONTRASTS))


def intraclass_correlation(values: Array, groups: Array) -> Correlation:
    """Return the correlation of (n, k) centred values between two rows of one group.

    It is Σ_g Σ_{i≠j} x_i · x_j / (n_g - 1), over Σ ‖x_i‖², in the groups that have several rows.
    So a group counts by its rows, and not by its pairs.
    """
    sizes = np.bincount(groups)
    squares = np.square(values).sum(axis=1)
    total_squares = np.bincount(groups, squares)
    squared_totals = sum(np.square(np.bincount(groups, column)) for column in values.T)
    weights = (sizes > 1) / np.maximum(sizes - 1, 1)
    products = weights @ (squared_totals - total_squares)
    variance = 2 * weights**2 @ (total_squares**2 - np.bincount(groups, squares**2))
    if variance <= 0:
        return Correlation(0.0, np.inf)
    spread = total_squares[sizes > 1].sum()
    return Correlation(float(products / spread), float(np.sqrt(variance) / spread))


def paired_correlation(values: Array, rows: Array, partners: Array) -> float:
    """Return the correlation of (n, k) centred values between some rows and their partners."""
    spread = np.linalg.norm(values[rows]) * np.linalg.norm(values[partners])
    return float(np.sum(values[rows] * values[partners]) / spread) if spread else 0.0


def unexplained(values: Array, features: Array, groups: Array) -> Array:
    """Return the centred residuals of (n, k) values, from ridge regressions on the other groups.

    A fit that had seen a group would explain its outcome by remembering it.
    """
    features = features - features.mean(axis=0, dtype=float)
    folds = pd.factorize(groups)[0] % N_FOLDS
    gram = features.T @ features
    cross = features.T @ values
    penalties = PENALTIES * (np.trace(gram) / len(gram) or 1.0)
    residuals = np.empty((len(penalties), *values.shape))
    for fold in range(N_FOLDS):
        x, y = features[folds == fold], values[folds == fold]
        eigenvalues, axes = np.linalg.eigh(gram - x.T @ x)
        weights = axes.T @ (cross - x.T @ y) / (eigenvalues + penalties[:, None])[..., None]
        residuals[:, folds == fold] = y - x @ axes @ weights
    best = residuals[np.square(residuals).sum(axis=(1, 2)).argmin()]
    return best - best.mean(axis=0)
