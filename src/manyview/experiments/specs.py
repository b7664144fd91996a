"""The methods in a comparison: ours with their settings, and the user's own."""

import inspect
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import Pipeline

from manyview.data.views import MultiViewData, View
from manyview.estimators.base import MultiViewEstimator
from manyview.experiments import user_code
from manyview.messages import InputError, Option, listing
from manyview.methods import CLASSIFIERS, CLUSTERERS, find_method

METHODS = CLASSIFIERS | CLUSTERERS
TITLES = {
    "cpm": "CPM-Nets",
    "dua": "DUA-Nets",
    "gtmc": "GTMC-HOA",
    "panel": "Panel",
    "trusted": "Trusted",
    "vade": "VaDE",
    "cmib": "after CMIB-Nets",
    "completer": "Completer",
    "consensus": "Consensus",
}  # the others are their short names in capitals


@dataclass(frozen=True)
class Kind:
    """Classifiers or clusterers: the short names of ours, and what a user's must have."""

    names: Sequence[str]
    needs: Sequence[str]


CLASSIFIER = Kind(tuple(CLASSIFIERS), ("fit", "predict"))
CLUSTERER = Kind(tuple(CLUSTERERS), ("fit_predict",))


@dataclass(frozen=True)
class MethodSpec:
    """A method and its settings.

    Attributes:
        title: its name in tables.
        method: a short name of `--method`, or the user's `module:Class`.
        given: the class or the estimator itself, if that was passed from Python.
    """

    title: str
    method: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    given: Any = None

    @classmethod
    def ours(cls, name: str, parameters: Mapping[str, Any] | None = None) -> Self:
        return cls(TITLES.get(name, name.upper()), name, parameters or {})

    @property
    def cls(self) -> Any:
        """The estimator's class."""
        if self.given is None:
            return find_method(self.method, METHODS, importable=True)
        return self.given if inspect.isclass(self.given) else type(self.given)

    @property
    def is_ours(self) -> bool:
        return self.method in METHODS

    @property
    def can_resume(self) -> bool:
        """Whether files decide its results. Nothing on disk tells what an object in memory does."""
        return self.given is None and not self.method.startswith("__main__:")

    @property
    def allows_missing_views(self) -> bool:
        return getattr(self._example, "allows_missing_views", False)

    @property
    def settings(self) -> dict[str, Any]:
        """Every parameter of its constructor."""
        defaults = {name: p.default for name, p in inspect.signature(self.cls).parameters.items()}
        return defaults | dict(self.parameters)

    @property
    def _example(self) -> Any:
        """The estimator if there is one, since a pipeline's methods depend on its last step."""
        return self.cls if self.given is None else self.given

    def is_a(self, kind: Kind) -> bool:
        return all(hasattr(self._example, need) for need in kind.needs)

    def where_taken(self, **parameters: Any) -> Self:
        """Return a copy with these parameters set, ignoring any that the method does not take."""
        taken = inspect.signature(self.cls).parameters
        given = {name: value for name, value in parameters.items() if name in taken}
        return replace(self, parameters={**self.parameters, **given})

    def build(self, data: MultiViewData, seed: int) -> Any:
        """Make the estimator, and tell it of the views, classes and seed if it asks for them."""
        assert data.y is not None
        widths = [view.width for view in data.views]
        n_classes = data.y.nunique()
        spec = self.where_taken(views=widths, n_clusters=n_classes, random_state=seed)
        estimator = self.cls(**deepcopy(spec.parameters))  # a parameter may be an estimator
        if isinstance(estimator, BaseEstimator):
            _tell_parts(estimator, n_classes, seed)
        return estimator

    def shown(self, rows: MultiViewData, training: MultiViewData | None = None) -> Any:
        """Return the views without labels: as they are for our methods, else as one table.

        If the method cannot use missing views, they are filled in from the `training` rows, which
        by default are the `rows` themselves.
        """
        views = rows.views
        if not self.allows_missing_views:
            training = rows if training is None else training
            views = tuple(map(_filled, views, training.views))
        unlabelled = replace(rows, views=views, y=None, metadata=None)
        return unlabelled if issubclass(self.cls, MultiViewEstimator) else unlabelled.X

    def identity(self) -> list[Any]:
        """Return what tells it from any other method of a run. Its code is checked apart."""
        return [self.method, self.settings if self.is_ours else self.title]


def _tell_parts(estimator: BaseEstimator, n_classes: int, seed: int) -> None:
    """Seed the estimators inside one, and tell a pipeline's last step, or a mixture, the number."""
    seeded = [name for name in estimator.get_params() if name.endswith("__random_state")]
    estimator.set_params(**dict.fromkeys(seeded, seed))
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if isinstance(last, GaussianMixture | BayesianGaussianMixture):
        last.set_params(n_components=n_classes)
    elif isinstance(last, BaseEstimator) and "n_clusters" in last.get_params():
        last.set_params(n_clusters=n_classes)


def _filled(view: View, in_training: View) -> View:
    """Give rows that lack the view each feature's training mean, or its most common category."""
    if view.present.all() or not in_training.present.any():
        return view
    measured = np.ma.masked_invalid(in_training.dense(in_training.present))
    typical = measured.mean(axis=0).filled(np.nan)
    for j in in_training.categories:
        typical[j] = np.bincount(measured[:, j].compressed().astype(int), minlength=1).argmax()
    values = np.where(view.present[:, None], view.dense(), typical)
    return replace(view, values=values, present=np.ones_like(view.present))


def choose_specs(
    methods: Sequence[Any], known: Mapping[str, MethodSpec], kinds: Sequence[Kind]
) -> dict[str, MethodSpec]:
    """Return the methods that were asked for, by name.

    Args:
        methods: names, classes, estimators, or pairs of a title and one of the last two.
        known: the methods that `all` stands for, with the settings that they get.
        kinds: one of which each method must be.
    """
    others = [name for kind in kinds for name in kind.names if name not in known]
    chosen: dict[str, MethodSpec] = {}
    for method in methods:
        if not isinstance(method, str):
            spec = _checked(_given_method(method), kinds)
            chosen[f"{spec.method} {len(chosen)}"] = spec
        elif method == "all":
            chosen |= known
        elif method in known:
            chosen[method] = known[method]
        elif method in others:
            chosen[method] = MethodSpec.ours(method)
        elif ":" in method:
            user_code.LOADED.check_current()
            chosen[method] = _checked(MethodSpec(method, method), kinds)
            user_code.LOADED.look()  # at once, before its files can change
        else:
            names = listing([*known, *others], 30)
            raise InputError(
                Option("methods"), f" takes all, {names}, or MODULE:CLASS, not {method!r}."
            )
    titles = [spec.title for spec in chosen.values()]
    if repeated := [title for title in titles if titles.count(title) > 1]:
        raise InputError(
            f"Two methods are called {repeated[0]!r}. Name one, as (title, estimator)."
        )
    return chosen


def _given_method(method: Any) -> MethodSpec:
    """Return the spec of a class or an estimator, which may come in a pair after its title."""
    title, given = method if isinstance(method, tuple) else (None, method)
    if inspect.isclass(given):
        cls, parameters = given, {}
    elif hasattr(given, "get_params"):
        cls, parameters = type(given), given.get_params(deep=False)
    else:
        raise InputError(
            f"Cannot copy {given!r} for each fit, as it has no `get_params`. Pass its class."
        )
    name = f"{cls.__module__}:{cls.__qualname__}"
    return MethodSpec(" ".join(str(title or cls.__name__).split()), name, parameters, given)


def _checked(spec: MethodSpec, kinds: Sequence[Kind]) -> MethodSpec:
    """Refuse a user's method that is of none of the kinds, or that cannot be made."""
    if not (inspect.isclass(spec.cls) and any(spec.is_a(kind) for kind in kinds)):
        needed = [" and ".join(f"`{need}`" for need in kind.needs) for kind in kinds]
        raise InputError(f"{spec.title} must be a class with {', or with '.join(needed)}.")
    parameters = spec.where_taken(views=None, n_clusters=None, random_state=None).parameters
    try:
        inspect.signature(spec.cls).bind(**parameters)
    except TypeError as error:
        raise InputError(
            f"Cannot make a {spec.title}: {error}. Give that argument a default."
        ) from error
    return spec
