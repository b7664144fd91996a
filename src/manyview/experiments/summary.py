"""The numbers of a table: means, deviations, a paired test, and the printed figures."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.95
CASE = ["dataset", "test", "amount", "metric"]
ALL_SETS = "mean of the sets"  # no data set's name has a space


class PairedTest(NamedTuple):
    """A mean difference, its confidence interval, and the two-sided p-value against none."""

    difference: float
    low: float
    high: float
    p: float


@cache
def printed() -> pd.DataFrame:
    """Return the papers' own figures, by method and `CASE`, each with its source."""
    return pd.read_csv(Path(__file__).with_name("printed.csv"))


def paired_test(differences: pd.Series, overlap: float = 0.0) -> PairedTest:
    """Make a t-test of the trials' differences. One trial gives no bounds, and no p-value.

    Random splits of one set share rows, so their scores vary less than those of new data would.
    `overlap`, the test rows over the training rows, corrects that (Nadeau and Bengio, 2003).
    Equal differences, as of one test row in each trial, get a sign test.
    """
    n = len(differences)
    mean = float(differences.mean())
    if n < 2:
        return PairedTest(mean, -np.inf, np.inf, np.nan)
    if np.allclose(differences, 0):
        return PairedTest(mean, 0.0, 0.0, 1.0)
    if np.allclose(differences, mean):
        p = 2.0 ** (1 - n)
        margin = 0.0 if p < 1 - LEVEL else np.inf
        return PairedTest(mean, mean - margin, mean + margin, p)
    error = float(differences.std() * (1 / n + overlap) ** 0.5)
    margin = stats.t.ppf((1 + LEVEL) / 2, n - 1) * error
    p = 2 * stats.t.sf(abs(mean) / error, n - 1)
    return PairedTest(mean, mean - margin, mean + margin, p)


def summarise(scores: pd.DataFrame, overlap: float = 0.0) -> pd.DataFrame:
    """Return a row for each method in each case, in points, with its test against the best.

    With several data sets, the last cases are their mean, for the methods that ran on them all.
    """
    scores = pd.concat([scores, *_over_sets(scores)])
    sets = list(scores["dataset"].unique())
    scores = scores.sort_values("dataset", key=lambda names: names.map(sets.index), kind="stable")
    rows = []
    for case, of_case in scores.groupby(CASE, sort=False):
        by_trial = 100 * of_case.pivot_table("value", "seed", "method", sort=False)
        about = dict(zip(CASE, case, strict=True))
        rows += [about | _against_best(by_trial, method, overlap) for method in by_trial]
    return pd.DataFrame(rows)


def beside_printed(summary: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """Add the printed figures of its methods, and rows for those of the methods in `also`."""
    figures = printed().merge(summary[CASE].drop_duplicates())
    measured = summary.merge(figures, "left")
    only_printed = figures[figures["method"].isin(set(also) - set(summary["method"]))]
    if only_printed.empty:
        return measured
    return pd.concat([measured, only_printed.assign(best=False)], ignore_index=True)


def _over_sets(scores: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each trial's mean over the data sets, where there is more than one."""
    n_sets = scores["dataset"].nunique()
    if n_sets < 2:
        return []
    trials = scores.groupby(["method", "seed", *CASE[1:]], sort=False)["value"]
    complete = trials.mean()[trials.count() == n_sets]
    return [complete.reset_index().assign(dataset=ALL_SETS)] if len(complete) else []


def _against_best(by_trial: pd.DataFrame, method: str, overlap: float) -> dict[str, Any]:
    """Describe one of the columns, and how far it is from the one with the highest mean."""
    values = by_trial[method]
    best = by_trial.mean().idxmax()
    test = paired_test((values - by_trial[best]).dropna(), overlap)
    return {
        "method": method,
        "mean": values.mean(),
        "std": values.std(),
        "count": values.count(),
        "best": bool(np.isclose(values.mean(), by_trial[best].mean(), rtol=0)),
        "against": best,
        **test._asdict(),
    }
