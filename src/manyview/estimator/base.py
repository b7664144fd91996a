"""The base of every estimator: input is checked here, once, and the code inside trusts it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from manyview.estimator.rules import PARAMETERS, Rule
from manyview.io.model_file import write_model
from manyview.io.output import PathLike
from manyview.views import convert
from manyview.views.data import Array, MultiViewData
from manyview.views.schema import Schema
from manyview.views.subjects import name_order


@dataclass(eq=False, repr=False, kw_only=True)
class MultiViewEstimator(BaseEstimator):
    """An estimator's parameters are the fields of a dataclass, whose constructor only stores.

    Attributes:
        views_: the views' names, in the order given at fitting.
        schema_: the views' features and categories, by which later input is matched.
        allows_missing_views: False for a method that can only fill them with training means.
    """

    allows_missing_views: ClassVar[bool] = True
    _rules: ClassVar[dict[str, Rule]] = {}  # for the parameters that are a method's own

    views: convert.ViewsParameter = None
    device: str = "auto"
    random_state: int | np.random.RandomState | None = None

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which `manyview.load_model` opens."""
        check_is_fitted(self)
        write_model(path, type(self).__name__, self._state())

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

    def _check_parameters(self) -> None:
        rules = dict(PARAMETERS)
        for base in reversed(type(self).__mro__):
            rules |= getattr(base, "_rules", {})
        for name, value in self.get_params(deep=False).items():
            rules[name].check(name, value)

    def _read_training(self, X: Any) -> convert.Input:
        self._check_parameters()
        for name in self._fitted():
            delattr(self, name)
        return convert.read_input(X, self.views)

    def _learn_schema(self, given: convert.Input, rows: Array) -> tuple[MultiViewData, Array]:
        """The training rows in the inner form, and their positions in the input.

        Rows with text names are put in the order of their names, so that the order in which a
        file happens to list them has no say in the result.
        """
        rows = rows[name_order(given.data.samples[rows])]
        whole = np.array_equal(rows, np.arange(len(given.data)))
        data = given.data if whole else given.data.take(rows)
        self.schema_ = Schema.fit(data, given)
        return self.schema_.conform(data, type(self).__name__), rows

    def _conform(self, X: Any) -> MultiViewData:
        check_is_fitted(self)
        return self.schema_.conform(X, type(self).__name__)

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
        parameters["device"] = "auto"  # the machine that opens the file may have another
        return {"parameters": parameters, "fitted": self._fitted()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["parameters"])
        model.__dict__.update(state["fitted"])
        return model
