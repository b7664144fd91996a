"""Fitting an ensemble to some of the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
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
        """Fit the projections on some of the `rows`. Only a sample of them is ever copied."""
        outcome = config.outcome
        like = torch.zeros((), device=config.device)
        # A network learns from the larger sample, and the other learners from the smaller.
        many = rows[sample_rows(outcome.strata(y[rows]), MAX_NETWORK_ROWS, FIRST_OF_STRATUM, rng)]
        chosen = many[sample_rows(outcome.strata(y[many]), MAX_ROWS, FIRST_OF_STRATUM, rng)]
        views = [_or_blank(view.take(chosen)) for view in data.views]
        targets = outcome.targets(y[chosen])

        def project(v: int, rng: np.random.Generator) -> tuple[ViewProjection, Features]:
            view = views[v]
            measured = view.take(view.present)
            projection = ViewProjection.fit(measured, targets[view.present], config.limits[v], rng)
            return projection, projection(view, like)

        tasks = [partial(project, v, child) for v, child in enumerate(rng.spawn(len(views)))]
        projections, view_features = zip(*in_threads(tasks), strict=True)

        def more_rows(v: int) -> Iterator[tuple[Features, Tensor]]:
            if len(many) == len(chosen):
                yield view_features[v][views[v].present], y[chosen][views[v].present]
                return
            view = data.views[v]
            with_view = np.sort(many[view.present[many]])
            for chunk in row_chunks(len(with_view), view.width):
                yield projections[v](view.take(with_view[chunk]), like), y[with_view[chunk]]

        def training_set(v: int, features: Features, has_source: Tensor) -> TrainingSet:
            is_joint = v == len(views)
            source_targets = targets[has_source]
            return TrainingSet(
                outcome,
                features if has_source.all() else features[has_source],
                (source_targets - source_targets.mean(0)).to(like),
                partial(more_rows, v),
                is_joint=is_joint,
                is_small=config.is_small,
                effort=1.0 if is_joint else config.effort,
            )

        present = torch.tensor(np.stack([view.present for view in views]))
        sets = [training_set(v, features, present[v]) for v, features in enumerate(view_features)]
        joint_features = Features.side_by_side(view_features, [True] * len(views))
        sets.append(training_set(len(views), joint_features, present.any(0)))
        correlation = ViewCorrelation.fit(principal_components(projections, view_features), present)
        return cls(projections, sets, correlation)

    def learn(
        self, names: Names, rng: np.random.Generator, effort: float = 1.0
    ) -> list[dict[str, Sequence[BaseLearner]]]:
        """Fit the named learners of each source, with no more than that `effort`."""
        wanted = [(v, name) for v, source_names in enumerate(names) for name in source_names]
        sets = [replace(rows, effort=min(rows.effort, effort)) for rows in self.sets]
        tasks = [
            partial(CANDIDATES[name].fit, sets[v], child)
            for (v, name), child in zip(wanted, rng.spawn(len(wanted)), strict=True)
        ]
        fitted = dict(zip(wanted, in_threads(tasks), strict=True))
        return [
            {name: fitted[v, name] for name in source_names} for v, source_names in enumerate(names)
        ]

    def ensemble(
        self, learners: Sequence[dict[str, Sequence[BaseLearner]]], subsets: Tensor
    ) -> ViewEnsemble:
        flat = tuple(tuple(chain.from_iterable(by_name.values())) for by_name in learners)
        return ViewEnsemble(self.sets[0].outcome, self.projections, flat, subsets, self.correlation)


def fit_ensemble(
    data: MultiViewData, y: Tensor, rows: Array, config: LearnerConfig, rng: np.random.Generator
) -> ViewEnsemble:
    """Fit the projections and the configured learners to some of the rows."""
    projected = ProjectedRows.fit(data, y, rows, config, rng)
    return projected.ensemble(projected.learn(config.learners, rng), config.subsets)


def _or_blank(view: View) -> View:
    """Replace a view that no row of this fold has by a constant one, which says nothing."""
    if view.present.any():
        return view
    return View(view.name, np.zeros(view.values.shape), ~view.present)
