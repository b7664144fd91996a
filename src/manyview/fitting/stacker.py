"""Fitting the weights of each view's base learners."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.arrays import with_arrays
from manyview.data.matrices import Array
from manyview.engine.constants import FEW_ROWS, MAX_SCALE, MAX_STRATUM_WEIGHT, STACKER_PENALTY
from manyview.engine.stacker import ViewStacker, availability
from manyview.fitting.optimise import minimise, smoothing
from manyview.outcomes.base import Outcome

PADDING = -1e3  # the log weight of a place where a source has no learner


def fit_stacker(held_out: Tensor, presence: Tensor, y: Tensor, outcome: Outcome) -> ViewStacker:
    """Minimise each source's log loss on the held-out rows that have it.

    `held_out` is as `BaseScores.predictors`, and `presence` as `source_presence` gives it.
    The rows are weighted to the strata's overall shares. So a score tells what the view's
    values say, and not what having it says, which new data need not share.
    """
    n_rows, n_sources, n_learners, n_targets = held_out.shape
    predictors = held_out.permute(1, 2, 0, 3).flatten(2).contiguous()
    padding = torch.where(predictors.any(2), 0, PADDING)
    has_source = presence.T
    row_weights = has_source * _stratum_weights(has_source, outcome.strata(y))

    def learner_weights(mixture: Tensor, scale: Tensor) -> Tensor:
        return (mixture + padding).softmax(1) * scale.clamp_max(math.log(MAX_SCALE)).exp()

    def loss(**free: Tensor) -> Tensor:
        mixed = learner_weights(free["mixture"], free["scale"])[:, None] @ predictors
        scores = outcome.link(mixed.view(-1, n_rows, n_targets), free["intercept"][:, None])
        misfit = row_weights * outcome.log_loss(scores, y, smoothing(n_rows))
        penalty = sum(STACKER_PENALTY[name] * x.square().sum() for name, x in free.items())
        return (misfit.sum() + penalty) / n_rows

    sizes = {"mixture": n_learners, "scale": 1, "intercept": outcome.n_scores}
    best = minimise(loss, **{name: torch.zeros(n_sources, size) for name, size in sizes.items()})
    counts = has_source.sum(1, True)
    trust = counts**2 / (counts**2 + FEW_ROWS**2)
    weights = trust * learner_weights(best["mixture"], best["scale"])
    return with_arrays(ViewStacker(outcome, weights, trust * best["intercept"]))


def source_presence(present: Tensor, subsets: Tensor) -> Tensor:
    """Return (n, V + J) 1 where a row has a view, or all the views of a subset."""
    presence = present.float()
    return torch.cat([presence, availability(presence, subsets)], dim=1)


def _stratum_weights(has_source: Tensor, strata: Array) -> Tensor:
    """Return (S, n) a stratum's share among all rows, over its share among a source's rows."""
    members = F.one_hot(torch.tensor(strata)).float()
    shares = has_source @ members / has_source.sum(1, True).clamp_min(1)
    return (members.mean(0) / shares.clamp_min(1e-9)).clamp_max(MAX_STRATUM_WEIGHT) @ members.T
