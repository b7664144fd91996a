"""Scoring a fitted model on another cohort."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyview.analysis import tables
from manyview.analysis.associations import relate
from manyview.analysis.drift import Drift
from manyview.analysis.findings import validation_findings
from manyview.analysis.promises import check_promises
from manyview.analysis.record import BatchRecord, ModelRecord, RunRecord, count_groups, seeds_in
from manyview.analysis.result import Evaluation, Run
from manyview.analysis.tasks import task_of
from manyview.analysis.tasks.base import MODEL
from manyview.analysis.trial import alone
from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects
from manyview.data.views import MultiViewData
from manyview.encoding.preparer import Prepared
from manyview.engine.answers import Answers
from manyview.engine.scored import Scored
from manyview.estimators.supervised import SupervisedEstimator
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.fitting.overlap import Overlap, find_overlap
from manyview.messages import InputError, Option, counted, listing, notify, quietly, warn
from manyview.outcomes.base import usable_rows


def validate(
    model: SupervisedEstimator,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    batches: Any = None,
    metadata: pd.DataFrame | None = None,
    horizon: float | None = None,
) -> Evaluation:
    """Score a fitted model on labelled samples from elsewhere, with no new fit.

    It gives the metrics with their errors, whether each promise held, also within the subgroups of
    each column of the metadata, and what has shifted. The arguments are as for `evaluate`.

    Samples that the model was fitted or calibrated on are known by their values, and are left out
    with their groups. If there are no others, the scores are labelled as training scores.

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
    cohort = model.prepare(X, y, groups=groups, batches=batches, metadata=metadata)
    return validate_cohort(model, cohort, horizon)


def validate_cohort(
    model: SupervisedEstimator,
    cohort: Prepared,
    horizon: float | None,
    scored: Scored[Any, Any] | None = None,
) -> Evaluation:
    """Do what `validate` does for prepared rows, which may have been `scored` already."""
    if cohort.data.y is None:
        raise InputError("A validation needs labels. Give them as ", Option("y"), ".")
    labels = model.labels_of(cohort.data)
    rows = usable_rows(labels, cohort.data, "the validation")
    batch_record = BatchRecord.of_prepared(cohort)

    overlap = find_overlap(cohort, model.engine_ if isinstance(model, TrustedEstimator) else None)
    is_learnt = _learnt_rows(overlap, cohort.data)
    learnt, unchecked = rows[is_learnt[rows]], rows[overlap.unchecked[rows]]
    _tell_of_overlap(cohort.samples[learnt], cohort.samples[unchecked], len(rows))
    scores_training_rows = len(learnt) == len(rows)
    new_samples = cohort
    if is_learnt.any() and not scores_training_rows:
        rows, new_samples = rows[~is_learnt[rows]], cohort.take(~is_learnt)

    target = model.later_target(labels.iloc[rows])
    target.require_learnable()
    task = task_of(model, labels).of(target, model.get_params().get("coverage", 0.9), horizon)
    answers = model.answer(cohort.take(rows)) if scored is None else scored.take(rows)
    task, data = task.for_fitted(answers), answers.prepared.data
    everyone, rng = np.arange(len(data)), np.random.default_rng(0)

    def measured(answers: Answers) -> pd.DataFrame:
        columns = task.measure(answers, everyone)
        return pd.DataFrame({"row": everyone, "subject": given_subjects(data), **columns})

    predictions = answers.table().assign(**task.label_columns(everyone))
    predictions = tables.indexed(predictions, data.samples)
    with quietly():
        held_out = {MODEL: measured(answers)}
        for name, others in _other_views(data):
            held_out[alone(name)] = measured(model.answer_without(answers, others))
    scores, errors = tables.scores(task, held_out, held_out, rng)
    score = task.comparison_score(held_out[MODEL])
    gains = tables.gains(score, held_out, rng)
    tables.adjust(gains)
    about, wrong = tables.errors_by_subject(task, data, held_out[MODEL])
    drift = Drift.of(new_samples, model.familiarity)
    record = RunRecord(
        n_samples=len(data),
        n_groups=count_groups(data),
        model=ModelRecord.of_model(model),
        seeds=seeds_in(model.get_params()),
        batches=batch_record,
        n_in_training=len(learnt),
        scores_training_rows=scores_training_rows,
    )
    result = Evaluation(
        scores=scores,
        errors=errors,
        gains=gains,
        predictions=task.complete(predictions),
        classes=task.by_class(held_out[MODEL]),
        promises=check_promises(task, answers, held_out[MODEL], predictions, data.metadata),
        shift=drift.views,
        shifted_features=drift.features,
        doubts=task.doubts(predictions),
        metadata=relate(about, wrong),
        settings={
            "method": type(model).__name__,
            "task": task.name,
            "parameters": model.get_params(deep=False),
            "n_samples": record.n_samples,
            "n_groups": record.n_groups,
            "n_batches": None if data.batches is None else data.batches.nunique(),
            "n_in_training": record.n_in_training,
            "scores_training_rows": scores_training_rows,
            "views": {e.name: e.width for e in model.preparer_.schema.encodings if not e.source},
            "compared_by": score.name,
            "folds": 0,
            "repeats": 1,
            **task.settings,
            "seed": model.random_state if isinstance(model.random_state, int) else None,
        },
        run=Run(
            task=task,
            record=record,
            compared_by=score,
            held_out=held_out,
            ranked=held_out,
            about=about,
            wrong=wrong,
        ),
    )
    return replace(result, findings=validation_findings(result, drift))


def _other_views(data: MultiViewData) -> Iterator[tuple[str, Array]]:
    """Yield the name of each view that can be scored alone, and an (n, V) mask of the others."""
    given = [v for v, view in enumerate(data.views) if view.present.any() and not view.source]
    if len(given) > 1:
        for v in given:
            yield data.views[v].name, np.tile(~data.same_source[v], (len(data), 1))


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
