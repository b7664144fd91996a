"""Training rows whose label, or one of whose views, probably belongs to another sample."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from manyview.data.matrices import Array, row_chunks
from manyview.data.views import MultiViewData
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.fusion import Fusion
from manyview.engine.stacker import ViewScores
from manyview.fitting.crossfit import OutOfFoldScores
from manyview.fitting.meta import MetaLearner
from manyview.fitting.mismatch import Mismatch
from manyview.messages import progress

WRONG_LABEL, WRONG_VIEW = 0.02, 0.03  # prior chances, for a row of curated training data
FLAGGED = 0.5  # more likely mixed up than not
STANDS_OUT = 2 / 3  # the share of the doubt that one culprit needs, to be named


@dataclass(frozen=True, eq=False)
class Audit:
    """The hypotheses of `Fusion` once more, with the label as a further view that may be swapped.

    The evidence that a view or a set of views belongs with the label y is log p(y | s) / p₀(y).

    Attributes:
        y, predicted: each training row's outcome, and what its out-of-fold score says of it.
        doubts: (n, 1 + V) the probability that the label is another sample's, and each view.
        mismatch: (n,) the log odds, apart from the label, against the view that fits least.
    """

    samples: Array
    y: Tensor
    predicted: Array
    doubts: Array
    mismatch: Array

    @classmethod
    def fit(
        cls,
        data: MultiViewData,
        y: Tensor,
        subjects: Array,
        scores: OutOfFoldScores,
        meta_learner: MetaLearner,
        final: ViewEnsemble,
        answer: Callable[[Tensor], Array],
        verbose: bool,
    ) -> Self:
        """Rows that cross-fitting has not scored are scored here, a chunk at a time."""
        like, fusion = torch.zeros((), device=scores.config.device), meta_learner.fusion
        predicted, worst = np.empty(len(y)), np.empty(len(y), np.float32)
        doubts = np.empty((len(y), 1 + len(data.views)), np.float32)

        def record(rows: Array, views: ViewScores, misfit: Array) -> None:
            fused, doubts[rows] = _weigh(views, y[rows], torch.tensor(misfit).float(), fusion)
            predicted[rows] = answer(fused)
            worst[rows] = np.where(views.present, misfit, -np.inf).max(axis=1)

        held, views = data.take(scores.rows), meta_learner.stacker(scores.held_out)
        mismatch, misfit = Mismatch.fit(
            final.components(held, like), held.present, subjects[scores.rows], data.same_source
        )
        for chunk in row_chunks(len(held), views.scores[0].numel()):
            record(scores.rows[chunk], views[chunk], misfit[chunk])
        unscored = list(scores.unscored(sum(view.width for view in data.views)))
        for rows, ensemble in progress(unscored, "Auditing", verbose):
            some = data.take(rows)
            misfit = mismatch(final.components(some, like), some.present)
            record(rows, meta_learner.stacker(ensemble(some, like)), misfit)
        return cls(data.samples.to_numpy(), y, predicted, doubts, worst)

    @property
    def doubt(self) -> Array:
        """(n,) the probability that the label or any view is another sample's."""
        return self.doubts.sum(axis=1, dtype=float).clip(max=1)

    @property
    def ranking(self) -> Array:
        """The rows' positions, the most doubtful first."""
        return np.lexsort([-self.mismatch, -self.doubt])

    @property
    def flagged(self) -> Array:
        """The samples that are more likely mixed up than not, the most doubtful first."""
        return self.samples[self.ranking[: np.sum(self.doubt > FLAGGED)]]

    def to_frame(
        self, rows: Array, outcomes: Mapping[str, Array], views: list[str], order: list[int]
    ) -> pd.DataFrame:
        """Some of the rows, given their `outcomes`. `order` finds `views` among this audit's."""
        doubts = self.doubts[rows][:, [0, *(1 + v for v in order)]]
        doubt, names = self.doubt[rows], np.array(["label", *views], dtype=object)
        flagged = doubt > FLAGGED
        named = flagged & (doubts.max(axis=1) > STANDS_OUT * doubt)
        columns = {
            "sample": self.samples[rows],
            **outcomes,
            "flagged": flagged,
            "doubt": doubt,
            "suspect": np.where(named, names[doubts.argmax(axis=1)], ""),
            "mismatch": self.mismatch[rows],
        }
        each = pd.DataFrame(doubts, columns=[f"doubt:{name}" for name in names])
        return pd.concat([pd.DataFrame(columns), each], axis=1)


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
