"""Any method, ours or a user's, behind the few calls that the protocols make of it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.experiments.scoring import one_for_each_row
from manyview.experiments.specs import MethodSpec


@dataclass(frozen=True)
class Fitted:
    """An estimator, and the rows that it was fitted on.

    Its methods are found by `hasattr`, as in scikit-learn, where a pipeline's depend on its steps.
    """

    spec: MethodSpec
    estimator: Any
    training: MultiViewData

    @classmethod
    def classifier(cls, spec: MethodSpec, training: MultiViewData, y: Array, seed: int) -> Self:
        """Fit a classifier to the training rows, with the labels `y` in place of their own."""
        estimator = spec.build(training, seed)
        estimator.fit(spec.shown(training), y)
        return cls(spec, estimator, training)

    def predict(self, rows: MultiViewData) -> Array:
        return one_for_each_row(self.spec, self.estimator.predict(self._shown(rows)), len(rows))

    def probability(self, rows: MultiViewData) -> Array:
        return np.asarray(self.estimator.predict_proba(self._shown(rows)))

    def codes(self, rows: MultiViewData) -> Array:
        """Return the rows' embedding; or else their probabilities, or their predictions."""
        if hasattr(self.estimator, "transform"):
            return np.asarray(self.estimator.transform(self._shown(rows)))
        return self.probability(rows) if self.has_probability else self.predict(rows)

    @property
    def has_probability(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def _shown(self, rows: MultiViewData) -> Any:
        return self.spec.shown(rows, self.training)
