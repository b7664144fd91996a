"""Fitting the meta-learner, which is the stacker and the fusion, to out-of-fold scores."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.arrays import with_arrays, with_tensors
from manyview.data.subjects import sample_rows
from manyview.engine.constants import (
    FIRST_OF_STRATUM,
    FUSION_PENALTY,
    FUSION_START,
    GAPPY_SHARE,
    HIDDEN_SHARE,
    MAX_META_ROWS,
    N_GAPPY,
    SWAP_PRIOR,
)
from manyview.engine.fusion import Fusion
from manyview.engine.stacker import ViewScores, ViewStacker
from manyview.fitting.crossfit import OutOfFoldScores
from manyview.fitting.optimise import minimise, smoothing
from manyview.fitting.stacker import fit_stacker, source_presence


@dataclass(frozen=True)
class Cases:
    """Held-out rows whose truth is known, as tensors.

    Attributes:
        presence: (n, V).
        hypothesis: (n,) 0 if every view is the row's own, or 1 + v if view v is not.
        weights: (n,) in the loss. They add up to 1.
    """

    scores: ViewScores
    presence: Tensor
    y: Tensor
    hypothesis: Tensor
    weights: Tensor


def fit_meta_learner(
    scores: OutOfFoldScores, rng: np.random.Generator
) -> tuple[ViewStacker, Fusion]:
    outcome, subsets = scores.config.outcome, scores.config.subsets
    rows = sample_rows(outcome.strata(scores.y), MAX_META_ROWS, FIRST_OF_STRATUM, rng)
    held_out, y = with_tensors(scores.held_out[rows]), torch.tensor(scores.y[rows])
    presence = source_presence(held_out.present, subsets)
    stacker = fit_stacker(held_out.predictors, presence, y, outcome)
    cases = _cases(stacker(held_out), y, stacker(with_tensors(scores.swapped)), scores, rng)
    return stacker, _fit_fusion(cases, len(rows), scores)


def _fit_fusion(cases: Cases, n_rows: int, scores: OutOfFoldScores) -> Fusion:
    """Minimise the log loss of the outcome and of the hypothesis, on `n_rows` distinct rows."""
    outcome, subsets = scores.config.outcome, scores.config.subsets
    n_subsets, n_views = subsets.shape
    start = {name: torch.tensor(value) for name, value in FUSION_START.items()}
    kept = start["kept"].repeat(n_subsets) ** (1 / max(n_subsets, 1))
    start |= {"kept": kept, "joint": 1 - kept}
    start |= {"view": torch.zeros(n_views), "pair": torch.zeros(n_views, n_views)}
    same_source = torch.tensor(scores.same_source)
    fusion = partial(Fusion, outcome, subsets, SWAP_PRIOR, same_source=same_source)

    def loss(**free: Tensor) -> Tensor:
        hypotheses = fusion(**free)(cases.scores, cases.presence)
        misfit = outcome.log_loss(hypotheses.mixture, cases.y, smoothing(n_rows))
        misfit = misfit + F.nll_loss(hypotheses.log_weight, cases.hypothesis, reduction="none")
        penalty = sum((free[name] - start[name]).square().sum() for name in start)
        return cases.weights @ misfit + FUSION_PENALTY * penalty / n_rows

    return with_arrays(fusion(**minimise(loss, **start)))


def _cases(
    clean: ViewScores,
    y: Tensor,
    swapped: ViewScores,
    scores: OutOfFoldScores,
    rng: np.random.Generator,
) -> Cases:
    """Join the clean rows, the same with views hidden at random, and those with a swapped view."""
    gappy = np.resize(rng.permutation(len(y)), N_GAPPY)
    views = ViewScores.join([clean, clean[gappy], swapped])
    sizes = torch.tensor([len(y), N_GAPPY, len(swapped)])
    shares = torch.tensor([1 - GAPPY_SHARE - SWAP_PRIOR, GAPPY_SHARE, SWAP_PRIOR])
    hidden_share = torch.tensor([*HIDDEN_SHARE.values()]).repeat_interleave(sizes)[:, None]
    is_shown = torch.tensor(rng.random(views.present.shape)) >= hidden_share
    presence = (views.present & is_shown).float()
    # A swap cannot be seen in a view that is hidden, or that has no other beside it.
    truth = F.pad(1 + torch.tensor(scores.swapped_views), (len(y) + N_GAPPY, 0))
    n_witnesses = presence * (presence @ torch.tensor(~scores.same_source).float())
    is_visible = F.pad(n_witnesses, (1, 0)).gather(1, truth[:, None])[:, 0] > 0
    outcomes = torch.cat([y, y[gappy], torch.tensor(scores.swapped_y)])
    weights = (shares / sizes).repeat_interleave(sizes)
    return Cases(views, presence, outcomes, truth * is_visible, weights)
