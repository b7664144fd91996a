"""The folds' results, gathered into the tables of an `Evaluation`."""

import numpy as np
import pandas as pd

from manyview.data.views import Array
from manyview.evaluation import importance, metrics
from manyview.evaluation.folds import Fold
from manyview.evaluation.metrics import HeldOut, mean_and_error
from manyview.evaluation.trial import MODEL, Study, Trial

CONFIDENT = 0.9


def scores(
    held_out: dict[str, HeldOut], has_probabilities: bool, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Values and standard errors, by model and metric."""
    found = {}
    for name, held in held_out.items():
        names = metrics.METRICS if has_probabilities or name != MODEL else metrics.OF_PREDICTIONS
        found[name] = metrics.scores(held, list(names), rng).reindex(list(metrics.METRICS))
    values, errors = (
        pd.DataFrame({n: f[c] for n, f in found.items()}).T for c in ("value", "error")
    )
    return values, errors


def gains(held_out: dict[str, HeldOut]) -> pd.DataFrame:
    own = held_out[MODEL]
    rows = {
        name: mean_and_error(own.right - rival.right.astype(float), own.subjects)
        for name, rival in held_out.items()
        if name != MODEL
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["gain", "error"])


def predictions(study: Study, folds: list[Fold], trials: list[Trial], rows: Array) -> pd.DataFrame:
    """In the order of the input, repeat by repeat. `rows` are the study's positions there."""
    parts = [
        trial.predictions.set_axis(rows[fold.test]).assign(
            label=study.classes[study.labels[fold.test]], fold=fold.number, repeat=fold.repeat
        )
        for fold, trial in zip(folds, trials, strict=True)
    ]
    widest = max(parts, key=lambda part: part.shape[1]).columns
    table = pd.concat(parts).sort_index(kind="stable").sort_values("repeat", kind="stable")
    names = [f"probability:{k}" for k in study.classes]
    order = dict.fromkeys([*widest, *table.columns, *names])
    return (
        table.reindex(columns=list(order)).fillna(dict.fromkeys(names, 0.0)).reset_index(drop=True)
    )


def views(trials: list[Trial]) -> pd.DataFrame:
    rows = []
    if trials := [trial for trial in trials if trial.without]:
        own = HeldOut.join([trial.held_out[MODEL] for trial in trials])
        for view in trials[0].without:
            right = np.concatenate([trial.without[view] for trial in trials]).astype(float)
            rows.append((view, right.mean(), *mean_and_error(own.right - right, own.subjects)))
    return pd.DataFrame(rows, columns=["view", "accuracy_without", "lost", "error"])


def stress(study: Study, trials: list[Trial]) -> pd.DataFrame:
    parts = [trial.stress for trial in trials if trial.stress is not None]
    rows = [
        (*key, *mean_and_error(each["right"].to_numpy(float), study.subjects[each["row"]]))
        for key, each in (pd.concat(parts).groupby(["test", "model"], sort=False) if parts else ())
    ]
    return pd.DataFrame(rows, columns=["test", "model", "accuracy", "error"])


def features(study: Study, trials: list[Trial]) -> pd.DataFrame:
    found = []
    for view in study.data.views:
        parts = [
            t.falls[view.name].assign(fold=f) for f, t in enumerate(trials) if view.name in t.falls
        ]
        if parts:
            found.append(importance.summarise(view, study.labels, study.classes, pd.concat(parts)))
    if not found:
        return pd.DataFrame(columns=["view", "feature", "importance", "error", "higher_in"])
    return pd.concat(found, ignore_index=True)


def confident_errors(predictions: pd.DataFrame) -> pd.DataFrame:
    """For a model without an audit. One without probabilities is always sure, and names none."""
    confidence = predictions["confidence"]
    wrong = predictions["prediction"] != predictions["label"]
    found = predictions[wrong & (confidence >= CONFIDENT) & (confidence.min() < 1)]
    found = found.sort_values("confidence", ascending=False).drop_duplicates("sample")
    return found[["sample", "label", "prediction", "confidence"]].reset_index(drop=True)
