"""Relating columns about the samples, such as batch or age, to clusters or to errors."""

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.validate import as_word
from manyview.data.views import Array

MAX_NUMBERED_LEVELS = 5  # a column with no more distinct numbers is taken as categories
SIGNIFICANT = 0.05
DRAWS = 9999
COLUMNS = ["column", "kind", "n_samples", "strength", "p_value", "p_adjusted", "related"]


def is_categorical(column: pd.Series) -> bool:
    return column.dtype.kind not in "iuf" or column.nunique() <= MAX_NUMBERED_LEVELS


def relate(metadata: pd.DataFrame, outcome: Array) -> pd.DataFrame:
    """One row a column of the metadata, the most strongly related to the outcome first.

    Categories get a χ² test and Cramér's V, and numbers a Kruskal-Wallis test and its η. Both
    strengths run from 0 to 1 and are corrected for chance. p-values are adjusted by Holm's method.
    """
    rows = []
    for name, column in metadata.items():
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


def holm(p_values: Array) -> Array:
    """Holm's adjustment. statsmodels has it too, but collects garbage at every call."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[order.argsort()]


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
