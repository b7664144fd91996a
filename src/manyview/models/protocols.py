"""Abilities that only some estimators have."""

from typing import Any, Protocol, runtime_checkable

from manyview.data.views import Array


@runtime_checkable
class Assessor(Protocol):
    def assess(self, X: Any) -> Any: ...


@runtime_checkable
class SetPredictor(Protocol):
    def predict_set(self, X: Any) -> Array: ...
