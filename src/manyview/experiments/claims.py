"""Whether a paper's claims hold, by paired intervals over the trials."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from manyview.experiments.artifacts import Artifacts
from manyview.experiments.summary import LEVEL, paired_test
from manyview.report.page import Section

HELD = "held"
FAILED = "did not hold"
OPEN = "inconclusive"
VERDICTS = (HELD, FAILED, OPEN)
COLUMNS = ["claim", "case", "against", "difference", "low", "high", "verdict"]


@dataclass(frozen=True)
class Claim:
    """A claim that `leader` scores above each of `others`.

    Attributes:
        scores: a row for each trial, and a column for the leader and for each of the others.
    """

    text: str
    case: str
    scores: pd.DataFrame
    leader: object
    others: Sequence[object]


class Lead(NamedTuple):
    """How far a claim's leader is above one of the others, with its confidence interval."""

    against: object
    difference: float
    low: float
    high: float


def weigh(claims: Iterable[Claim], overlap: float = 0.0) -> pd.DataFrame:
    """Judge each claim that the scores bear on: a row each, with the comparison that decides.

    A claim holds if every interval lies above 0, and fails if one lies below.
    """
    rows = []
    for claim in claims:
        if leads := _leads(claim, overlap):
            verdict, deciding = _verdict(leads)
            smallest = min(deciding, key=lambda lead: lead.difference)
            rows.append((claim.text, claim.case, *smallest, verdict))
    texts = [row[0] for row in rows]
    rows.sort(key=lambda row: texts.index(row[0]))  # the cases of one claim stand together
    return pd.DataFrame(rows, columns=COLUMNS)


def _leads(claim: Claim, overlap: float) -> list[Lead]:
    """Compare the leader with each of the others that was run."""
    scores = claim.scores
    if claim.leader not in scores:
        return []
    leads = []
    for other in claim.others:
        if other in scores:
            differences = (scores[claim.leader] - scores[other]).dropna()
            test = paired_test(differences, overlap)
            leads.append(Lead(other, test.difference, test.low, test.high))
    return leads


def _verdict(leads: Sequence[Lead]) -> tuple[str, Sequence[Lead]]:
    """Return the verdict, and the leads that decide it."""
    if losses := [lead for lead in leads if lead.high < 0]:
        return FAILED, losses
    if ties := [lead for lead in leads if lead.low <= 0]:
        return OPEN, ties
    return HELD, leads


def findings(judged: pd.DataFrame) -> list[str]:
    """Say for each claim in how many cases it held."""

    def tally(verdicts: pd.Series) -> str:
        counts = verdicts.value_counts()
        return ", ".join(f"{name} in {counts[name]}" for name in VERDICTS if name in counts)

    by_claim = judged.groupby("claim", sort=False)["verdict"]
    return [f"“{claim}”: {tally(verdicts)} of {len(verdicts)}." for claim, verdicts in by_claim]


def sections(judged: pd.DataFrame, artifacts: Artifacts) -> Iterator[Section]:
    """Write and yield the table of the claims that `weigh` has judged, if there are any."""
    if judged.empty:
        return
    cells = judged.drop(columns=["low", "high"])
    cells["difference"] = [
        _with_interval(row.difference, row.low, row.high) for row in judged.itertuples()
    ]
    yield Section(
        "The paper's claims",
        f"Differences in points, paired by trial, with {LEVEL:.0%} intervals. A claim held if the "
        "interval lies above 0 against every other, and did not hold if it lies below 0 against "
        "one. The comparison that decides is shown. More trials settle more claims.",
        [artifacts.table("claims", cells, judged)],
    )


def _with_interval(difference: float, low: float, high: float) -> str:
    if low > -np.inf:
        return f"{difference:+.1f} ({low:+.1f} to {high:+.1f})"
    return f"{difference:+.1f}"
