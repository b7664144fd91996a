"""The base of every classifier."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from manyview.data.matrices import Array
from manyview.data.views import Labels
from manyview.encoding.preparer import Prepared
from manyview.engine.answers import ClassAnswers, indexed_by_sample
from manyview.engine.assessment import probability_columns
from manyview.estimators.supervised import SupervisedEstimator
from manyview.messages import listing
from manyview.notebook import Card
from manyview.outcomes.classes import ClassTarget


class MultiViewClassifier(ClassifierMixin, SupervisedEstimator):
    """An estimator that gives each class a probability.

    Attributes:
        classes_: the class labels, sorted.
    """

    target_type = ClassTarget
    classes_: Array

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """Predict the most probable class of each sample.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n,) labels out of `classes_`.
        """
        best = self.predict_proba(X, batches=batches).argmax(axis=1)
        return self.classes_[best]

    @abstractmethod
    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """Return (n, K) the probability of each of `classes_`."""

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, batches: Any = None
    ) -> float:
        """Measure the accuracy on the labelled samples.

        Args:
            X: the samples.
            y: their labels, paired with them as in `fit`.
            sample_weight: how much each sample counts.
            batches: each sample's batch, to correct.

        Returns:
            The share of the samples that are predicted rightly.
        """
        return self._score(X, y, sample_weight, batches)

    def answer(self, prepared: Prepared) -> ClassAnswers:
        return Probabilities(prepared, self.classes_, self.predict_proba(prepared))

    def _card(self) -> Card:
        return super()._card().adding(f"Classes: {listing(self.classes_)}.")

    def later_target(self, labels: Labels) -> ClassTarget:
        return ClassTarget.beside(labels, self.classes_)


@dataclass(frozen=True, eq=False)
class Probabilities(ClassAnswers):
    """The answers of a classifier that has no opinions. Their columns stay empty in its table."""

    names: Array
    values: Array
    are_graded: bool = True

    @property
    def classes(self) -> Array:
        return self.names

    @property
    def probability(self) -> Array:
        return self.values

    @property
    def is_graded(self) -> bool:
        return self.are_graded

    def table(self) -> pd.DataFrame:
        columns = {
            "sample": self.prepared.samples.to_numpy(),
            "prediction": self.names[self.values.argmax(axis=1)],
            "confidence": self.values.max(axis=1),
            "uncertainty": np.nan,
            "conflict": np.nan,
            "suspect_view": "",
            **probability_columns(self.names, self.values),
        }
        return indexed_by_sample(pd.DataFrame(columns), self.prepared.samples)
