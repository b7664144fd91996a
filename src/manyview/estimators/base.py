"""The base of every estimator: input is checked here, once, and the code inside trusts it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from manyview.analysis.examples import examples
from manyview.data import convert, scverse
from manyview.data.kinds import OWN_VIEW
from manyview.data.labels import annotated
from manyview.data.matrices import Array
from manyview.data.split import without_pictures
from manyview.data.subjects import name_order, rows_per_subject
from manyview.data.views import MultiViewData
from manyview.encoding.batches import (
    BatchCorrection,
    batch_names,
    correct,
    refuse_lone_batches,
)
from manyview.encoding.confounding import warn_if_confounded, warn_of_other_mixes
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.odd_cells import odd_cells
from manyview.encoding.profile import Profile
from manyview.encoding.schema import Schema
from manyview.estimators.rules import PARAMETERS, Rule
from manyview.io.output import PathLike
from manyview.messages import InputError, notify, quietly, warn
from manyview.methods import estimator_class
from manyview.persistence.model_file import write_model


@dataclass(eq=False, repr=False, kw_only=True)
class MultiViewEstimator(BaseEstimator, ABC):
    """An estimator's parameters are the fields of a dataclass, whose constructor only stores.

    Attributes:
        views_: the views' names, in the order given at fitting.
        schema_: the views' features and categories, by which later input is matched.
        allows_missing_views: False for a method that can only fill them with training means.
    """

    allows_missing_views: ClassVar[bool] = True
    _meets_new_data: ClassVar[bool] = True  # not so for a rival within one evaluation
    _rules: ClassVar[dict[str, Rule]] = {}  # for the parameters that are a method's own

    views: convert.ViewsParameter = None
    device: str = "auto"
    random_state: int | np.random.RandomState | None = None

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which `manyview.load_model` opens.

        It replaces an earlier model at that path, and no other kind of file.
        """
        check_is_fitted(self)
        if estimator_class(type(self).__name__) is not type(self):
            raise InputError(
                f"A model file holds only manyview's own estimators, and {type(self).__name__} is "
                "yours: opening it would mean running code that the file names. Use pickle."
            )
        write_model(path, type(self).__name__, self._state())

    def annotate(self, X: Any, key: str = scverse.KEY, *, batches: Any = None) -> None:
        """Write the predictions for an AnnData or a MuData into it.

        Each column of the table that `manyview predict` writes becomes `obs[f"{key}_{column}"]`,
        but for the probabilities, which are `obsm[f"{key}_probability"]`. A clusterer's embedding
        is `obsm[f"X_{key}"]`.
        """
        if not isinstance(X, scverse.Annotated):
            raise InputError(f"`annotate` takes an AnnData or a MuData, not a {type(X).__name__}.")
        data = self._conform(self._in_batches(X, batches))
        scverse.add_results(X, self._prediction_table(data), self._embedding(data), None, key)

    @abstractmethod
    def _prediction_table(self, X: Any) -> pd.DataFrame:
        """The table that `manyview predict` writes."""

    def _embedding(self, X: Any) -> Array | None:
        return None

    @property
    def views_(self) -> list[str]:
        return self.schema_.view_names

    @property
    def n_features_in_(self) -> int:
        return self.schema_.n_columns

    @property
    def feature_names_in_(self) -> Array:
        if self.schema_.columns is None:
            raise AttributeError("The model was fitted on features without names.")
        return np.array(self.schema_.columns, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @classmethod
    def _all_rules(cls) -> dict[str, Rule]:
        own = (vars(base).get("_rules", {}) for base in reversed(cls.__mro__))
        return PARAMETERS | {name: rule for rules in own for name, rule in rules.items()}

    def _check_parameters(self) -> None:
        """A parameter that a user's subclass adds has no rule, and is theirs to check."""
        rules = self._all_rules()
        for name, value in self.get_params(deep=False).items():
            if name in rules:
                rules[name].check(name, value)

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[convert.Input]:
        """The checked input, and gradients whatever the caller's mode. A failure leaves no fit."""
        try:
            self._forget()
            self._check_parameters()
            with torch.inference_mode(False), torch.enable_grad():
                given = convert.read_input(X, self.views)
                yield replace(given, data=self._readable(given.data))
        except BaseException:
            self._forget()
            raise

    @property
    def _pretrained(self) -> PretrainedModels:
        given = vars(self)
        return PretrainedModels(
            given.get("text_encoder"), given.get("picture_encoder"), self.device
        )

    def _readable(self, data: MultiViewData) -> MultiViewData:
        """Without the views that need an encoder which this estimator lacks."""
        return data if self._pretrained.picture else without_pictures(data)

    def _forget(self) -> None:
        for name in self._fitted():
            delattr(self, name)

    def _learn_schema(
        self, given: convert.Input, rows: Array, strata: Array | None = None
    ) -> tuple[MultiViewData, Array]:
        """The training rows in the inner form, and their positions in the input.

        Rows with text names are put in the order of their names, so that the order in which a
        file happens to list them has no say in the result. `strata`, of all the input's rows, serve
        only to warn.
        """
        rows = rows[name_order(given.data.samples[rows])]
        whole = np.array_equal(rows, np.arange(len(given.data)))
        data = given.data if whole else given.data.take(rows)
        if data.batches is not None:
            refuse_lone_batches(data.batches)
        for message in odd_cells(data):
            warn(message)
        for kind in OWN_VIEW:
            if self._pretrained.of(kind) and not any(view.kind == kind for view in data.views):
                notify(f"No column was taken for {kind}, so its encoder is idle. See --kind.")
        self.schema_ = Schema.fit(data, given, self._pretrained)
        data = self.schema_.conform(data, type(self).__name__, self._pretrained)
        for view in (view for view in data.views if not view.present.any()):
            raise InputError(
                f"No training sample's {view.name!r} can be read. Leave that view out."
            )
        if len(seen := np.flatnonzero(data.present.any(axis=1))) < len(rows):
            data, rows = data.take(seen), rows[seen]  # a picture has turned out to be unreadable
        return self._learn_batches(data, None if strata is None else strata[rows]), rows

    def _learn_batches(self, data: MultiViewData, strata: Array | None) -> MultiViewData:
        """Without batches too, so that a later one can be compared and aligned with these rows."""
        self.corrections_: list[BatchCorrection] | None = None
        self.profiles_: list[Profile] | None = None
        if data.batches is None and not self._meets_new_data:
            return data
        names = None if data.batches is None else batch_names(data.batches)
        if names is not None and strata is not None:
            warn_if_confounded(names, strata)
        each = zip(data.views, self.schema_.inner_order, strict=True)
        self.corrections_ = [BatchCorrection.fit(view, e.is_measured, names) for view, e in each]
        data = correct(self.corrections_, data)
        self.profiles_ = [Profile.fit(view, strata, rows_per_subject(data)) for view in data.views]
        return data

    def _conform(self, X: Any) -> MultiViewData:
        """Any input as the training views: encoded, in the inner order, and corrected."""
        check_is_fitted(self)
        if isinstance(X, MultiViewData) and X._stage == "conformed":
            return X
        raw = self.schema_.conform(X, type(self).__name__, self._pretrained)
        data = correct(self.corrections_, raw)
        if raw.batches is not None and self.profiles_ and self.corrections_:
            warn_of_other_mixes(self.profiles_, self.corrections_, raw, data)
        return replace(data, _stage="conformed")

    def _matched(self, X: Any) -> MultiViewData:
        """Any input as it is, but with its views under the names of the training views."""
        check_is_fitted(self)
        data, found = self.schema_.match(X, type(self).__name__)
        views = tuple(replace(view, name=name) for name, view in found.items())
        return replace(data, views=views, _stage="given")

    def _in_batches(self, X: Any, batches: Any) -> Any:
        return X if batches is None else self._annotated(X, batches=batches)

    def _annotated(self, X: Any, **sides: Any) -> MultiViewData:
        """`X` matched to the model's views, with the labels, groups and the like that are given."""
        return annotated(self._matched(X), not convert.is_one_table(X), **sides)

    def _examples(self, X: Any, groups: Array) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The words and the pictures of `X` that stand for each of the groups."""
        with quietly():
            found = self.schema_.match(X, type(self).__name__)[1]
            return examples(self.schema_.encodings, found, self._pretrained, groups)

    def _conform_quietly(self, X: Any) -> MultiViewData:
        """For a second look at input of which predicting says all that there is to say."""
        with quietly():
            return self._conform(X)

    def _rng(self) -> np.random.Generator:
        seed = self.random_state
        return np.random.default_rng(
            seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        )

    def _fitted(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _state(self) -> dict[str, Any]:
        parameters = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None  # it has moved on since the fit
        parameters = {k: str(v) if isinstance(v, os.PathLike) else v for k, v in parameters.items()}
        parameters["device"] = "auto"  # the machine that opens the file may have another
        return {"parameters": parameters, "fitted": self._fitted()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["parameters"])
        model.__dict__.update(state["fitted"])
        return model
