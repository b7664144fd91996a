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
    """Attributes:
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
        """The same, with those of the parameters that its constructor takes."""
        taken = inspect.signature(self.cls).parameters
        given = {name: value for name, value in parameters.items() if name in taken}
        return replace(self, parameters={**self.parameters, **given})

    def build(self, data: MultiViewData, seed: int) -> Any:
        assert data.y is not None
        widths, n_classes = [view.width for view in data.views], data.y.nunique()
        told = self.where_taken(views=widths, n_clusters=n_classes, random_state=seed)
        return self.cls(**told.parameters)

    def shown(self, data: MultiViewData) -> Any:
        """The views without their labels: as they are for our methods, and one table for others."""
        unlabelled = replace(data, y=None, metadata=None)
        return unlabelled if issubclass(self.cls, MultiViewEstimator) else unlabelled.X

    def identity(self) -> list[Any]:
        """All that decides its results: every parameter, and the text of a user's module."""
        if self.method in METHODS:
            return [self.method, self.settings]
        modules = {self.method.partition(":")[0], *(base.__module__ for base in self.cls.__mro__)}
        files = filter(None, (getattr(sys.modules[m], "__file__", None) for m in sorted(modules)))
        return [self.method, dict(self.parameters), [Path(file).read_bytes() for file in files]]


def choose_specs(
    names: Sequence[str], known: Mapping[str, MethodSpec], needs: Sequence[str]
) -> dict[str, MethodSpec]:
    """The methods of `--methods`, by name. A user's class must have the methods in `needs`."""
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
    if not (inspect.isclass(spec.cls) and all(hasattr(spec.cls, each) for each in needs)):
        raise InputError(f"{name} must be a class with {' and '.join(f'`{n}`' for n in needs)}.")
    told = spec.where_taken(views=None, n_clusters=None, random_state=None).parameters
    try:
        inspect.signature(spec.cls).bind(**told)
    except TypeError as error:
        raise InputError(f"Cannot make a {name}: {error}. Give that argument a default.") from error
    return spec
