"""The base of every classifier."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from manyview.data.matrices import Array
from manyview.engine.assessment import indexed_by_sample
from manyview.estimators.protocols import Assessor
from manyview.estimators.supervised import SupervisedEstimator
from manyview.outcomes.labels import encode_classes


class MultiViewClassifier(ClassifierMixin, SupervisedEstimator):
    """Attributes:
    classes_: the class labels, sorted.
    """

    classes_: Array

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """(n,) the most probable class of each sample."""
        X = self._in_batches(X, batches)
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @abstractmethod
    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """(n, K) the probability of each of `classes_`."""

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy on the labelled samples. Labels are paired with samples as in `fit`."""
        known, labels, weights = self._to_score(X, y, sample_weight)
        return float(accuracy_score(labels.tolist(), self.predict(X)[known], sample_weight=weights))

    def _encode(self, labels: pd.Series) -> Array:
        self.classes_, codes = encode_classes(labels)
        return codes

    def _prediction_table(self, X: Any) -> pd.DataFrame:
        """The columns about opinions stay empty, unless the classifier has `assess`."""
        if isinstance(self, Assessor):
            return self.assess(X).to_frame()
        probability = self.predict_proba(X)
        samples = self._conform_quietly(X).samples
        columns = {
            "sample": samples.to_numpy(),
            "prediction": self.classes_[probability.argmax(axis=1)],
            "confidence": probability.max(axis=1),
            "uncertainty": np.nan,
            "conflict": np.nan,
            "suspect_view": "",
        }
        names = [f"probability:{k}" for k in self.classes_]
        columns |= zip(names, probability.T, strict=True)
        return indexed_by_sample(pd.DataFrame(columns), samples)
