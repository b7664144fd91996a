"""Scoring a fitted model on another cohort."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyview.analysis.findings import validation_findings
from manyview.analysis.panel import validated_panel
from manyview.analysis.promises import check_promises
from manyview.analysis.record import BatchRecord, ModelRecord, RunRecord, count_groups, seeds_in
from manyview.analysis.result import Evaluation
from manyview.analysis.summary import summarise
from manyview.analysis.tasks import coverage_of, task_of
from manyview.analysis.tasks.base import MODEL, AnyTask
from manyview.analysis.trial import alone, reference_view
from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects
from manyview.data.views import MultiViewData
from manyview.encoding.preparer import Prepared
from manyview.engine.answers import Answers, indexed_by_sample
from manyview.engine.scored import Scored
from manyview.estimators.supervised import SupervisedEstimator
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.fitting.overlap import Overlap, find_overlap
from manyview.messages import InputError, Option, counted, listing, notify, noting, quietly, warn
from manyview.outcomes.base import usable_rows


def validate(
    model: SupervisedEstimator,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    batches: Any = None,
    metadata: pd.DataFrame | None = None,
    positive: object = None,
    horizon: float | None = None,
) -> Evaluation:
    """Score a fitted model on labelled samples from elsewhere, with no new fit.

    It gives the metrics with their errors, whether each promise held, also within the subgroups of
    each column of the metadata, and what has shifted. The rivals are the model's own answers from
    each view alone. For survival, the promise is the mean chance of the event by the `horizon`, in
    all the samples and in each half of the risks; and curves are scored only as far as the training
    samples were followed.

    Samples that the model was fitted or calibrated on are known by their values, and are left out
    with their groups. If there are no others, the scores are labelled as training scores. A model
    that was saved without its training records stops if it cannot tell which samples they are.

    Args:
        model: one of manyview's predictors, already fitted.
        X: the samples, in any form that `fit` takes. They may lack views.
        y: a label for each sample, NaN for none. It defaults to the labels that `X` carries.
        groups: each row's subject. The standard errors and the tests then count subjects. They are
            looked for as in `fit`, unless this is False.
        batches: each row's batch, to correct.
        metadata: columns about the samples, such as site or sex. They are related to the errors,
            and the main metrics and the promises are checked within their groups.
        positive: the class of interest, whose probability is the risk in the calibration, the
            decision curve and the thresholds. Of two classes, it defaults to the rarer here.
        horizon: the time by which the risk of the event is judged; by default the events' median.

    Returns:
        The scores with their standard errors, the predictions, `promises`, `shift`, and the
            findings in plain sentences. `manyview.report.evaluation_report` makes a page of it.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from manyview import TrustedClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> model = TrustedClassifier(views=[2, 2], random_state=0).fit(X[::2], y[::2])
        >>> bool(validate(model, X[1::2], y[1::2]).scores.loc["model", "accuracy"] > 0.9)
        True
    """
    if not isinstance(model, SupervisedEstimator):
        raise InputError(f"`validate` takes a fitted predictor of manyview's, not {model!r}.")
    cohort = model.prepare_cohort(X, y, groups=groups, batches=batches, metadata=metadata)
    return validate_cohort(model, cohort, horizon, positive)


def validate_cohort(
    model: SupervisedEstimator,
    cohort: Prepared,
    horizon: float | None,
    positive: object,
    scored: Scored[Any, Any] | None = None,
) -> Evaluation:
    """Do what `validate` does for prepared rows, which may have been `scored` already."""
    if cohort.data.y is None:
        raise InputError("A validation needs labels. Give them as ", Option("y"), ".")
    with noting() as of_labels:
        labels = model.later_labels(cohort.data)
    rows = usable_rows(labels, cohort.data, "the validation")

    engine = model.engine_ if isinstance(model, TrustedEstimator) else None
    overlap = find_overlap(cohort, engine, rows)
    is_learnt = _learnt_rows(overlap, cohort.data)
    learnt = rows[is_learnt[rows]]
    unchecked = rows[overlap.unchecked[rows]]
    _tell_of_overlap(cohort.samples[learnt], cohort.samples[unchecked], len(rows))
    scores_training_rows = len(learnt) == len(rows)
    new_samples = cohort
    if is_learnt.any() and not scores_training_rows:
        rows = rows[~is_learnt[rows]]
        new_samples = cohort.take(~is_learnt)

    groups = None if cohort.data.groups is None else cohort.data.groups.iloc[rows]
    with noting() as of_target:
        target = model.later_target(labels.iloc[rows]).with_groups(groups)
    target.require_learnable()
    task = task_of(model, labels).of(target, coverage_of(model), horizon).with_positive(positive)
    answers = model.answer(cohort.take(rows)) if scored is None else scored.take(rows)
    record = RunRecord(
        n_samples=len(answers),
        n_groups=count_groups(answers.prepared.data),
        model=ModelRecord.of_model(model),
        seeds=seeds_in(model.get_params()),
        batches=BatchRecord.of_prepared(cohort),
        n_in_training=len(learnt),
        scores_training_rows=scores_training_rows,
        notes=(*of_labels, *of_target),
    )
    result = _score(model, answers, task.for_fitted(answers), record)
    drift = model.drift(new_samples)
    result = replace(result, shift=drift.views, shifted_features=drift.features)
    return replace(result, findings=validation_findings(result))


def _score(
    model: SupervisedEstimator, answers: Answers, task: AnyTask, record: RunRecord
) -> Evaluation:
    """Score the answers beside those from each view alone, and check the promises."""
    data = answers.prepared.data
    all_rows = np.arange(len(data))
    table = answers.table()
    other_views = _other_views(data)
    with quietly():
        held_out = {MODEL: task.held_out(answers, all_rows)}
        for name, others in other_views.items():
            held_out[alone(name)] = task.held_out(model.answer_without(answers, others), all_rows)
    table = table.assign(**task.risk_columns(held_out[MODEL]), **task.label_columns(all_rows))
    predictions = task.complete(indexed_by_sample(table, data.samples))
    encodings = model.preparer_.schema.encodings
    result = summarise(
        model,
        data,
        task,
        record,
        held_out=held_out,
        ranked=held_out,
        predictions=predictions,
        reference=reference_view(None, list(other_views)),
        settings={
            "n_in_training": record.n_in_training,
            "scores_training_rows": record.scores_training_rows,
            "views": {view.name: view.width for view in encodings if not view.source},
        },
        seed=model.random_state if isinstance(model.random_state, int) else None,
        rng=np.random.default_rng(0),
    )
    promises = check_promises(task, answers, held_out[MODEL], predictions, data.metadata)
    return replace(result, promises=promises, panel=validated_panel(model, task))


def _other_views(data: MultiViewData) -> dict[str, Array]:
    """Return for each view that can be scored alone an (n, V) mask of the others."""
    given = [v for v, view in enumerate(data.views) if view.present.any() and not view.source]
    if len(given) < 2:
        return {}
    return {data.views[v].name: np.tile(~data.same_source[v], (len(data), 1)) for v in given}


def _learnt_rows(overlap: Overlap, cohort: MultiViewData) -> Array:
    """Return (n,) the rows that the model learnt from, and the other rows of their groups."""
    subjects = given_subjects(cohort)
    return np.isin(subjects, subjects[overlap.fitted | overlap.calibrated])


def _tell_of_overlap(learnt: pd.Index, unchecked: pd.Index, n_samples: int) -> None:
    if len(learnt) == n_samples:
        warn(
            f"The model has learnt from all the {counted(n_samples, 'sample')} here. So these are "
            "training scores, and no validation."
        )
    elif len(learnt):
        notify(
            f"Left out of the validation: {counted(len(learnt), 'sample')} that the model has "
            f"learnt from, such as {listing(learnt, 3)}."
        )
    if len(unchecked):
        warn(
            f"Training samples had the names of {counted(len(unchecked), 'sample')} here, such as "
            f"{listing(unchecked, 3)}. This model keeps too little of them to compare the values. "
            "If they are the same samples, leave them out."
        )
