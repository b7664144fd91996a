"""From testimony to a calibrated opinion."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.classify.trusted.fusion import Cases, Fusion
from manyview.classify.trusted.jury import sample_rows
from manyview.classify.trusted.novelty import Novelty
from manyview.classify.trusted.optimise import minimise, surprise
from manyview.classify.trusted.rehearsal import Rehearsal
from manyview.classify.trusted.voices import Blend, Voices
from manyview.opinions.opinion import Opinion
from manyview.parts import part

MAX_ROWS = 4000  # plenty for the few weights that are fitted here
PULL = 2.0
FITTED_WEIGHTS = 25  # about how many are, in effect


@dataclass(frozen=True)
class Verdict:
    """Attributes:
    opinion: the fused opinion of each of n rows.
    view_opinions: (V, n) each view's own.
    foreign: (n, V) the probability that each view is another sample's.
    novelty: (n,) the share of belief withheld because no class explains the row well.
    """

    opinion: Opinion
    view_opinions: Opinion
    foreign: Tensor
    novelty: Tensor


@part
class Judge:
    """Attributes:
    log_base_rate: (K,) of the classes among the training rows.
    tilt: (K,) the log of each class's weight, which is applied last.
    heat: the log of a last factor on the odds, which calibrates them on rows without swaps.
    """

    log_base_rate: Tensor
    tilt: Tensor
    blend: Blend
    fusion: Fusion
    novelty: Novelty
    heat: Tensor

    @classmethod
    def fit(cls, rehearsal: Rehearsal, class_weights: Tensor, rng: np.random.Generator) -> Self:
        log_base_rate = (rehearsal.labels.bincount() / len(rehearsal.labels)).log()
        rows = sample_rows(rehearsal.labels.numpy(), MAX_ROWS, rng)
        held_out, labels = rehearsal.held_out[rows], rehearsal.labels[rows]
        blend = Blend.fit(held_out, labels, log_base_rate)
        voices, presence = blend(held_out), held_out.present.float()
        swapped = Cases(
            blend(rehearsal.swapped), rehearsal.swapped_labels, 1 + rehearsal.swapped_views
        )
        fusion = Fusion.fit(Cases(voices, labels, 0 * labels), swapped, log_base_rate, rng)
        novelty = Novelty.fit(voices, fusion(voices, presence, log_base_rate), labels)
        judge = cls(log_base_rate, 0 * log_base_rate, blend, fusion, novelty, torch.zeros(()))

        def loss(heat: Tensor) -> Tensor:
            log_p = replace(judge, heat=heat).probability(voices, presence).clamp_min(1e-30).log()
            return surprise(log_p, labels, len(rows)).mean() + PULL * heat.square() / len(rows)

        heat = minimise(loss, heat=judge.heat)["heat"]
        # The weights were fitted to these same rows. Where they show little, that flatters them,
        # so the odds shrink by about the share of the deviance that chance would explain.
        deviance = 2 * len(rows) * (-log_base_rate[labels].mean() - loss(heat))
        heat = heat - torch.log1p(FITTED_WEIGHTS / deviance.clamp_min(FITTED_WEIGHTS / 2))
        return replace(judge, tilt=class_weights.log(), heat=heat)

    @property
    def base_rate(self) -> Tensor:
        """(K,) the class probabilities when there is no evidence."""
        return (self.log_base_rate + self.tilt).double().softmax(0)

    def probability(self, voices: Voices, presence: Tensor) -> Tensor:
        return self(voices, presence).opinion.probability(self.base_rate.to(presence))

    def __call__(self, voices: Voices, presence: Tensor) -> Verdict:
        found = self.fusion(voices, presence, self.log_base_rate)
        weights, base_rate = found.log_weight.exp(), self.base_rate.to(presence)
        p = self._posterior(self.heat.exp() * (found.mixture() - self.log_base_rate))
        # Views that are each sure of another class give split belief, not a lack of evidence.
        under_each = vacuity(self._posterior(found.log_p - self.log_base_rate), base_rate)
        lack = torch.minimum(vacuity(p, base_rate), (weights * under_each).sum(1))
        novelty = self.novelty.log_odds(voices, presence, found).sigmoid()
        belief = (1 - novelty[:, None]) * F.relu(p - lack[:, None] * base_rate)

        own = self._posterior(presence[..., None] * voices.odds).transpose(0, 1)
        own_lack = vacuity(own, base_rate)
        return Verdict(
            opinion=Opinion(belief, novelty + (1 - novelty) * lack),
            view_opinions=Opinion(F.relu(own - own_lack[..., None] * base_rate), own_lack),
            foreign=weights[:, 1:],
            novelty=novelty,
        )

    def _posterior(self, odds: Tensor) -> Tensor:
        return (odds + self.base_rate.log().to(odds)).softmax(-1)


def vacuity(probability: Tensor, base_rate: Tensor) -> Tensor:
    """The largest uncertainty that an opinion with these probabilities can have: min p / a."""
    return (probability / base_rate).amin(-1).clamp_max(1)
