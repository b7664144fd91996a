"""Which base learners to use, and on which views. A pilot on the first fold decides for all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.constants import (
    FULL_EFFORT_VIEWS,
    LEAST_EFFORT,
    MAX_EXACT_ROWS,
    MIN_GAIN,
    MIN_GAIN_NATS,
    MIN_JOINT_ROWS,
    SMALL,
)
from manyview.engine.ensemble import ViewEnsemble, padded, sources
from manyview.engine.learners import CANDIDATES, LEARNERS
from manyview.engine.learners.base import BaseLearner, Prediction
from manyview.engine.projection import Features
from manyview.engine.stacker import ViewStacker, source_presence
from manyview.fitting.training import LearnerConfig, ProjectedRows
from manyview.outcomes.base import Outcome

T = TypeVar("T")
Predictions = Sequence[Mapping[str, Sequence[Prediction]]]  # of each source, by the learner's name


def configure(
    names: Sequence[str] | None,
    outcome: Outcome,
    limits: Sequence[int | None],
    y: Tensor,
    device: torch.device,
) -> LearnerConfig:
    """The learners that are named; or else all that suit so many rows, the costliest on trial."""
    is_small = len(y) * outcome.targets(y[:1]).shape[1] <= SMALL
    on_trial: Sequence[str] = ()
    if names is None and is_small:
        names = ["kernel", "linear", "trees"]
    elif names is None and len(y) <= MAX_EXACT_ROWS:
        names, on_trial = [*LEARNERS], ["trees", "network"]
    elif names is None:
        names, on_trial = [*CANDIDATES], ["trees", "kernel", "network"]
    each = [name for name in CANDIDATES if name in names]
    joint = [name for name in each if CANDIDATES[name].joins_views and len(limits) > 1]
    subsets = torch.ones(int(bool(joint)), len(limits), dtype=torch.bool)
    learners = [*[each] * len(limits), joint]
    effort = float(np.clip(FULL_EFFORT_VIEWS / len(limits), LEAST_EFFORT, 1))
    return LearnerConfig(outcome, is_small, limits, learners, subsets, on_trial, effort, device)


def pilot(
    rows: ProjectedRows,
    config: LearnerConfig,
    held_out: MultiViewData,
    y: Tensor,
    present: Array,
    rng: np.random.Generator,
) -> tuple[ViewEnsemble, LearnerConfig]:
    """The first fold's ensemble, and the configuration that gives such ones.

    Trees on trial are few, and are grown again in full where they stay. `present` is (n, V), for
    all the training rows.
    """
    learners = rows.learn(config.learners, rng, LEAST_EFFORT if config.on_trial else 1.0)
    like, subsets = torch.zeros((), device=config.device), config.subsets
    views = rows.ensemble(learners, subsets).project(held_out, like)
    if len(subsets) and len(views) > 2:
        subsets = _subsets(learners[-1], views, y, present, config.outcome)
    if config.on_trial:
        found = [
            _predict(learners[min(v, len(views))], features, config.outcome)
            for v, features in enumerate(sources(views, subsets))
        ]
        has = source_presence(torch.tensor(held_out.present), subsets)
        dropped = _dropped(_beside_views(found, has, y, subsets, config.outcome), has, y, config)
        learners = [_without(each, names) for each, names in zip(learners, dropped, strict=True)]
        regrown = rows.learn([["trees"] * ("trees" in each) for each in learners], rng)
        learners = [each | again for each, again in zip(learners, regrown, strict=True)]
    config = replace(config, learners=[[*each] for each in learners], subsets=subsets)
    return rows.ensemble(learners, subsets), config


def _predict(
    learners: Mapping[str, Sequence[BaseLearner]], features: Features, outcome: Outcome
) -> dict[str, list[Prediction]]:
    return {name: [f(features, outcome) for f in each] for name, each in learners.items()}


def _subsets(
    joint: Mapping[str, Sequence[BaseLearner]],
    views: Sequence[Features],
    y: Tensor,
    present: Array,
    outcome: Outcome,
) -> Tensor:
    """Nested sets of views for the joint learners, so that no view is needed for all of them.

    Views are ranked by how many rows have them, and then by how much the joint learners lose
    without them. The sets are the first two views, all the complete ones, and as many as enough
    rows have together.
    """
    targets, fit_without = outcome.targets(y), []
    for shown in ~np.eye(len(views), dtype=bool):
        found = _predict(joint, Features.side_by_side(views, shown.tolist()), outcome)
        fit_without.append(torch.einsum("nvlt,nt->", _padded([found]), targets - targets.mean(0)))
    completeness = present.mean(axis=0).round(1)
    order = np.lexsort([fit_without, -completeness])
    together = np.logical_and.accumulate(present[:, order], axis=1).sum(axis=0)
    most = max(int(np.sum(together >= min(MIN_JOINT_ROWS, len(present) / 2))), 2)
    sizes = np.unique(np.clip([2, np.sum(completeness == 1), most], 2, most))
    return torch.tensor(order.argsort() < sizes[:, None])


def _beside_views(
    found: Predictions, has: Tensor, y: Tensor, subsets: Tensor, outcome: Outcome
) -> Predictions:
    """Give each joint source its views' pooled stacks, so that a learner must add to those."""
    n_views = subsets.shape[1]
    own = _padded(found[:n_views])
    stacks = ViewStacker.fit(own, has[:, :n_views], y, outcome).mixed(own)
    pooled = (subsets / subsets.sum(1, keepdim=True).sqrt()) @ stacks
    joint = zip(found[n_views:], pooled.split(1, dim=1), strict=False)
    return [*found[:n_views], *({**f, "views": [Prediction(p)]} for f, p in joint)]


def _dropped(found: Predictions, has: Tensor, y: Tensor, config: LearnerConfig) -> list[set[str]]:
    """For each view, and for the joint learners, those that lower the held-out loss too little."""
    n_views = len(config.limits)

    def losses(dropped: Sequence[set[str]]) -> Tensor:
        """(V + 1,) the log loss of each view's stack, and the mean of the joint ones."""
        predictors = _padded([_without(f, dropped[min(v, n_views)]) for v, f in enumerate(found)])
        scores = ViewStacker.fit(predictors, has, y, config.outcome).scores(predictors)
        each = (has.T * config.outcome.log_loss(scores.transpose(0, 1), y)).sum(1)
        return torch.cat([each[:n_views], each[n_views:].mean(0, keepdim=True).nan_to_num()])

    dropped: list[set[str]] = [set() for _ in range(n_views + 1)]
    loss = losses(dropped)
    for name in config.on_trial:
        other = losses([names | {name} for names in dropped])
        earns = other - loss > max(MIN_GAIN * len(y), MIN_GAIN_NATS)
        dropped = [names if e else names | {name} for names, e in zip(dropped, earns, strict=True)]
        loss = loss.where(earns, other)
    return dropped


def _without(by_name: Mapping[str, T], names: set[str]) -> dict[str, T]:
    return {name: each for name, each in by_name.items() if name not in names}


def _padded(found: Predictions) -> Tensor:
    return padded([[p for each in source.values() for p in each] for source in found])
