"""Which base learners to use, and on which views. A pilot on the first fold decides for all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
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
from manyview.fitting.stacker import fit_stacker, source_presence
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
    """Choose the named learners; or else all that suit so many rows, the costliest on trial."""
    is_small = len(y) * outcome.targets(y[:1]).shape[1] <= SMALL
    on_trial: Sequence[str] = ()
    if names is None and is_small:
        names = ["kernel", "linear", "trees"]
    elif names is None and len(y) <= MAX_EXACT_ROWS:
        names = [*LEARNERS]
        on_trial = ["trees", "network"]
    elif names is None:
        names = [*CANDIDATES]
        on_trial = ["trees", "kernel", "network"]
    n_views = len(limits)
    of_view = [name for name in CANDIDATES if name in names]
    joint = [name for name in of_view if CANDIDATES[name].joins_views and n_views > 1]
    subsets = torch.ones(1 if joint else 0, n_views, dtype=torch.bool)
    learners = [of_view] * n_views + [joint]
    effort = float(np.clip(FULL_EFFORT_VIEWS / n_views, LEAST_EFFORT, 1))
    return LearnerConfig(outcome, is_small, limits, learners, subsets, on_trial, effort, device)


def pilot(
    rows: ProjectedRows,
    config: LearnerConfig,
    held_out: MultiViewData,
    y: Tensor,
    present: Array,
    rng: np.random.Generator,
) -> tuple[ViewEnsemble, LearnerConfig]:
    """Fit the first fold's ensemble, and return it with the configuration that it settled on.

    Trees on trial are few, and are grown again in full where they stay. `present` is (n, V), for
    all the training rows.
    """
    learners = rows.learn(config.learners, rng, LEAST_EFFORT if config.on_trial else 1.0)
    like = torch.zeros((), device=config.device)
    subsets = config.subsets
    views = rows.ensemble(learners, subsets).project(held_out, like)
    if len(subsets) and len(views) > 2:
        subsets = _subsets(learners[-1], views, y, present, config.outcome)
    if config.on_trial:
        predictions = [
            _predict(learners[min(v, len(views))], features, config.outcome)
            for v, features in enumerate(sources(views, subsets))
        ]
        has_source = source_presence(torch.tensor(held_out.present), subsets)
        stacked = _beside_views(predictions, has_source, y, subsets, config.outcome)
        dropped = _dropped(stacked, has_source, y, config)
        learners = [_without(*pair) for pair in zip(learners, dropped, strict=True)]
        regrown = rows.learn([["trees"] if "trees" in source else [] for source in learners], rng)
        learners = [source | trees for source, trees in zip(learners, regrown, strict=True)]
    config = replace(config, learners=[list(source) for source in learners], subsets=subsets)
    return rows.ensemble(learners, subsets), config


def _predict(
    learners: Mapping[str, Sequence[BaseLearner]], features: Features, outcome: Outcome
) -> dict[str, list[Prediction]]:
    return {
        name: [learner(features, outcome) for learner in variants]
        for name, variants in learners.items()
    }


def _subsets(
    joint: Mapping[str, Sequence[BaseLearner]],
    views: Sequence[Features],
    y: Tensor,
    present: Array,
    outcome: Outcome,
) -> Tensor:
    """Choose nested sets of views for the joint learners, so that no view is needed by all.

    Views are ranked by how many rows have them, and then by how much the joint learners lose
    without them. The sets are the first two views, all the complete ones, and as many as enough
    rows have together.
    """
    targets = outcome.targets(y)
    centred = targets - targets.mean(0)
    fit_without = []
    for shown in ~np.eye(len(views), dtype=bool):
        predictions = _predict(joint, Features.side_by_side(views, shown.tolist()), outcome)
        fit_without.append(torch.einsum("nvlt,nt->", _padded([predictions]), centred))
    completeness = present.mean(axis=0).round(1)
    order = np.lexsort([fit_without, -completeness])
    together = np.logical_and.accumulate(present[:, order], axis=1).sum(axis=0)
    most = max(int(np.sum(together >= min(MIN_JOINT_ROWS, len(present) / 2))), 2)
    sizes = np.unique(np.clip([2, np.sum(completeness == 1), most], 2, most))
    return torch.tensor(order.argsort() < sizes[:, None])


def _beside_views(
    predictions: Predictions, has_source: Tensor, y: Tensor, subsets: Tensor, outcome: Outcome
) -> Predictions:
    """Give each joint source its views' pooled stacks, so that a learner must add to those."""
    n_views = subsets.shape[1]
    of_views = _padded(predictions[:n_views])
    stacks = fit_stacker(of_views, has_source[:, :n_views], y, outcome).mixed(of_views)
    pooled = (subsets / subsets.sum(1, keepdim=True).sqrt()) @ stacks
    joint = zip(predictions[n_views:], pooled.split(1, dim=1), strict=False)
    with_views = [{**source, "views": [Prediction(stack)]} for source, stack in joint]
    return [*predictions[:n_views], *with_views]


def _dropped(
    predictions: Predictions, has_source: Tensor, y: Tensor, config: LearnerConfig
) -> list[set[str]]:
    """Name the learners that lower the held-out loss too little: each view's, then the joint."""
    n_views = len(config.limits)

    def losses(dropped: Sequence[set[str]]) -> Tensor:
        """Return (V + 1,) the log loss of each view's stack, and the mean of the joint ones."""
        remaining = [
            _without(source, dropped[min(v, n_views)]) for v, source in enumerate(predictions)
        ]
        predictors = _padded(remaining)
        scores = fit_stacker(predictors, has_source, y, config.outcome).scores(predictors)
        by_source = (has_source.T * config.outcome.log_loss(scores.transpose(0, 1), y)).sum(1)
        joint = by_source[n_views:].mean(0, keepdim=True).nan_to_num()
        return torch.cat([by_source[:n_views], joint])

    dropped: list[set[str]] = [set() for _ in range(n_views + 1)]
    loss = losses(dropped)
    for name in config.on_trial:
        other = losses([names | {name} for names in dropped])
        earns = other - loss > max(MIN_GAIN * len(y), MIN_GAIN_NATS)
        dropped = [names if e else names | {name} for names, e in zip(dropped, earns, strict=True)]
        loss = loss.where(earns, other)
    return dropped


def _without(by_name: Mapping[str, T], names: set[str]) -> dict[str, T]:
    return {name: value for name, value in by_name.items() if name not in names}


def _padded(predictions: Predictions) -> Tensor:
    return padded([list(chain.from_iterable(source.values())) for source in predictions])
