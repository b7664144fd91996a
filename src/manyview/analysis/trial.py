"""All the work of one fold. Nothing that is fitted here sees a test row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from manyview.analysis import corruptions, importance
from manyview.analysis.folds import Fold
from manyview.analysis.tasks.base import MODEL, AnyTask
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.encoders import cache
from manyview.engine.answers import Answers
from manyview.engine.information import next_view_gains
from manyview.engine.scored import Scored
from manyview.estimators.supervised import SupervisedEstimator

MAX_STRESSED_ROWS = 1000
MAX_ORDERED_VIEWS = 6  # each further view doubles the sets of them that rows may have
MISSING_SHARE = 0.3

ViewSet = frozenset[str]


def alone(view: str) -> str:
    return f"{view} alone"


@dataclass(frozen=True)
class Study:
    """The labelled rows, with their subjects numbered from 0, and the model to judge.

    Attributes:
        reference: the view to which the others are to add something, if any.
        embeddings: of every text and picture, so that no fold computes one, wherever it runs.
    """

    model: SupervisedEstimator
    data: MultiViewData
    task: AnyTask
    subjects: Array
    reference: str | None
    embeddings: Mapping[bytes, Array]

    @property
    def rivals(self) -> list[SupervisedEstimator]:
        pictures = self.model.pretrained_models.picture
        return [self.task.adapter(rival, pictures) for rival in self.task.rivals(self.data)]

    @property
    def left_out(self) -> dict[str, ViewSet]:
        """For each view, all the others."""
        names = frozenset(self.data.view_names)
        return {name: names - {name} for name in self.data.view_names if len(names) > 1}

    @property
    def added(self) -> dict[str, ViewSet]:
        """The reference with each other view, and with them all."""
        if self.reference is None:
            return {}
        others = [name for name in self.data.view_names if name != self.reference]
        sets = {name: frozenset([self.reference, name]) for name in others}
        return sets | ({"all the others": frozenset(self.data.view_names)} if others[1:] else {})

    def fit(self, model: SupervisedEstimator, rows: Array, views: ViewSet) -> SupervisedEstimator:
        """A fresh model on those of the views that the rows have; the trivial one if none."""
        training = self.data.take(rows)
        kept = tuple(view for view in training.views if view.name in views and view.present.any())
        seen = np.any([view.present for view in kept], axis=0) if kept else []
        if not self.task.target.can_learn(rows[seen]):
            return self.fit(self.rivals[1], rows, frozenset(self.data.view_names))
        unused = set(self.data.view_names) - {view.name for view in kept}
        return _without_limits(clone(model), unused).fit(replace(training, views=kept))

    def held_out(self, answers: Answers, rows: Array) -> pd.DataFrame:
        columns = self.task.measure(answers, rows)
        return pd.DataFrame({"row": rows, "subject": self.subjects[rows], **columns})


@dataclass
class Trial:
    """Attributes:
    held_out: what the task measures on each test row: for `MODEL`, for each rival, and for the
        simple rival on each view `alone`.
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
    cache.remember(study.embeddings)
    rng, task, names = np.random.default_rng(seed), study.task, study.data.view_names
    (simple, trivial), test, every = study.rivals, study.data.take(fold.test), frozenset(names)
    plans = {MODEL: (study.model, every), task.simple: (simple, every)}
    plans |= {alone(name): (simple, frozenset([name])) for name in names if len(names) > 1}
    plans |= {task.trivial: (trivial, every)}
    models = {name: study.fit(model, fold.train, views) for name, (model, views) in plans.items()}
    answers = {name: _answers(model, test) for name, model in models.items()}
    held_out = {name: study.held_out(of_model, fold.test) for name, of_model in answers.items()}
    trial = Trial(held_out, answers[MODEL].table())
    if not diagnose:
        return trial

    trial.falls = _falls(study, models[MODEL], fold, rng)
    if len(names) > 1:
        trial.stress = _stress(study, {n: models[n] for n in (MODEL, task.simple)}, fold, rng)
        scored = answers[MODEL]
        if isinstance(scored, Scored) and len(names) <= MAX_ORDERED_VIEWS:
            trial.measured = _measured(study, scored, fold, rng)
        trial.refits[every] = pd.DataFrame(task.refit_scores(answers[MODEL], fold.test))
        reference = [frozenset([study.reference])] if study.reference else []
        for views in (*study.left_out.values(), *reference, *study.added.values()):
            if views not in trial.refits:
                refit = _answers(study.fit(study.model, fold.train, views), test)
                trial.refits[views] = pd.DataFrame(task.refit_scores(refit, fold.test))
    return trial


def _answers(model: SupervisedEstimator, data: MultiViewData) -> Answers:
    """Return a model's answers from those of the data's views that it was fitted on."""
    views = tuple(view for view in data.views if view.name in model.views_)
    return model.answer(model.prepare(replace(data, views=views)))


def _without_limits(model: SupervisedEstimator, views: set[str]) -> SupervisedEstimator:
    """A model that is not shown these views must not ask for panels of them."""
    if isinstance(limits := model.get_params(deep=False).get("max_features"), Mapping):
        kept = {name: limit for name, limit in limits.items() if name not in views}
        model.set_params(max_features=kept or None)
    return model


def _falls(
    study: Study, model: SupervisedEstimator, fold: Fold, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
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
    rows, scored = fold.test[some], scored.take(some)
    test = scored.prepared.data
    shown = {order: np.zeros_like(test.present) for order in ("by next_view", "at random")}
    parts = []
    for n_views in range(1, 1 + sum(not view.source for view in test.views)):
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
    rows = rng.permutation(fold.test)[:MAX_STRESSED_ROWS]
    test = study.data.take(rows)
    one = corruptions.random_views(test.present, test.present.sum(axis=1) > 1, rng)
    donors = np.zeros(one.shape, int)
    for members in importance.by_batch(test.batches, len(rows)):  # as a mix-up would be
        sides = test.present[members], study.task.target.strata[rows][members], one[members]
        donors[members] = members[corruptions.choose_donors(*sides, rng)]
    gaps = corruptions.random_gaps(test.present, MISSING_SHARE, rng)
    cases = {
        "as measured": test,
        "one view swapped": corruptions.swap(test, donors),
        "one view noisy": corruptions.add_noise(test, one, 1, study.data.take(fold.train), rng),
        f"{MISSING_SHARE:.0%} of views missing": test.hiding(gaps),
    }
    return pd.concat(
        pd.DataFrame({"row": rows, "test": case, "model": name}).assign(
            score=study.task.row_scores(_answers(model, data), rows)
        )
        for case, data in cases.items()
        for name, model in models.items()
    )
