"""The held-out rows on which promises are calibrated, for the views that a new row has."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from torch import Tensor

from manyview.data.views import Array
from manyview.parts import part
from manyview.stacking.stacker import ViewScores

MAX_ROWS = 10_000  # place a coverage to a third of a point
ENOUGH_ROWS = 60  # the fewest that can certify an error of 5%
RISK = 0.05  # that a threshold is certified although its error is too high


@part("calibration")
class CalibrationSet:
    """Out-of-fold scores and outcomes of one row for each subject, so that they are independent.

    Attributes:
        enough: with fewer rows that have all of a pattern's views, rows with some of them count.
        risk: the level of the test that certifies a threshold.
    """

    scores: ViewScores
    y: Tensor
    enough: int
    risk: float

    @classmethod
    def fit(cls, scores: ViewScores, y: Tensor, subjects: Array, rng: np.random.Generator) -> Self:
        order = rng.permutation(len(subjects))
        rows = order[np.sort(np.unique(subjects[order], return_index=True)[1])][:MAX_ROWS]
        return cls(scores[rows], y[rows], ENOUGH_ROWS, RISK)

    def by_pattern(self, usable: Array) -> Iterator[tuple[Array, ViewScores, Tensor, Tensor]]:
        """For each distinct row of (n, V) `usable` but the empty one: which rows those are, and
        the scores, presence and outcomes of held-out rows that are given only the same views."""
        patterns, which = np.unique(usable, axis=0, return_inverse=True)
        for p in np.flatnonzero(patterns.any(axis=1)):
            shared = self.scores.present & torch.tensor(patterns[p])
            rows = shared.sum(1) == patterns[p].sum()
            rows = rows if rows.sum() >= self.enough else shared.any(1)
            yield which.ravel() == p, self.scores[rows], shared[rows].float(), self.y[rows]
