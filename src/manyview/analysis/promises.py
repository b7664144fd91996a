"""Whether a model's promises held, among all the samples and within subgroups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from manyview.analysis.associations import is_categorical
from manyview.analysis.statistics import (
    NO_ERROR,
    SIGNIFICANT,
    holm,
    mean_and_error,
    wilson_interval,
)
from manyview.analysis.subgroups import groups_in
from manyview.analysis.tasks.base import FEWEST_SUBJECTS, AnyTask, Promise
from manyview.data.matrices import Array
from manyview.engine.answers import Answers

EVERYONE = "all"
MAX_SUBGROUPS = 12
COLUMNS = ["promise", "column", "subgroup", "n_samples", "promised", "observed", "low", "high"]


def check_promises(
    task: AnyTask,
    answers: Answers,
    held_out: pd.DataFrame,
    predictions: pd.DataFrame,
    metadata: pd.DataFrame | None,
) -> pd.DataFrame:
    """Return a row for each promise and subgroup, with what was observed and its 95% interval.

    `verdict` is `held`, `short` where chance can explain that, or `broken`. In a small subgroup
    it is `broken`, or `too small to tell`. The tests there are adjusted by Holm's method.
    """
    metadata = pd.DataFrame() if metadata is None else metadata
    metadata = metadata.assign(**task.subgroups(held_out))
    rows = []
    for column, name, members in _subgroups(metadata, len(held_out)):
        subjects = held_out["subject"].to_numpy()[members]
        for promise in task.promised(answers, held_out[members], predictions[members]):
            applies = ~np.isnan(promise.values)
            if applies.any():
                figures = _judge(promise, promise.values[applies], subjects[applies])
                is_small = _is_small(task, promise, held_out[members][applies])
                rows.append((promise.name, column, name, applies.sum(), *figures, is_small))
    table = pd.DataFrame(rows, columns=[*COLUMNS, "shortfall", "p_value", "is_small"])
    within = (table["subgroup"] != EVERYONE) | (table["column"] != "")
    table.loc[within, "p_value"] = holm(table["p_value"][within].to_numpy(float))
    verdicts = np.where(table["shortfall"] <= 0, "held", "short")
    verdicts = np.where(within & table["is_small"], "too small to tell", verdicts)
    table["verdict"] = np.where(table["p_value"] < SIGNIFICANT, "broken", verdicts)
    return table.drop(columns=["shortfall", "is_small"])


def _is_small(task: AnyTask, promise: Promise, held_out: pd.DataFrame) -> bool:
    """Return whether the rows are too few: in cases for a risk, and else in subjects."""
    if promise.side == "two-sided":
        return task.is_too_small(held_out)
    return held_out["subject"].nunique() < FEWEST_SUBJECTS


def _subgroups(metadata: pd.DataFrame, n_rows: int) -> Iterator[tuple[str, str, Array]]:
    """Yield each subgroup's column, name and (n,) members. The first is everyone."""
    yield "", EVERYONE, np.ones(n_rows, bool)
    for name, column in metadata.items():
        if is_categorical(column) and 1 < column.nunique() <= MAX_SUBGROUPS:
            for word, members in groups_in(column):
                yield str(name), word, members


def _judge(promise: Promise, values: Array, subjects: Array) -> tuple[float, ...]:
    """Test a promise by an exact binomial test, on as many rows as the subjects amount to.

    Returns:
        The promised and the observed share, the ends of its interval, the shortfall and p.
    """
    share, error = mean_and_error(values, subjects)
    n_subjects = len(set(subjects))
    size = n_subjects
    if error > NO_ERROR:
        implied_size = round(share * (1 - share) / error**2)
        if promise.side == "two-sided":  # a weighted share, with an error of its own
            size = max(implied_size, 1)
        else:
            size = int(np.clip(implied_size, n_subjects, len(values)))
    hits = round(np.clip(share, 0, 1) * size)
    level = np.clip(promise.level, 1e-9, 1 - 1e-9)
    p_value = stats.binomtest(hits, size, level, promise.side).pvalue
    shortfalls = {"less": promise.level - share, "greater": share - promise.level, "two-sided": 0}
    low, high = wilson_interval(share, error, n_subjects)
    return promise.level, share, low, high, shortfalls[promise.side], p_value
