"""Scoring a fitted model on another cohort."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects
from manyview.data.views import MultiViewData
from manyview.evaluation import corruptions, tables
from manyview.evaluation.associations import relate
from manyview.evaluation.drift import Drift
from manyview.evaluation.findings import validation_findings
from manyview.evaluation.promises import check_promises
from manyview.evaluation.result import Evaluation
from manyview.evaluation.tasks import task_of
from manyview.evaluation.tasks.base import MODEL
from manyview.evaluation.trial import alone
from manyview.inspection.profile import fingerprints
from manyview.messages import InputError, counted, listing, quietly, warn
from manyview.models.supervised import SupervisedEstimator, usable_rows
from manyview.models.trusted.base import TrustedEstimator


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
    data = whole.take(rows := usable_rows(whole.y, whole, "the validation"))
    task = kind.of_cohort(data.y, model, horizon)
    subjects = given_subjects(data)
    everyone, rng = np.arange(len(data)), np.random.default_rng(0)

    def scored(cohort: MultiViewData) -> pd.DataFrame:
        return pd.DataFrame(
            {"row": everyone, "subject": subjects, **task.measure(model, cohort, everyone)}
        )

    predictions = model._prediction_table(data).assign(**task.label_columns(everyone))
    with quietly():
        held_out = {MODEL: scored(data)} | {alone(name): scored(x) for name, x in _each_view(data)}
    scores, errors = tables.scores(task, held_out, held_out, rng)
    gains = tables.gains(task, held_out, rng)
    tables.adjust(gains)
    about, wrong = tables.errors_by_subject(task, data, held_out[MODEL])
    drift, seen = Drift.of(model, whole), _training_samples(model, data)
    if len(seen):
        warn(
            f"The data that the model learnt from has the name or the values of "
            f"{counted(len(seen), 'sample')} here, "
            f"such as {listing(seen, 3)}. That flatters every score: leave them out."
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
            "n_samples": len(rows),
            "n_groups": None if data.groups is None else int(subjects.max()) + 1,
            "n_batches": None if data.batches is None else data.batches.nunique(),
            "n_in_training": len(seen),
            "views": {e.name: e.width for e in model.schema_.encodings if not e.source},
            "folds": 0,
            "repeats": 1,
            **task.settings,
            "seed": model.random_state if isinstance(model.random_state, int) else None,
        },
        _task=task,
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


def _training_samples(model: Any, data: MultiViewData) -> Array:
    """Row numbers are no names, and a view of few distinct values is no sign."""
    seen = np.zeros(len(data), bool)
    if isinstance(model, TrustedEstimator) and not pd.api.types.is_numeric_dtype(data.samples):
        seen |= data.samples.isin(model.doubts_.samples.tolist())
        if (calibrated := model.calibration_.samples) is not None:
            seen |= data.samples.isin(calibrated.tolist())
    for view, profile in zip(data.views, model.profiles_ or (), strict=False):
        seen |= view.present & np.isin(fingerprints(view), profile.fingerprints)
    return data.samples[seen].to_numpy()
