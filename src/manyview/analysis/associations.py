"""Relating columns about the samples, such as batch or age, to clusters or to errors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from manyview.analysis.censoring import EVENT, status_in
from manyview.analysis.statistics import SIGNIFICANT, holm
from manyview.analysis.survival import SurvivalByGroup
from manyview.data.events import read_events
from manyview.data.labels import align
from manyview.data.matrices import Array
from manyview.data.subjects import first_rows, number_groups, subject_column
from manyview.data.views import as_word
from manyview.fitting.dependence import category_scores, has_repeats, rank_scores, robust_test
from manyview.messages import InputError, Message, Option, listing, notify, quietly

MAX_NUMBERED_LEVELS = 5  # a column with no more distinct numbers is taken as categories
DRAWS = 9999  # of random tables or permutations, for an exact test
ROUNDING = 1e-9  # by which a drawn statistic may fall short of the observed one, and equal it
LEAST_EXPECTED = 5  # in a cell of a table: with fewer, χ² is not to be trusted
MAX_DRAWN_CELLS = 400  # of a table, which bounds the memory of the draws
FEW_SUBJECTS = 20  # in a cluster: with fewer, χ² overstates the evidence of a log-rank test
MAX_PERMUTED = 500  # subjects, which bounds the time and memory of a permutation test

# Words in a column's name: of any endpoint's time or event, of a time to death, and of a death.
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


@dataclass(frozen=True, eq=False)
class Relations:
    """How columns about the samples go with an outcome.

    Attributes:
        metadata: the columns.
        table: the tests, from `relate`.
        times: the columns that look like a time to an event, from `censored_times`.
    """

    metadata: pd.DataFrame
    table: pd.DataFrame
    times: dict[str, str | None]

    @classmethod
    def of(cls, metadata: pd.DataFrame, outcome: Array, groups: pd.Series | None = None) -> Self:
        return cls(metadata, relate(metadata, outcome, groups), censored_times(metadata))

    @property
    def related(self) -> list[str]:
        """The columns that are related to the outcome, the strongest first."""
        return self.table["column"][self.table["related"]].tolist()

    @property
    def plottable(self) -> list[str]:
        """The related columns but for censored times, whose plain values would mislead."""
        return [name for name in self.related if name not in self.times]


def check_columns(metadata: pd.DataFrame | None, columns: Sequence[str], parameter: str) -> None:
    """Refuse columns that the metadata lacks. The user named them in `parameter`."""
    known = [] if metadata is None else list(metadata)
    if lacking := [name for name in columns if name not in known]:
        choices = listing(known, 12) or Message(("none: give it with ", Option("metadata")))
        raise InputError(
            Option(parameter),
            f": the metadata has no column {listing(lacking)}. It has ",
            choices,
            ".",
        )


def subjects_in(metadata: pd.DataFrame, groups: Any) -> Array:
    """Number each row's subject, by a column's name, by given values, or by an evident column.

    With `groups` False, each row is a subject of its own.
    """
    if isinstance(groups, str):
        check_columns(metadata, [groups], "groups")
        groups = metadata[groups]
    elif groups is None and (column := subject_column([metadata])) is not None:
        groups = column
        notify(
            f"Took the column {column.name!r} for the subjects, so each counts once. If the rows "
            "are independent, give ",
            Option("groups", False),
            ".",
        )
    if groups is None or groups is False:
        return np.arange(len(metadata))
    return number_groups(align(groups, metadata.index, False, "groups"))


def is_categorical(column: pd.Series) -> bool:
    """Return False only for a quantity: numbers with more than a few distinct values."""
    return column.dtype.kind not in "iuf" or column.nunique() <= MAX_NUMBERED_LEVELS


def censored_times(metadata: pd.DataFrame) -> dict[str, str | None]:
    """Return the columns named as times to an event, each with its event's column if clear."""
    words = {name: set(re.findall("[a-z]+", str(name).lower())) for name in metadata}
    binary = [name for name in metadata if metadata[name].nunique() == 2]
    times: dict[str, str | None] = {}
    for time in metadata:
        if is_categorical(metadata[time]):
            continue
        events = [name for name in binary if words[name] & words[time] & ENDPOINTS]
        if not events and (words[time] & TO_DEATH or words[time] == {"time"}):
            events = [
                name for name in binary if words[name] & DEATH and not words[name] & ENDPOINTS
            ]
        events = [name for name in events if _events(metadata, time, name) is not None]
        if events or words[time] & (ENDPOINTS | TO_DEATH):
            times[time] = events[0] if len(events) == 1 else None
    return times


def relate(metadata: pd.DataFrame, outcome: Array, groups: pd.Series | None = None) -> pd.DataFrame:
    """Test each column of the metadata against the outcome, and list the most related first.

    Categories get a χ² test and Cramér's V, and numbers a Kruskal-Wallis test and its η. Both
    strengths run from 0 to 1 and are corrected for chance. A time to an event gets a log-rank
    test, or none if its event is not known. p-values are adjusted by Holm's method.

    Args:
        groups: each row's subject. Where one has several rows, the first two tests get a
            Rao-Scott correction, and the log-rank test takes each subject's first row. The
            correction is cautious with fewer than about 20 subjects.
    """
    subjects = np.arange(len(metadata)) if groups is None else number_groups(groups)
    times = censored_times(metadata)
    rows = []
    for time, event in times.items():
        if event and (events := _events(metadata, time, event)) is not None:
            survival = survival_by_subject(events, outcome, subjects)
            if not np.isnan(survival.p_value):
                n_samples = survival.table["n_samples"].sum()
                rows.append((time, "survival", n_samples, np.nan, survival.p_value))
    for name, column in metadata.drop(columns=list(times)).items():
        known = column.notna().to_numpy()
        values = column[known]
        categorical = is_categorical(values)
        if values.nunique() < 2 or len(np.unique(outcome[known])) < 2:
            continue
        if categorical and values.nunique() > max(len(values) / 2, 2):
            continue  # names, or free text
        test = _chi_squared if categorical else _kruskal_wallis
        strength, p_value = test(values, outcome[known], subjects[known])
        kind = "categories" if categorical else "numbers"
        rows.append((name, kind, len(values), strength, p_value))
    table = pd.DataFrame(rows, columns=["column", "kind", "n_samples", "strength", "p_value"])
    table["p_adjusted"] = holm(table["p_value"].to_numpy(float))
    table["related"] = table["p_adjusted"] < SIGNIFICANT
    return table.sort_values(["related", "strength"], ascending=False, ignore_index=True)


def survival_by_subject(events: pd.DataFrame, clusters: Array, subjects: Array) -> SurvivalByGroup:
    """Compare the clusters' survival, with each subject counted once, by its first row.

    A later row would not do, nor the commonest cluster: only those who survive have more visits.
    Where that leaves a cluster with few subjects, the p-values come from permutations.
    """
    usable = events.notna().all(axis=1).to_numpy() & (clusters >= 0)
    rows = first_rows(subjects, usable)
    survival = SurvivalByGroup.compare(events.iloc[rows], clusters[rows])
    if not has_repeats(subjects) or np.isnan(survival.p_value) or len(rows) > MAX_PERMUTED:
        return survival
    if survival.table["n_samples"].min() >= FEW_SUBJECTS:
        return survival
    p_value, against_rest = _permuted_log_rank(events.iloc[rows], clusters[rows])
    adjusted = against_rest if len(against_rest) < 3 else holm(against_rest)
    return replace(survival, p_value=p_value, table=survival.table.assign(p_adjusted=adjusted))


def _permuted_log_rank(events: pd.DataFrame, clusters: Array) -> tuple[float, Array]:
    """Return permutation p-values of the log-rank test: of all clusters, and of each by itself.

    A row's score is its event less the cumulative hazard at its time (Peto and Peto, 1972).
    """
    time = events["time"].to_numpy(float)
    event = (status_in(events) == EVENT).astype(float)
    outlasts = time[:, None] >= time
    scores = event - outlasts @ (event / outlasts.sum(axis=0))
    members = clusters[:, None] == np.unique(clusters)
    drawn = np.random.default_rng(0).permuted(np.tile(scores, (DRAWS, 1)), axis=1)
    # (1 + DRAWS, clusters), with the observed statistics in the first row
    statistics = np.square(np.vstack([scores, drawn]) @ members) / members.sum(axis=0)
    overall = statistics.sum(axis=1)
    p_value = np.mean(overall >= overall[0] - ROUNDING)
    return float(p_value), np.mean(statistics >= statistics[0] - ROUNDING, axis=0)


def _events(metadata: pd.DataFrame, time: str, event: str) -> pd.DataFrame | None:
    """Read two columns as a time and its event, or return None if they cannot be."""
    try:
        with quietly():
            return read_events(metadata[time], metadata[event])
    except InputError:
        return None


def _chi_squared(values: pd.Series, outcome: Array, subjects: Array) -> tuple[float, float]:
    """Return Cramér's V of the categories against the outcome, and the p-value of a χ² test."""
    words = values.map(as_word).to_numpy()
    table = pd.crosstab(words, outcome).to_numpy()
    test = stats.chi2_contingency(table, correction=False)
    most = table.sum() * (min(table.shape) - 1)
    if has_repeats(subjects) and not _names_subjects(values, subjects):
        robust = robust_test(category_scores(outcome), category_scores(words), subjects)
        return _strength(test.statistic, test.dof * robust.design_effect, most), robust.p_value
    p_value = test.pvalue
    expected = test.expected_freq
    if expected.min() < LEAST_EXPECTED and table.size <= MAX_DRAWN_CELLS:
        drawn = stats.random_table.rvs(table.sum(1), table.sum(0), size=DRAWS, random_state=0)
        statistics = (np.square(drawn - expected) / expected).sum(axis=(1, 2))
        as_large = np.sum(statistics >= test.statistic - ROUNDING)
        p_value = (as_large + 1) / (DRAWS + 1) if as_large else min(p_value, 1 / (DRAWS + 1))
    return _strength(test.statistic, test.dof, most), float(p_value)


def _names_subjects(values: pd.Series, subjects: Array) -> bool:
    """Return whether no two subjects share a name, as in a column of subjects or of specimens.

    For such a column the question is whether a subject's rows are alike, so the rows count.
    """
    if values.dtype.kind in "iuf":
        return False
    n_subjects = pd.Series(subjects).groupby(pd.factorize(values)[0]).nunique()
    return bool((n_subjects == 1).all())


def _kruskal_wallis(values: pd.Series, outcome: Array, subjects: Array) -> tuple[float, float]:
    """Return η of the numbers against the outcome, and the p-value of a Kruskal-Wallis test."""
    numbers = values.to_numpy(float)
    parts = [numbers[outcome == level] for level in np.unique(outcome)]
    test = stats.kruskal(*parts)
    degrees = len(parts) - 1
    most = len(numbers) - 1
    if has_repeats(subjects):
        robust = robust_test(category_scores(outcome), rank_scores(numbers), subjects)
        return _strength(test.statistic, degrees * robust.design_effect, most), robust.p_value
    return _strength(test.statistic, degrees, most), float(test.pvalue)


def _strength(statistic: float, by_chance: float, most: float) -> float:
    """Return the root of how far a statistic lies from its value `by_chance` to the `most`."""
    return float(np.clip((statistic - by_chance) / max(most - by_chance, 1), 0, 1) ** 0.5)
