"""The first level of the meta-learner: the base learners of a view become one calibrated score."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.data.matrices import Array
from manyview.engine.constants import FEW_ROWS, MAX_SCALE, MAX_STRATUM_WEIGHT, STACKER_PENALTY
from manyview.engine.ensemble import BaseScores, availability
from manyview.engine.optimise import minimise, smoothing
from manyview.engine.rows import ByRow
from manyview.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class ViewScores(ByRow):
    """`BaseScores` with one score for each of the V + J sources.

    Attributes:
        scores: (n, V + J, K), as the outcome defines a score.
        support: (n, V + J, T) each source's first predictor, which fades far from training rows.
    """

    present: Tensor
    scores: Tensor
    support: Tensor
    nearness: Tensor
    cca: Tensor


@dataclass(frozen=True, eq=False)
class ViewStacker:
    """score = link(Σ_l weight_l · predictor_l, intercept), for each source (Breiman, 1996).

    Attributes:
        weights: (V + J, L), never negative, and near 0 for a useless view.
        intercept: (V + J, K).
    """

    outcome: Outcome
    weights: Tensor
    intercept: Tensor

    @classmethod
    def fit(cls, held_out: Tensor, presence: Tensor, y: Tensor, outcome: Outcome) -> Self:
        """Minimise each source's log loss on the held-out rows that have it.

        `held_out` is as `BaseScores.predictors`, and `presence` as `source_presence` gives it.
        The rows are weighted to the strata's overall shares. So a score tells what the view's
        values say, and not what having it says, which new data need not share.
        """
        n_rows, n_sources, n_learners, n_targets = held_out.shape
        predictors = held_out.permute(1, 2, 0, 3).flatten(2).contiguous()
        padding = torch.where(predictors.any(2), 0, -1e3)
        has = presence.T
        row_weights, counts = has * _stratum_weights(has, outcome.strata(y)), has.sum(1, True)

        def weigh(mixture: Tensor, scale: Tensor) -> Tensor:
            return (mixture + padding).softmax(1) * scale.clamp_max(math.log(MAX_SCALE)).exp()

        def loss(**free: Tensor) -> Tensor:
            mixed = weigh(free["mixture"], free["scale"])[:, None] @ predictors
            scores = outcome.link(mixed.view(-1, n_rows, n_targets), free["intercept"][:, None])
            misfit = row_weights * outcome.log_loss(scores, y, smoothing(n_rows))
            penalty = sum(STACKER_PENALTY[name] * x.square().sum() for name, x in free.items())
            return (misfit.sum() + penalty) / n_rows

        sizes = {"mixture": n_learners, "scale": 1, "intercept": outcome.n_scores}
        best = minimise(loss, **{name: torch.zeros(n_sources, k) for name, k in sizes.items()})
        trust = counts**2 / (counts**2 + FEW_ROWS**2)
        return cls(
            outcome, trust * weigh(best["mixture"], best["scale"]), trust * best["intercept"]
        )

    def __call__(self, base: BaseScores) -> ViewScores:
        scores, support = self.scores(base.predictors), base.predictors[:, :, 0].clone()
        return ViewScores(base.present, scores, support, base.nearness, base.cca)

    def scores(self, predictors: Tensor) -> Tensor:
        return self.outcome.link(self.mixed(predictors), self.intercept)

    def mixed(self, predictors: Tensor) -> Tensor:
        return torch.einsum("nvlt,vl->nvt", predictors, self.weights.to(predictors))


def _stratum_weights(has: Tensor, strata: Array) -> Tensor:
    """(S, n) a stratum's share among all rows, over its share among those that have a source."""
    members = F.one_hot(torch.tensor(strata)).float()
    shares = has @ members / has.sum(1, True).clamp_min(1)
    return (members.mean(0) / shares.clamp_min(1e-9)).clamp_max(MAX_STRATUM_WEIGHT) @ members.T


def source_presence(present: Tensor, subsets: Tensor) -> Tensor:
    """(n, V + J) 1 where a row has a view, or all the views of a subset."""
    presence = present.float()
    return torch.cat([presence, availability(presence, subsets)], dim=1)
