"""Training rows whose label, or one of whose views, probably belongs to another sample."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from manyview.data.views import Array, row_chunks
from manyview.parts import part
from manyview.stacking.fusion import Fusion
from manyview.stacking.stacker import ViewScores

WRONG_LABEL, WRONG_VIEW = 0.02, 0.03  # prior chances, for a row of curated training data
STANDS_OUT = 2 / 3  # the share of the doubt that one culprit needs, to be named


@part("audit")
class Audit:
    """The hypotheses of `Fusion` once more, with the label as a further view that may be swapped.

    The evidence that a view or a set of views belongs with the label y is log p(y | s) / p₀(y).

    Attributes:
        y, scores: each training row's outcome, and its fused out-of-fold score.
        doubts: (n, 1 + V) the probability that the label is another sample's, and each view.
        mismatch: (n,) the log odds, apart from the label, against the view that fits least.
    """

    samples: Array
    y: Tensor
    scores: Tensor
    doubts: Array
    mismatch: Array

    @classmethod
    def fit(
        cls, held_out: ViewScores, y: Tensor, fusion: Fusion, mismatch: Array, samples: pd.Index
    ) -> Self:
        """`mismatch` is (n, V), as the function of that name gives it."""
        results = [
            _weigh(held_out[rows], y[rows], torch.tensor(mismatch[rows]).float(), fusion)
            for rows in row_chunks(len(y), held_out.scores[0].numel())
        ]
        scores, doubts = map(torch.cat, zip(*results, strict=True))
        worst = np.where(held_out.present, mismatch, -np.inf).max(axis=1)
        return cls(samples.to_numpy(), y, scores, doubts.numpy(), worst)

    def to_frame(
        self, outcomes: Mapping[str, Array], views: list[str], order: list[int]
    ) -> pd.DataFrame:
        """The most doubtful rows first. `order` finds `views` among this audit's."""
        doubts = self.doubts[:, [0, *(1 + v for v in order)]].astype(float)
        doubt, names = doubts.sum(axis=1).clip(max=1), np.array(["label", *views], dtype=object)
        flagged = doubt > 0.5
        named = flagged & (doubts.max(axis=1) > STANDS_OUT * doubt)
        columns = {
            "sample": self.samples,
            **outcomes,
            "flagged": flagged,
            "doubt": doubt,
            "suspect": np.where(named, names[doubts.argmax(axis=1)], ""),
            "mismatch": self.mismatch.astype(float),
        }
        each = pd.DataFrame(doubts, columns=[f"doubt:{name}" for name in names])
        table = pd.concat([pd.DataFrame(columns), each], axis=1)
        return table.sort_values(["doubt", "mismatch"], ascending=False, ignore_index=True)


def _weigh(views: ViewScores, y: Tensor, mismatch: Tensor, fusion: Fusion) -> tuple[Tensor, Tensor]:
    presence, log_loss = views.present.float(), fusion.outcome.log_loss
    found = fusion(views, presence)
    own = presence[..., None] * views.scores[:, : presence.shape[1]]
    by_chance = log_loss(0 * found.mixture, y)
    # Canonical correlation and mismatch measure one thing in two ways, so each counts for half.
    correlation = (fusion.correlation(views, presence) - mismatch) / 2
    swapped = fusion.swap_odds(
        (by_chance - log_loss(fusion.by_source(own, presence).transpose(0, 1), y)).T,
        correlation,
        presence,
    )
    label = math.log(WRONG_LABEL) - (by_chance - log_loss(found.scores[:, 0], y))
    odds = torch.column_stack([0 * label, label, swapped + math.log(WRONG_VIEW / fusion.prior)])
    # The doubt of a column goes to the first of its views.
    first = fusion.sources(presence).argmax(0)
    doubts = odds.softmax(1)
    return found.mixture, torch.column_stack(
        [doubts[:, 1], (0 * presence).index_add(1, first, doubts[:, 2:])]
    )
