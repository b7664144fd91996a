"""All the witnesses that one set of training rows gives, and what they say of other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.classify.trusted.kernel import KernelRidge
from manyview.classify.trusted.kinship import Kinship
from manyview.classify.trusted.network import Networks
from manyview.classify.trusted.rows import ByRow
from manyview.classify.trusted.space import Coordinates, Space, class_means
from manyview.nn.batches import Feed
from manyview.parts import part
from manyview.views.data import Array, MultiViewData, View

MAX_ROWS = 16_000  # the networks learn from every row, and the other witnesses from this many
FIRST_OF_CLASS = 20  # rows of each class that are sure to be among them
WHITE_KERNEL = {"width": 3.0, "ridge": 0.01}
PLAIN_KERNEL = {"width": 1.5, "ridge": 0.05}


@part
class Testimony(ByRow):
    """What a jury says of n rows. Scores are uncalibrated log odds against the base rate.

    Attributes:
        present: (n, V) whether each row has each view.
        scores: (n, V, 6, K) from each view's witnesses: two readings of the white kernel, two of
            the plain kernel, the linear discriminant and the network.
        joint: (n, 2, K) from the kernel that sees all the views.
        nearness: (n,) that kernel's similarity to the nearest training row; 0 if there is none.
        kinship: (n, V, V) evidence that two views are the same sample's.
    """

    present: Tensor
    scores: Tensor
    joint: Tensor
    nearness: Tensor
    kinship: Tensor


@dataclass(frozen=True)
class Brief:
    """What every jury of one model is told."""

    n_classes: int
    limits: Sequence[int | None]  # the most features that each view may keep
    device: torch.device


@part
class ViewWitnesses:
    white: KernelRidge
    plain: KernelRidge
    centres: Tensor  # (K, d) class means in `white`

    @classmethod
    def fit(cls, rows: Coordinates, members: Tensor) -> Self:
        targets = members - members.mean(0)
        white = KernelRidge.fit(rows.white, targets, **WHITE_KERNEL)
        plain = KernelRidge.fit(rows.plain, targets, **PLAIN_KERNEL)
        return cls(white, plain, class_means(rows.white, members).cpu())

    def __call__(self, rows: Coordinates, within: float, base_rate: Tensor) -> list[Tensor]:
        centres = self.centres.to(base_rate)
        discriminant = (rows.white @ centres.T - centres.square().sum(1) / 2) / within
        return [
            *_from_ridge(self.white(rows.white)[0], base_rate),
            *_from_ridge(self.plain(rows.plain)[0], base_rate),
            _from_logits(discriminant + base_rate.log(), base_rate),
        ]


@part
class Jury:
    """For each view: two kernels, a linear discriminant and a network. For all: a joint kernel."""

    base_rate: Tensor
    spaces: tuple[Space, ...]
    witnesses: tuple[ViewWitnesses, ...]
    networks: Networks
    joint: KernelRidge | None
    kinship: Kinship

    @classmethod
    def fit(
        cls, data: MultiViewData, labels: Array, brief: Brief, rng: np.random.Generator
    ) -> Self:
        like = torch.zeros((), device=brief.device)
        chosen = sample_rows(labels, MAX_ROWS, rng)
        views = [_or_blank(view.take(chosen)) for view in data.views]
        members = F.one_hot(torch.tensor(labels[chosen]), brief.n_classes).to(like)
        spaces = [
            Space.fit(view.take(view.present), labels[chosen][view.present], limit, rng)
            for view, limit in zip(views, brief.limits, strict=True)
        ]
        rows = [space(view, like) for space, view in zip(spaces, views, strict=True)]
        present = torch.tensor(np.stack([view.present for view in views]), device=brief.device)
        witnesses = [
            ViewWitnesses.fit(
                replace(each, white=each.white[has], plain=each.plain[has]), members[has]
            )
            for each, has in zip(rows, present, strict=True)
        ]
        complete, joint = present.all(0), None
        if len(views) == 1:
            joint = witnesses[0].white
        elif complete.sum() >= len(complete) / 2:
            targets = members[complete] - members[complete].mean(0)
            joint = KernelRidge.fit(_side_by_side(rows)[complete], targets, **WHITE_KERNEL)
        feed = Feed(data.views, [partial(_compact, s, like) for s in spaces], brief.device, labels)
        return cls(
            base_rate=((members.sum(0) + 0.5) / (len(members) + brief.n_classes / 2)).cpu(),
            spaces=tuple(spaces),
            witnesses=tuple(witnesses),
            networks=Networks.fit(feed, brief.n_classes, rng),
            joint=joint,
            kinship=Kinship.fit(torch.stack([each.principal for each in rows]), present),
        )

    def __call__(self, data: MultiViewData, like: Tensor) -> Testimony:
        """Testimony on the CPU, computed with the type and on the device of `like`."""
        return Testimony.join([self._testify(chunk, like) for chunk in data.chunks()])

    def components(self, data: MultiViewData, like: Tensor) -> list[Array]:
        """Each view's (n, r) principal components."""
        return [
            np.concatenate([space(c.views[v], like).principal.cpu().numpy() for c in data.chunks()])
            for v, space in enumerate(self.spaces)
        ]

    def _testify(self, chunk: MultiViewData, like: Tensor) -> Testimony:
        rows = [space(view, like) for space, view in zip(self.spaces, chunk.views, strict=True)]
        base_rate = self.base_rate.to(like)
        logits = self.networks(torch.stack([each.compact for each in rows]))
        scores = [
            torch.stack(
                [*witnesses(each, space.within, base_rate), _from_logits(net, base_rate)], 1
            )
            for each, witnesses, space, net in zip(
                rows, self.witnesses, self.spaces, logits, strict=True
            )
        ]
        silent = like.new_zeros(len(chunk), len(base_rate)), like.new_zeros(len(chunk))
        joint, nearness = silent if self.joint is None else self.joint(_side_by_side(rows))
        return Testimony(
            present=torch.tensor(chunk.present),
            scores=torch.stack(scores, dim=1).cpu(),
            joint=torch.stack(_from_ridge(joint, base_rate), dim=1).cpu(),
            nearness=nearness.cpu(),
            kinship=self.kinship(torch.stack([each.principal for each in rows])).cpu(),
        )


def sample_rows(labels: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` rows in random order, with even the rarest class among them."""
    order = rng.permutation(len(labels))
    if len(order) <= count:
        return order
    by_class = order[np.argsort(labels[order], kind="stable")]
    rank = np.arange(len(order)) - np.searchsorted(labels[by_class], labels[by_class])
    priority = (rank - FIRST_OF_CLASS) / np.bincount(labels)[labels[by_class]]
    return rng.permutation(by_class[np.argsort(priority, kind="stable")[:count]])


def _or_blank(view: View) -> View:
    """A view that no row of this fold has becomes a constant one, which says nothing."""
    if view.present.any():
        return view
    return View(view.name, np.zeros(view.values.shape), ~view.present)


def _compact(space: Space, like: Tensor, view: View) -> Array:
    return space(view, like).compact.cpu().numpy()


def _side_by_side(rows: Sequence[Coordinates]) -> Tensor:
    return torch.cat([each.white for each in rows], dim=1) / len(rows) ** 0.5


def _from_ridge(scores: Tensor, base_rate: Tensor) -> tuple[Tensor, Tensor]:
    """A ridge estimates p - a. It is read as it is, and on a scale that is logarithmic in p."""
    return 8 * scores, 2 * (((scores + base_rate) / 0.05).asinh() - (base_rate / 0.05).asinh())


def _from_logits(logits: Tensor, base_rate: Tensor) -> Tensor:
    """log p / a, with the far tail compressed so that no witness can veto a class."""
    return 4 * ((logits.log_softmax(-1) - base_rate.log()) / 4).asinh()
