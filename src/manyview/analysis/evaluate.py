"""Cross-validation that answers an analyst's questions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from manyview.analysis import tables
from manyview.analysis.examples import examples
from manyview.analysis.findings import evaluation_findings
from manyview.analysis.folds import FoldPlan, make_folds
from manyview.analysis.future import check_time
from manyview.analysis.panel import panel_of_all_rows
from manyview.analysis.parallel import run_tasks
from manyview.analysis.record import (
    BatchRecord,
    ModelRecord,
    RunRecord,
    count_groups,
    pretrained_encoders,
    seeds_in,
)
from manyview.analysis.result import Evaluation
from manyview.analysis.summary import summarise
from manyview.analysis.tasks import coverage_of, task_of
from manyview.analysis.tasks.base import MODEL, AnyTask
from manyview.analysis.trial import Study, Trial, reference_view, run_trial
from manyview.data import convert
from manyview.data.labels import align, annotated, named_column
from manyview.data.matrices import Array
from manyview.data.subjects import find_subjects, name_order, number_groups
from manyview.data.views import MultiViewData
from manyview.encoding.encoders import cache
from manyview.encoding.encoders.pretrained import PretrainedEncoder, PretrainedModels
from manyview.encoding.odd_cells import tell_of_gap_codes
from manyview.encoding.preparer import readable
from manyview.encoding.view_encoding import Encoding
from manyview.engine.answers import indexed_by_sample
from manyview.estimators.rules import SEED
from manyview.estimators.supervised import SupervisedEstimator
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.fitting.grouping import FoundGroups, find_groups
from manyview.messages import InputError, Option, counted, notify
from manyview.outcomes.base import usable_rows
from manyview.outcomes.leaks import find_leaks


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
    order: Any = None,
    repeats: int = 1,
    diagnose: bool = True,
    reference: str | None = None,
    positive: object = None,
    horizon: float | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    verbose: bool = False,
    random_state: int | None = 0,
) -> Evaluation:
    """Cross-validate a model beside simple rivals, and find what it depends on.

    The model, a linear model of all views and of each alone, and a trivial guess are scored on the
    same folds. All preprocessing is fitted within each fold. scikit-learn's estimators get one
    table of numbers, with categories encoded, and gaps filled unless they take NaN. Another
    library's survival model is fitted with any competing events censored.

    AUROC and C compare rows only within a fold. Folds that are too small for that, as in
    leave-one-out, are pooled into up to five larger ones, which are fitted too. Confidence
    intervals leave out the chance in the training rows, so they are on the narrow side. And
    cross-validation leaves `observed_expected` near 1 for almost any model: only `validate` on
    another cohort tests it.

    Args:
        model: one of manyview's predictors, or any of scikit-learn's. It is cloned for each fold.
        X: a table, a dict or list of views, an AnnData, a MuData, or `MultiViewData`. A
            table is an array, one of pandas, polars or Arrow, or a list of dicts.
        y: a label for each sample, NaN for none. It defaults to the labels that `X` carries.
        groups: each row's subject. A group is never split by the folds, and `fit` is told of it.
            Rows that are copies of each other count as one group. By default, a column of
            subjects or near copies are looked for; False says that the rows are independent.
        batches: each row's batch. They are corrected within each fold, without labels.
        metadata: columns about the samples, such as site, to relate to the errors. Like `groups`
            and `batches`, it defaults to what `X` carries.
        views: how the columns of one table divide into views, if the model does not say.
        folds: a number of stratified folds; a scikit-learn splitter; the name of each sample's
            fold, where `train` is never held out; pairs of training and test positions; or
            `"batches"`, to leave one batch out at a time. A fold does not train on rows whose group
            or duplicate it tests.
        order: each row's date or other place in time, or the name of such a column. The rows are
            then cut into one period more than `folds`, and each is tested after training on the
            earlier ones. Rows of one time stay together, and a row without a time is in no fold.
            A finding says if later rows score at least 0.02 and three standard errors below rows
            drawn at random, which costs one more fit and needs 30 test subjects. Without `order`,
            that is checked for up to two columns of dates, on the latest quarter of the rows.
        repeats: how many times to draw a number of folds anew.
        diagnose: whether to measure views, stress tests, features and the audit. That takes one
            more fit for each view and fold.
        reference: the view to which the others should add something; by default one named
            `clinical`. The model is compared with the simple model of that view. The diagnosis
            also fits the model itself on it alone, and with each other view.
        positive: the class of interest, whose probability is the risk in the calibration, the
            decision curve and the thresholds. Of two classes, it defaults to the rarer.
        horizon: the time by which the risk of the event is judged; by default the events' median.
        jobs: how many folds run at once, each on one thread.
        scheduler: the address of a Dask cluster to run them on.
        verbose: whether to show progress.
        random_state: seeds the folds, the corruptions, and a model that has no seed of its own.

    Returns:
        The scores with their standard errors, the held-out predictions, the diagnosis, and the
            findings in plain sentences. `manyview.report.evaluation_report` makes a page of it.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> result = evaluate(SVC(), *load_iris(return_X_y=True), views={"sepal": 2, "petal": 2})
        >>> result.views.set_index("view")["lost"].idxmax()
        'petal'
    """
    SEED.check("random_state", random_state)
    rng = np.random.default_rng(random_state)
    parameters = model.get_params() if isinstance(model, BaseEstimator) else {}
    source = convert.read_input(X, views or parameters.get("views"))
    given = annotated(
        source.data,
        not source.was_table,
        y=y,
        groups=groups,
        batches=batches,
        metadata=metadata,
        cause=parameters.get("cause"),
    )
    order = _in_time(order, given, not source.was_table)
    data, rows, task, found_groups = _labelled_rows(model, given, horizon)
    task = task.with_positive(positive)
    if found_groups is not None:
        given = found_groups.given_to(given, rows)
    model = _seeded(model, random_state)
    tell_of_gap_codes(data)  # the folds give no notices

    plan = make_folds(folds, repeats, order, given, rows, task.target, rng)
    task = task.judged_on(np.concatenate([fold.test for fold in plan.folds]))
    task = task.trained_on([fold.train for fold in plan.fitted])
    study, encodings = _make_study(model, data, task, reference)
    trials, audit = _run_trials(study, plan, diagnose, rng, jobs, scheduler, verbose)

    asked_trials = trials[: len(plan.folds)]
    pooled_trials = trials[len(plan.folds) :]
    widths = {view.name: view.width for view in study.data.views}
    result = summarise(
        model,
        study.data,
        task,
        _record(model, study.data, encodings, plan, found_groups),
        held_out=tables.held_out(task, asked_trials),
        ranked=tables.held_out(task, pooled_trials or asked_trials),
        predictions=tables.predictions(task, plan.folds, asked_trials, rows, given.samples),
        reference=study.reference,
        settings={"views": widths},
        seed=random_state,
        rng=rng,
    )
    by_fold = tables.by_fold(task, plan.folds, asked_trials)
    result = replace(result, run=replace(result.run, folds=by_fold))
    if audit is not None:
        result = replace(result, doubts=audit)
    result = _with_diagnosis(result, study, trials, rng)
    result = _with_examples(result, study, encodings)
    result = replace(result, panel=panel_of_all_rows(study.model, study.data, task))
    time_check = check_time(study, plan, result.run.held_out[MODEL], scheduler, rng)
    result = replace(result, run=replace(result.run, time_check=time_check))
    leaks = find_leaks(study.data, are_numbers=task.has_numbers, in_assays=True)
    return replace(result, findings=evaluation_findings(result, leaks))


def _labelled_rows(
    model: BaseEstimator, given: MultiViewData, horizon: float | None
) -> tuple[MultiViewData, Array, AnyTask, FoundGroups | None]:
    """Return the rows that can be evaluated, their positions, their task and any groups found."""
    if given.y is None:
        raise InputError("An evaluation needs labels. Give them as ", Option("y"), ".")
    task_type = task_of(model, given.y)
    target_type = task_type.adapter.target_type
    is_ours = isinstance(model, SupervisedEstimator)
    labels = model.check_labels(given.y) if is_ours else target_type.check_kind(given.y)
    rows = usable_rows(labels, given)
    rows = rows[name_order(given.samples[rows])]
    data = replace(given, y=labels).take(rows)
    target = target_type.of(data.y)
    target.require_learnable()
    found_groups = find_groups(data, target)
    if found_groups is not None:
        data = found_groups.for_training(data, np.arange(len(data)))
    target = replace(target, groups=_subjects(data))
    return data, rows, task_type.of(target, coverage_of(model), horizon), found_groups


def _in_time(order: Any, given: MultiViewData, by_name: bool) -> pd.Series | None:
    """Return `order` as a value for each sample, under its column's name."""
    if order is None:
        return None
    if isinstance(order, str):
        return named_column(given, order, "order").values
    name = getattr(order, "name", None) or None  # of a Series, of pandas or of polars
    return align(order, given.samples, by_name, "order").rename(name)


def _make_study(
    model: BaseEstimator, data: MultiViewData, task: AnyTask, reference: str | None
) -> tuple[Study, list[Encoding]]:
    """Return what every fold needs, and the encodings of the views of text and of pictures."""
    predictor = model if isinstance(model, SupervisedEstimator) else task.adapter(model)
    pretrained = predictor.pretrained_models
    data = readable(data, pretrained)
    encodings = [
        encoding for view in data.views if view.kind for encoding in Encoding.fit(view, pretrained)
    ]
    embeddings = _embeddings(encodings, data, pretrained)
    reference = reference_view(reference, data.view_names)
    return Study(predictor, data, task, reference, embeddings), encodings


def _run_trials(
    study: Study,
    plan: FoldPlan,
    diagnose: bool,
    rng: np.random.Generator,
    jobs: int,
    scheduler: str | None,
    verbose: bool,
) -> tuple[list[Trial], pd.DataFrame | None]:
    """Return a trial for each fold that is fitted, and the audit of a model that has one."""
    diagnosed = [fold for fold in plan.pooled or plan.folds if diagnose and fold.repeat == 1]
    work: list[Callable[[], Any]] = [
        partial(run_trial, study, fold, fold in diagnosed, int(rng.integers(2**63)))
        for fold in plan.fitted
    ]
    n_trials = len(work)
    if diagnose and isinstance(study.model, TrustedEstimator):
        work.append(partial(_audit, study))
    results = dict(run_tasks(work, jobs, scheduler, verbose))
    return [results[position] for position in range(n_trials)], results.get(n_trials)


def _record(
    model: BaseEstimator,
    data: MultiViewData,
    encodings: list[Encoding],
    plan: FoldPlan,
    found_groups: FoundGroups | None,
) -> RunRecord:
    n_embedded_texts = sum(encoding.source is not None for encoding in encodings)
    return RunRecord(
        n_samples=len(data),
        n_groups=count_groups(data),
        model=ModelRecord(len(data.views) + n_embedded_texts, pretrained_encoders(encodings)),
        seeds=seeds_in(model.get_params()),
        batches=BatchRecord.of_folds(data, [(fold.train, fold.test) for fold in plan.folds]),
        folds=plan.record,
        found_groups=None if found_groups is None else found_groups.source,
    )


def _with_diagnosis(
    result: Evaluation, study: Study, trials: list[Trial], rng: np.random.Generator
) -> Evaluation:
    """Add what the model depends on. The comparisons of views count among those of models."""
    left_out = tables.views(study, result.run.compared_by, trials, rng)
    added = tables.added(study, result.run.compared_by, trials, rng)
    gains, left_out, added = tables.adjusted(result.gains, left_out, added)
    return replace(
        result,
        gains=gains,
        views=left_out,
        added=added,
        stress=tables.stress(study, trials),
        features=tables.features(study, trials),
        measured=tables.measured(study, trials),
    )


def _with_examples(result: Evaluation, study: Study, encodings: list[Encoding]) -> Evaluation:
    """Add the words and the pictures that stand for each kind of outcome."""
    target = study.task.target
    views = {view.name: view for view in study.data.views}
    words, pictures = examples(encodings, views, study.model.pretrained_models, target.strata)
    for table in (words, pictures):
        table["group"] = target.strata_names[table["group"].to_numpy(int)]
    return replace(result, words=words, pictures=pictures)


def _seeded(model: BaseEstimator, seed: int | None) -> BaseEstimator:
    parameters = model.get_params().items()
    unset = [name for name, value in parameters if name.endswith("random_state") and value is None]
    return clone(model).set_params(**dict.fromkeys(unset, seed))


def _embeddings(
    encodings: list[Encoding], data: MultiViewData, models: PretrainedModels
) -> dict[bytes, Array]:
    """Embed each text and picture once for all folds, as a pretrained network learns nothing."""
    views = {view.name: view for view in data.views}
    embeddings: dict[bytes, Array] = {}
    for encoding in encodings:
        encoder = encoding.encoders.get(0)
        if isinstance(encoder, PretrainedEncoder):
            _, contents = views[encoding.source or encoding.name].words(0)
            embeddings |= encoder.embeddings(contents, models)
    return embeddings


def _subjects(data: MultiViewData) -> Array:
    """Number the sets of rows that no fold may split: the groups, joined by any duplicates."""
    groups = None if data.groups is None else number_groups(data.groups)
    subjects = find_subjects(data, groups)
    n_copies = (count_groups(data) or len(data)) - (subjects.max() + 1)
    if n_copies:
        notify(f"Kept in one fold with their twins: {counted(n_copies, 'duplicate row')}.")
    return subjects


def _audit(study: Study) -> pd.DataFrame:
    """Fit the model on all the rows, and return those that its audit flags."""
    cache.remember(study.embeddings)
    audit = clone(study.model).fit(study.data).audit_
    shown = ["sample", "label", "time", "event", "prediction", "risk", "doubt", "suspect"]
    flagged = audit[audit["flagged"]].filter(shown)
    samples = study.data.samples.unique()
    positions = samples.get_indexer(flagged["sample"].to_numpy())
    return indexed_by_sample(flagged, samples[positions])
