"""The folds' results, gathered into the tables of an `Evaluation`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from manyview.analysis import importance
from manyview.analysis.calibration import calibration_curve
from manyview.analysis.folds import Fold
from manyview.analysis.observed import Forecasts
from manyview.analysis.statistics import (
    Estimate,
    bootstrap,
    count_subjects,
    holm,
    join_pseudo_values,
    mean_and_error,
    paired_test,
    symmetric_interval,
)
from manyview.analysis.tasks.base import MODEL, SLOPE, AnyTask, Score
from manyview.analysis.thresholds import net_benefit, rates_by_threshold
from manyview.analysis.trial import Study, Trial, ViewSet
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import indexed_by_sample

COMPARISON = ["gain", "error", "p_value", "low", "high"]

HeldOut = Mapping[str, pd.DataFrame]  # by model, a table with a row for each held-out row


def held_out(task: AnyTask, trials: list[Trial]) -> HeldOut:
    """Join the folds' held-out rows, for the model and for each rival."""
    tables = {}
    for model in trials[0].held_out:
        by_fold = [trial.held_out[model] for trial in trials]
        tables[model] = _join_folds(task, by_fold, pd.concat(by_fold))
    return tables


def _join_folds(task: AnyTask, by_fold: list[pd.DataFrame], measured: pd.DataFrame) -> pd.DataFrame:
    """Join some scores of each fold. `measured` is all that the task measured on those rows."""
    table = pd.concat(by_fold, ignore_index=True)
    for name, metric in task.metrics.items():
        if metric.is_pairwise and name in table:
            leverage = measured[metric.leverage].to_numpy()
            table[name] = join_pseudo_values([fold[name].to_numpy() for fold in by_fold], leverage)
    return table


def scores(
    task: AnyTask, held_out: HeldOut, ranked: HeldOut, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return values and standard errors by model and metric. Pairwise ones come from `ranked`."""
    values = pd.DataFrame(np.nan, list(held_out), list(task.metrics))
    errors = values.copy()
    for name, metric in task.metrics.items():
        for model, rows in (ranked if metric.is_pairwise else held_out).items():
            if (model, name) != (task.trivial, SLOPE):  # whose predictions differ only by fold
                values.loc[model, name], errors.loc[model, name] = estimate(task, name, rows, rng)
    return values, errors


def estimate(task: AnyTask, name: str, rows: pd.DataFrame, rng: np.random.Generator) -> Estimate:
    """Return one metric of one model's held-out rows."""
    metric = task.metrics[name]
    if metric.estimate:
        return metric.estimate(rows)
    if metric.summary:
        return bootstrap(metric.summary, rows, rng)
    return mean_and_error(rows[name].to_numpy(float), rows["subject"].to_numpy())


def intervals(
    task: AnyTask, values: pd.DataFrame, errors: pd.DataFrame, n_subjects: int
) -> pd.DataFrame:
    """Return each model's value of each metric, with the ends of its 95% interval."""
    index = pd.MultiIndex.from_product([values.index, values.columns], names=["model", "metric"])
    rows = []
    for model, name in index:
        value = values.loc[model, name]
        rows.append(
            (value, *task.metrics[name].interval(value, errors.loc[model, name], n_subjects))
        )
    return pd.DataFrame(rows, index, ["value", "low", "high"])


def calibration(task: AnyTask, held_out: HeldOut) -> pd.DataFrame:
    """Return the calibration curve of the model, and of the simple one if it was fitted."""
    curves = {
        name: calibration_curve(forecasts)
        for name in (MODEL, task.simple)
        if name in held_out and (forecasts := Forecasts.of(held_out[name])) is not None
    }
    if not curves:
        return pd.DataFrame()
    return pd.concat(curves, names=["model"]).reset_index("model").reset_index(drop=True)


def decisions(held_out: HeldOut, rivals: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return by threshold the model's net benefit, with that of some rivals; and its rates."""
    forecasts = Forecasts.of(held_out[MODEL])
    if forecasts is None:
        return pd.DataFrame(), pd.DataFrame()
    benefits = net_benefit(forecasts)
    for name in rivals:
        if (of_rival := Forecasts.of(held_out[name])) is not None:
            benefits[name] = net_benefit(of_rival)["model"]
    return benefits, rates_by_threshold(forecasts)


def gains(score: Score, held_out: HeldOut, rng: np.random.Generator) -> pd.DataFrame:
    """Compare the model with each rival, on the same rows."""
    model = held_out[MODEL]
    subjects = model["subject"].to_numpy()
    rows = {
        name: _compare((model[score.name] - rival[score.name]).to_numpy(), subjects, rng)
        for name, rival in held_out.items()
        if name != MODEL
    }
    return pd.DataFrame.from_dict(rows, "index", columns=COMPARISON)


def views(
    study: Study, score: Score, trials: list[Trial], rng: np.random.Generator
) -> pd.DataFrame:
    """Compare the model on all the views with that on all but one."""
    pairs = {view: (study.all_views, others) for view, others in study.left_out.items()}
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


def adjusted(*comparisons: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each table with `p_adjusted`, by Holm's method over the comparisons of them all."""
    p_values = np.concatenate([table["p_value"].to_numpy(float) for table in comparisons])
    ends = np.cumsum([len(table) for table in comparisons])
    parts = np.split(holm(p_values), ends[:-1])
    return [table.assign(p_adjusted=part) for table, part in zip(comparisons, parts, strict=True)]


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
    columns = ["view", *mean_columns, *COMPARISON]
    diagnosed = [trial for trial in trials if trial.refits]
    if not diagnosed:
        return pd.DataFrame([], columns=columns)

    model_rows = pd.concat([trial.held_out[MODEL] for trial in diagnosed])
    subjects = model_rows["subject"].to_numpy()
    rows = []
    for name, (more_views, fewer_views) in pairs.items():
        more = _join_folds(task, [trial.refits[more_views] for trial in diagnosed], model_rows)
        fewer = _join_folds(task, [trial.refits[fewer_views] for trial in diagnosed], model_rows)
        means = [side[metric].mean() for metric in metrics for side in (more, fewer)]
        differences = (more[score.name] - fewer[score.name]).to_numpy()
        rows.append((name, *means, *_compare(differences, subjects, rng)))
    return pd.DataFrame(rows, columns=columns)


def _compare(differences: Array, subjects: Array, rng: np.random.Generator) -> tuple[float, ...]:
    gain, error = mean_and_error(differences, subjects)
    interval = symmetric_interval(gain, error, count_subjects(subjects))
    return gain, error, paired_test(differences, subjects, rng), *interval


def predictions(
    task: AnyTask, folds: list[Fold], trials: list[Trial], rows: Array, samples: pd.Index
) -> pd.DataFrame:
    """Return the held-out predictions in the order of the input, repeat by repeat.

    `samples` are those of the input, and `rows` the study's positions among them.
    """
    parts = [
        trial.predictions.set_axis(rows[fold.test]).assign(
            **task.risk_columns(trial.held_out[MODEL]),
            **task.label_columns(fold.test),
            fold=fold.number,
            repeat=fold.repeat,
        )
        for fold, trial in zip(folds, trials, strict=True)
    ]
    widest = max(parts, key=lambda part: part.shape[1]).columns
    table = pd.concat(parts).sort_index(kind="stable").sort_values("repeat", kind="stable")
    order = list(dict.fromkeys([*widest, *table.columns]))
    return indexed_by_sample(task.complete(table[order]), samples[table.index.to_numpy()])


def by_fold(task: AnyTask, folds: list[Fold], trials: list[Trial]) -> pd.DataFrame:
    """Return the primary score in each fold."""
    metric = task.primary.name
    rows = [
        (fold.repeat, fold.number, len(fold.test), trial.held_out[MODEL][metric].mean())
        for fold, trial in zip(folds, trials, strict=True)
    ]
    return pd.DataFrame(rows, columns=["repeat", "fold", "n_samples", metric])


def stress(study: Study, trials: list[Trial]) -> pd.DataFrame:
    """Return the primary score of each model in each stress test."""
    parts = [trial.stress for trial in trials if trial.stress is not None]
    return _mean_scores(study.task, parts, ["test", "model"], sort=False)


def measured(study: Study, trials: list[Trial]) -> pd.DataFrame:
    """Return the primary score by how many views are measured, and in which order."""
    parts = [trial.measured for trial in trials if trial.measured is not None]
    return _mean_scores(study.task, parts, ["order", "n_views"], sort=True)


def _mean_scores(
    task: AnyTask, parts: list[pd.DataFrame], keys: list[str], sort: bool
) -> pd.DataFrame:
    rows = []
    if parts:
        for key, scored in pd.concat(parts).groupby(keys, sort=sort):
            subjects = task.target.subjects[scored["row"]]
            rows.append((*key, *mean_and_error(scored["score"].to_numpy(), subjects)))
    return pd.DataFrame(rows, columns=[*keys, task.primary.name, "error"])


def errors_by_subject(
    task: AnyTask, data: MultiViewData, model_rows: pd.DataFrame
) -> tuple[pd.DataFrame, Array]:
    """Return the metadata and the errors of one row a subject, as tests need independent rows."""
    _, first = np.unique(model_rows["subject"], return_index=True)
    rows = model_rows["row"].to_numpy()[first]
    metadata = pd.DataFrame() if data.metadata is None else data.metadata.iloc[rows]
    return metadata, task.is_wrong(model_rows)[first]


def features(study: Study, trials: list[Trial]) -> pd.DataFrame:
    """Return the importance of the features that were tried, view by view."""
    by_view = []
    for view in study.data.views:
        parts = [
            trial.falls[view.name].assign(fold=fold)
            for fold, trial in enumerate(trials)
            if view.name in trial.falls
        ]
        if parts and len(falls := pd.concat(parts).dropna()):
            by_view.append(importance.summarise(view, study.task.target, falls))
    if not by_view:
        return pd.DataFrame(columns=["view", "feature", "importance", "error", "higher_in"])
    return pd.concat(by_view, ignore_index=True)
