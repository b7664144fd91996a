"""Whether a model's promises held, among all the samples and within subgroups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from manyview.analysis.associations import is_categorical
from manyview.analysis.statistics import SIGNIFICANT, holm, mean_and_error, wilson_interval
from manyview.analysis.tasks.base import AnyTask, Promise
from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.engine.answers import Answers

EVERYONE = "all"
MAX_SUBGROUPS = 12
COLUMNS = ["promise", "column", "subgroup", "n_samples", "promised", "observed", "low", "high"]


def check_promises(
    task: AnyTask,
    answers: Answers,
    held: pd.DataFrame,
    predictions: pd.DataFrame,
    metadata: pd.DataFrame | None,
) -> pd.DataFrame:
    """A row for each promise and subgroup, with what was observed and its 95% interval.

    `verdict` is `held`, `short` where chance can explain that, or `broken`. The tests within
    subgroups are adjusted by Holm's method.
    """
    rows = []
    about = (pd.DataFrame() if metadata is None else metadata).assign(**task.subgroups(held))
    for column, name, members in _subgroups(about, len(held)):
        for promise in task.promised(answers, held[members], predictions[members]):
            known = ~np.isnan(promise.values)
            if known.any():
                subjects = held["subject"].to_numpy()[members][known]
                rows.append(
                    (promise.name, column, name, known.sum(), *_judge(promise, known, subjects))
                )
    table = pd.DataFrame(rows, columns=[*COLUMNS, "shortfall", "p_value"])
    within = (table["subgroup"] != EVERYONE) | (table["column"] != "")
    table.loc[within, "p_value"] = holm(table["p_value"][within].to_numpy(float))
    verdicts = np.where(table["shortfall"] <= 0, "held", "short")
    table["verdict"] = np.where(table["p_value"] < SIGNIFICANT, "broken", verdicts)
    return table.drop(columns="shortfall")


def _subgroups(about: pd.DataFrame, n_rows: int) -> Iterator[tuple[str, str, Array]]:
    yield "", EVERYONE, np.ones(n_rows, bool)
    for name, column in about.items():
        if is_categorical(column) and 1 < column.nunique() <= MAX_SUBGROUPS:
            words = column.astype(object).map(as_word, na_action="ignore")
            yield from (
                (str(name), word, (words == word).to_numpy())
                for word in sorted(set(words.dropna()))
            )


def _judge(promise: Promise, known: Array, subjects: Array) -> tuple[float, ...]:
    """An exact binomial test, on as many independent rows as the subjects amount to."""
    (share, error), n_subjects = mean_and_error(promise.values[known], subjects), len(set(subjects))
    size = int(
        np.clip(
            round(share * (1 - share) / error**2) if error > 1e-9 else 0, n_subjects, known.sum()
        )
    )
    if promise.side == "two-sided" and error > 1e-9:  # a weighted share, with an error of its own
        size = max(round(share * (1 - share) / error**2), 1)
    hits = round(np.clip(share, 0, 1) * size)
    p_value = stats.binomtest(
        hits, size, np.clip(promise.level, 1e-9, 1 - 1e-9), promise.side
    ).pvalue
    shortfall = {"less": promise.level - share, "greater": share - promise.level}.get(
        promise.side, 0
    )
    return promise.level, share, *wilson_interval(share, error, n_subjects), shortfall, p_value
