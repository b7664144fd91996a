"""Abilities that only some estimators have."""

from typing import Any, Protocol, runtime_checkable

from manyview.data.matrices import Array


@runtime_checkable
class Assessor(Protocol):
    def assess(self, X: Any) -> Any: ...


@runtime_checkable
class IntervalPredictor(Protocol):
    def predict_interval(self, X: Any) -> Array: ...


@runtime_checkable
class CurvePredictor(Protocol):
    def predict_survival(self, X: Any, times: Array) -> Array: ...


@runtime_checkable
class SetPredictor(Protocol):
    def predict_set(self, X: Any) -> Array: ...
