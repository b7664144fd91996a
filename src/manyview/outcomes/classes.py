"""Classes as an outcome."""

from dataclasses import dataclass, field
from typing import Self

import autograd.numpy as anp
import numpy as np
import pandas as pd

from manyview.arrays import Values, at_positions, cast, interpolate, with_axis
from manyview.data.matrices import Array
from manyview.data.views import Labels
from manyview.messages import InputError, counted, listing
from manyview.outcomes.base import Misfit, Objective, Outcome, Target
from manyview.outcomes.categorical import Categorical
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
        return Classes.fit(self.values, self.weights)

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
class Classes(Categorical):
    """`y` numbers the classes from 0. A predictor has an entry for each class, as a score has."""

    log_base_rate: Array
    gains: tuple[float, float]
    knee: float
    tail: float

    @classmethod
    def fit(cls, y: Array, weights: Array | None = None) -> Self:
        totals = np.bincount(y, weights)
        return cls(np.log(totals / totals.sum()).astype(np.float32), GAINS, KNEE, TAIL)

    @property
    def n_predictors(self) -> int:
        return self.n_scores

    @property
    def n_intercepts(self) -> int:
        return self.n_scores

    def strata(self, y: Values) -> Array:
        return np.asarray(y)

    def targets(self, y: Array) -> Array:
        return np.eye(self.n_scores, dtype=np.float32)[y]

    def contrasts(self, y: Array) -> Array:
        return self.targets(y)

    def from_estimates(self, estimates: Values) -> Values:
        """Read an estimate of p - a as it is, and on a scale that is logarithmic in p."""
        base_rate = np.exp(cast(self.log_base_rate, estimates))
        logs = anp.arcsinh((estimates + base_rate) / self.knee) - np.arcsinh(base_rate / self.knee)
        readings = self.gains[0] * estimates, self.gains[1] * logs
        return anp.concatenate([with_axis(reading, 1) for reading in readings], 1)

    def from_predictor(self, predictor: Values) -> Values:
        return with_axis(self.tail * anp.arcsinh(self._normalised(predictor) / self.tail), 1)

    def link(self, predictor: Values, intercept: Values) -> Values:
        return predictor + intercept

    def log_loss(self, scores: Values, y: Values, smoothing: float = 0.0) -> Values:
        return cross_entropy(self.log_probability(scores), y, smoothing)

    def objective(self, y: Array, weights: Array, smoothing: float = 0.0) -> Objective:
        rows = np.arange(len(y))

        def misfit(predictor: Array, intercept: Array) -> Misfit:
            log_p = self.log_probability(predictor + cast(intercept, predictor))
            of_label = cast((1 - smoothing) * weights, log_p)
            of_all = cast(smoothing * weights, log_p) * (log_p.mean(1) > LEAST_LOG_P)
            slopes = (of_label + of_all)[:, None] * np.exp(log_p) - of_all[:, None] / self.n_scores
            slopes[rows, y] -= of_label
            loss = weights @ cross_entropy(log_p, y, smoothing)
            return Misfit(float(loss), slopes, slopes.sum(0))

        return misfit

    def predict(self, scores: Array) -> Array:
        return self.log_probability(scores).argmax(-1)


def cross_entropy(log_p: Values, y: Values, smoothing: float) -> Values:
    """Return -log p of each label, with a share of the label spread over all the classes."""
    of_label = at_positions(log_p, y)
    if not smoothing:
        return -of_label
    return -interpolate(of_label, anp.maximum(anp.mean(log_p, -1), LEAST_LOG_P), smoothing)
