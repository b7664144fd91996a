"""Training rows whose label, or one of whose views, probably belongs to another sample."""

import math
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from manyview.classify.trusted.fusion import FOREIGN
from manyview.classify.trusted.judge import Judge
from manyview.classify.trusted.jury import Testimony
from manyview.classify.trusted.rehearsal import Rehearsal
from manyview.parts import part
from manyview.views.data import Array, row_chunks

WRONG_LABEL, WRONG_VIEW = 0.02, 0.03  # prior chances, for a row of curated training data
STANDS_OUT = 2 / 3  # the share of the doubt that one culprit needs, to be named


@part
class Audit:
    """Attributes:
    doubts: (n, 1 + V) the probability that the label is another sample's, and that each view is.
    mismatch: (n,) the log odds, apart from the class, against the view that fits the others least.
    """

    samples: Array
    labels: Array
    predicted: Array
    doubts: Array
    mismatch: Array

    @classmethod
    def fit(cls, rehearsal: Rehearsal, judge: Judge, mismatch: Array, samples: pd.Index) -> Self:
        """`mismatch` is (n, V), as the function of that name gives it."""
        held_out, labels = rehearsal.held_out, rehearsal.labels
        results = [
            _weigh(held_out[rows], labels[rows], torch.tensor(mismatch[rows]).float(), judge)
            for rows in row_chunks(len(labels), held_out.scores[0].numel())
        ]
        predicted, doubts = (torch.cat(each).numpy() for each in zip(*results, strict=True))
        worst = np.where(held_out.present, mismatch, -np.inf).max(axis=1)
        return cls(samples.to_numpy(), labels.numpy(), predicted, doubts, worst)

    def to_frame(self, classes: Array, views: list[str], order: list[int]) -> pd.DataFrame:
        """The most doubtful rows first. `order` finds `views` among this audit's."""
        doubts = self.doubts[:, [0, *(1 + v for v in order)]].astype(float)
        doubt, names = doubts.sum(axis=1).clip(max=1), np.array(["label", *views], dtype=object)
        flagged = doubt > 0.5
        named = flagged & (doubts.max(axis=1) > STANDS_OUT * doubt)
        columns = {
            "sample": self.samples,
            "label": classes[self.labels],
            "prediction": classes[self.predicted],
            "flagged": flagged,
            "doubt": doubt,
            "suspect": np.where(named, names[doubts.argmax(axis=1)], ""),
            "mismatch": self.mismatch.astype(float),
        }
        each = pd.DataFrame(doubts, columns=[f"doubt:{name}" for name in names])
        table = pd.concat([pd.DataFrame(columns), each], axis=1)
        return table.sort_values(["doubt", "mismatch"], ascending=False, ignore_index=True)


def _weigh(
    held_out: Testimony, labels: Tensor, mismatch: Tensor, judge: Judge
) -> tuple[Tensor, Tensor]:
    """Fusion's hypotheses once more, with the label as one more witness that may be foreign."""
    voices, presence = judge.blend(held_out), held_out.present.float()
    rows, prior = torch.arange(len(labels)), judge.log_base_rate[labels]
    found = judge.fusion(voices, presence, judge.log_base_rate)
    own = (presence[..., None] * voices.odds + judge.log_base_rate).log_softmax(-1)
    # Kinship and mismatch measure one thing in two ways, so each counts for half.
    kinship = (judge.fusion.kinship(voices, presence) - mismatch) / 2
    views = judge.fusion.foreign_odds(own[rows, :, labels] - prior[:, None], kinship, presence)
    label = math.log(WRONG_LABEL) - (found.log_p[rows, 0, labels] - prior)
    odds = torch.column_stack([0 * label, label, views + math.log(WRONG_VIEW / FOREIGN)])
    return found.mixture().argmax(1), odds.softmax(1)[:, 1:]
