"""Weighing the mixes of groups that a batch may have, each with the shift that it implies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from scipy import optimize, special

from manyview.data.matrices import Array
from manyview.encoding.batches.mixture import Mixture

Evidence: TypeAlias = Callable[[Array], tuple[float, Array]]

PRIOR_ROWS = 1.0  # of the training mix: enough to keep every share above 0, and to break a tie
LEAST_SHARE = 1e-4
MAX_STARTS = 6  # groups, the likeliest, each of which nearly fills the batch in one search
NEARLY_ALL = 0.9
STEPS = np.linspace(0.1, 1, 10)  # on the way from the best mix to another
GRADES = np.linspace(-2.5, 2.5, 101)  # deviations by which a continuous outcome may have moved
USUAL_GRADE = 1.25  # the deviation of the prior on that move
MAX_STEP = 2.0  # of the shares for one such deviation, where the features hardly tell the outcome

# Differences of log probability
ALIGNED_SHIFT = 5.0  # a shift may happen to follow the groups, so a mean says no more than this
ALIGNED_DOUBT = 2.0  # against the training mix; and no more than this against doubting the answer
CLEARLY_BETTER = 2.0  # than the training mix, which is kept otherwise
CLEARLY_MOVED = 3.5  # the same for a continuous outcome, of which only the mean can tell
PLAUSIBLE = 3.0  # below the best: about the end of a 98% interval

NEGLIGIBLE = 0.3  # deviations within groups: such an error costs a 90% interval a point or two


@dataclass(frozen=True, eq=False)
class Mixes:
    """Some C mixes that a batch may have. The first is that of the training rows.

    Attributes:
        shares: (C, K) of the groups. Those of a continuous outcome may lie outside [0, 1].
        log_odds: (C,) of each mix against the best.
        usual_log_odds: those of the training mix, where the batch's mean is hardly trusted.
        margin: by which the best mix must beat the training mix to be chosen.
    """

    shares: Array
    log_odds: Array
    usual_log_odds: float = 0.0
    margin: float = CLEARLY_BETTER

    @classmethod
    def of_groups(cls, mixture: Mixture, means: Sequence[Evidence], shape: Evidence) -> Self:
        """Search for the best mix of distinct groups, and weigh those around it."""
        usual = mixture.shares

        def prior(mix: Array) -> tuple[float, Array]:
            return PRIOR_ROWS * float(usual @ np.log(mix)), PRIOR_ROWS * usual / mix

        evidence = [*means, shape, prior]
        by_mean = _maximise([*means, prior], usual)
        corners = NEARLY_ALL * np.eye(len(usual)) + (1 - NEARLY_ALL) * usual
        likeliest = np.argsort(-_weigh(evidence, corners))[:MAX_STARTS]
        peaks = np.array(
            [_maximise(evidence, mix) for mix in (usual, by_mean, *corners[likeliest])]
        )
        best = peaks[_weigh(evidence, peaks).argmax()]
        without_each = best * (1 - np.eye(len(usual))) + LEAST_SHARE
        ends = np.vstack([usual, np.eye(len(usual)) + LEAST_SHARE, without_each])
        ends /= ends.sum(axis=1, keepdims=True)
        around = best + STEPS[:, None, None] * (ends - best)
        shares = np.vstack([usual, by_mean, peaks, *around])
        return cls._weighed(shares, _weigh(means, shares), _weigh([shape, prior], shares))

    @classmethod
    def of_grades(cls, mixture: Mixture, means: Sequence[Evidence]) -> Self:
        """Weigh how far a continuous outcome has moved. That leaves the rows' shape as it was."""
        grades = np.r_[0, GRADES]
        shares = mixture.shares + np.outer(grades, one_grade(mixture))
        mixes = cls._weighed(shares, _weigh(means, shares), -np.square(grades / USUAL_GRADE) / 2)
        return replace(mixes, margin=CLEARLY_MOVED)

    @classmethod
    def _weighed(cls, shares: Array, by_mean: Array, by_the_rest: Array) -> Self:
        """Add up the evidence for (C, K) mixes, and limit what the mean says against the first."""
        scores = by_mean + by_the_rest
        best = scores.argmax()
        if_aligned = by_mean[best] + by_the_rest[0]
        scores[0] = max(scores[0], if_aligned - ALIGNED_SHIFT)
        usual = max(scores[0], if_aligned - ALIGNED_DOUBT)
        return cls(shares, scores - scores.max(), min(usual - scores.max(), 0))

    @property
    def chosen(self) -> Array:
        """The best mix; or that of the training rows, if the best is not clearly better."""
        return self.shares[0 if self.log_odds[0] > -self.margin else self.log_odds.argmax()]

    def rivals(self, mixture: Mixture) -> list[Array]:
        """Return the plausible mix that it would be worst to overlook, and that on the other side.

        The worst has the largest product of its odds and its squared distance from the chosen mix.
        One that hardly differs from that is left out.
        """
        gaps = (self.shares - self.chosen) @ mixture.group_centres
        whitened = np.linalg.solve(mixture.group_covariance, gaps.T).T
        log_odds = np.r_[self.usual_log_odds, self.log_odds[1:]]
        risks = (gaps * whitened).sum(axis=1) * np.exp(log_odds) * (log_odds > -PLAUSIBLE)
        of_other_side = risks * (whitened @ gaps[risks.argmax()] < 0)
        return [self.shares[x.argmax()] for x in (risks, of_other_side) if x.max() > NEGLIGIBLE**2]


def one_grade(mixture: Mixture) -> Array:
    """Return the (K,) change of shares that moves the outcome's prediction by one deviation."""
    centres = mixture.group_centres
    step = np.zeros(len(centres))
    step[-1] += 1
    step[0] -= 1
    total = mixture.group_covariance + centres.T * mixture.shares @ centres
    length = float(np.sqrt(step @ centres @ np.linalg.solve(total, step @ centres)))
    return step / max(length, 1 / MAX_STEP)


def _weigh(evidence: Sequence[Evidence], mixes: Array) -> Array:
    """Return (C,) the log likelihood of each mix."""
    return np.array([sum(term(mix)[0] for term in evidence) for mix in mixes], float)


def _maximise(evidence: Sequence[Evidence], start: Array) -> Array:
    """Return the mix at the peak of the evidence that is nearest to the start."""

    def loss(logits: Array) -> tuple[float, Array]:
        mix = special.softmax(logits)
        values, gradients = zip(*(term(mix) for term in evidence), strict=True)
        gradient = np.sum(gradients, axis=0)
        return -sum(values), mix * (mix @ gradient - gradient)

    bounds = [(np.log(LEAST_SHARE), 0)] * len(start)
    peak = optimize.minimize(
        loss, np.log(start), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}
    )
    return special.softmax(peak.x)
