"""Choosing how much evidence must speak against a view before the answer does without it.

Where the views cannot check each other, none is ever dropped. The answer is then that of one model
of the whole table.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.fusion import TINY, Fusion
from manyview.engine.stacker import ViewScores
from manyview.fitting.optimise import smoothing
from manyview.outcomes.numbers import Numbers

LEAST_EVIDENCE = 8.0, 6.0, 4.0, 3.0, 2.0, 1.0, 0.0, -2.0  # nats, as `Fusion` takes them
NEVER = 1e6  # more than there can be
FEWEST_CAUGHT, LEAST_RATIO = 0.1, 5.0  # the share of swaps that must pass it, and over sound rows
SWAPPED_SHARE = 0.03  # of the rows, for which it is chosen
NO_GAIN = 1e-4  # nats a row. Of choices so near to the best, the most trusting is taken
# A squared error has no bound, so a few swaps could outweigh any harm to the sound rows.
MOST_HARM = 1.004  # times their squared error


@dataclass(frozen=True, eq=False)
class Judged:
    """Held-out rows, with the pooled scores and the evidence that a fusion gives them."""

    presence: Array
    pooled: Array
    evidence: Array
    y: Array
    weights: Array

    @classmethod
    def of(cls, fusion: Fusion, views: ViewScores, y: Array, weights: Array) -> Self:
        views = views.in_precision(np.float64)
        presence = views.present.astype(float)
        pooled = fusion.pooled(views, presence)
        return cls(presence, pooled, fusion.evidence(views, presence, pooled), y, weights)

    def share_above(self, least: float) -> float:
        """Return the share of the rows of several views that have so much evidence against one."""
        strongest = np.where(self.presence > 0, self.evidence, -np.inf).max(axis=1)
        is_checked = self.presence.sum(axis=1) > 1
        return float(np.sum(strongest[is_checked] > least) / (is_checked.sum() + 1))

    def loss(self, fusion: Fusion) -> float:
        """Return the mean log loss; or for numbers, whose answer is the mean, the squared error."""
        outcome = fusion.outcome
        fused = outcome.mixture(fusion.log_say(self.evidence, self.presence), self.pooled)
        if isinstance(outcome, Numbers):
            losses = (outcome.moments(fused)[0] - self.y.clip(*outcome.limits)) ** 2
        else:
            losses = outcome.log_loss(fused, self.y, smoothing(len(self.y)))
        return float(np.average(losses, weights=self.weights))


def with_least_evidence(fusion: Fusion, sound: Judged, swapped: Judged) -> Fusion:
    """Return the fusion with the `least_evidence` that is best where a few rows are swapped."""

    def tells_swaps(least: float) -> bool:
        false_alarms = sound.share_above(least)
        return swapped.share_above(least) > max(FEWEST_CAUGHT, LEAST_RATIO * false_alarms)

    choices = [NEVER, *filter(tells_swaps, LEAST_EVIDENCE)]
    trials = [replace(fusion, least_evidence=least) for least in choices]
    of_sound = np.array([sound.loss(trial) for trial in trials])
    of_swapped = np.array([swapped.loss(trial) for trial in trials])
    losses = of_sound + SWAPPED_SHARE * (of_swapped - of_sound)
    if isinstance(fusion.outcome, Numbers):
        losses = np.where(of_sound <= MOST_HARM * of_sound[0], np.log(losses + TINY) / 2, np.inf)
    return trials[int(np.argmax(losses < losses.min() + NO_GAIN))]
