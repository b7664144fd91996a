"""Whether a paper's claims hold, by paired intervals over the trials."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from manyview.experiments.artifacts import Artifacts
from manyview.report.page import Section

LEVEL = 0.95
HELD, FAILED, OPEN = "held", "did not hold", "inconclusive"
COLUMNS = ["claim", "case", "against", "difference", "low", "high", "verdict"]


@dataclass(frozen=True)
class Claim:
    """That `leader` is above each of `others` in `scores`, which have a column for each."""

    text: str
    case: str
    scores: pd.DataFrame
    leader: object
    others: Sequence[object]


def paired_interval(differences: pd.Series, overlap: float = 0.0) -> tuple[float, float, float]:
    """The mean and its t interval, which is unbounded for one trial.

    Random splits of one set share rows, so their scores vary less than those of new data would.
    `overlap`, the test rows over the training rows, corrects that (Nadeau and Bengio, 2003).
    """
    n, mean = len(differences), float(differences.mean())
    if n < 2:
        return mean, -np.inf, np.inf
    margin = stats.t.ppf((1 + LEVEL) / 2, n - 1) * differences.std() * (1 / n + overlap) ** 0.5
    return mean, mean - margin, mean + margin


def weigh(claims: Iterable[Claim], overlap: float = 0.0) -> pd.DataFrame:
    """A row for each claim that the scores bear on, with the comparison that decides it.

    A claim holds if every interval lies above 0, and fails if one lies below.
    """
    rows = []
    for claim in claims:
        scores = claim.scores
        found = [
            (other, *paired_interval((scores[claim.leader] - scores[other]).dropna(), overlap))
            for other in claim.others
            if other in scores and claim.leader in scores
        ]
        if found:
            failed, unsure = [f for f in found if f[3] < 0], [f for f in found if f[2] <= 0]
            deciding = min(failed or unsure or found, key=lambda each: each[1])
            verdict = FAILED if failed else OPEN if unsure else HELD
            rows.append((claim.text, claim.case, *deciding, verdict))
    texts = [row[0] for row in rows]
    return pd.DataFrame(sorted(rows, key=lambda row: texts.index(row[0])), columns=COLUMNS)


def findings(judged: pd.DataFrame) -> list[str]:
    def tally(verdicts: pd.Series) -> str:
        counts = verdicts.value_counts()
        return ", ".join(f"{v} in {counts[v]}" for v in (HELD, FAILED, OPEN) if v in counts)

    by_claim = judged.groupby("claim", sort=False)["verdict"]
    return [f"“{claim}”: {tally(each)} of {len(each)}." for claim, each in by_claim]


def sections(judged: pd.DataFrame, artifacts: Artifacts) -> Iterator[Section]:
    if judged.empty:
        return
    cells = judged.drop(columns=["low", "high"])
    cells["difference"] = [
        f"{row.difference:+.1f}" + f" ({row.low:+.1f} to {row.high:+.1f})" * bool(row.low > -np.inf)
        for row in judged.itertuples()
    ]
    yield Section(
        "The paper's claims",
        f"Differences in points, paired by trial, with {LEVEL:.0%} intervals. A claim held if the "
        "interval lies above 0 against every other, and did not hold if it lies below 0 against "
        "one. The comparison that decides is shown. More trials settle more claims.",
        [artifacts.table("claims", cells, judged)],
    )
