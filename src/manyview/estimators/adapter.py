"""Any scikit-learn estimator, with the input that ours take."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from manyview.data.matrices import Array, Matrix
from manyview.data.views import MultiViewData, View
from manyview.encoding.preparer import Prepared
from manyview.encoding.steps import Impute, scale_rows
from manyview.encoding.summary import Summary
from manyview.engine.answers import Answers, NumberAnswers, SurvivalAnswers, indexed_by_sample
from manyview.estimators.classifier import MultiViewClassifier, Probabilities
from manyview.estimators.supervised import SupervisedEstimator
from manyview.outcomes.base import Target
from manyview.outcomes.numbers import NumberTarget
from manyview.outcomes.survival import SurvivalTarget

REFUSING_NAMES = ("lightgbm", "xgboost")  # libraries that allow no `:`, or no `<`, in a name


class Adapter(SupervisedEstimator):
    """Hands an estimator one table of numbers, with columns `view:feature` in the order given.

    Text columns are spread into indicators. Gaps are filled with training means, unless the
    estimator takes NaN. The table is sparse if a view is, and the estimator takes that. Its
    columns are numbered for an estimator that would refuse their names.
    """

    _meets_new_data = False

    def __init__(self, estimator: Any, picture_encoder: str | None = None) -> None:
        self.estimator = estimator
        self.picture_encoder = picture_encoder

    def _apply(self, method: Callable[[Any], Array], prepared: Prepared) -> Array:
        """Return what one of the fitted estimator's methods gives for the rows."""
        with self._configured():
            return np.concatenate([method(self._table(rows)) for rows in prepared.data.chunks()])

    def _fit(self, data: MultiViewData, target: Target) -> None:
        steps = _steps(self.estimator)
        self.fill_: list[Array] | None = None
        if not _takes_gaps(steps):
            self.fill_ = [Summary.of(view.measured()).mean for view in data.views]
        self.sparse_ = (
            any(sparse.issparse(view.values) for view in data.views)
            and self.fill_ is not None
            and all(get_tags(step).input_tags.sparse for step in steps)
        )
        self.has_names_ = _takes_names(self.estimator)
        self.estimator_ = clone(self.estimator)
        table = self._table(data)
        with self._configured():
            _fit_with_groups(self.estimator_, table, self._y(target), target.groups)

    def _y(self, target: Any) -> Array:
        return target.as_y()

    def _configured(self) -> AbstractContextManager[None]:
        """Keep transformers from making a frame of a sparse table, whatever the user has set."""
        return config_context(transform_output="default" if self.sparse_ else None)

    def _table(self, data: MultiViewData) -> Any:
        views = data.views
        if self.fill_ is not None:
            views = tuple(map(_filled, views, self.fill_))
        views = tuple(views[v] for v in self.preparer_.schema.given_order)
        if self.sparse_:
            return sparse.csr_matrix(sparse.hstack([sparse.csr_array(v.values) for v in views]))
        names = [f"{view.name}:{feature}" for view in views for feature in view.feature_names]
        values = np.hstack([view.dense() for view in views])
        return pd.DataFrame(values, columns=names if self.has_names_ else None, copy=False)


class ClassifierAdapter(Adapter, MultiViewClassifier):
    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """Return (n, K) probabilities: zeros and a one, from a classifier that has none."""
        prepared = self.prepare(X, batches=batches)
        if has_probabilities(self.estimator_):
            return self._apply(self.estimator_.predict_proba, prepared)
        predicted = self._apply(self.estimator_.predict, prepared)
        return (predicted[:, None] == self.classes_).astype(float)

    def answer(self, prepared: Prepared) -> Probabilities:
        are_graded = has_probabilities(self.estimator_)
        return Probabilities(prepared, self.classes_, self.predict_proba(prepared), are_graded)

    def _fit(self, data: MultiViewData, target: Target) -> None:
        self.classes_ = target.strata_names
        super()._fit(data, target)


class RegressorAdapter(Adapter):
    target_type: ClassVar[type[Target]] = NumberTarget

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        prepared = self.prepare(X, batches=batches)
        return self._apply(self.estimator_.predict, prepared).astype(float).ravel()

    def answer(self, prepared: Prepared) -> Answers:
        return Estimates(prepared, self.predict(prepared))


class SurvivalAdapter(RegressorAdapter):
    """Adapts an estimator that takes `y` as scikit-survival's do, and predicts a risk.

    Such a `y` has one kind of event, so competing ones are censored in it. Only an
    `IncidencePredictor` is told of them.
    """

    target_type = SurvivalTarget

    def answer(self, prepared: Prepared) -> Answers:
        return Risks(prepared, self.predict(prepared), partial(self._incidence, prepared))

    def _y(self, target: SurvivalTarget) -> Array:
        if not isinstance(self.estimator, IncidencePredictor):
            return target.as_y()
        table = pd.DataFrame({"event": target.event + 2 * target.is_competing, "time": target.time})
        return np.asarray(table.to_records(index=False))

    def _incidence(self, prepared: Prepared, times: Array) -> Array:
        estimator = self.estimator_
        if isinstance(estimator, IncidencePredictor):
            return self._apply(partial(estimator.predict_event_risk, times=times), prepared)
        if isinstance(estimator, CurvePredictor):
            return 1 - self._apply(partial(estimator.predict_survival, times=times), prepared)
        return np.full((len(prepared), len(times)), np.nan)


@runtime_checkable
class CurvePredictor(Protocol):
    def predict_survival(self, X: Any, times: Array) -> Array: ...


@runtime_checkable
class IncidencePredictor(Protocol):
    """Learns from an `event` of 0 if censored, 1 for that of interest, and 2 for any other."""

    def predict_event_risk(self, X: Any, times: Array) -> Array:
        """Return (n, times) the chance of the event of interest."""


@dataclass(frozen=True, eq=False)
class Estimates(NumberAnswers):
    """The answers of a regressor that gives no intervals."""

    values: Array

    @property
    def prediction(self) -> Array:
        return self.values

    def table(self) -> pd.DataFrame:
        return _one_column(self.prepared, "prediction", self.values)


@dataclass(frozen=True, eq=False)
class Risks(SurvivalAnswers):
    """The answers of a survival model, with the function that gives its incidence at some times."""

    values: Array
    incidence_at: Callable[[Array], Array]

    @property
    def prediction(self) -> Array:
        return self.values

    def survival(self, times: Sequence[float] | Array) -> Array:
        """Return the chance of being free of the event of interest, as no other is predicted."""
        return 1 - self.incidence(times)

    def incidence(self, times: Sequence[float] | Array) -> Array:
        return self.incidence_at(np.array(times))

    def table(self) -> pd.DataFrame:
        return _one_column(self.prepared, "risk", self.values)


def _one_column(prepared: Prepared, name: str, values: Array) -> pd.DataFrame:
    table = pd.DataFrame({"sample": prepared.samples.to_numpy(), name: values})
    return indexed_by_sample(table, prepared.samples)


def has_probabilities(estimator: Any) -> bool:
    """Return whether it has `predict_proba`. A parameter may hide that, as only `hasattr` sees."""
    return hasattr(estimator, "predict_proba")


def standardised(estimator: Any, data: MultiViewData) -> Pipeline:
    """Return the estimator behind a scaler, which leaves the zeros of sparse views as they are."""
    is_sparse = any(sparse.issparse(view.values) or view.kind == "text" for view in data.views)
    return make_pipeline(StandardScaler(with_mean=not is_sparse), estimator)


def _filled(view: View, mean: Array) -> View:
    """Fill a view's gaps with its means. A missing sparse view becomes zeros, to stay sparse."""
    values: Matrix
    if isinstance(view.values, np.ndarray):
        values = Impute(mean)(view.dense())
    else:
        values = scale_rows(Impute(mean)(view.values), view.present)
    return replace(view, values=values, present=np.ones_like(view.present))


def _steps(estimator: Any) -> list[Any]:
    """Return the estimators through which the table passes, within any search or pipeline."""
    if {"estimator", "cv", "refit"} <= estimator.get_params(deep=False).keys():  # any search
        return _steps(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return [step for _, step in estimator.steps if not isinstance(step, str | None)]
    return [estimator]


def _takes_gaps(steps: list[Any]) -> bool:
    imputes = any(type(step).__module__.startswith("sklearn.impute") for step in steps)
    return imputes or all(get_tags(step).input_tags.allow_nan for step in steps)


def _takes_names(estimator: Any) -> bool:
    """Return whether no part refuses the names, or a `ColumnTransformer` may need them first."""
    parts = _parts(estimator)
    if any(isinstance(part, ColumnTransformer) for part in parts):
        return True
    classes = (cls for part in parts for cls in type(part).__mro__)
    return not any(cls.__module__.partition(".")[0] in REFUSING_NAMES for cls in classes)


def _parts(estimator: Any) -> list[BaseEstimator]:
    """Return the estimator, and those within it at any depth."""
    values = (estimator, *estimator.get_params().values())
    return [value for value in values if isinstance(value, BaseEstimator)]


def _fit_with_groups(estimator: Any, table: Any, y: Array, groups: Array | None) -> None:
    """Route the groups to each splitter and each `fit` within the estimator that can use them."""
    if groups is not None:
        with config_context(enable_metadata_routing=True):
            for part in _parts(estimator):
                if has_fit_parameter(part, "groups"):
                    part.set_fit_request(groups=True)
            if get_routing_for_object(estimator).consumes("fit", ["groups"]):
                estimator.fit(table, y, groups=groups)
                return
    estimator.fit(table, y)
