"""Whether clusters differ in the time to an event."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.validate import as_word
from manyview.data.views import Array
from manyview.evaluation.associations import holm
from manyview.messages import InputError, listing

HAPPENED = dict.fromkeys(["1", "true", "t", "yes", "y", "dead", "deceased"], True)
HAPPENED |= dict.fromkeys(["0", "false", "f", "no", "n", "alive", "living", "censored"], False)


def read_events(metadata: pd.DataFrame | None, time: str, event: str) -> pd.DataFrame:
    """Checked columns `time` and `happened`, NaN where unknown."""
    if metadata is None:
        raise InputError("--survival takes its columns from --metadata FILE. Give that file.")
    if lacking := [name for name in (time, event) if name not in metadata]:
        raise InputError(
            f"--survival: the metadata has no column {listing(lacking)}. It has "
            f"{listing(metadata.columns, 12)}."
        )
    times = pd.to_numeric(metadata[time], errors="coerce").astype(float)
    if len(odd := metadata[time][~times.between(0, np.inf, "left")].dropna()):
        raise InputError(
            f"--survival: the column {time!r} holds {as_word(odd.iloc[0])!r}, but times must be "
            "numbers, 0 or more. Correct that cell; the time comes first in TIME,EVENT."
        )
    words = metadata[event].astype(object).map(as_word, na_action="ignore")
    happened = words.map(lambda w: HAPPENED.get(w.lower().partition(":")[0]), na_action="ignore")
    if len(odd := words[happened.isna()].dropna()):
        raise InputError(
            f"--survival: the column {event!r} holds {odd.iloc[0]!r}. Write 1 or TRUE where the "
            "event happened, and 0 or FALSE where it did not."
        )
    return pd.DataFrame({"time": times, "happened": happened})


@dataclass(frozen=True)
class Survival:
    """Attributes:
    curves: SciPy's Kaplan-Meier estimate for each cluster.
    table: each cluster's samples, events, median time, and log-rank test against the rest.
    p_value: of the log-rank test that no cluster differs; NaN if there is nothing to compare.
    """

    curves: dict[int, Any]
    censored: dict[int, Array]
    table: pd.DataFrame
    p_value: float

    @classmethod
    def compare(cls, events: pd.DataFrame, clusters: Array) -> Self:
        known = events.notna().all(axis=1).to_numpy() & (clusters >= 0)
        time, happened = events["time"].to_numpy()[known], events["happened"].to_numpy()[known]
        happened, clusters = happened.astype(bool), clusters[known]
        members = {int(k): clusters == k for k in np.unique(clusters)}
        comparable = len(members) > 1 and happened.any()

        def sample(rows: Array) -> Any:
            return stats.CensoredData.right_censored(time[rows], ~happened[rows])

        curves = {k: stats.ecdf(sample(rows)).sf for k, rows in members.items()}
        with np.errstate(invalid="ignore", divide="ignore"):  # no one at risk at any event
            against_rest = [
                stats.logrank(sample(rows), sample(~rows)).pvalue if comparable else np.nan
                for rows in members.values()
            ]
        table = {
            "cluster": list(members),
            "n_samples": [rows.sum() for rows in members.values()],
            "n_events": [happened[rows].sum() for rows in members.values()],
            "median": [
                next(iter(c.quantiles[c.probabilities <= 0.5]), np.nan) for c in curves.values()
            ],
            "p_adjusted": against_rest if len(members) < 3 else holm(np.array(against_rest)),
        }
        return cls(
            curves,
            {k: time[rows & ~happened] for k, rows in members.items()},
            pd.DataFrame(table),
            log_rank(time, happened, list(members.values())) if comparable else np.nan,
        )


def log_rank(time: Array, happened: Array, members: list[Array]) -> float:
    """The p-value for k groups. SciPy's test, which it equals for two, takes no more."""
    moments, deaths = np.unique(time[happened], return_counts=True)
    at_risk = np.array([m.sum() - np.searchsorted(np.sort(time[m]), moments) for m in members])
    total = at_risk.sum(axis=0)
    share, weight = at_risk / total, deaths * (total - deaths) / (total - 1).clip(1)
    excess = np.array([happened[rows].sum() for rows in members]) - share @ deaths
    covariance = np.diag(share @ weight) - (share * weight) @ share.T
    statistic = excess @ np.linalg.pinv(covariance, 1e-10, hermitian=True) @ excess
    return float(stats.chi2.sf(statistic, len(members) - 1))
