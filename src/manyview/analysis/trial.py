"""All the work of one fold. Nothing that is fitted here sees a test row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from manyview.analysis import corruptions, importance
from manyview.analysis.folds import Fold
from manyview.analysis.panel import forcing_none_of, is_of_use
from manyview.analysis.tasks.base import MODEL, AnyTask
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.encoders import cache
from manyview.engine.answers import Answers
from manyview.engine.information import next_view_gains
from manyview.engine.scored import Scored
from manyview.estimators.supervised import SupervisedEstimator
from manyview.messages import InputError, Option, listing

MAX_STRESSED_ROWS = 1000
MAX_ORDERED_VIEWS = 6  # each further view doubles the sets of them that rows may have
MISSING_SHARE = 0.3
CLINICAL = re.compile(r"(?<![a-z])clin(ic|ical|icals)?(?![a-z])", re.IGNORECASE)

ViewSet = frozenset[str]


def alone(view: str) -> str:
    """Name the rival that sees only this view."""
    return f"{view} alone"


def reference_view(reference: str | None, views: list[str]) -> str | None:
    """Return the view to which the others should add something: that named, or a clinical one."""
    if reference is not None and reference not in views:
        raise InputError(
            Option("reference"), f" must be one of {listing(views, 12)}, not {reference!r}."
        )
    if len(views) < 2:
        return None
    return reference or next(filter(CLINICAL.search, views), None)


@dataclass(frozen=True)
class Study:
    """The labelled rows, their task, and the model to judge.

    Attributes:
        reference: the view to which the others are to add something, if any.
        embeddings: of every text and picture, so that no fold computes one, wherever it runs.
    """

    model: SupervisedEstimator
    data: MultiViewData
    task: AnyTask
    reference: str | None
    embeddings: Mapping[bytes, Array]

    @property
    def all_views(self) -> ViewSet:
        return frozenset(self.data.view_names)

    @property
    def rivals(self) -> list[SupervisedEstimator]:
        """The simple rival and the trivial one."""
        pictures = self.model.pretrained_models.picture
        return [self.task.adapter(rival, pictures) for rival in self.task.rivals(self.data)]

    @property
    def left_out(self) -> dict[str, ViewSet]:
        """For each view, all the others."""
        if len(self.all_views) < 2:
            return {}
        return {name: self.all_views - {name} for name in self.data.view_names}

    @property
    def added(self) -> dict[str, ViewSet]:
        """The reference with each other view, and with them all."""
        if self.reference is None:
            return {}
        others = [name for name in self.data.view_names if name != self.reference]
        sets = {name: frozenset([self.reference, name]) for name in others}
        if len(others) > 1:
            sets["all the others"] = self.all_views
        return sets

    def fit(self, model: SupervisedEstimator, rows: Array, views: ViewSet) -> SupervisedEstimator:
        """Fit a copy of a model on those of the views that the rows have; if none, the trivial."""
        training = self.data.take(rows)
        used = tuple(view for view in training.views if view.name in views and view.present.any())
        has_view = np.any([view.present for view in used], axis=0)
        is_any_of_use = any(is_of_use(model, view) for view in used)
        if not (is_any_of_use and self.task.target.can_learn(rows[has_view])):
            _, trivial = self.rivals
            return self.fit(trivial, rows, self.all_views)
        unused = self.all_views - {view.name for view in used}
        model = forcing_none_of(clone(model), [v for v in training.views if v.name in unused])
        return _without_limits(model, unused).fit(replace(training, views=used))


@dataclass(frozen=True)
class Trial:
    """The results of one fold. All but the first two are its diagnosis.

    Attributes:
        held_out: what the task measures on each test row: for `MODEL`, for each rival, and for the
            simple rival on each view `alone`.
        predictions: the model's table for the test rows.
        refits: the model's scores on each test row, when fitted on some of the views.
        stress: the `score` of test rows, by `row`, `test` and `model`.
        measured: likewise, by the `order` in which views are measured and their number.
        falls: for each view, what `importance.measure` found.
    """

    held_out: dict[str, pd.DataFrame]
    predictions: pd.DataFrame
    refits: dict[ViewSet, pd.DataFrame] = field(default_factory=dict)
    stress: pd.DataFrame | None = None
    measured: pd.DataFrame | None = None
    falls: dict[str, pd.DataFrame] = field(default_factory=dict)


def run_trial(study: Study, fold: Fold, diagnose: bool, seed: int) -> Trial:
    """Fit the model and its rivals on a fold's training rows, and score them on its test rows."""
    cache.remember(study.embeddings)
    task = study.task
    test = study.data.take(fold.test)
    models = _fit_models(study, fold.train)
    answers = {name: _answers(model, test) for name, model in models.items()}
    held_out = {name: task.held_out(answers[name], fold.test) for name in models}
    model_answers = answers[MODEL]
    trial = Trial(held_out, model_answers.table())
    if not diagnose:
        return trial

    rng = np.random.default_rng(seed)
    falls = _falls(study, models[MODEL], fold, rng)
    if len(study.all_views) < 2:
        return replace(trial, falls=falls)
    stress = _stress(study, {name: models[name] for name in (MODEL, task.simple)}, fold, rng)
    measured = None
    if isinstance(model_answers, Scored) and len(study.all_views) <= MAX_ORDERED_VIEWS:
        measured = _measured(study, model_answers, fold, rng)
    refits = _refits(study, model_answers, fold, test)
    return replace(trial, falls=falls, stress=stress, measured=measured, refits=refits)


def primary_scores(study: Study, fold: Fold) -> Array:
    """Fit the model alone, and return the primary score of each of the fold's test rows."""
    cache.remember(study.embeddings)
    model = study.fit(study.model, fold.train, study.all_views)
    return study.task.row_scores(_answers(model, study.data.take(fold.test)), fold.test)


def _fit_models(study: Study, rows: Array) -> dict[str, SupervisedEstimator]:
    """Fit the model and each rival, under the names that they have in the tables."""
    simple, trivial = study.rivals
    models = {
        MODEL: study.fit(study.model, rows, study.all_views),
        study.task.simple: study.fit(simple, rows, study.all_views),
    }
    if len(study.all_views) > 1:
        for name in study.data.view_names:
            models[alone(name)] = study.fit(simple, rows, frozenset([name]))
    models[study.task.trivial] = study.fit(trivial, rows, study.all_views)
    return models


def _refits(
    study: Study, answers: Answers, fold: Fold, test: MultiViewData
) -> dict[ViewSet, pd.DataFrame]:
    """Score the model on each set of views that is compared. The `answers` are from them all."""
    refits = {study.all_views: pd.DataFrame(study.task.refit_scores(answers, fold.test))}
    reference = [frozenset([study.reference])] if study.reference else []
    for views in (*study.left_out.values(), *reference, *study.added.values()):
        if views not in refits:
            refit = _answers(study.fit(study.model, fold.train, views), test)
            refits[views] = pd.DataFrame(study.task.refit_scores(refit, fold.test))
    return refits


def _answers(model: SupervisedEstimator, data: MultiViewData) -> Answers:
    """Return a model's answers from those of the data's views that it was fitted on."""
    views = tuple(view for view in data.views if view.name in model.views_)
    return model.answer(model.prepare(replace(data, views=views)))


def _without_limits(model: SupervisedEstimator, views: ViewSet) -> SupervisedEstimator:
    """Drop a model's limits on the features of these views, which it will not be shown."""
    limits = model.get_params(deep=False).get("max_features")
    if isinstance(limits, Mapping):
        other_limits = {name: limit for name, limit in limits.items() if name not in views}
        model.set_params(max_features=other_limits or None)
    return model


def _falls(
    study: Study, model: SupervisedEstimator, fold: Fold, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Measure the importance of the features of each view of numbers."""

    def support(test: MultiViewData, rows: Array) -> Array:
        return study.task.support(_answers(model, test), rows)

    falls = {}
    for view in study.data.views:
        if view.name in model.views_ and view.present[fold.test].any() and not view.kind:
            columns = importance.shortlist(
                view.take(fold.train), study.task.target.strata[fold.train], rng
            )
            falls[view.name] = importance.measure(
                support, view, study.data.batches, fold, columns, rng
            )
    return falls


def _measured(
    study: Study, scored: Scored[Any, Any], fold: Fold, rng: np.random.Generator
) -> pd.DataFrame:
    """Score test rows that start with no view, and are given one more of their own at each step."""
    some = rng.permutation(len(fold.test))[:MAX_STRESSED_ROWS]
    rows = fold.test[some]
    scored = scored.take(some)
    test = scored.prepared.data
    shown = {order: np.zeros_like(test.present) for order in ("by next_view", "at random")}
    parts = []
    n_given = sum(not view.source for view in test.views)
    for n_views in range(1, n_given + 1):
        for order, is_shown in shown.items():
            is_left = test.present & ~is_shown
            gains = rng.random(is_shown.shape)
            if order != "at random" and is_left.sum(axis=1).max() > 1:
                gains = next_view_gains(scored.hiding(~is_shown)).reindex(columns=test.view_names)
            best = np.where(is_left, np.nan_to_num(gains), -1).argmax(axis=1)
            is_shown |= test.same_source[best]
            scores = study.task.row_scores(scored.hiding(~is_shown), rows)
            columns = {"row": rows, "order": order, "n_views": n_views, "score": scores}
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts)


def _stress(
    study: Study, models: dict[str, SupervisedEstimator], fold: Fold, rng: np.random.Generator
) -> pd.DataFrame:
    """Score the models on test rows in which views are swapped, noisy or missing."""
    rows = rng.permutation(fold.test)[:MAX_STRESSED_ROWS]
    test = study.data.take(rows)
    strata = study.task.target.strata[rows]
    hit = corruptions.random_views(test.present, test.present.sum(axis=1) > 1, rng)
    donors = np.zeros(hit.shape, int)
    for members in importance.by_batch(test.batches, len(rows)):  # as a mix-up would be
        chosen = corruptions.choose_donors(
            test.present[members], strata[members], hit[members], rng
        )
        donors[members] = members[chosen]
    gaps = corruptions.random_gaps(test.present, MISSING_SHARE, rng)
    cases = {
        "as measured": test,
        "one view swapped": corruptions.swap(test, donors),
        "one view noisy": corruptions.add_noise(test, hit, 1, study.data.take(fold.train), rng),
        f"{MISSING_SHARE:.0%} of views missing": test.hiding(gaps),
    }
    parts = []
    for case, data in cases.items():
        for name, model in models.items():
            scores = study.task.row_scores(_answers(model, data), rows)
            parts.append(pd.DataFrame({"row": rows, "test": case, "model": name, "score": scores}))
    return pd.concat(parts)
