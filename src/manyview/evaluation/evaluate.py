"""Cross-validation that answers an analyst's questions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier

from manyview.data import convert
from manyview.data.labels import annotated
from manyview.data.subjects import name_order, number_groups
from manyview.data.views import Array, MultiViewData
from manyview.evaluation import tables
from manyview.evaluation.adapter import Adapter, has_probabilities
from manyview.evaluation.associations import relate
from manyview.evaluation.findings import findings
from manyview.evaluation.folds import make_folds
from manyview.evaluation.metrics import HeldOut
from manyview.evaluation.parallel import run_tasks
from manyview.evaluation.result import Evaluation
from manyview.evaluation.trial import MODEL, Study, run_trial
from manyview.messages import InputError
from manyview.models.classifier import MultiViewClassifier
from manyview.models.rules import SEED
from manyview.models.supervised import usable_rows
from manyview.models.trusted import TrustedClassifier
from manyview.outcomes.labels import encode_classes


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    metadata: pd.DataFrame | None = None,
    views: convert.ViewsParameter = None,
    folds: Any = 5,
    repeats: int = 1,
    diagnose: bool = True,
    jobs: int = 1,
    scheduler: str | None = None,
    verbose: bool = False,
    random_state: int | None = 0,
) -> Evaluation:
    """Cross-validate a classifier beside simple rivals, and find what it depends on.

    Args:
        model: one of manyview's classifiers, or any of scikit-learn's. It is cloned for each fold.
        X, y, groups: as for `fit`. A group is never split by the folds, and `fit` is told of it.
        metadata: columns about the samples, such as batch, to relate to the errors. Like `y` and
            `groups`, it defaults to what `X` carries.
        views: how the columns of one table divide into views, if the model does not say.
        folds: a number of stratified folds; a scikit-learn splitter; the name of each sample's
            fold, where `train` is never held out; or pairs of training and test positions.
        repeats: how many times to draw a number of folds anew.
        diagnose: whether to measure views, stress tests, features and the audit. That takes one
            more fit for each view and fold.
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
    rng = np.random.default_rng(random_state)
    model = _seeded(model, random_state)
    found = convert.read_input(X, views or model.get_params().get("views"))
    given = annotated(found.data, not found.was_table, y=y, groups=groups, metadata=metadata)
    if given.y is None:
        raise InputError("A classifier needs labels. Give them as `y`, or with --labels FILE.")
    rows = usable_rows(given.y, given)
    rows = rows[name_order(given.samples[rows])]
    study = _study(model, given.take(rows))
    made = make_folds(folds, repeats, given, rows, study.labels, study.subjects, rng)

    tasks: list[Callable[[], Any]] = [
        partial(run_trial, study, fold, diagnose and fold.repeat == 1, int(rng.integers(2**63)))
        for fold in made
    ]
    if audited := diagnose and isinstance(model, TrustedClassifier):
        tasks.append(partial(_audit, study))
    done = dict(run_tasks(tasks, jobs, scheduler, verbose))
    trials = [done[f] for f in range(len(made))]

    held_out = {
        name: HeldOut.join([t.held_out[name] for t in trials]) for name in trials[0].held_out
    }
    scores, errors = tables.scores(held_out, has_probabilities(model), rng)
    predictions = tables.predictions(study, made, trials, rows)
    about, wrong = _errors_by_subject(
        study, np.concatenate([f.test for f in made]), held_out[MODEL]
    )
    result = Evaluation(
        findings=[],
        scores=scores,
        errors=errors,
        gains=tables.gains(held_out),
        predictions=predictions,
        views=tables.views(trials),
        stress=tables.stress(study, trials),
        features=tables.features(study, trials),
        doubts=done[len(made)] if audited else tables.confident_errors(predictions),
        metadata=relate(about, wrong),
        settings={
            "method": type(model).__name__,
            "parameters": model.get_params(deep=False),
            "n_samples": len(rows),
            "n_groups": None if given.groups is None else int(study.subjects.max()) + 1,
            "views": {view.name: view.width for view in given.views},
            "folds": max(fold.number for fold in made),
            "repeats": repeats,
            "coverage": study.coverage,
            "seed": random_state,
        },
        _held_out=held_out,
        _classes=study.classes,
        _about=about,
        _wrong=wrong,
    )
    return replace(result, findings=findings(result))


def _seeded(model: Any, seed: int | None) -> Any:
    if not (isinstance(model, BaseEstimator) and is_classifier(model)):
        raise InputError(
            f"`evaluate` takes a classifier, such as TrustedClassifier(), not {model!r}."
        )
    parameters = model.get_params().items()
    unset = [name for name, value in parameters if name.endswith("random_state") and value is None]
    return clone(model).set_params(**dict.fromkeys(unset, seed))


def _study(model: Any, data: MultiViewData) -> Study:
    classes, labels = encode_classes(data.y)
    subjects = np.arange(len(data)) if data.groups is None else number_groups(data.groups)
    ours = model if isinstance(model, MultiViewClassifier) else Adapter(model)
    return Study(ours, data, classes, labels, subjects, model.get_params().get("coverage", 0.9))


def _audit(study: Study) -> pd.DataFrame:
    audit = clone(study.model).fit(study.data).audit_
    return audit.loc[audit["flagged"], ["sample", "label", "prediction", "doubt", "suspect"]]


def _errors_by_subject(study: Study, rows: Array, held: HeldOut) -> tuple[pd.DataFrame, Array]:
    """The metadata and the errors of one row for each subject, as tests need independent rows."""
    first = np.unique(held.subjects, return_index=True)[1]
    about = study.data.metadata
    return pd.DataFrame() if about is None else about.iloc[rows[first]], ~held.right[first]
