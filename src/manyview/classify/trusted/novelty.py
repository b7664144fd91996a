"""Novelty: how poorly even the best class explains a sample."""

from typing import Self

import torch
from scipy.optimize import brentq
from torch import Tensor

from manyview.classify.trusted.fusion import Hypotheses
from manyview.classify.trusted.voices import Voices
from manyview.parts import part

SLOPE = 2.0  # log odds for each deviation of strangeness
SHARE_OF_ERRORS = 0.1
LEAST, MOST = 0.002, 0.03  # bounds on the mean novelty of held-out rows


@part
class Novelty:
    """A share of belief to withhold, which rises with the strangeness of a sample.

    The signs of being at home are each view's kernel score for the predicted class, the joint
    kernel's score for it, and the nearness of a training row. Strangeness is how many deviations
    they fall short of held-out rows. The offset is such that those rows withhold, on average, a
    tenth of their error rate: a model that is seldom wrong keeps its confidence on plain cases.

    Attributes:
        mean, spread: (V + 2,) of those signs among held-out rows.
        scale: (2,) the spread of strangeness by the views alone, and by all the signs.
    """

    mean: Tensor
    spread: Tensor
    scale: Tensor
    offset: float

    @classmethod
    def fit(cls, voices: Voices, found: Hypotheses, labels: Tensor) -> Self:
        presence = voices.present.float()
        whole = voices.whole(presence)[:, None]
        signs, counted = _signs(voices, found), torch.cat([presence, whole, whole], dim=1)
        mean = _weighted_mean(signs, counted)
        spread = _weighted_mean((signs - mean).square(), counted).sqrt() + 0.01
        shortfalls = _shortfalls((signs - mean) / spread, presence)
        scale = (
            _weighted_mean(shortfalls.square(), torch.cat([whole * 0 + 1, whole], 1)).sqrt() + 0.01
        )

        log_odds = cls(mean, spread, scale, 0.0).log_odds(voices, presence, found)
        error = (found.mixture().argmax(1) != labels).float().mean().item()
        wanted = min(LEAST + SHARE_OF_ERRORS * error, MOST)
        offset = brentq(lambda x: (log_odds + x).sigmoid().mean().item() - wanted, -1e3, 1e3)
        return cls(mean, spread, scale, offset)

    def log_odds(self, voices: Voices, presence: Tensor, found: Hypotheses) -> Tensor:
        """(n,). A view that is foreign, given the predicted class, is no sign of a new class."""
        best = found.mixture().argmax(1)
        weights = (found.log_weight + found.log_p[torch.arange(len(best)), :, best]).softmax(1)
        signs = (_signs(voices, found) - self.mean) / self.spread
        by_views, by_all = (_shortfalls(signs, presence * (1 - weights[:, 1:])) / self.scale).T
        return SLOPE * by_views.lerp(by_all, voices.whole(presence) * weights[:, 0]) + self.offset


def _signs(voices: Voices, found: Hypotheses) -> Tensor:
    scores = torch.cat([voices.support, voices.joint[:, :1]], dim=1)
    at_best = scores[torch.arange(len(scores)), :, found.mixture().argmax(1)]
    return torch.cat([at_best, 10 * voices.nearness[:, None]], dim=1)


def _shortfalls(signs: Tensor, reliability: Tensor) -> Tensor:
    """(n, 2) by the views alone, and by all the signs, which are in deviations."""
    views, joint, nearness = signs[:, :-2], signs[:, -2], signs[:, -1]
    count = reliability.sum(1).clamp_min(1)
    by_views = (reliability * views).sum(1) / (count * views.shape[1]).sqrt()
    return -torch.stack([by_views, by_views + joint + nearness], dim=1)


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (weights * values).sum(0) / weights.sum(0).clamp_min(1)
