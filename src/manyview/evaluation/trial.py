"""All the work of one fold. Nothing that is fitted here sees a test row."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from manyview.data.views import Array, MultiViewData
from manyview.evaluation import corruptions, importance
from manyview.evaluation.adapter import Adapter, logistic_regression
from manyview.evaluation.folds import Fold
from manyview.evaluation.metrics import HeldOut, likely_sets
from manyview.models.protocols import SetPredictor

MODEL, LOGISTIC, MAJORITY = "model", "logistic regression", "majority class"
MAX_STRESSED_ROWS = 1000
MISSING_SHARE = 0.3


def alone(view: str) -> str:
    return f"{view} alone"


@dataclass(frozen=True)
class Study:
    """The labelled rows, with their labels and subjects numbered from 0, and the model to judge."""

    model: Any
    data: MultiViewData
    classes: Array
    labels: Array
    subjects: Array
    coverage: float

    def fit(self, model: Any, rows: Array, views: list[str]) -> Any:
        """A fresh model on those of the views that the rows have; the majority class if none."""
        training = self.data.take(rows)
        kept = tuple(view for view in training.views if view.name in views and view.present.any())
        seen = np.any([view.present for view in kept], axis=0) if kept else []
        if len(np.unique(self.labels[rows][seen])) < 2:
            return self.fit(Adapter(DummyClassifier()), rows, self.data.view_names)
        return clone(model).fit(replace(training, views=kept))

    def probability(self, model: Any, test: MultiViewData) -> Array:
        return self._widen(model, model.predict_proba(known_views(model, test)))

    def held_out(self, model: Any, fold: Fold) -> HeldOut:
        test = self.data.take(fold.test)
        probability = self.probability(model, test)
        if isinstance(model, SetPredictor):
            sets = self._widen(model, model.predict_set(known_views(model, test)))
        else:
            sets = likely_sets(probability, self.coverage)
        shares = np.bincount(self.labels[fold.train], minlength=len(self.classes)) / len(fold.train)
        prior = np.broadcast_to(shares, probability.shape)
        return HeldOut(self.labels[fold.test], self.subjects[fold.test], probability, prior, sets)

    def _widen(self, model: Any, values: Array) -> Array:
        """Give a column of zeros to each class that the fold's training rows lack."""
        wide = np.zeros((len(values), len(self.classes)), values.dtype)
        wide[:, np.searchsorted(self.classes, model.classes_)] = values
        return wide


@dataclass
class Trial:
    """Attributes:
    held_out: by `MODEL`, by each simple rival, and by logistic regression on each view `alone`.
    without: for each view, whether the model is right on each test row when fitted without it.
    stress: for test rows, by `row`, `test` and `model`, whether the prediction is `right`.
    falls: for each view, what `importance.measure` found.
    """

    held_out: dict[str, HeldOut]
    predictions: pd.DataFrame
    without: dict[str, Array] = field(default_factory=dict)
    stress: pd.DataFrame | None = None
    falls: dict[str, pd.DataFrame] = field(default_factory=dict)


def run_trial(study: Study, fold: Fold, diagnose: bool, seed: int) -> Trial:
    rng, names = np.random.default_rng(seed), study.data.view_names
    simple, test = logistic_regression(study.data), study.data.take(fold.test)
    plans = {MODEL: (study.model, names), LOGISTIC: (simple, names)}
    plans |= {alone(name): (simple, [name]) for name in names if len(names) > 1}
    plans |= {MAJORITY: (Adapter(DummyClassifier()), names)}
    models = {name: study.fit(model, fold.train, views) for name, (model, views) in plans.items()}
    trial = Trial(
        {name: study.held_out(model, fold) for name, model in models.items()},
        models[MODEL]._prediction_table(known_views(models[MODEL], test)),
    )
    if not diagnose:
        return trial

    trial.falls = _falls(study, models[MODEL], fold, rng)
    if len(names) > 1:
        trial.stress = _stress(study, {name: models[name] for name in (MODEL, LOGISTIC)}, fold, rng)
        for name in names:
            model = study.fit(study.model, fold.train, [other for other in names if other != name])
            predicted = study.probability(model, test).argmax(axis=1)
            trial.without[name] = predicted == study.labels[fold.test]
    return trial


def known_views(model: Any, data: MultiViewData) -> MultiViewData:
    return replace(data, views=tuple(view for view in data.views if view.name in model.views_))


def _falls(
    study: Study, model: Any, fold: Fold, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    falls = {}
    labels = pd.Index(model.classes_).get_indexer(study.classes[study.labels[fold.test]])
    for view in study.data.views:
        training, test = view.take(fold.train), view.take(fold.test)
        if view.name in model.views_ and test.present[labels >= 0].any():
            columns = importance.shortlist(training, study.labels[fold.train], rng)
            found = importance.measure(model, test, labels, training, columns, rng)
            falls[view.name] = found.assign(row=fold.test[found["row"]])
    return falls


def _stress(
    study: Study, models: dict[str, Any], fold: Fold, rng: np.random.Generator
) -> pd.DataFrame:
    rows = rng.permutation(fold.test)[:MAX_STRESSED_ROWS]
    test, labels = study.data.take(rows), study.labels[rows]
    one = corruptions.random_views(test.present, test.present.sum(axis=1) > 1, rng)
    donors = corruptions.choose_donors(test.present, labels, one, rng)
    gaps = corruptions.random_gaps(test.present, MISSING_SHARE, rng)
    cases = {
        "as measured": test,
        "one view swapped": corruptions.swap(test, donors),
        "one view noisy": corruptions.add_noise(test, one, 1, study.data.take(fold.train), rng),
        f"{MISSING_SHARE:.0%} of views missing": corruptions.hide(test, gaps),
    }
    return pd.concat(
        pd.DataFrame({"row": rows, "test": case, "model": name}).assign(
            right=study.probability(model, data).argmax(axis=1) == labels
        )
        for case, data in cases.items()
        for name, model in models.items()
    )
