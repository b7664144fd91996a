"""Relating columns about the samples, such as batch or age, to clusters or to errors."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.events import read_events
from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.evaluation.statistics import SIGNIFICANT, holm
from manyview.evaluation.survival import log_rank
from manyview.messages import InputError, listing, quietly

MAX_NUMBERED_LEVELS = 5  # a column with no more distinct numbers is taken as categories
DRAWS = 9999
COLUMNS = ["column", "kind", "n_samples", "strength", "p_value", "p_adjusted", "related"]

ENDPOINTS = {
    "os",
    "pfs",
    "dfs",
    "rfs",
    "dss",
    "efs",
    "mfs",
    "pfi",
    "dfi",
    "ttd",
    "ttt",
    "ttp",
    "ttr",
}
TO_DEATH = {"os", "ttd", "survival", "surv", "futime", "followup", "death"}
DEATH = {"died", "dead", "death", "vital", "fustat", "event", "status"}


def check_columns(metadata: pd.DataFrame | None, columns: Sequence[str], option: str) -> None:
    known = [] if metadata is None else list(metadata)
    if lacking := [name for name in columns if name not in known]:
        raise InputError(
            f"{option}: the metadata has no column {listing(lacking)}. It has "
            f"{listing(known, 12) or 'none: give it with --metadata FILE'}."
        )


def is_categorical(column: pd.Series) -> bool:
    return column.dtype.kind not in "iuf" or column.nunique() <= MAX_NUMBERED_LEVELS


def censored_times(metadata: pd.DataFrame) -> dict[str, str | None]:
    """The columns whose names mark a time to an event, each with its event's column if clear."""
    words = {name: set(re.findall("[a-z]+", str(name).lower())) for name in metadata}
    binary = [name for name in metadata if metadata[name].nunique() == 2]
    found: dict[str, str | None] = {}
    for time in (name for name in metadata if not is_categorical(metadata[name])):
        events = [name for name in binary if words[name] & words[time] & ENDPOINTS]
        if not events and (words[time] & TO_DEATH or words[time] == {"time"}):
            events = [
                name for name in binary if words[name] & DEATH and not words[name] & ENDPOINTS
            ]
        events = [name for name in events if _events(metadata, time, name) is not None]
        if events or words[time] & (ENDPOINTS | TO_DEATH):
            found[time] = events[0] if len(events) == 1 else None
    return found


def relate(metadata: pd.DataFrame, outcome: Array) -> pd.DataFrame:
    """One row a column of the metadata, the most strongly related to the outcome first.

    Categories get a χ² test and Cramér's V, and numbers a Kruskal-Wallis test and its η. Both
    strengths run from 0 to 1 and are corrected for chance. A time to an event gets a log-rank
    test, or none if its event is not known. p-values are adjusted by Holm's method.
    """
    rows, times = [], censored_times(metadata)
    for time, event in times.items():
        if event and (events := _events(metadata, time, event)) is not None:
            known = events["time"].notna().to_numpy()
            at, happened = events[known].to_numpy(float).T
            if not np.isnan(p_value := log_rank(at, happened > 0, outcome[known])):
                rows.append((time, "survival", known.sum(), np.nan, p_value))
    for name, column in metadata.drop(columns=list(times)).items():
        known = column.notna().to_numpy()
        values, groups = column[known], outcome[known]
        categorical = is_categorical(values)
        if values.nunique() < 2 or len(np.unique(groups)) < 2:
            continue
        if categorical and values.nunique() > max(len(values) / 2, 2):
            continue  # names, or free text
        found = _crossed(values, groups) if categorical else _ranked(values, groups)
        rows.append((name, "categories" if categorical else "numbers", len(values), *found))
    table = pd.DataFrame(rows, columns=COLUMNS[:5])
    table["p_adjusted"] = holm(table["p_value"].to_numpy(float))
    table["related"] = table["p_adjusted"] < SIGNIFICANT
    return table.sort_values(["related", "strength"], ascending=False, ignore_index=True)


def _events(metadata: pd.DataFrame, time: str, event: str) -> pd.DataFrame | None:
    try:
        with quietly():
            return read_events(metadata[time], metadata[event])
    except InputError:
        return None


def _crossed(values: pd.Series, groups: Array) -> tuple[float, float]:
    table = pd.crosstab(values.map(as_word).to_numpy(), groups).to_numpy()
    test = stats.chi2_contingency(table, correction=False)
    p_value, expected = test.pvalue, test.expected_freq
    if expected.min() < 5 and table.size <= 400:  # where χ² is not to be trusted, draw tables
        drawn = stats.random_table.rvs(table.sum(1), table.sum(0), size=DRAWS, random_state=0)
        statistics = (np.square(drawn - expected) / expected).sum(axis=(1, 2))
        as_large = np.sum(statistics >= test.statistic - 1e-9)
        p_value = (as_large + 1) / (DRAWS + 1) if as_large else min(p_value, 1 / (DRAWS + 1))
    most = table.sum() * (min(table.shape) - 1)
    return _strength(test.statistic, test.dof, most), float(p_value)


def _ranked(values: pd.Series, groups: Array) -> tuple[float, float]:
    parts = [values.to_numpy(float)[groups == group] for group in np.unique(groups)]
    test = stats.kruskal(*parts)
    return _strength(test.statistic, len(parts) - 1, len(values) - 1), float(test.pvalue)


def _strength(statistic: float, by_chance: float, most: float) -> float:
    return float(np.clip((statistic - by_chance) / max(most - by_chance, 1), 0, 1) ** 0.5)
