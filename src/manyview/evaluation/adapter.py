"""Any scikit-learn classifier, with the input that ours take."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from manyview.data.views import Array, Matrix, MultiViewData, View
from manyview.models.classifier import MultiViewClassifier
from manyview.preprocessing.steps import Impute, scale_rows
from manyview.preprocessing.summary import Summary


class Adapter(MultiViewClassifier):
    """Hands a classifier one table of numbers, with columns `view:feature` in the order given.

    Text columns are spread into indicators. Gaps are filled with training means, unless the
    classifier takes NaN. The table is sparse if a view is, and the classifier takes that.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def predict_proba(self, X: Any) -> Array:
        """Zeros and a one, from a classifier that has no probabilities."""
        tables = (self._table(chunk) for chunk in self._conform(X).chunks())
        with self._configured():
            if has_probabilities(self.estimator_):
                return np.concatenate([self.estimator_.predict_proba(table) for table in tables])
            predicted = np.concatenate([self.estimator_.predict(table) for table in tables])
        return (predicted[:, None] == self.classes_).astype(float)

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        steps = _steps(self.estimator)
        self.fill_ = (
            None if _takes_gaps(steps) else [Summary.of(v.measured()).mean for v in data.views]
        )
        self.sparse_ = (
            any(sparse.issparse(view.values) for view in data.views)
            and self.fill_ is not None
            and all(get_tags(step).input_tags.sparse for step in steps)
        )
        self.estimator_, table = clone(self.estimator), self._table(data)
        with self._configured():
            _fit_with_groups(self.estimator_, table, self.classes_[labels], groups)

    def _configured(self) -> Any:
        """A sparse table cannot become a frame, whatever the user has asked of transformers."""
        return config_context(transform_output="default" if self.sparse_ else None)

    def _table(self, data: MultiViewData) -> Any:
        views = data.views
        if self.fill_ is not None:
            views = tuple(map(_filled, views, self.fill_))
        views = tuple(views[v] for v in self.schema_.given_order)
        if self.sparse_:
            return sparse.csr_matrix(sparse.hstack([sparse.csr_array(v.values) for v in views]))
        names = [f"{view.name}:{feature}" for view in views for feature in view.feature_names]
        return pd.DataFrame(np.hstack([view.dense() for view in views]), columns=names, copy=False)


def has_probabilities(estimator: Any) -> bool:
    """scikit-learn hides `predict_proba` by a parameter, which only `hasattr` can see."""
    return hasattr(estimator, "predict_proba")


def logistic_regression(data: MultiViewData) -> Adapter:
    """The simple rival: standardised features, and scikit-learn's default penalty."""
    scaler = StandardScaler(with_mean=not any(sparse.issparse(v.values) for v in data.views))
    return Adapter(make_pipeline(scaler, LogisticRegression(max_iter=1000)))


def _filled(view: View, mean: Array) -> View:
    """A missing sparse view becomes zeros, so that it stays sparse."""
    values: Matrix
    if isinstance(view.values, np.ndarray):
        values = Impute(mean)(view.dense())
    else:
        values = scale_rows(Impute(mean)(view.values), view.present)
    return replace(view, values=values, present=np.ones_like(view.present))


def _steps(estimator: Any) -> list[Any]:
    if {"estimator", "cv", "refit"} <= estimator.get_params(deep=False).keys():  # any search
        return _steps(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return [step for _, step in estimator.steps if not isinstance(step, str | None)]
    return [estimator]


def _takes_gaps(steps: list[Any]) -> bool:
    imputes = any(type(step).__module__.startswith("sklearn.impute") for step in steps)
    return imputes or all(get_tags(step).input_tags.allow_nan for step in steps)


def _fit_with_groups(estimator: Any, table: Any, y: Array, groups: Array | None) -> None:
    """Route the groups to each splitter and each `fit` within the estimator that can use them."""
    if groups is not None:
        with config_context(enable_metadata_routing=True):
            for part in (estimator, *estimator.get_params().values()):
                if isinstance(part, BaseEstimator) and has_fit_parameter(part, "groups"):
                    part.set_fit_request(groups=True)
            if get_routing_for_object(estimator).consumes("fit", ["groups"]):
                estimator.fit(table, y, groups=groups)
                return
    estimator.fit(table, y)
