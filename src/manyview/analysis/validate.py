"""Scoring a fitted model on another cohort."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyview.analysis import corruptions, tables
from manyview.analysis.associations import relate
from manyview.analysis.drift import Drift
from manyview.analysis.findings import validation_findings
from manyview.analysis.overlap import Overlap, find_overlap
from manyview.analysis.promises import check_promises
from manyview.analysis.record import BatchRecord, ModelRecord, RunRecord, count_groups, seeds_in
from manyview.analysis.result import Evaluation
from manyview.analysis.tasks import task_of
from manyview.analysis.tasks.base import MODEL
from manyview.analysis.trial import alone
from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects
from manyview.data.views import MultiViewData
from manyview.estimators.supervised import SupervisedEstimator, usable_rows
from manyview.messages import InputError, counted, listing, notify, quietly, warn


def validate(
    model: Any,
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
    given = model._annotated(X, y=y, metadata=metadata, groups=groups, batches=batches)
    whole = model._conform(given)
    if whole.y is None:
        raise InputError("A validation needs labels. Give them as `y`, or with --labels FILE.")
    kind = task_of(model, whole.y)
    whole = replace(whole, y=kind.read(whole.y))
    rows = usable_rows(whole.y, whole, "the validation")
    batch_record = BatchRecord.of_model(model, whole)

    overlap = find_overlap(model, whole)
    is_learnt = _learnt_rows(overlap, whole)
    learnt = rows[is_learnt[rows]]
    _tell_of_overlap(whole.samples[learnt], whole.samples[rows[overlap.unchecked[rows]]], len(rows))
    scores_training_rows = len(learnt) == len(rows)
    if is_learnt.any() and not scores_training_rows:
        rows = rows[~is_learnt[rows]]
        data, whole = whole.take(rows), whole.take(~is_learnt)
    else:
        data = whole.take(rows)

    task = kind.of_cohort(data.y, model, horizon)
    subjects = given_subjects(data)
    everyone, rng = np.arange(len(data)), np.random.default_rng(0)

    def scored(cohort: MultiViewData) -> pd.DataFrame:
        return pd.DataFrame(
            {"row": everyone, "subject": subjects, **task.measure(model, cohort, everyone)}
        )

    predictions = model._prediction_table(data).assign(**task.label_columns(everyone))
    predictions = tables.indexed(predictions, data.samples)
    with quietly():
        held_out = {MODEL: scored(data)} | {alone(name): scored(x) for name, x in _each_view(data)}
    scores, errors = tables.scores(task, held_out, held_out, rng)
    score = task.comparison_score(held_out[MODEL])
    gains = tables.gains(score, held_out, rng)
    tables.adjust(gains)
    about, wrong = tables.errors_by_subject(task, data, held_out[MODEL])
    drift = Drift.of(model, whole)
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
        promises=check_promises(task, model, held_out[MODEL], predictions, data.metadata),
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
            "views": {e.name: e.width for e in model.schema_.encodings if not e.source},
            "compared_by": score.name,
            "folds": 0,
            "repeats": 1,
            **task.settings,
            "seed": model.random_state if isinstance(model.random_state, int) else None,
        },
        _task=task,
        _record=record,
        _compared_by=score,
        _held_out=held_out,
        _ranked=held_out,
        _about=about,
        _wrong=wrong,
    )
    return replace(result, findings=validation_findings(result, drift))


def _each_view(data: MultiViewData) -> Iterator[tuple[str, MultiViewData]]:
    given = [v for v, view in enumerate(data.views) if view.present.any() and not view.source]
    for v in given if len(given) > 1 else ():
        yield (
            data.views[v].name,
            corruptions.hide(data, np.tile(~data.same_source[v], (len(data), 1))),
        )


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
