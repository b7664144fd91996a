"""The base of every estimator that learns from an outcome."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from manyview.data import convert
from manyview.data.labels import align, annotated
from manyview.data.matrices import Array
from manyview.data.subjects import number_groups
from manyview.data.views import Labels, MultiViewData, is_labelled
from manyview.estimators.base import MultiViewEstimator
from manyview.messages import InputError, counted, notify
from manyview.outcomes.labels import single_labels


class SupervisedEstimator(MultiViewEstimator, ABC):
    # With metadata routing on, searches and pipelines hand `groups` to `fit` unasked.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def fit(self, X: Any, y: Any = None, groups: Any = None, *, batches: Any = None) -> Self:
        """Learn from the samples that have a label and at least one view.

        Args:
            X: a table, a dict or list of views, an AnnData, a MuData, or `MultiViewData`.
            y: a label for each sample, NaN for none. It defaults to the labels that `X` carries.
                A string names a column of `obs`, as it does for `groups`.
            groups: the subject of each row. Methods that score held-out rows keep a subject's
                rows together; the others have no use for it.
            batches: the batch of each row, whose location and scale are then corrected. The
                predicting methods take it too.
        """
        with self._fitting(X) as given:
            whole = annotated(given.data, not given.was_table, y=y, groups=groups, batches=batches)
            labels = self._labels(whole)
            rows = usable_rows(labels, whole)
            data, rows = self._learn_schema(replace(given, data=whole), rows, self._strata(labels))
            groups = None if whole.groups is None else number_groups(whole.groups.iloc[rows])
            self._fit(data, self._encode(labels.iloc[rows]), groups)
        return self

    @abstractmethod
    def _encode(self, labels: pd.Series) -> Array:
        """Check the training labels, and put them in the form that `_fit` takes."""

    @abstractmethod
    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        """Learn from checked rows, whose groups are numbered from 0."""

    def _strata(self, labels: Labels) -> Array:
        """(n,) groups of like outcomes, from labels that are not checked yet and may have gaps."""
        column = labels["event"] if isinstance(labels, pd.DataFrame) else labels
        if not is_classifier(self) and labels.ndim == 1:
            column = (3 * pd.to_numeric(column, errors="coerce").rank(pct=True) - 1e-9) // 1
        return pd.factorize(
            column.map(str) if column.dtype == object else column, use_na_sentinel=False
        )[0]

    def _labels(self, data: MultiViewData) -> pd.Series:
        return single_labels(self._given_labels(data))

    def _given_labels(self, data: MultiViewData) -> Labels:
        if data.y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give a label for each sample."
            )
        return data.y

    def _to_score(self, X: Any, y: Any, weights: Any) -> tuple[Array, pd.Series, Array | None]:
        """Which samples have a label, and their labels and weights, paired as in `fit`."""
        data, by_name = self._conform_quietly(X), not convert.is_one_table(X)
        labels = self._labels(annotated(data, by_name, y=y))
        known = is_labelled(labels)
        if weights is not None:
            weights = align(weights, data.samples, by_name, "sample_weight").to_numpy(float)[known]
        return known, labels[known], weights


def usable_rows(labels: pd.Series, data: MultiViewData, purpose: str = "training") -> Array:
    labelled, seen = is_labelled(labels), data.present.any(axis=1)
    if not (labelled & seen).any():
        raise InputError("No sample has both a label and a view. Check the labels and the data.")
    for lacking, what in ((~labelled, "a label"), (labelled & ~seen, "any view")):
        if lacking.any():
            notify(f"Left out of {purpose}: {counted(lacking.sum(), 'sample')} without {what}.")
    return np.flatnonzero(labelled & seen)
