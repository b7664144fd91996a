"""The first level: within a view, its witnesses become one calibrated voice."""

import math
from typing import Self

import torch
from torch import Tensor

from manyview.classify.trusted.jury import Testimony
from manyview.classify.trusted.optimise import minimise, surprise
from manyview.classify.trusted.rows import ByRow
from manyview.parts import part

PULL = {"mixture": 0.3, "volume": 0.05, "bias": 2.0}  # towards 0, in nats over all the rows
MAX_VOLUME = 20


@part
class Voices(ByRow):
    """Testimony in which each view speaks with one voice. Other fields are as in `Testimony`.

    Attributes:
        odds: (n, V, K) each view's log odds against the base rate, up to a constant.
        support: (n, V, K) the white kernel's own scores, which fade far from a class.
    """

    present: Tensor
    odds: Tensor
    support: Tensor
    joint: Tensor
    nearness: Tensor
    kinship: Tensor

    def whole(self, presence: Tensor) -> Tensor:
        """(n,) how far the joint kernel applies: it needs every view."""
        return presence.prod(1) * (self.nearness > 0)


@part
class Blend:
    """Attributes:
    weights: (V, W) of each view's witnesses: never negative, and near 0 for a useless view.
    bias: (V, K).
    """

    weights: Tensor
    bias: Tensor

    @classmethod
    def fit(cls, held_out: Testimony, labels: Tensor, log_base_rate: Tensor) -> Self:
        n_rows, n_views, n_witnesses, n_classes = held_out.scores.shape
        scores, present = held_out.scores.permute(1, 2, 3, 0).flatten(2), held_out.present.T

        def weigh(mixture: Tensor, volume: Tensor) -> Tensor:
            return mixture.softmax(1) * volume.clamp_max(math.log(MAX_VOLUME)).exp()

        def loss(**free: Tensor) -> Tensor:
            odds = weigh(free["mixture"], free["volume"])[:, None] @ scores
            logits = (
                odds.view(n_views, n_classes, n_rows) + (free["bias"] + log_base_rate)[..., None]
            )
            misfit = present * surprise(logits.log_softmax(1).mT, labels, n_rows)
            return (
                misfit.sum() + sum(PULL[k] * v.square().sum() for k, v in free.items())
            ) / n_rows

        sizes = {"mixture": n_witnesses, "volume": 1, "bias": n_classes}
        best = minimise(loss, **{name: torch.zeros(n_views, size) for name, size in sizes.items()})
        return cls(weigh(best["mixture"], best["volume"]), best["bias"])

    def __call__(self, testimony: Testimony) -> Voices:
        scores = testimony.scores
        return Voices(
            present=testimony.present,
            odds=torch.einsum("nvwk,vw->nvk", scores, self.weights.to(scores)) + self.bias,
            support=scores[:, :, 0].clone(),
            joint=testimony.joint,
            nearness=testimony.nearness,
            kinship=testimony.kinship,
        )
