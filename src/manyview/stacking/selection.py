"""Which base learners to use, and on which views. A pilot on the first fold decides for all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from manyview.data.views import Array, MultiViewData
from manyview.outcomes.base import Outcome
from manyview.stacking.constants import (
    MIN_GAIN,
    MIN_GAIN_NATS,
    MIN_JOINT_ROWS,
    SMALL,
)
from manyview.stacking.ensemble import LearnerConfig, ViewEnsemble
from manyview.stacking.learners import LEARNERS
from manyview.stacking.stacker import ViewStacker, source_presence


def configure(
    names: Sequence[str] | None,
    outcome: Outcome,
    limits: Sequence[int | None],
    y: Tensor,
    device: torch.device,
) -> LearnerConfig:
    """The learners that are named; or else all that suit so many rows."""
    is_small = len(y) * outcome.targets(y[:1]).shape[1] <= SMALL
    wanted = names or [name for name, cls in LEARNERS.items() if cls.suits_few_rows or not is_small]
    each = [name for name in LEARNERS if name in wanted]
    joint = [name for name in each if LEARNERS[name].joins_views and len(limits) > 1]
    subsets = torch.ones(int(bool(joint)), len(limits), dtype=torch.bool)
    learners = [*[each] * len(limits), joint]
    return LearnerConfig(
        outcome, is_small, limits, learners, subsets, not (names or is_small), device
    )


def pilot(
    ensemble: ViewEnsemble,
    config: LearnerConfig,
    held_out: MultiViewData,
    y: Tensor,
    present: Array,
) -> tuple[ViewEnsemble, LearnerConfig]:
    """The first fold's ensemble as it is to stay, and the configuration that gives such ones.

    `present` is (n, V), for all the training rows.
    """
    like = torch.zeros((), device=config.device)
    if len(ensemble.subsets) and present.shape[1] > 2:
        ensemble = replace(ensemble, subsets=_subsets(ensemble, held_out, y, present, like))
    if config.prunes:
        ensemble = _prune(ensemble, held_out, y, like)
    names = [list(dict.fromkeys(learner.name for learner in each)) for each in ensemble.learners]
    return ensemble, replace(config, learners=names, subsets=ensemble.subsets)


def _subsets(
    ensemble: ViewEnsemble, data: MultiViewData, y: Tensor, present: Array, like: Tensor
) -> Tensor:
    """Nested sets of views for the joint learners, so that no view is needed for all of them.

    Views are ranked by how many rows have them, and then by how much the joint learners lose
    without them. The sets are the first two views, all the complete ones, and as many as enough
    rows have together.
    """
    n_views, targets = present.shape[1], ensemble.outcome.targets(y)
    each_left_out = replace(ensemble, subsets=~torch.eye(n_views, dtype=torch.bool))
    predictors = each_left_out(data, like).predictors[:, n_views:]
    fit_without = torch.einsum("nvlt,nt->v", predictors, targets - targets.mean(0)).numpy()
    completeness = present.mean(axis=0).round(1)
    order = np.lexsort([fit_without, -completeness])
    together = np.logical_and.accumulate(present[:, order], axis=1).sum(axis=0)
    most = max(int(np.sum(together >= min(MIN_JOINT_ROWS, len(present) / 2))), 2)
    sizes = np.unique(np.clip([2, np.sum(completeness == 1), most], 2, most))
    return torch.tensor(order.argsort() < sizes[:, None])


def _prune(ensemble: ViewEnsemble, data: MultiViewData, y: Tensor, like: Tensor) -> ViewEnsemble:
    """Keep a costly learner for just those views whose held-out log loss it lowers enough."""
    loss = _losses(ensemble, data, y, like)
    for name in [name for name in reversed(LEARNERS) if LEARNERS[name].is_costly]:
        other = _losses(_without(ensemble, name, [False] * len(loss)), data, y, like)
        earns = other - loss > max(MIN_GAIN * len(y), MIN_GAIN_NATS)
        ensemble, loss = _without(ensemble, name, earns.tolist()), loss.where(earns, other)
    return ensemble


def _without(ensemble: ViewEnsemble, name: str, stays: Sequence[bool]) -> ViewEnsemble:
    learners = (
        tuple(learner for learner in each if keep or learner.name != name)
        for each, keep in zip(ensemble.learners, stays, strict=True)
    )
    return replace(ensemble, learners=tuple(learners))


def _losses(ensemble: ViewEnsemble, data: MultiViewData, y: Tensor, like: Tensor) -> Tensor:
    """(V + 1,) the log loss of each view's stack, and the mean of the joint ones."""
    base, outcome, n_views = ensemble(data, like), ensemble.outcome, len(data.views)
    scores = ViewStacker.fit(base, y, outcome, ensemble.subsets)(base).scores.transpose(0, 1)
    losses = (source_presence(base, ensemble.subsets).T * outcome.log_loss(scores, y)).sum(1)
    return torch.cat([losses[:n_views], losses[n_views:].mean(0, keepdim=True).nan_to_num()])
