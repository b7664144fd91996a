"""The main metrics within each group of each column of the metadata."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.analysis.associations import censored_times, is_categorical
from manyview.analysis.statistics import count_subjects
from manyview.analysis.tasks.base import AnyTask
from manyview.data.matrices import Array
from manyview.data.views import as_word

MAX_GROUPS = 50  # a column with more values holds names or free text


def groups_in(column: pd.Series) -> Iterator[tuple[str, Array]]:
    """Yield the name and the (n,) members of each category of a column."""
    words = column.astype(object).map(as_word, na_action="ignore")
    for word in sorted(set(words.dropna())):
        yield word, (words == word).to_numpy()


def subgroup_scores(
    task: AnyTask, held_out: pd.DataFrame, ranked: pd.DataFrame, metadata: pd.DataFrame | None
) -> pd.DataFrame:
    """Return a row for each subgroup: its size, and each metric with its error and 95% interval.

    Args:
        held_out, ranked: the model's rows, as `Run` has them.
    """
    rows = []
    for column, name, is_member in _subgroups(metadata):
        members = held_out[is_member[held_out["row"]]]
        ranked_members = ranked[is_member[ranked["row"]]]
        if members.empty or ranked_members.empty:
            continue
        row = {"column": column, "subgroup": name, "n_samples": members["row"].nunique()}
        if (n_cases := task.count_cases(members)) is not None:
            row["n_cases"] = n_cases
        row["too_small"] = task.is_too_small(members)
        n_subjects = count_subjects(members["subject"].to_numpy())
        for metric, (value, error) in task.main_estimates(members, ranked_members).items():
            low, high = task.metrics[metric].interval(value, error, n_subjects)
            row |= {metric: value, f"{metric}_error": error}
            row |= {f"{metric}_low": low, f"{metric}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)


def _subgroups(metadata: pd.DataFrame | None) -> Iterator[tuple[str, str, Array]]:
    """Yield each subgroup's column, name and (n,) members. A quantity is cut into thirds."""
    if metadata is None:
        return
    for name, column in metadata.drop(columns=list(censored_times(metadata))).items():
        if not is_categorical(column):
            groups = list(_thirds(column.to_numpy(float, na_value=np.nan)))
        elif column.nunique() <= min(MAX_GROUPS, max(column.count() / 2, 2)):
            groups = list(groups_in(column))
        else:
            continue
        if len(groups) < 2:
            continue
        if column.isna().any():
            groups.append(("(missing)", column.isna().to_numpy()))
        for group, is_member in groups:
            yield str(name), group, is_member


def _thirds(values: Array) -> Iterator[tuple[str, Array]]:
    is_known = np.isfinite(values)
    cuts = np.quantile(values[is_known], [1 / 3, 2 / 3], method="lower")
    third = np.where(is_known, np.searchsorted(cuts, values), -1)
    for k in np.unique(third[is_known]):
        inside = values[third == k]
        yield f"{inside.min():g} to {inside.max():g}", third == k
