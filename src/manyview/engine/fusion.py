"""The second level of the meta-learner: a mixture over which view, if any, is another sample's."""

from dataclasses import dataclass
from typing import Protocol

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, cast, column, interpolate, log_softmax, part
from manyview.data.matrices import Array
from manyview.engine.stacker import ViewScores, availability
from manyview.outcomes.base import Outcome

TINY = 1e-30  # keeps a logarithm finite, also in float32
SHARPNESS = 2.0  # a nat short of the least evidence, a hypothesis keeps an eighth of its say


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Hypothesis 0: every view is the sample's own. Hypothesis 1 + v: view v is swapped.

    Attributes:
        log_weight: (n, 1 + V) the log probability of each.
        log_say: (n, 1 + V) the log of its weight in the answer.
        scores: (n, 1 + V, K) the pooled score under each.
        mixture: (n, K) the one score that stands for them all.
        swapped: (n, V) the probability that each view is another sample's.
    """

    log_weight: Array
    log_say: Array
    scores: Array
    mixture: Array
    swapped: Array

    @property
    def conflict(self) -> Values:
        """(n,) the probability that any view is swapped."""
        return np.exp(self.log_weight[:, 1:]).sum(1).clip(max=1)


class ViewFusion(Protocol):
    """Makes one score of the views that a row has."""

    @property
    def outcome(self) -> Outcome: ...

    @property
    def subsets(self) -> Array:
        """(J, V) the views that each further source needs."""

    def __call__(self, views: ViewScores, presence: Array) -> Hypotheses:
        """Fuse the views' scores, each as far as its (n, V) presence goes."""

    def alone(self, views: ViewScores, presence: Array) -> Array:
        """Return (n, V, K) the score that each view gives by itself."""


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

    A hypothesis has its say in the answer only as far as the log Bayes factor for it passes
    `least_evidence`. Without that, the prior alone would blur the answer of every sound sample.

    Views of the `same_source`, such as a text's words and its embedding, are swapped together.
    So they share that hypothesis and its prior, and are no evidence for each other.
    """

    outcome: Outcome
    subsets: Array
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
    same_source: Array
    least_evidence: float = -np.inf
    sharpness: float = SHARPNESS

    def __call__(self, views: ViewScores, presence: Array) -> Hypotheses:
        pooled = self.pooled(views, presence)
        evidence = self.evidence(views, presence, pooled)
        log_weight = self.log_weight(evidence, presence)
        log_say = self.log_say(evidence, presence)
        swapped = np.exp(log_weight[:, 1:]) @ cast(self.same_source, pooled)
        mixture = self.outcome.mixture(log_say, pooled)
        return Hypotheses(log_weight, log_say, pooled, mixture, swapped.clip(max=1))

    def alone(self, views: ViewScores, presence: Array) -> Array:
        return views.weighted(presence)

    def evidence(self, views: ViewScores, presence: Array, pooled: Values) -> Values:
        """Return (n, V) the log Bayes factor that each view is swapped."""
        suspects = self.by_source(views.weighted(presence), presence)
        agreement = self.outcome.agreement(part(pooled, np.s_[:, 1:]), suspects)
        return self.swap_evidence(agreement, self.correlation(views, presence))

    def log_weight(self, evidence: Values, presence: Array) -> Values:
        """Return (n, 1 + V) the log probability of each hypothesis."""
        no_swap = np.zeros((len(presence), 1), evidence.dtype)
        return log_softmax(anp.concatenate([no_swap, self.log_prior(presence) + evidence], 1), 1)

    def log_say(self, evidence: Array, presence: Array) -> Array:
        """Return (n, 1 + V) the log weight of each hypothesis in the answer."""
        shortfall = np.logaddexp(0, self.sharpness * (self.least_evidence - evidence))
        return self.log_weight(evidence - shortfall, presence)

    def by_source(self, scores: Array, presence: Array) -> Array:
        """Return (n, V, K) the mean of the scores of the views that come from one column."""
        if self.same_source.sum() == len(self.same_source):
            return scores
        same = cast(self.same_source, scores)
        return same @ scores / (presence @ same).clip(min=1)[..., None]

    def log_prior(self, presence: Array) -> Array:
        """Return (n, V) log odds that a view is swapped. One with no other beside it never is."""
        n_views = presence.sum(1)[:, None]
        n_of_source = presence @ cast(self.same_source, presence)
        checkable = presence * (n_views - n_of_source).clip(0, 1)
        return np.log(self.prior * checkable / n_views.clip(min=1) + TINY)

    def swap_evidence(self, agreement: Values, correlation: Values) -> Values:
        """Return (n, V) the log Bayes factor for a swap, from the evidence against one."""
        return self.offset - anp.exp(self.agreement) * agreement - correlation

    def correlation(self, views: ViewScores, presence: Array) -> Values:
        """Return (n, V) the evidence C, apart from the outcome, that a view is the sample's own."""
        apart = 1 - cast(self.same_source, presence)
        weights = apart * anp.exp(self.cca + self.pair + anp.transpose(self.pair))
        total = anp.sum(weights * (presence[:, None] * views.cca), 2)
        log_others = np.log((presence @ apart).clip(min=1))
        return presence * total * anp.exp(-self.cca_overlap * log_others)

    def pooled(self, views: ViewScores, presence: Array) -> Values:
        """Return (n, 1 + V, K) the score S under each hypothesis."""
        n_views = presence.shape[1]
        left = cast(np.vstack([np.ones(n_views), ~self.same_source]), views.scores)  # (1 + V, V)
        n_left = (presence @ left.T).clip(min=1)[..., None]
        weights = left * anp.exp((1 - 1 / n_left) * self.view - self.overlap * np.log(n_left))
        pooled = anp.matmul(weights, views.weighted(presence))
        gates = availability(presence[:, None] * left, self.subsets)
        for j in range(len(self.subsets)):
            of_subset = part(views.scores, np.s_[:, None, n_views + j])
            refined = column(self.kept, j) * pooled + column(self.joint, j) * of_subset
            pooled = interpolate(pooled, refined, gates[..., j, None])
        return pooled
