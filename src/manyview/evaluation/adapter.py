"""Any scikit-learn classifier, behind the door that ours have."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from manyview.classify.base import MultiViewClassifier
from manyview.estimator.rules import Rule
from manyview.views.balance import fill_gaps, scale
from manyview.views.data import Array, Matrix, MultiViewData, View
from manyview.views.scaling import Summary


class Adapter(MultiViewClassifier):
    """Hands a classifier one table of numbers, with columns `view:feature` in the order given.

    Text columns are spread into indicators. Gaps are filled with training means, unless the
    classifier takes NaN. The table is sparse if a view is, and the classifier takes that.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": Rule("a classifier", lambda value: hasattr(value, "fit"))
    }

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def predict_proba(self, X: Any) -> Array:
        """Zeros and a one, from a classifier that has no probabilities."""
        tables = (self._table(chunk) for chunk in self._conform(X).chunks())
        if hasattr(self.estimator_, "predict_proba"):
            return np.concatenate([self.estimator_.predict_proba(table) for table in tables])
        predicted = np.concatenate([self.estimator_.predict(table) for table in tables])
        return (predicted[:, None] == self.classes_).astype(float)

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        steps = _steps(self.estimator)
        self.fill_ = None if _takes_gaps(steps) else [Summary.of(v).mean for v in data.views]
        self.sparse_ = (
            any(sparse.issparse(view.values) for view in data.views)
            and self.fill_ is not None
            and all(get_tags(step).input_tags.sparse for step in steps)
        )
        keyword = None if groups is None else _groups_keyword(self.estimator)
        self.estimator_ = clone(self.estimator).fit(
            self._table(data), self.classes_[labels], **({keyword: groups} if keyword else {})
        )

    def _table(self, data: MultiViewData) -> Any:
        views = data.views
        if self.fill_ is not None:
            views = tuple(map(_filled, views, self.fill_))
        views = tuple(views[v] for v in self.schema_.given_order)
        if self.sparse_:
            return sparse.csr_matrix(sparse.hstack([sparse.csr_array(v.values) for v in views]))
        names = [f"{view.name}:{feature}" for view in views for feature in view.feature_names]
        return pd.DataFrame(np.hstack([view.dense() for view in views]), columns=names, copy=False)


def logistic_regression(data: MultiViewData) -> Adapter:
    """The simple rival: standardised features, and scikit-learn's default penalty."""
    scaler = StandardScaler(with_mean=not any(sparse.issparse(v.values) for v in data.views))
    return Adapter(make_pipeline(scaler, LogisticRegression(max_iter=1000)))


def _filled(view: View, mean: Array) -> View:
    """A missing sparse view becomes zeros, so that it stays sparse."""
    values: Matrix
    if isinstance(view.values, np.ndarray):
        values = fill_gaps(view.dense(), mean)
    else:
        values = scale(fill_gaps(view.values, mean), view.present[:, None])
    return replace(view, values=values, present=np.ones_like(view.present))


def _steps(estimator: Any) -> list[Any]:
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return _steps(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return [step for _, step in estimator.steps if hasattr(step, "fit")]
    return [estimator]


def _takes_gaps(steps: list[Any]) -> bool:
    imputes = any(type(step).__module__.startswith("sklearn.impute") for step in steps)
    return imputes or all(get_tags(step).input_tags.allow_nan for step in steps)


def _groups_keyword(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{inner}" if (inner := _groups_keyword(last)) else None
    takes_groups = isinstance(estimator, GridSearchCV | RandomizedSearchCV) or has_fit_parameter(
        estimator, "groups"
    )
    return "groups" if takes_groups else None
