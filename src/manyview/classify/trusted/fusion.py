"""The second level: between views, weigh the hypotheses that one of them is another sample's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.classify.trusted.optimise import minimise, surprise
from manyview.classify.trusted.voices import Voices
from manyview.parts import part

FOREIGN = 0.1  # the prior chance that one of a sample's views is another sample's
PULL = 5.0  # towards the starting weights, in nats over all the rows
TINY = 1e-30


@dataclass(frozen=True)
class Cases:
    """Held-out rows whose truth is known.

    Attributes:
        hypothesis: (n,) 0 if every view is the row's own, or 1 + v if view v is not.
    """

    voices: Voices
    labels: Tensor
    hypothesis: Tensor


@dataclass(frozen=True)
class Hypotheses:
    """Hypothesis 0: every view is the sample's own. Hypothesis 1 + v: view v is not."""

    log_weight: Tensor  # (n, 1 + V)
    log_p: Tensor  # (n, 1 + V, K) of the classes under each

    def mixture(self) -> Tensor:
        """(n, K) log probabilities of the classes."""
        return (self.log_weight[..., None] + self.log_p).logsumexp(1)


@part
class Fusion:
    """A few weights, fitted on held-out rows with swaps and gaps made on purpose.

    Attributes:
        overlap: views repeat each other, so the odds of m views are scaled by m^-overlap.
        say: (V,) the log of each view's weight among others. Alone, it is 0.
        apart, joint: where a row has every view, the weights of their sum and of the joint kernel.
        offset: corrects the prior log odds that a view is foreign.
        sharpness: the log of the weight of agreement about the class.
        kin, kin_pair: the log of the weight of kinship, for all pairs and (V, V) for each.
        kin_overlap: as `overlap`, for a view's kinship with several others.
    """

    overlap: Tensor
    say: Tensor
    apart: Tensor
    joint: Tensor
    offset: Tensor
    sharpness: Tensor
    kin: Tensor
    kin_pair: Tensor
    kin_overlap: Tensor

    @classmethod
    def start(cls, n_views: int) -> Self:
        scalars = {"overlap": 0.3, "apart": 0.6, "offset": 0.0, "sharpness": 0.0, "kin": -0.2}
        return cls(
            **{name: torch.tensor(value) for name, value in scalars.items()},
            say=torch.zeros(n_views),
            joint=torch.full((2,), 0.2),
            kin_pair=torch.zeros(n_views, n_views),
            kin_overlap=torch.tensor(0.5),
        )

    @classmethod
    def fit(
        cls, clean: Cases, swapped: Cases, log_base_rate: Tensor, rng: np.random.Generator
    ) -> Self:
        """Learn to tell both the class and the true hypothesis."""
        n_rows, n_views = clean.voices.present.shape
        gappy = np.resize(rng.permutation(n_rows), 1000)
        voices = Voices.join([clean.voices, clean.voices[gappy], swapped.voices])
        labels = torch.cat([clean.labels, clean.labels[gappy], swapped.labels])
        sizes = torch.tensor([n_rows, len(gappy), len(swapped.labels)])
        weights = (torch.tensor([0.75 - FOREIGN, 0.25, FOREIGN]) / sizes).repeat_interleave(sizes)
        hide = torch.tensor([0, 0.35, 0.1]).repeat_interleave(sizes)[:, None]
        presence = (
            voices.present & (torch.tensor(rng.random((len(labels), n_views))) >= hide)
        ).float()
        # A swap cannot be seen in a view that is hidden, or that has no other beside it.
        truth = F.pad(swapped.hypothesis, (n_rows + len(gappy), 0))
        visible = F.pad(presence, (1, 0)).gather(1, truth[:, None])[:, 0] * presence.sum(1) > 1
        truth, start = truth * visible, vars(cls.start(n_views))

        def loss(**free: Tensor) -> Tensor:
            found = cls(**free)(voices, presence, log_base_rate)
            misfit = surprise(found.mixture(), labels, n_rows)
            misfit = misfit + F.nll_loss(found.log_weight, truth, reduction="none")
            pull = sum((free[name] - start[name]).square().sum() for name in start)
            return weights @ misfit + PULL * pull / n_rows

        return cls(**minimise(loss, **start))

    def __call__(self, voices: Voices, presence: Tensor, log_base_rate: Tensor) -> Hypotheses:
        """Fuse the views in proportion to their (n, V) presence."""
        odds = presence[..., None] * voices.odds
        heard = 1 - F.pad(torch.eye(presence.shape[1]), (0, 0, 1, 0)).to(odds)  # (1 + V, V)
        counts = (presence @ heard.T).clamp_min(1)[..., None]
        logits = (heard * ((1 - 1 / counts) * self.say).exp() * counts**-self.overlap) @ odds
        every, without = logits.tensor_split([1], dim=1)
        joint = self.apart * every + self.joint.to(odds)[None] @ voices.joint
        every = every.lerp(joint, voices.whole(presence)[:, None, None])
        log_p = (torch.cat([every, without], dim=1) + log_base_rate).log_softmax(-1)

        own = (odds + log_base_rate).log_softmax(-1) - log_base_rate
        agreement = (log_p[:, 1:] + own).logsumexp(-1)  # of each view with all the others
        foreign = self.foreign_odds(agreement, self.kinship(voices, presence), presence)
        return Hypotheses(F.pad(foreign, (1, 0)).log_softmax(1), log_p)

    def foreign_odds(self, agreement: Tensor, kinship: Tensor, presence: Tensor) -> Tensor:
        """(n, V) log odds that a view is foreign, given the log of its agreement on the class."""
        count = presence.sum(1, keepdim=True)
        checkable = presence * (count - presence).clamp(0, 1)
        prior = (FOREIGN * checkable / count.clamp_min(1) + TINY).log() + self.offset
        return prior - self.sharpness.exp() * agreement - kinship

    def kinship(self, voices: Voices, presence: Tensor) -> Tensor:
        """(n, V) the evidence, apart from the class, that a view belongs with the row's others."""
        weights = (self.kin + self.kin_pair + self.kin_pair.T).exp() * presence[:, None]
        others = (presence.sum(1, keepdim=True) - presence).clamp_min(1)
        return presence * (weights * voices.kinship).sum(2) * others**-self.kin_overlap
