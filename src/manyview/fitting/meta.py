"""The meta-learner: from the base learners' scores to one score for each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.data.subjects import sample_rows
from manyview.engine.constants import (
    FIRST_OF_STRATUM,
    GAPPY_SHARE,
    HIDDEN_SHARE,
    MAX_META_ROWS,
    N_GAPPY,
    SWAP_PRIOR,
)
from manyview.engine.fusion import Cases, Fusion
from manyview.engine.stacker import ViewScores, ViewStacker, source_presence
from manyview.fitting.crossfit import OutOfFoldScores


@dataclass(frozen=True, eq=False)
class MetaLearner:
    """Stacks the learners within each view, and then fuses the views that a row has."""

    stacker: ViewStacker
    fusion: Fusion

    @classmethod
    def fit(cls, scores: OutOfFoldScores, rng: np.random.Generator) -> Self:
        outcome, subsets = scores.config.outcome, scores.config.subsets
        rows = sample_rows(outcome.strata(scores.y), MAX_META_ROWS, FIRST_OF_STRATUM, rng)
        held_out, y = scores.held_out[rows], scores.y[rows]
        presence = source_presence(held_out.present, subsets)
        stacker = ViewStacker.fit(held_out.predictors, presence, y, outcome)
        cases = _cases(stacker(held_out), y, stacker(scores.swapped), scores, rng)
        return cls(stacker, Fusion.fit(cases, len(rows), outcome, subsets, scores.same_source))


def _cases(
    clean: ViewScores,
    y: Tensor,
    swapped: ViewScores,
    scores: OutOfFoldScores,
    rng: np.random.Generator,
) -> Cases:
    """The clean rows; the same with views hidden at random; and the rows with a swapped view."""
    gappy = np.resize(rng.permutation(len(y)), N_GAPPY)
    views = ViewScores.join([clean, clean[gappy], swapped])
    sizes = torch.tensor([len(y), N_GAPPY, len(swapped)])
    shares = torch.tensor([1 - GAPPY_SHARE - SWAP_PRIOR, GAPPY_SHARE, SWAP_PRIOR])
    hidden = torch.tensor([*HIDDEN_SHARE.values()]).repeat_interleave(sizes)[:, None]
    presence = (views.present & (torch.tensor(rng.random(views.present.shape)) >= hidden)).float()
    # A swap cannot be seen in a view that is hidden, or that has no other beside it.
    truth = F.pad(1 + scores.swapped_views, (len(y) + N_GAPPY, 0))
    checked = presence * (presence @ (~scores.same_source).float())
    visible = F.pad(checked, (1, 0)).gather(1, truth[:, None])[:, 0] > 0
    outcomes = torch.cat([y, y[gappy], scores.swapped_y])
    weights = (shares / sizes).repeat_interleave(sizes)
    return Cases(views, presence, outcomes, truth * visible, weights)
