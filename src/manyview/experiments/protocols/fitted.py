"""Any method, ours or a user's, behind the few calls that the protocols make of it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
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
        estimator.fit(shown(spec, training, training), y)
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
        return shown(self.spec, rows, self.training)


def shown(spec: MethodSpec, rows: MultiViewData, training: MultiViewData) -> Any:
    """Return the rows as the method takes them, with missing views filled in if it needs that."""
    if not spec.allows_missing_views:
        pairs = zip(rows.views, training.views, strict=True)
        rows = replace(rows, views=tuple(_filled(view, in_training) for view, in_training in pairs))
    return spec.shown(rows)


def _filled(view: View, in_training: View) -> View:
    """Give rows that lack the view each feature's training mean, or its most common category."""
    if view.present.all() or not in_training.present.any():
        return view
    measured = np.ma.masked_invalid(in_training.dense(in_training.present))
    typical = measured.mean(axis=0).filled(np.nan)
    for j in in_training.categories:
        typical[j] = np.bincount(measured[:, j].compressed().astype(int), minlength=1).argmax()
    values = np.where(view.present[:, None], view.dense(), typical)
    return replace(view, values=values, present=np.ones_like(view.present))
