"""Fitting an ensemble to some of the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from manyview.data.matrices import Array, row_chunks
from manyview.data.subjects import sample_rows
from manyview.data.views import MultiViewData, View
from manyview.engine.cca import ViewCorrelation
from manyview.engine.constants import FIRST_OF_STRATUM, MAX_NETWORK_ROWS, MAX_ROWS
from manyview.engine.ensemble import ViewEnsemble, principal_components
from manyview.engine.learners import CANDIDATES
from manyview.engine.learners.base import BaseLearner, TrainingSet
from manyview.engine.projection import Features, ViewProjection
from manyview.nn.threads import in_threads
from manyview.outcomes.base import Outcome

Names = Sequence[Sequence[str]]  # of each view's learners, and last of the joint ones


@dataclass(frozen=True)
class LearnerConfig:
    """What every ensemble of one model has in common.

    Attributes:
        is_small: whether the data is too small for a pilot to judge the learners.
        limits: the most features that each of the V views may keep.
        subsets: (J, V) ever larger sets of views, which the joint learners are shown.
        on_trial: the learners that the pilot may drop.
        effort: as in `TrainingSet`.
    """

    outcome: Outcome
    is_small: bool
    limits: Sequence[int | None]
    learners: Names
    subsets: Tensor
    on_trial: Sequence[str]
    effort: float
    device: torch.device


@dataclass(frozen=True)
class ProjectedRows:
    """Training rows as the base learners see them: a set for each view, and one for all."""

    projections: tuple[ViewProjection, ...]
    sets: list[TrainingSet]
    correlation: ViewCorrelation

    @classmethod
    def fit(
        cls,
        data: MultiViewData,
        y: Tensor,
        rows: Array,
        config: LearnerConfig,
        rng: np.random.Generator,
    ) -> Self:
        """Only samples of the `rows` are ever copied out of the data."""
        outcome, like = config.outcome, torch.zeros((), device=config.device)
        many = rows[sample_rows(outcome.strata(y[rows]), MAX_NETWORK_ROWS, FIRST_OF_STRATUM, rng)]
        chosen = many[sample_rows(outcome.strata(y[many]), MAX_ROWS, FIRST_OF_STRATUM, rng)]
        views, targets = [_or_blank(v.take(chosen)) for v in data.views], outcome.targets(y[chosen])

        def project(v: int, rng: np.random.Generator) -> tuple[ViewProjection, Features]:
            has = views[v].present
            projection = ViewProjection.fit(views[v].take(has), targets[has], config.limits[v], rng)
            return projection, projection(views[v], like)

        tasks = [partial(project, *each) for each in enumerate(rng.spawn(len(views)))]
        projections, each = zip(*in_threads(tasks), strict=True)

        def more_rows(v: int) -> Iterator[tuple[Features, Tensor]]:
            view = data.views[v]
            if len(many) == len(chosen):
                yield each[v][views[v].present], y[chosen][views[v].present]
                return
            having = np.sort(many[view.present[many]])
            for some in (having[chunk] for chunk in row_chunks(len(having), view.width)):
                yield projections[v](view.take(some), like), y[some]

        present = torch.tensor(np.stack([view.present for view in views]))
        sources = [*each, Features.side_by_side(each, [True] * len(views))]
        sets = [
            TrainingSet(
                outcome,
                features if has.all() else features[has],
                (targets[has] - targets[has].mean(0)).to(like),
                partial(more_rows, v),
                is_joint=v == len(views),
                is_small=config.is_small,
                effort=1.0 if v == len(views) else config.effort,
            )
            for v, (features, has) in enumerate(
                zip(sources, [*present, present.any(0)], strict=True)
            )
        ]
        correlation = ViewCorrelation.fit(principal_components(projections, each), present)
        return cls(projections, sets, correlation)

    def learn(
        self, names: Names, rng: np.random.Generator, effort: float = 1.0
    ) -> list[dict[str, Sequence[BaseLearner]]]:
        """The named learners of each source, with no more than that `effort`."""
        wanted = [(v, name) for v, each in enumerate(names) for name in each]
        sets = [replace(rows, effort=min(rows.effort, effort)) for rows in self.sets]
        tasks = [
            partial(CANDIDATES[name].fit, sets[v], own)
            for (v, name), own in zip(wanted, rng.spawn(len(wanted)), strict=True)
        ]
        fitted = dict(zip(wanted, in_threads(tasks), strict=True))
        return [{name: fitted[v, name] for name in each} for v, each in enumerate(names)]

    def ensemble(
        self, learners: Sequence[dict[str, Sequence[BaseLearner]]], subsets: Tensor
    ) -> ViewEnsemble:
        flat = tuple(tuple(f for each in source.values() for f in each) for source in learners)
        return ViewEnsemble(self.sets[0].outcome, self.projections, flat, subsets, self.correlation)


def fit_ensemble(
    data: MultiViewData, y: Tensor, rows: Array, config: LearnerConfig, rng: np.random.Generator
) -> ViewEnsemble:
    projected = ProjectedRows.fit(data, y, rows, config, rng)
    return projected.ensemble(projected.learn(config.learners, rng), config.subsets)


def _or_blank(view: View) -> View:
    """A view that no row of this fold has becomes a constant one, which says nothing."""
    if view.present.any():
        return view
    return View(view.name, np.zeros(view.values.shape), ~view.present)
