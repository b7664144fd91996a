"""The second level of the meta-learner: a mixture over which view, if any, is another sample's."""

from dataclasses import dataclass

import numpy as np

from manyview.arrays import Values, cast, interpolate, library_of, log_softmax
from manyview.engine.stacker import ViewScores, availability
from manyview.outcomes.base import Outcome

TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Hypothesis 0: every view is the sample's own. Hypothesis 1 + v: view v is swapped.

    Attributes:
        log_weight: (n, 1 + V) the log probability of each.
        scores: (n, 1 + V, K) the pooled score under each.
        mixture: (n, K) the one score that stands for them all.
        swapped: (n, V) the probability that each view is another sample's.
    """

    log_weight: Values
    scores: Values
    mixture: Values
    swapped: Values

    @property
    def conflict(self) -> Values:
        """(n,) the probability that any view is swapped."""
        return library_of(self.log_weight).exp(self.log_weight[:, 1:]).sum(1).clip(max=1)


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
    subsets: Values
    prior: float
    overlap: Values
    view: Values
    kept: Values
    joint: Values
    offset: Values
    agreement: Values
    cca: Values
    pair: Values
    cca_overlap: Values
    same_source: Values

    def __call__(self, views: ViewScores, presence: Values) -> Hypotheses:
        xp, log_partition = library_of(presence), self.outcome.log_partition
        view_scores = views.weighted(presence)
        pooled = self._pooled(views, view_scores, presence)

        others, suspects = pooled[:, 1:], self.by_source(view_scores, presence)
        agreement = log_partition(others + suspects) - log_partition(others)
        agreement = agreement - log_partition(suspects)
        log_odds = self.swap_odds(agreement, self.correlation(views, presence), presence)
        log_weight = log_softmax(xp.concatenate([xp.zeros_like(log_odds[:, :1]), log_odds], 1), 1)
        swapped = xp.exp(log_weight[:, 1:]) @ cast(self.same_source, view_scores)
        mixture = self.outcome.mixture(log_weight, pooled)
        return Hypotheses(log_weight, pooled, mixture, swapped.clip(max=1))

    def by_source(self, scores: Values, presence: Values) -> Values:
        """Return (n, V, K) the mean of the scores of the views that come from one column."""
        same = cast(self.same_source, scores)
        return same @ scores / (presence @ same).clip(min=1)[..., None]

    def swap_odds(self, agreement: Values, correlation: Values, presence: Values) -> Values:
        """Return (n, V) log odds that a view is swapped. One with no other beside it never is."""
        xp = library_of(presence)
        n_views = presence.sum(1)[:, None]
        n_of_source = presence @ cast(self.same_source, presence)
        checkable = presence * (n_views - n_of_source).clip(0, 1)
        log_prior = xp.log(self.prior * checkable / n_views.clip(min=1) + TINY) + self.offset
        return log_prior - xp.exp(self.agreement) * agreement - correlation

    def correlation(self, views: ViewScores, presence: Values) -> Values:
        """Return (n, V) the evidence C, apart from the outcome, that a view is the sample's own."""
        weights = library_of(presence).exp(self.cca + self.pair + self.pair.T) * presence[:, None]
        apart = 1 - cast(self.same_source, presence)
        n_others = (presence @ apart).clip(min=1)
        return presence * (apart * weights * views.cca).sum(2) * n_others**-self.cca_overlap

    def _pooled(self, views: ViewScores, view_scores: Values, presence: Values) -> Values:
        """Return (n, 1 + V, K) the score S under each hypothesis."""
        xp, n_views = library_of(presence), presence.shape[1]
        none_swapped = cast(np.zeros((1, n_views)), view_scores)
        left = 1 - xp.concatenate([none_swapped, cast(self.same_source, view_scores)])  # (1 + V, V)
        n_left = (presence @ left.T).clip(min=1)[..., None]
        pooled = (left * xp.exp((1 - 1 / n_left) * self.view) * n_left**-self.overlap) @ view_scores
        gates = availability(presence[:, None] * left, self.subsets)
        for j, (kept, joint) in enumerate(zip(self.kept, self.joint, strict=True)):
            refined = kept * pooled + joint * views.scores[:, None, n_views + j]
            pooled = interpolate(pooled, refined, gates[..., j, None])
        return pooled
