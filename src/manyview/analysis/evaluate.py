"""Cross-validation that answers an analyst's questions."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from manyview.analysis import tables
from manyview.analysis.associations import relate
from manyview.analysis.examples import examples
from manyview.analysis.findings import findings, leak_findings
from manyview.analysis.folds import make_folds
from manyview.analysis.parallel import run_tasks
from manyview.analysis.record import (
    BatchRecord,
    ModelRecord,
    RunRecord,
    count_groups,
    pretrained_encoders,
    seeds_in,
)
from manyview.analysis.result import Evaluation, Run
from manyview.analysis.tasks import task_of
from manyview.analysis.tasks.base import MODEL
from manyview.analysis.trial import Study, run_trial
from manyview.data import convert
from manyview.data.labels import annotated
from manyview.data.matrices import Array
from manyview.data.subjects import find_subjects, name_order, number_groups, warn_of_subjects
from manyview.data.views import MultiViewData, View
from manyview.encoding.encoders import cache
from manyview.encoding.encoders.pretrained import PretrainedEncoder, PretrainedModels
from manyview.encoding.preparer import readable
from manyview.encoding.view_encoding import Encoding
from manyview.estimators.rules import SEED
from manyview.estimators.supervised import SupervisedEstimator
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.messages import InputError, counted, listing, notify, warn
from manyview.outcomes.base import usable_rows
from manyview.outcomes.leaks import find_leaks

CLINICAL = re.compile(r"(?<![a-z])clin(ic|ical|icals)?(?![a-z])", re.IGNORECASE)


def evaluate(
    model: BaseEstimator,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    batches: Any = None,
    metadata: pd.DataFrame | None = None,
    views: convert.ViewsParameter = None,
    folds: Any = 5,
    repeats: int = 1,
    diagnose: bool = True,
    reference: str | None = None,
    horizon: float | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    verbose: bool = False,
    random_state: int | None = 0,
) -> Evaluation:
    """Cross-validate a model beside simple rivals, and find what it depends on.

    Args:
        model: one of manyview's predictors, or any of scikit-learn's. It is cloned for each fold.
        X, y, groups: as for `fit`. A group is never split by the folds, and `fit` is told of it.
            Rows that are copies of each other count as one group.
        batches: each row's batch. They are corrected within each fold, without labels.
        metadata: columns about the samples, such as batch, to relate to the errors. Like `y` and
            `groups`, it defaults to what `X` carries.
        views: how the columns of one table divide into views, if the model does not say.
        folds: a number of stratified folds; a scikit-learn splitter; the name of each sample's
            fold, where `train` is never held out; pairs of training and test positions; or
            `batches`, to leave one batch out at a time. A fold does not train on rows whose group
            or duplicate it tests.
        repeats: how many times to draw a number of folds anew.
        diagnose: whether to measure views, stress tests, features and the audit. That takes one
            more fit for each view and fold.
        reference: the view to which the others should add something. The diagnosis then fits the
            model on it alone, and with each other view. It defaults to a view named `clinical`.
        horizon: the time at which survival is checked; by default the events' median.
        jobs: how many folds run at once, each on one thread.
        scheduler: the address of a Dask cluster to run them on.
        random_state: seeds the folds, the corruptions, and a model that has no seed of its own.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> result = evaluate(SVC(), *load_iris(return_X_y=True), views={"sepal": 2, "petal": 2})
        >>> result.views.set_index("view")["lost"].idxmax()
        'petal'
    """
    SEED.check("random_state", random_state)
    if reference and not diagnose:
        warn("What the views add to --reference is part of the diagnosis, and is not measured.")
    rng = np.random.default_rng(random_state)
    parameters = model.get_params() if isinstance(model, BaseEstimator) else {}
    found = convert.read_input(X, views or parameters.get("views"))
    given = annotated(
        found.data, not found.was_table, y=y, groups=groups, batches=batches, metadata=metadata
    )
    if given.y is None:
        raise InputError("An evaluation needs labels. Give them as `y`, or with --labels FILE.")
    kind = task_of(model, given.y)
    target_type = kind.adapter.target_type
    given = replace(given, y=target_type.check_kind(given.y))
    rows = usable_rows(given.y, given)
    rows = rows[name_order(given.samples[rows])]
    data, model = given.take(rows), _seeded(model, random_state)
    coverage, subjects = parameters.get("coverage", 0.9), _subjects(data)
    target = target_type.of(data.y)
    target.require_learnable()
    task = kind.of(target, coverage, horizon)
    plan = make_folds(folds, repeats, given, rows, task, subjects, rng)
    made, pooled = plan.folds, plan.pooled
    task = task.judged_on(np.concatenate([fold.test for fold in made]))
    task = task.trained_on([fold.train for fold in (*made, *pooled)])
    ours = model if isinstance(model, SupervisedEstimator) else task.adapter(model)
    data = readable(data, ours.pretrained_models)
    encodings = [
        e for view in data.views if view.kind for e in Encoding.fit(view, ours.pretrained_models)
    ]
    by_name = {view.name: view for view in data.views}
    embedded = _embeddings(encodings, by_name, ours.pretrained_models)
    study = Study(ours, data, task, subjects, _reference(reference, data.view_names), embedded)

    diagnosed = [fold for fold in pooled or made if diagnose and fold.repeat == 1]
    work: list[Callable[[], Any]] = [
        partial(run_trial, study, fold, fold in diagnosed, int(rng.integers(2**63)))
        for fold in (*made, *pooled)
    ]
    if is_audited := diagnose and isinstance(model, TrustedEstimator):
        work.append(partial(_audit, study))
    done = dict(run_tasks(work, jobs, scheduler, verbose))
    trials = [done[position] for position in range(len(made) + len(pooled))]

    own = trials[: len(made)]
    held_out = tables.held_out(task, own)
    ranked = tables.held_out(task, trials[len(made) :] or own)
    scores, errors = tables.scores(task, held_out, ranked, rng)
    score = task.comparison_score(ranked[MODEL])
    gains = tables.gains(score, ranked if task.metrics[score.name].is_pairwise else held_out, rng)
    left_out = tables.views(study, score, trials, rng)
    added = tables.added(study, score, trials, rng)
    tables.adjust(gains, left_out, added)
    predictions = tables.predictions(task, made, own, rows, given.samples)
    about, wrong = tables.errors_by_subject(task, data, held_out[MODEL])
    words, pictures = examples(encodings, by_name, ours.pretrained_models, task.target.strata)
    for table in (words, pictures):
        table["group"] = task.target.strata_names[table["group"].to_numpy(int)]
    n_embedded_texts = sum(encoding.source is not None for encoding in encodings)
    record = RunRecord(
        n_samples=len(rows),
        n_groups=count_groups(data),
        model=ModelRecord(len(data.views) + n_embedded_texts, pretrained_encoders(encodings)),
        seeds=seeds_in(model.get_params()),
        batches=BatchRecord.of_folds(data, [(fold.train, fold.test) for fold in made]),
        folds=plan.record,
    )
    result = Evaluation(
        words=words,
        pictures=pictures,
        scores=scores,
        errors=errors,
        gains=gains,
        predictions=predictions,
        views=left_out,
        added=added,
        stress=tables.stress(study, trials),
        features=tables.features(study, trials),
        measured=tables.measured(study, trials),
        classes=task.by_class(held_out[MODEL]),
        doubts=done[len(trials)] if is_audited else task.doubts(predictions),
        metadata=relate(about, wrong),
        settings={
            "method": type(model).__name__,
            "task": task.name,
            "parameters": model.get_params(deep=False),
            "n_samples": record.n_samples,
            "n_groups": record.n_groups,
            "n_batches": None if data.batches is None else data.batches.nunique(),
            "views": {view.name: view.width for view in data.views},
            "reference": study.reference,
            "compared_by": score.name,
            "folds": plan.record.n_folds,
            "repeats": repeats,
            **task.settings,
            "seed": random_state,
        },
        run=Run(
            task=task,
            record=record,
            compared_by=score,
            held_out=held_out,
            ranked=ranked,
            folds=tables.by_fold(task, made, own),
            about=about,
            wrong=wrong,
        ),
    )
    headline, *others = findings(result)
    leaks = find_leaks(data, are_numbers=task.name == "regress", in_assays=True)
    return replace(result, findings=[headline, *leak_findings(leaks), *others])


def _seeded(model: BaseEstimator, seed: int | None) -> BaseEstimator:
    parameters = model.get_params().items()
    unset = [name for name, value in parameters if name.endswith("random_state") and value is None]
    return clone(model).set_params(**dict.fromkeys(unset, seed))


def _embeddings(
    encodings: list[Encoding], views: dict[str, View], models: PretrainedModels
) -> dict[bytes, Array]:
    """Computed once for all folds. A pretrained network learns nothing from the rows."""
    found: dict[bytes, Array] = {}
    for encoding in encodings:
        if isinstance(encoder := encoding.encoders.get(0), PretrainedEncoder):
            found |= encoder.embeddings(views[encoding.source or encoding.name].words(0)[1], models)
    return found


def _subjects(data: MultiViewData) -> Array:
    groups = None if data.groups is None else number_groups(data.groups)
    if groups is None:
        warn_of_subjects(data)
    subjects = find_subjects(data, groups)
    if n_copies := (len(data) if groups is None else groups.max() + 1) - (subjects.max() + 1):
        notify(f"Kept in one fold with their twins: {counted(n_copies, 'duplicate row')}.")
    return subjects


def _reference(reference: str | None, views: list[str]) -> str | None:
    if reference is not None and reference not in views:
        raise InputError(f"--reference must be one of {listing(views, 12)}, not {reference!r}.")
    found = reference or next(filter(CLINICAL.search, views), None)
    return found if len(views) > 1 else None


def _audit(study: Study) -> pd.DataFrame:
    cache.remember(study.embeddings)
    audit = clone(study.model).fit(study.data).audit_
    shown = ["sample", "label", "time", "event", "prediction", "risk", "doubt", "suspect"]
    flagged = audit[audit["flagged"]].filter(shown)
    samples = study.data.samples.unique()
    return tables.indexed(flagged, samples[samples.get_indexer(flagged["sample"].to_numpy())])
