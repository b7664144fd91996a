"""Novelty: how poorly even the best class explains a sample."""

from dataclasses import dataclass
from typing import Self

import torch
from scipy.optimize import brentq
from torch import Tensor
from torch.nn import functional as F

from manyview.engine.ensemble import availability
from manyview.engine.fusion import Fusion, Hypotheses
from manyview.engine.stacker import ViewScores
from manyview.outcomes.classes import Classes

SLOPE = 2.0  # log odds for each deviation, so that three deviations take 1% to 80%
SHARE_OF_ERRORS = 0.1  # withholding more would harm the calibration of usual rows
LEAST, MOST = 0.002, 0.03  # bounds on the mean novelty of held-out rows
MIN_SPREAD = 0.01, 0.001  # of a support and of the nearness, where held-out rows are all alike
UNUSUAL = 0.25  # about ten times the mean novelty of held-out rows


@dataclass(frozen=True, eq=False)
class Novelty:
    """The share of belief to withhold: sigmoid(offset - Σ z / scale).

    Each z is a sign of fit, standardised among held-out rows: each view's support for the
    predicted class, the joint support for it, and the nearness of a training row. The offset is
    such that held-out rows withhold, on average, a tenth of their error rate. So a model that is
    seldom wrong keeps its confidence on plain cases.

    Attributes:
        mean, spread: (V + 2,) of those signs among held-out rows.
        scale: (2,) for the sum over the views alone, and for that over all the signs.
        unusual: the novelty from which held-out rows no longer speak for a sample.
    """

    mean: Tensor
    spread: Tensor
    scale: Tensor
    offset: float
    unusual: float

    @classmethod
    def fit(cls, views: ViewScores, found: Hypotheses, y: Tensor, fusion: Fusion) -> Self:
        presence, best = views.present.float(), _best(found, fusion)
        whole = _whole(views, presence, fusion)[:, None]
        signs, counted = _signs(views, best), torch.cat([presence, whole, whole], dim=1)
        mean = _weighted_mean(signs, counted)
        floor = torch.tensor([MIN_SPREAD[0]] * (len(mean) - 1) + [MIN_SPREAD[1]])
        spread = _weighted_mean((signs - mean).square(), counted).sqrt() + floor
        squares = _shortfalls((signs - mean) / spread, presence).square()
        scale = (_weighted_mean(squares, F.pad(whole, (1, 0), value=1)).sqrt() + floor[0]) / SLOPE

        log_odds = cls(mean, spread, scale, 0.0, UNUSUAL).log_odds(views, presence, found, fusion)
        wanted = min(LEAST + SHARE_OF_ERRORS * (best != y).float().mean().item(), MOST)
        offset = brentq(lambda x: (log_odds + x).sigmoid().mean().item() - wanted, -1e3, 1e3)
        return cls(mean, spread, scale, offset, UNUSUAL)

    def log_odds(
        self, views: ViewScores, presence: Tensor, found: Hypotheses, fusion: Fusion
    ) -> Tensor:
        """(n,). A view that is swapped, given the predicted class, is no sign of a new class."""
        best = _best(found, fusion)
        losses = fusion.outcome.log_loss(found.scores.transpose(0, 1), best).T
        weights = (found.log_weight - losses).softmax(1)
        signs = (_signs(views, best) - self.mean) / self.spread
        by_views, by_all = (_shortfalls(signs, presence * (1 - weights[:, 1:])) / self.scale).T
        return by_views.lerp(by_all, _whole(views, presence, fusion) * weights[:, 0]) + self.offset


def _best(found: Hypotheses, fusion: Fusion) -> Tensor:
    assert isinstance(fusion.outcome, Classes)
    return fusion.outcome.log_probability(found.mixture).argmax(1)


def _whole(views: ViewScores, presence: Tensor, fusion: Fusion) -> Tensor:
    """(n,) how far the joint signs apply: they need all the views of the last source."""
    needed = F.pad(fusion.subsets, (0, 0, 1, 0), value=True)[-1:]
    return availability(presence, needed)[:, 0] * (views.nearness > 0)


def _signs(views: ViewScores, best: Tensor) -> Tensor:
    at_best = views.support[torch.arange(len(best)), :, best]
    return torch.column_stack(
        [at_best[:, : views.present.shape[1]], at_best[:, -1], views.nearness]
    )


def _shortfalls(signs: Tensor, reliability: Tensor) -> Tensor:
    """(n, 2) by the views alone, and by all the signs, which are in deviations."""
    views, joint, nearness = signs[:, :-2], signs[:, -2], signs[:, -1]
    count = reliability.sum(1).clamp_min(1)
    by_views = (reliability * views).sum(1) / (count * views.shape[1]).sqrt()
    return -torch.stack([by_views, by_views + joint + nearness], dim=1)


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (weights * values).sum(0) / weights.sum(0).clamp_min(1)
