"""The base learners that one set of training rows gives, and their scores of other rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from manyview.data.subjects import sample_rows
from manyview.data.views import Array, MultiViewData, View, row_chunks
from manyview.outcomes.base import Outcome
from manyview.parts import part
from manyview.stacking.cca import ViewCorrelation
from manyview.stacking.constants import FIRST_OF_STRATUM, MAX_ROWS
from manyview.stacking.learners import LEARNERS
from manyview.stacking.learners.base import BaseLearner, Prediction, TrainingSet
from manyview.stacking.projection import Features, ViewProjection
from manyview.stacking.rows import ByRow


@dataclass(frozen=True)
class LearnerConfig:
    """What every ensemble of one model has in common.

    Attributes:
        is_small: whether the data is too small for a pilot to judge the learners.
        limits: the most features that each of the V views may keep.
        learners: the names of each view's learners, and last those of the joint ones.
        subsets: (J, V) ever larger sets of views, which the joint learners are shown.
        prunes: whether the pilot may drop costly learners.
    """

    outcome: Outcome
    is_small: bool
    limits: Sequence[int | None]
    learners: Sequence[Sequence[str]]
    subsets: Tensor
    prunes: bool
    device: torch.device


@dataclass(frozen=True)
class BaseScores(ByRow):
    """What the base learners say of n rows, from each of V + J sources: views, then subsets.

    Attributes:
        present: (n, V) whether each row has each view.
        predictors: (n, V + J, L, T), padded with zeros where a source has fewer than L.
        nearness: (n,) the last source's similarity to its nearest training row; 0 if unknown.
        cca: (n, V, V) evidence that two views are the same sample's.
    """

    present: Tensor
    predictors: Tensor
    nearness: Tensor
    cca: Tensor


@part("ensemble")
class ViewEnsemble:
    """Base learners for each view, and joint ones for the views side by side.

    `learners` and `subsets` are laid out as in `LearnerConfig`.
    """

    outcome: Outcome
    projections: tuple[ViewProjection, ...]
    learners: tuple[tuple[BaseLearner, ...], ...]
    subsets: Tensor
    correlation: ViewCorrelation

    @classmethod
    def fit(
        cls, data: MultiViewData, y: Tensor, config: LearnerConfig, rng: np.random.Generator
    ) -> Self:
        outcome, like = config.outcome, torch.zeros((), device=config.device)
        chosen = sample_rows(outcome.strata(y), MAX_ROWS, FIRST_OF_STRATUM, rng)
        views, targets = [_or_blank(v.take(chosen)) for v in data.views], outcome.targets(y[chosen])
        projections = [
            ViewProjection.fit(view.take(view.present), targets[view.present], limit, rng)
            for view, limit in zip(views, config.limits, strict=True)
        ]
        each = [project(view, like) for project, view in zip(projections, views, strict=True)]
        present = torch.tensor(np.stack([view.present for view in views]))

        def every_row(v: int) -> Iterator[tuple[Features, Tensor]]:
            for rows in row_chunks(len(y), sum(view.width for view in views)):
                chunk = data.take(rows)
                if v < len(views):
                    has, features = chunk.present[:, v], projections[v](chunk.views[v], like)
                    yield features[has], y[rows][has]
                else:
                    yield _sources(projections, chunk, like, [[True] * v])[v], y[rows]

        learners = []
        for v, names in enumerate(config.learners):
            is_joint = v == len(views)
            has = present.any(0) if is_joint else present[v]
            features = Features.side_by_side(each, [True] * v) if is_joint else each[v]
            centred = (targets[has] - targets[has].mean(0)).to(like)
            rows = TrainingSet(
                outcome, features[has], centred, partial(every_row, v), is_joint, config.is_small
            )
            learners.append(tuple(f for name in names for f in LEARNERS[name].fit(rows, rng)))
        correlation = ViewCorrelation.fit(_components(projections, each), present)
        return cls(outcome, tuple(projections), tuple(learners), config.subsets, correlation)

    def __call__(self, data: MultiViewData, like: Tensor) -> BaseScores:
        """Scores on the CPU, computed with the type and on the device of `like`."""
        chunks = ((_sources(self.projections, c, like, []), c.present) for c in data.chunks())
        return BaseScores.join([self.score(*chunk) for chunk in chunks])

    def components(self, data: MultiViewData, like: Tensor) -> Array:
        """(V, n, r) each view's principal components."""
        chunks = (_sources(self.projections, chunk, like, []) for chunk in data.chunks())
        return np.concatenate([_components(self.projections, c).cpu() for c in chunks], axis=1)

    def score(self, views: Sequence[Features], present: Array) -> BaseScores:
        n_views = len(views)
        sources = [
            *views,
            *(Features.side_by_side(views, shown) for shown in self.subsets.tolist()),
        ]
        found: list[list[Prediction]] = [
            [learner(features, self.outcome) for learner in self.learners[min(v, n_views)]]
            for v, features in enumerate(sources)
        ]
        columns = [torch.cat([p.predictors for p in each], dim=1).transpose(0, 1) for each in found]
        nearness = (p.nearness for p in found[-1] if p.nearness is not None)
        return BaseScores(
            present=torch.tensor(present),
            predictors=pad_sequence(columns).permute(2, 1, 0, 3).cpu(),
            nearness=next(nearness, views[0].plain.new_zeros(len(present))).cpu(),
            cca=self.correlation(_components(self.projections, sources[:n_views])).cpu(),
        )


def availability(presence: Tensor, subsets: Tensor) -> Tensor:
    """(..., J) how far all the views of each subset are there, from their (..., V) presence."""
    return torch.where(subsets, presence[..., None, :], 1).prod(-1)


def _sources(
    projections: Sequence[ViewProjection],
    chunk: MultiViewData,
    like: Tensor,
    subsets: Sequence[Sequence[bool]],
) -> list[Features]:
    each = [project(view, like) for project, view in zip(projections, chunk.views, strict=True)]
    return [*each, *(Features.side_by_side(each, shown) for shown in subsets)]


def _components(projections: Sequence[ViewProjection], views: Sequence[Features]) -> Tensor:
    return torch.stack([p.components(each) for p, each in zip(projections, views, strict=True)])


def _or_blank(view: View) -> View:
    """A view that no row of this fold has becomes a constant one, which says nothing."""
    if view.present.any():
        return view
    return View(view.name, np.zeros(view.values.shape), ~view.present)
