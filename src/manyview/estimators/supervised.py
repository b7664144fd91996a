"""The base of every estimator that learns from an outcome."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from manyview.data import convert
from manyview.data.labels import align, annotated, named_column
from manyview.data.matrices import Array
from manyview.data.subjects import name_order
from manyview.data.views import Labels, MultiViewData, is_labelled
from manyview.encoding.preparer import Prepared, prepare_training
from manyview.engine.answers import Answers
from manyview.estimators.base import MultiViewEstimator
from manyview.fitting.grouping import find_groups
from manyview.messages import InputError, quietly
from manyview.outcomes.base import Target, usable_rows
from manyview.outcomes.classes import ClassTarget


class SupervisedEstimator(MultiViewEstimator, ABC):
    """An estimator that learns from labels: classes, numbers or times to an event.

    Attributes:
        target_type: the kind of outcome that it learns.
    """

    target_type: ClassVar[type[Target]]
    _meets_new_data: ClassVar[bool] = True  # not so for a rival within one evaluation
    _holds_out_rows: ClassVar[bool] = False  # if so, its `fit` looks for subjects
    # With metadata routing on, searches and pipelines hand `groups` to `fit` unasked.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def fit(self, X: Any, y: Any = None, groups: Any = None, *, batches: Any = None) -> Self:
        """Learn from the samples that have a label and at least one view.

        Args:
            X: a table, a dict or list of views, an AnnData, a MuData, or `MultiViewData`. A
                table is an array, one of pandas, polars or Arrow, or a list of dicts.
            y: a label for each sample, NaN for none. It defaults to the labels that `X` carries.
                A string names a column of `obs`, as it does for `groups`.
            groups: the subject of each row. Methods that score held-out rows keep a subject's
                rows together; the others have no use for it. False says that the rows are
                independent.
            batches: the batch of each row, whose location and scale are then corrected. The
                predicting methods take it too.

        Returns:
            The fitted estimator.
        """
        return self._learn(X, y, groups, batches, sample_weight=None)

    def _learn(self, X: Any, y: Any, groups: Any, batches: Any, sample_weight: Any) -> Self:
        with self._fitting(X) as given:
            self._fit(*self._training_rows(given, y, groups, batches, sample_weight))
        return self

    def _training_rows(
        self, given: convert.Input, y: Any, groups: Any, batches: Any, sample_weight: Any
    ) -> tuple[MultiViewData, Target]:
        """Fit the preparer, and return the prepared rows that can be learnt from."""
        whole = annotated(
            given.data,
            not given.was_table,
            y=y,
            groups=groups,
            batches=batches,
            cause=self.named_cause,
        )
        labels = self.labels_of(whole)
        rows = usable_rows(labels, whole)
        weights = None
        if sample_weight is not None:
            weights = _checked_weights(sample_weight, whole, not given.was_table, rows)
            rows = rows[weights[rows] > 0]
        # The order in which a file happens to list its rows must have no say in the result.
        rows = rows[name_order(whole.samples[rows])]
        target = self._training_target(labels.iloc[rows])
        if self._holds_out_rows and whole.may_have_subjects:
            subjects = find_groups(_taken(whole, rows), target)
            if subjects is not None:
                whole = subjects.for_training(whole, rows)
        prepared, readable_rows = prepare_training(
            replace(given, data=whole),
            rows,
            self.pretrained_models,
            target.strata,
            with_profiles=self._meets_new_data,
            is_graded=not isinstance(target, ClassTarget),
        )
        if len(readable_rows) < len(rows):
            target = self._training_target(labels.iloc[readable_rows])
        if weights is not None:
            target = replace(target, weights=weights[readable_rows])
        self.preparer_ = prepared.preparer
        return prepared.data, target.with_groups(prepared.data.groups)

    def prepare_cohort(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        batches: Any = None,
        metadata: pd.DataFrame | None = None,
    ) -> Prepared:
        """`prepare` labelled samples that are to judge the model, and find their subjects."""
        if isinstance(X, Prepared):
            return self.prepare(X, y, groups=groups, batches=batches, metadata=metadata)
        X = self._as_input(X)
        prepared = self.prepare(X, y, batches=batches, metadata=metadata)
        by_name = not convert.is_one_table(X)
        if isinstance(groups, str):
            groups = named_column(_as_given(prepared, X), groups, "groups").values
        data = annotated(prepared.data, by_name, groups=groups)
        if data.may_have_subjects and data.y is not None:
            with quietly():  # the caller reads the labels too, and tells what is amiss
                labels = self.later_labels(data)
                rows = usable_rows(labels, data)
                rows = rows[name_order(data.samples[rows])]
                target = self.later_target(labels.iloc[rows])
            subjects = find_groups(_taken(_as_given(prepared, X), rows), target)
            if subjects is not None:
                data = subjects.given_to(data, rows)
        return replace(prepared, data=data)

    @abstractmethod
    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """Return (n,) each sample's class, number or risk."""

    def labels_of(self, data: MultiViewData) -> Labels:
        """Return the labels that the data carries, checked to be of this estimator's kind."""
        if data.y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give a label for each sample."
            )
        return self.check_labels(data.y)

    def check_labels(self, labels: Labels) -> Labels:
        """Return labels in the form that this estimator's target takes, or refuse them."""
        return self.target_type.check_kind(labels)

    def later_labels(self, data: MultiViewData) -> Labels:
        """Return the labels of rows that the fitted model is to be judged on, in its own codes."""
        return self.labels_of(data)

    def later_target(self, labels: Labels) -> Target:
        """Read the labels, without gaps, of rows that the fitted model is to be judged on."""
        return self.target_type.of(labels)

    def answer_without(self, answers: Answers, hidden: Array) -> Answers:
        """Return the answers for the same rows, without the views that an (n, V) mask marks."""
        return self.answer(answers.prepared.hiding(hidden))

    @abstractmethod
    def _fit(self, data: MultiViewData, target: Any) -> None:
        """Learn from prepared rows, and from their target, which is of the `target_type`."""

    def _training_target(self, labels: Labels) -> Target:
        target = self.target_type.of(labels)
        target.require_learnable()
        return target

    def _as_input(self, X: Any) -> Any:
        """Return new input in a form that can be read twice, as a stream cannot."""
        check_is_fitted(self)
        return self.preparer_.schema.as_input(X)

    def _score(self, X: Any, y: Any, sample_weight: Any, batches: Any) -> float:
        """Score the labelled samples. Labels and weights are paired with them as in `fit`."""
        X = self._as_input(X)
        prepared = self.prepare(X, y, batches=batches)
        labels = self.later_labels(prepared.data)
        has_label = is_labelled(labels)
        if not has_label.any():
            raise InputError("No sample has a label, so there is nothing to score.")
        target = self.later_target(labels[has_label])
        if sample_weight is not None:
            by_name = not convert.is_one_table(X)
            rows = np.flatnonzero(has_label)
            weights = _checked_weights(sample_weight, prepared.data, by_name, rows)
            target = replace(target, weights=weights[rows])
        return target.score(self.predict(prepared)[has_label])


def _taken(data: MultiViewData, rows: Array) -> MultiViewData:
    """Return some rows, with no copy if they are all the rows in their order."""
    return data if np.array_equal(rows, np.arange(len(data))) else data.take(rows)


def _as_given(prepared: Prepared, X: Any) -> MultiViewData:
    """Return prepared rows in their own words, with those of `X` that the model does not read."""
    data = replace(prepared.data, views=tuple(prepared.given.values()))
    by_name = not convert.is_one_table(X)
    unread = {
        column.name: align(column, data.samples, by_name, f"The column {column.name!r}")
        for column in convert.word_columns(X)
        if column.name not in prepared.schema.needed_features
    }
    return replace(data, set_aside=pd.DataFrame(unread)) if unread else data


def _checked_weights(given: Any, data: MultiViewData, by_name: bool, rows: Array) -> Array:
    """Return a weight for each sample. Those of the `rows` that are to be used must be sound."""
    aligned = align(given, data.samples, by_name, "sample_weight")
    weights = pd.to_numeric(aligned, errors="coerce").to_numpy(float, na_value=np.nan)
    is_sound = np.isfinite(weights[rows]) & (weights[rows] >= 0)
    if not is_sound.all():
        row = rows[is_sound.argmin()]
        raise InputError(
            f"`sample_weight` must be a number, 0 or more, for each sample, but it is "
            f"{aligned.tolist()[row]!r} for sample {data.samples.tolist()[row]!r}."
        )
    if not weights[rows].any():
        raise InputError("`sample_weight` is zero for all the samples. Give some a weight above 0.")
    return weights
