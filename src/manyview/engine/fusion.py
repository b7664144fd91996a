"""The second level of the meta-learner: a mixture over which view, if any, is another sample's."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.engine.constants import FUSION_PENALTY, FUSION_START, SWAP_PRIOR
from manyview.engine.ensemble import availability
from manyview.engine.optimise import minimise, smoothing
from manyview.engine.stacker import ViewScores
from manyview.outcomes.base import Outcome

TINY = 1e-30


@dataclass(frozen=True)
class Cases:
    """Held-out rows whose truth is known.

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


@dataclass(frozen=True)
class Hypotheses:
    """Hypothesis 0: every view is the sample's own. Hypothesis 1 + v: view v is swapped."""

    log_weight: Tensor  # (n, 1 + V)
    scores: Tensor  # (n, 1 + V, K) under each
    mixture: Tensor  # (n, K)
    swapped: Tensor  # (n, V) the probability that each view is another sample's

    @property
    def conflict(self) -> Tensor:
        """(n,) the probability that any is."""
        return self.log_weight[:, 1:].exp().sum(1).clamp_max(1)


@dataclass(frozen=True, eq=False)
class Fusion:
    """Pools the views' scores under each hypothesis, and weighs the hypotheses by Bayes' rule.

    Under a hypothesis that leaves m views, of presence π and score s, the pooled score is

        S = m^(-overlap) Σ_v π_v exp((1 - 1/m) view_v) s_v,

    a logarithmic opinion pool (Genest and Zidek, 1986), in which a view that is alone has a weight
    of 1. Then, for each subset j whose views are all left, S becomes kept_j S + joint_j s_j.

    With S₋ᵥ the score without view v, and A the outcome's log partition function, the log odds
    that v is swapped are

        log(prior / m) + offset - e^agreement (A(S₋ᵥ + s_v) - A(S₋ᵥ) - A(s_v)) - C_v.

    The bracket is the log Bayes factor for one shared outcome against two. C_v is the evidence
    from canonical correlation: (m - 1)^(-cca_overlap) Σ_u π_u exp(cca + pair_uv + pair_vu) c_uv.

    Views of the `same_source`, such as a text's words and its embedding, are swapped together.
    So they share that hypothesis and its prior, and are no evidence for each other.
    """

    outcome: Outcome
    subsets: Tensor
    prior: float
    overlap: Tensor
    view: Tensor
    kept: Tensor
    joint: Tensor
    offset: Tensor
    agreement: Tensor
    cca: Tensor
    pair: Tensor
    cca_overlap: Tensor
    same_source: Tensor | None = None

    @classmethod
    def fit(
        cls, cases: Cases, n_rows: int, outcome: Outcome, subsets: Tensor, same_source: Tensor
    ) -> Self:
        """Minimise the log loss of the outcome and of the hypothesis, on `n_rows` distinct rows."""
        n_subsets, n_views = subsets.shape
        start = {name: torch.tensor(value) for name, value in FUSION_START.items()}
        kept = start["kept"].repeat(n_subsets) ** (1 / max(n_subsets, 1))
        start |= {"kept": kept, "joint": 1 - kept}
        start |= {"view": torch.zeros(n_views), "pair": torch.zeros(n_views, n_views)}

        fusion = partial(cls, outcome, subsets, SWAP_PRIOR, same_source=same_source)

        def loss(**free: Tensor) -> Tensor:
            found = fusion(**free)(cases.scores, cases.presence)
            misfit = outcome.log_loss(found.mixture, cases.y, smoothing(n_rows))
            misfit = misfit + F.nll_loss(found.log_weight, cases.hypothesis, reduction="none")
            penalty = sum((free[name] - start[name]).square().sum() for name in start)
            return cases.weights @ misfit + FUSION_PENALTY * penalty / n_rows

        return fusion(**minimise(loss, **start))

    def __call__(self, views: ViewScores, presence: Tensor) -> Hypotheses:
        n_views, log_partition = presence.shape[1], self.outcome.log_partition
        own = presence[..., None] * views.scores[:, :n_views]
        left = 1 - F.pad(self.sources(own), (0, 0, 1, 0))  # (1 + V, V)
        counts = (presence @ left.T).clamp_min(1)[..., None]
        pooled = (left * ((1 - 1 / counts) * self.view).exp() * counts**-self.overlap) @ own
        gates = availability(presence[:, None] * left, self.subsets)
        for j, (kept, joint) in enumerate(zip(self.kept, self.joint, strict=True)):
            refined = kept * pooled + joint * views.scores[:, None, n_views + j]
            pooled = pooled.lerp(refined, gates[..., j, None])

        rest, own = pooled[:, 1:], self.by_source(own, presence)
        agreement = log_partition(rest + own) - log_partition(rest) - log_partition(own)
        odds = self.swap_odds(agreement, self.correlation(views, presence), presence)
        log_weight = F.pad(odds, (1, 0)).log_softmax(1)
        swapped = (log_weight[:, 1:].exp() @ self.sources(own)).clamp_max(1)
        return Hypotheses(log_weight, pooled, self.outcome.mixture(log_weight, pooled), swapped)

    def sources(self, like: Tensor) -> Tensor:
        """(V, V) 1 where two views come from one column."""
        return (torch.eye(len(self.view)) if self.same_source is None else self.same_source).to(
            like
        )

    def by_source(self, scores: Tensor, presence: Tensor) -> Tensor:
        """(n, V, K) the mean of the scores of the views that come from each view's column."""
        same = self.sources(scores)
        return same @ scores / (presence @ same).clamp_min(1)[..., None]

    def swap_odds(self, agreement: Tensor, correlation: Tensor, presence: Tensor) -> Tensor:
        """(n, V) log odds that a view is swapped. One with no other beside it never is."""
        count, own = presence.sum(1, keepdim=True), presence @ self.sources(presence)
        checkable = presence * (count - own).clamp(0, 1)
        prior = (self.prior * checkable / count.clamp_min(1) + TINY).log() + self.offset
        return prior - self.agreement.exp() * agreement - correlation

    def correlation(self, views: ViewScores, presence: Tensor) -> Tensor:
        """(n, V) the evidence C, apart from the outcome, that a view belongs with the others."""
        weights = (self.cca + self.pair + self.pair.T).exp() * presence[:, None]
        apart = 1 - self.sources(presence)
        others = (presence @ apart).clamp_min(1)
        return presence * (apart * weights * views.cca).sum(2) * others**-self.cca_overlap
