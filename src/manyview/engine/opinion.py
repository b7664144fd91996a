"""From the fused score of the classes to a calibrated opinion."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.data.subjects import sample_rows
from manyview.engine.constants import FIRST_OF_STRATUM, MAX_META_ROWS
from manyview.engine.fusion import Fusion, Hypotheses
from manyview.engine.novelty import Novelty
from manyview.engine.optimise import minimise, smoothing
from manyview.engine.stacker import ViewScores
from manyview.opinions.opinion import Opinion
from manyview.outcomes.classes import Classes, cross_entropy

PENALTY = 2.0  # on the log temperature, in nats over all the rows
FITTED_WEIGHTS = 25  # about how many of the meta-learner's weights are free, in effect


@dataclass(frozen=True)
class FusedOpinion:
    """Attributes:
    opinion: the fused opinion of each of n rows.
    view_opinions: (V, n) each view's own.
    swapped, conflict: as in `Hypotheses`.
    novelty: (n,) the share of belief withheld because no class explains the row well.
    """

    opinion: Opinion
    view_opinions: Opinion
    swapped: Tensor
    conflict: Tensor
    novelty: Tensor


@dataclass(frozen=True, eq=False)
class OpinionHead:
    """p = softmax(score / temperature + log a), by temperature scaling (Guo et al., 2017).

    p is then split into belief and uncertainty: u is as large as p allows, min p / a (Jøsang,
    2016), but no larger than its mean over the hypotheses. Novelty moves more belief to u.

    Attributes:
        base_rate: (K,) a: the classes' shares among the training rows, times their weights.
    """

    base_rate: Tensor
    novelty: Novelty
    log_temperature: Tensor

    @classmethod
    def fit(
        cls,
        held_out: ViewScores,
        y: Tensor,
        outcome: Classes,
        fusion: Fusion,
        class_weights: Tensor,
        rng: np.random.Generator,
    ) -> Self:
        rows = sample_rows(y.numpy(), MAX_META_ROWS, FIRST_OF_STRATUM, rng)
        views, y, presence = held_out[rows], y[rows], held_out.present[rows].float()
        found, log_base_rate = fusion(views, presence), outcome.log_base_rate
        head = cls(log_base_rate.exp(), Novelty.fit(views, found, y, fusion), torch.zeros(()))

        def loss(log_t: Tensor) -> Tensor:
            opinion = replace(head, log_temperature=log_t)._opine(views, presence, found, fusion)
            log_p = opinion.opinion.probability(head.base_rate).clamp_min(1e-30).log()
            return cross_entropy(log_p, y, smoothing(len(y))).mean() + PENALTY * log_t**2 / len(y)

        log_t = minimise(loss, log_t=head.log_temperature)["log_t"]
        # The weights were fitted to these same rows. Where they show little, that flatters them,
        # so the scores shrink by about the share of the deviance that chance would explain.
        deviance = 2 * len(y) * (-log_base_rate[y].mean() - loss(log_t))
        log_t = log_t + torch.log1p(FITTED_WEIGHTS / deviance.clamp_min(FITTED_WEIGHTS / 2))
        return cls((log_base_rate + class_weights.log()).double().softmax(0), head.novelty, log_t)

    def __call__(self, views: ViewScores, presence: Tensor, fusion: Fusion) -> FusedOpinion:
        return self._opine(views, presence, fusion(views, presence), fusion)

    def _opine(
        self, views: ViewScores, presence: Tensor, found: Hypotheses, fusion: Fusion
    ) -> FusedOpinion:
        weights, base_rate = found.log_weight.exp(), self.base_rate.to(presence)
        p = self._posterior(found.mixture / self.log_temperature.exp())
        # Views that are each sure of another class give split belief, not a lack of evidence.
        under_each = vacuity(self._posterior(found.scores), base_rate)
        lack = torch.minimum(vacuity(p, base_rate), (weights * under_each).sum(1))
        novelty = self.novelty.log_odds(views, presence, found, fusion).sigmoid()
        belief = (1 - novelty[:, None]) * F.relu(p - lack[:, None] * base_rate)

        own_scores = presence[..., None] * views.scores[:, : presence.shape[1]]
        own = self._posterior(own_scores).transpose(0, 1)
        own_lack = vacuity(own, base_rate)
        return FusedOpinion(
            opinion=Opinion(belief, novelty + (1 - novelty) * lack),
            view_opinions=Opinion(F.relu(own - own_lack[..., None] * base_rate), own_lack),
            swapped=found.swapped,
            conflict=found.conflict,
            novelty=novelty,
        )

    def _posterior(self, scores: Tensor) -> Tensor:
        return (scores + self.base_rate.log().to(scores)).softmax(-1)


def vacuity(probability: Tensor, base_rate: Tensor) -> Tensor:
    """The largest uncertainty that an opinion with these probabilities can have: min p / a."""
    return (probability / base_rate).amin(-1).clamp_max(1)
