"""The base of every classifier."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from manyview.estimator.base import MultiViewEstimator
from manyview.messages import InputError, counted, notify
from manyview.views.data import Array, MultiViewData
from manyview.views.labels import annotated, encode_classes
from manyview.views.subjects import number_groups


class MultiViewClassifier(ClassifierMixin, MultiViewEstimator, ABC):
    """Attributes:
    classes_: the class labels, sorted.
    """

    classes_: Array

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from the samples that have a label and at least one view.

        Args:
            X: one table, a dict or list of views, a `MuData`, or what `read_views` returns.
            y: a label for each sample, NaN for none. It defaults to the labels that `X` carries.
            groups: the subject of each row. Methods that score held-out rows keep a subject's
                rows together; the others have no use for it.
        """
        given = self._read_training(X)
        whole = annotated(given.data, not given.was_table, y=y, groups=groups)
        if whole.y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give a label for each sample."
            )
        rows = usable_rows(whole.y, whole)
        encode_classes(whole.y.iloc[rows])  # refuse bad labels before anything counts as fitted
        data, rows = self._learn_schema(given, rows)
        self.classes_, codes = encode_classes(whole.y.iloc[rows])
        groups = None if whole.groups is None else number_groups(whole.groups.iloc[rows])
        self._fit(data, codes, groups)
        return self

    def predict(self, X: Any) -> Array:
        """(n,) the most probable class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @abstractmethod
    def predict_proba(self, X: Any) -> Array:
        """(n, K) the probability of each of `classes_`."""

    @abstractmethod
    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        """Learn from checked rows, whose labels and groups are numbered from 0."""


def usable_rows(labels: pd.Series, data: MultiViewData) -> Array:
    labelled, seen = labels.notna().to_numpy(), data.present.any(axis=1)
    if not (labelled & seen).any():
        raise InputError("No sample has both a label and a view. Check the labels and the data.")
    for lacking, what in ((~labelled, "a label"), (labelled & ~seen, "any view")):
        if lacking.any():
            notify(f"Left out of training: {counted(lacking.sum(), 'sample')} without {what}.")
    return np.flatnonzero(labelled & seen)
