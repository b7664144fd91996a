"""Which base learners to use. A pilot on the first fold decides for all the others."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from manyview.data.views import MultiViewData
from manyview.outcomes.base import Outcome
from manyview.stacking.constants import MIN_GAIN, MIN_GAIN_NATS, MIN_PILOT_ROWS, N_FOLDS
from manyview.stacking.ensemble import LearnerConfig, ViewEnsemble
from manyview.stacking.learners import LEARNERS
from manyview.stacking.stacker import ViewStacker, source_presence


def configure(
    names: Sequence[str] | None,
    outcome: Outcome,
    limits: Sequence[int | None],
    n_rows: int,
    device: torch.device,
) -> LearnerConfig:
    """The learners that are named; or all, less the costly ones if the rows allow no pilot."""
    can_pilot = n_rows >= N_FOLDS * MIN_PILOT_ROWS
    wanted = names or [name for name, cls in LEARNERS.items() if can_pilot or not cls.is_costly]
    each = [name for name in LEARNERS if name in wanted]
    joint = [name for name in each if LEARNERS[name].joins_views and len(limits) > 1]
    subsets = torch.ones(int(bool(joint)), len(limits), dtype=torch.bool)
    return LearnerConfig(outcome, limits, [*[each] * len(limits), joint], subsets, device)


def prune(ensemble: ViewEnsemble, data: MultiViewData, y: Tensor, like: Tensor) -> ViewEnsemble:
    """Keep a costly learner for just those views whose held-out log loss it lowers enough."""
    present = {learner.name for each in ensemble.learners for learner in each if learner.is_costly}
    loss = _losses(ensemble, data, y, like) if present else torch.zeros(0)
    for name in [name for name in LEARNERS if name in present]:
        lesser = _without(ensemble, name, [False] * len(ensemble.learners))
        other = _losses(lesser, data, y, like)
        earns = other - loss > (MIN_GAIN * other).clamp_min(MIN_GAIN_NATS)
        ensemble, loss = _without(ensemble, name, earns.tolist()), loss.where(earns, other)
    return ensemble


def _without(ensemble: ViewEnsemble, name: str, stays: Sequence[bool]) -> ViewEnsemble:
    learners = (
        tuple(learner for learner in each if keep or learner.name != name)
        for each, keep in zip(ensemble.learners, stays, strict=True)
    )
    return replace(ensemble, learners=tuple(learners))


def _losses(ensemble: ViewEnsemble, data: MultiViewData, y: Tensor, like: Tensor) -> Tensor:
    """(V + 1,) the log loss of each view's stack, and of the joint ones together."""
    base, outcome, n_views = ensemble(data, like), ensemble.outcome, len(data.views)
    scores = ViewStacker.fit(base, y, outcome, ensemble.subsets)(base).scores.transpose(0, 1)
    losses = (source_presence(base, ensemble.subsets).T * outcome.log_loss(scores, y)).sum(1)
    return torch.cat([losses[:n_views], losses[n_views:].sum(0, keepdim=True)])
