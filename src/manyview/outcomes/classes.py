"""Classes as an outcome."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from manyview.arrays import (
    Values,
    at_positions,
    cast,
    interpolate,
    library_of,
    log_softmax,
    log_sum_exp,
)
from manyview.data.matrices import Array
from manyview.data.views import Labels
from manyview.messages import InputError, counted, listing
from manyview.outcomes.base import Outcome, Target
from manyview.outcomes.labels import as_classes, encode_classes, single_labels

GAINS = (8.0, 2.0)  # bring both readings of an estimate near the scale of log odds
KNEE = 0.05  # least squares cannot tell smaller probabilities apart, so below it the log is linear
TAIL = 4.0  # log odds beyond this are compressed, so that no one learner can veto a class
LEAST_LOG_P = -10.0  # smoothing stops pulling here, or it would outweigh the labels


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    """`values` are positions among the sorted `classes`, which are also the strata."""

    task = "classify"
    noun = "a class"
    too_little = "fewer than two classes"

    classes: Array = field(kw_only=True)

    @staticmethod
    def check_kind(labels: Labels) -> Labels:
        return single_labels(labels)

    @classmethod
    def of(cls, labels: Labels) -> Self:
        classes, codes = encode_classes(labels)
        return cls(codes, classes=classes)

    @classmethod
    def beside(cls, labels: Labels, known: Array) -> Self:
        """Read the labels of later rows, which may lack some `known` classes, or have others."""
        labels = as_classes(labels, known)
        if isinstance(labels.iloc[0], str) != isinstance(known[0], str):
            raise InputError(
                f"The model does not know the class {listing(labels.unique())}; it has "
                f"{listing(known)}. Name the classes as in training."
            )
        classes, codes = encode_classes(pd.Series([*labels, *known.tolist()]))
        return cls(codes[: len(labels)], classes=classes)

    @property
    def strata(self) -> Array:
        return self.values

    @property
    def strata_names(self) -> Array:
        return self.classes

    def unknown_to(self, known: Array) -> list[object]:
        """Return the classes that a model with the `known` ones has never seen."""
        return [name for name in self.classes.tolist() if name not in known.tolist()]

    def can_learn(self, rows: Array) -> bool:
        return len(np.unique(self.values[rows])) > 1

    def fit_outcome(self) -> "Classes":
        return Classes.fit(self.values)

    def encode(self, outcome: Outcome) -> Array:
        return self.values

    def score(self, predicted: Array) -> float:
        """Return the accuracy."""
        return float(np.average(predicted == self.as_y(), weights=self.weights))

    def as_y(self) -> Array:
        return self.classes[self.values]

    def columns(self, rows: Array) -> dict[str, Array]:
        return {"label": self.classes[self.values[rows]]}

    def prediction_column(self, predicted: Array) -> dict[str, Array]:
        return {"prediction": self.classes[predicted.astype(int)]}

    def describe(self) -> str:
        return counted(len(self.classes), "class")


@dataclass(frozen=True, eq=False)
class Classes:
    """`y` numbers the classes from 0. A score is log p / a plus a constant, for the base rate a."""

    log_base_rate: Array
    gains: tuple[float, float]
    knee: float
    tail: float

    @classmethod
    def fit(cls, y: Array) -> Self:
        base_rate = (np.bincount(y) / len(y)).astype(np.float32)
        return cls(np.log(base_rate, dtype=float).astype(np.float32), GAINS, KNEE, TAIL)

    @property
    def n_scores(self) -> int:
        return len(self.log_base_rate)

    def strata(self, y: Values) -> Array:
        return np.asarray(y)

    def targets(self, y: Values) -> Values:
        xp = library_of(y)
        return xp.eye(self.n_scores, dtype=xp.float32)[y]

    def from_estimates(self, estimates: Values) -> Values:
        """Read an estimate of p - a as it is, and on a scale that is logarithmic in p."""
        xp = library_of(estimates)
        base_rate = xp.exp(cast(self.log_base_rate, estimates))
        logs = xp.arcsinh((estimates + base_rate) / self.knee) - xp.arcsinh(base_rate / self.knee)
        return xp.concatenate([self.gains[0] * estimates, self.gains[1] * logs], 1)

    def from_predictor(self, predictor: Values) -> Values:
        return self.tail * library_of(predictor).arcsinh(self._normalised(predictor) / self.tail)

    def link(self, predictor: Values, intercept: Values) -> Values:
        return predictor + intercept

    def log_partition(self, scores: Values) -> Values:
        return log_sum_exp(scores + cast(self.log_base_rate, scores), -1)

    def expected_statistics(self, scores: Array) -> Array:
        return np.exp(self.log_probability(scores))

    def log_probability(self, scores: Values) -> Values:
        return log_softmax(scores + cast(self.log_base_rate, scores), -1)

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        return cross_entropy(self.log_probability(scores), y, smoothing)

    def mixture(self, log_weight: Values, scores: Values) -> Values:
        return log_sum_exp(log_weight[..., None] + self._normalised(scores), 1)

    def predict(self, scores: Array) -> Array:
        return self.log_probability(scores).argmax(-1)

    def _normalised(self, scores: Values) -> Values:
        return self.log_probability(scores) - cast(self.log_base_rate, scores)


def cross_entropy(log_p: Values, y: Values, smoothing: float) -> Values:
    """Return -log p of each label, with a share of the label spread over all the classes."""
    return -interpolate(at_positions(log_p, y), log_p.mean(-1).clip(min=LEAST_LOG_P), smoothing)
