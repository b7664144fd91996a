"""The folds' results, gathered into the tables of an `Evaluation`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from manyview.analysis import importance
from manyview.analysis.folds import Fold
from manyview.analysis.statistics import (
    bootstrap,
    holm,
    join_pseudo_values,
    mean_and_error,
    paired_test,
)
from manyview.analysis.tasks.base import MODEL, AnyTask, Score
from manyview.analysis.trial import Study, Trial, ViewSet
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData

HeldOut = Mapping[str, pd.DataFrame]  # by model, a table with a row for each held-out row


def held_out(task: AnyTask, trials: list[Trial]) -> HeldOut:
    tables = {}
    for model in trials[0].held_out:
        by_fold = [trial.held_out[model] for trial in trials]
        leverage = np.concatenate([fold["leverage"] for fold in by_fold])
        tables[model] = _join_folds(task, by_fold, leverage)
    return tables


def _join_folds(task: AnyTask, by_fold: list[pd.DataFrame], leverage: Array) -> pd.DataFrame:
    table = pd.concat(by_fold, ignore_index=True)
    for name, metric in task.metrics.items():
        if metric.is_pairwise and name in table:
            table[name] = join_pseudo_values([fold[name].to_numpy() for fold in by_fold], leverage)
    return table


def scores(
    task: AnyTask, held: HeldOut, ranked: HeldOut, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Values and standard errors, by model and metric. Pairwise ones come from `ranked`."""
    values, errors = (pd.DataFrame(np.nan, list(held), list(task.metrics)) for _ in range(2))
    for name, metric in task.metrics.items():
        for model, rows in (ranked if metric.is_pairwise else held).items():
            values.loc[model, name], errors.loc[model, name] = (
                bootstrap(metric.summary, rows, rng)
                if metric.summary
                else mean_and_error(rows[name].to_numpy(float), rows["subject"].to_numpy())
            )
    return values, errors


def gains(score: Score, held: HeldOut, rng: np.random.Generator) -> pd.DataFrame:
    """Compare the model with each rival, on the same rows."""
    model = held[MODEL]
    subjects = model["subject"].to_numpy()
    rows = {
        name: _compare((model[score.name] - rival[score.name]).to_numpy(), subjects, rng)
        for name, rival in held.items()
        if name != MODEL
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["gain", "error", "p_value"])


def views(
    study: Study, score: Score, trials: list[Trial], rng: np.random.Generator
) -> pd.DataFrame:
    """Compare the model on all the views with that on all but one."""
    every = frozenset(study.data.view_names)
    pairs = {view: (every, others) for view, others in study.left_out.items()}
    table = _refits(pairs, study.task, score, trials, rng)
    same_in_every_row = [column for column in table if column.endswith("_with")]
    return table.drop(columns=same_in_every_row).rename(columns={"gain": "lost"})


def added(
    study: Study, score: Score, trials: list[Trial], rng: np.random.Generator
) -> pd.DataFrame:
    """Compare the model on the reference view with that on the reference and other views."""
    reference = frozenset([str(study.reference)])
    pairs = {view: (both, reference) for view, both in study.added.items()}
    return _refits(pairs, study.task, score, trials, rng)


def adjust(*comparisons: pd.DataFrame) -> None:
    """Give each table `p_adjusted`, by Holm's method over the comparisons of them all."""
    adjusted = holm(np.concatenate([table["p_value"].to_numpy(float) for table in comparisons]))
    ends = np.cumsum([len(table) for table in comparisons])
    for table, own in zip(comparisons, np.split(adjusted, ends[:-1]), strict=True):
        table["p_adjusted"] = own


def _refits(
    pairs: Mapping[str, tuple[ViewSet, ViewSet]],
    task: AnyTask,
    score: Score,
    trials: list[Trial],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the model's scores with more and with fewer views, and compare the two by `score`."""
    metrics = list(dict.fromkeys([task.primary.name, score.name]))
    mean_columns = [f"{metric}_{side}" for metric in metrics for side in ("with", "without")]
    columns = ["view", *mean_columns, "gain", "error", "p_value"]
    diagnosed = [trial for trial in trials if trial.refits]
    if not diagnosed:
        return pd.DataFrame([], columns=columns)

    held = pd.concat([trial.held_out[MODEL] for trial in diagnosed])
    subjects = held["subject"].to_numpy()
    leverage = held["leverage"].to_numpy()
    rows = []
    for name, (more_views, fewer_views) in pairs.items():
        more = _join_folds(task, [trial.refits[more_views] for trial in diagnosed], leverage)
        fewer = _join_folds(task, [trial.refits[fewer_views] for trial in diagnosed], leverage)
        means = [side[metric].mean() for metric in metrics for side in (more, fewer)]
        differences = (more[score.name] - fewer[score.name]).to_numpy()
        rows.append((name, *means, *_compare(differences, subjects, rng)))
    return pd.DataFrame(rows, columns=columns)


def _compare(
    differences: Array, subjects: Array, rng: np.random.Generator
) -> tuple[float, float, float]:
    return *mean_and_error(differences, subjects), paired_test(differences, subjects, rng)


def predictions(
    task: AnyTask, folds: list[Fold], trials: list[Trial], rows: Array, samples: pd.Index
) -> pd.DataFrame:
    """Return the held-out predictions in the order of the input, repeat by repeat.

    `samples` are those of the input, and `rows` the study's positions among them.
    """
    parts = [
        trial.predictions.set_axis(rows[fold.test]).assign(
            **task.label_columns(fold.test), fold=fold.number, repeat=fold.repeat
        )
        for fold, trial in zip(folds, trials, strict=True)
    ]
    widest = max(parts, key=lambda part: part.shape[1]).columns
    table = pd.concat(parts).sort_index(kind="stable").sort_values("repeat", kind="stable")
    order = list(dict.fromkeys([*widest, *table.columns]))
    return indexed(task.complete(table[order]), samples[table.index.to_numpy()])


def indexed(table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Return the table on the index of its rows' samples, so that a pandas join is right.

    The index loses a name that a column has too, which pandas would find ambiguous.
    """
    names = [None if name in table.columns else name for name in samples.names]
    return table.set_axis(samples.set_names(names))


def by_fold(task: AnyTask, folds: list[Fold], trials: list[Trial]) -> pd.DataFrame:
    metric = task.primary.name
    rows = [
        (fold.repeat, fold.number, len(fold.test), trial.held_out[MODEL][metric].mean())
        for fold, trial in zip(folds, trials, strict=True)
    ]
    return pd.DataFrame(rows, columns=["repeat", "fold", "n_samples", metric])


def stress(study: Study, trials: list[Trial]) -> pd.DataFrame:
    parts = [trial.stress for trial in trials if trial.stress is not None]
    rows = [
        (*key, *mean_and_error(each["score"].to_numpy(), study.subjects[each["row"]]))
        for key, each in (pd.concat(parts).groupby(["test", "model"], sort=False) if parts else ())
    ]
    return pd.DataFrame(rows, columns=["test", "model", study.task.primary.name, "error"])


def measured(study: Study, trials: list[Trial]) -> pd.DataFrame:
    parts = [trial.measured for trial in trials if trial.measured is not None]
    rows = [
        (*key, *mean_and_error(each["score"].to_numpy(), study.subjects[each["row"]]))
        for key, each in (pd.concat(parts).groupby(["order", "n_views"]) if parts else ())
    ]
    return pd.DataFrame(rows, columns=["order", "n_views", study.task.primary.name, "error"])


def errors_by_subject(
    task: AnyTask, data: MultiViewData, held: pd.DataFrame
) -> tuple[pd.DataFrame, Array]:
    """The metadata and the errors of one row for each subject, as tests need independent rows."""
    first = np.unique(held["subject"], return_index=True)[1]
    about, rows = data.metadata, held["row"].to_numpy()[first]
    return pd.DataFrame() if about is None else about.iloc[rows], task.is_wrong(held)[first]


def features(study: Study, trials: list[Trial]) -> pd.DataFrame:
    found, task = [], study.task
    for view in study.data.views:
        parts = [
            t.falls[view.name].assign(fold=f) for f, t in enumerate(trials) if view.name in t.falls
        ]
        if parts and len(falls := pd.concat(parts).dropna()):
            found.append(
                importance.summarise(view, task.target.strata, task.target.strata_names, falls)
            )
    if not found:
        return pd.DataFrame(columns=["view", "feature", "importance", "error", "higher_in"])
    return pd.concat(found, ignore_index=True)
