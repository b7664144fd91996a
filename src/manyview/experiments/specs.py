"""The methods in a comparison: ours with their settings, and the user's own."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from manyview.data.views import MultiViewData
from manyview.estimators.base import MultiViewEstimator
from manyview.messages import InputError, listing
from manyview.methods import CLASSIFIERS, CLUSTERERS, find_method

METHODS = CLASSIFIERS | CLUSTERERS


@dataclass(frozen=True)
class MethodSpec:
    """A method and its settings.

    Attributes:
        title: its name in tables.
        method: a short name of `--method`, or the user's `module:Class`.
    """

    title: str
    method: str
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def cls(self) -> Any:
        return find_method(self.method, METHODS, importable=True)

    @property
    def allows_missing_views(self) -> bool:
        return getattr(self.cls, "allows_missing_views", False)

    @property
    def settings(self) -> dict[str, Any]:
        """Every parameter of its constructor."""
        defaults = {name: p.default for name, p in inspect.signature(self.cls).parameters.items()}
        return defaults | dict(self.parameters)

    def where_taken(self, **parameters: Any) -> Self:
        """Return a copy with these parameters set, ignoring any that the method does not take."""
        taken = inspect.signature(self.cls).parameters
        given = {name: value for name, value in parameters.items() if name in taken}
        return replace(self, parameters={**self.parameters, **given})

    def build(self, data: MultiViewData, seed: int) -> Any:
        """Make the estimator, and tell it of the views, classes and seed if it asks for them."""
        assert data.y is not None
        widths = [view.width for view in data.views]
        spec = self.where_taken(views=widths, n_clusters=data.y.nunique(), random_state=seed)
        return self.cls(**spec.parameters)

    def shown(self, data: MultiViewData) -> Any:
        """Return the views without labels: as they are for our methods, else as one table."""
        unlabelled = replace(data, y=None, metadata=None)
        return unlabelled if issubclass(self.cls, MultiViewEstimator) else unlabelled.X

    def identity(self) -> list[Any]:
        """Return all that decides its results: the parameters, and the text of a user's module."""
        if self.method in METHODS:
            return [self.method, self.settings]
        modules = {self.method.partition(":")[0], *(base.__module__ for base in self.cls.__mro__)}
        files = [getattr(sys.modules[module], "__file__", None) for module in sorted(modules)]
        texts = [Path(file).read_bytes() for file in files if file]
        return [self.method, dict(self.parameters), texts]


def choose_specs(
    names: Sequence[str], known: Mapping[str, MethodSpec], needs: Sequence[str]
) -> dict[str, MethodSpec]:
    """Return the methods of `--methods`, by name. A user's class must have all in `needs`."""
    chosen: dict[str, MethodSpec] = {}
    for name in names:
        if name == "all":
            chosen |= known
        elif name in known:
            chosen[name] = known[name]
        elif ":" in name:
            chosen[name] = _users_method(name, needs)
        else:
            raise InputError(
                f"--methods takes all, {listing(known, 20)}, or MODULE:CLASS, not {name!r}."
            )
    return chosen


def _users_method(name: str, needs: Sequence[str]) -> MethodSpec:
    spec = MethodSpec(name, name)
    if not (inspect.isclass(spec.cls) and all(hasattr(spec.cls, need) for need in needs)):
        needed = " and ".join(f"`{need}`" for need in needs)
        raise InputError(f"{name} must be a class with {needed}.")
    parameters = spec.where_taken(views=None, n_clusters=None, random_state=None).parameters
    try:
        inspect.signature(spec.cls).bind(**parameters)
    except TypeError as error:
        raise InputError(f"Cannot make a {name}: {error}. Give that argument a default.") from error
    return spec
