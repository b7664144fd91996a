"""Out-of-fold scores: of the training rows as they are, and with views swapped on purpose."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from manyview.data.subjects import stratified_folds
from manyview.data.views import Array, MultiViewData
from manyview.messages import progress
from manyview.stacking.constants import FEWER_FOLDS, MANY_ROWS, MAX_META_ROWS, N_FOLDS, N_SWAPS
from manyview.stacking.ensemble import BaseScores, LearnerConfig, ViewEnsemble
from manyview.stacking.selection import pilot


@dataclass(frozen=True)
class OutOfFoldScores:
    """Attributes:
    config: as the pilot left it.
    held_out: the scores of every training row, from the ensemble that did not see it.
    swapped: the scores of m such rows, each with one view of another row.
    swapped_y, swapped_views: (m,) their outcomes, and the view that is not theirs.
    columns: for each fold, the features that each view kept.
    same_source: (V, V) as the data has it. Such views are swapped together.
    """

    config: LearnerConfig
    held_out: BaseScores
    y: Tensor
    swapped: BaseScores
    swapped_y: Tensor
    swapped_views: Tensor
    columns: list[list[Array]]
    same_source: Tensor


def cross_fit(
    data: MultiViewData,
    y: Tensor,
    subjects: Array,
    config: LearnerConfig,
    rng: np.random.Generator,
    verbose: bool,
) -> OutOfFoldScores:
    """Fit an ensemble without each fold, and score that fold. A subject stays in one fold."""
    n_folds = N_FOLDS if len(y) <= MANY_ROWS else FEWER_FOLDS
    folds = stratified_folds(config.outcome.strata(y), subjects, n_folds, rng)
    like = torch.zeros((), device=config.device)
    held_out, swapped, rows, views, columns = [], [], [], [], []
    for fold in progress(range(folds.max() + 1), "Cross-fitting", verbose):
        unseen = np.flatnonzero(folds == fold)
        ensemble = ViewEnsemble.fit(data.take(folds != fold), y[folds != fold], config, rng)
        if not fold:
            some = rng.permutation(unseen)[:MAX_META_ROWS]
            ensemble, config = pilot(ensemble, config, data.take(some), y[some], data.present)
        held_out.append(ensemble(data.take(unseen), like))
        rows.append(np.resize(rng.permutation(unseen), N_SWAPS // (folds.max() + 1)))
        mixed, culprits = _swap(data, rows[-1], unseen, rng)
        swapped.append(ensemble(mixed, like))
        views.append(culprits)
        columns.append([projection.columns for projection in ensemble.projections])
    return OutOfFoldScores(
        config=config,
        held_out=BaseScores.join(held_out)[np.argsort(np.argsort(folds, kind="stable"))],
        y=y,
        swapped=BaseScores.join(swapped),
        swapped_y=y[np.concatenate(rows)],
        swapped_views=torch.tensor(np.concatenate(views)),
        columns=columns,
        same_source=torch.tensor(data.same_source),
    )


def _swap(
    data: MultiViewData, rows: Array, pool: Array, rng: np.random.Generator
) -> tuple[MultiViewData, Array]:
    """The rows, each with one of its views taken from a row of the pool; and which view."""
    present = data.present
    culprits = (rng.random((len(rows), len(data.views))) + present[rows]).argmax(axis=1)
    donors = rows.copy()
    for v in range(len(data.views)):
        donors[culprits == v] = rng.choice(pool[present[pool, v]], np.sum(culprits == v))
    hit = data.same_source[:, culprits]
    views = [
        view.take(np.where(each, donors, rows)) for view, each in zip(data.views, hit, strict=True)
    ]
    return replace(data.take(rows), views=tuple(views)), culprits
