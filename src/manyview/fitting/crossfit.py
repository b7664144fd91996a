"""Out-of-fold scores: of the training rows as they are, and with views swapped on purpose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from manyview.data.matrices import Array, row_chunks
from manyview.data.subjects import stratified_folds
from manyview.data.views import MultiViewData
from manyview.engine.constants import MAX_META_ROWS, N_FOLDS, N_SWAPS
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.stacker import BaseScores
from manyview.fitting.selection import pilot
from manyview.fitting.training import LearnerConfig, ProjectedRows, fit_ensemble
from manyview.messages import progress


@dataclass(frozen=True)
class OutOfFoldScores:
    """Attributes:
    config: as the pilot left it.
    folds: (n,) each training row's, whose one of the `ensembles` did not see it.
    rows: the sorted positions of those rows that have been scored.
    held_out, y: their scores and their outcomes.
    swapped: the scores of m such rows, each with one view of another row.
    swapped_y, swapped_views: (m,) their outcomes, and the view that is not theirs.
    same_source: (V, V) as the data has it. Such views are swapped together.
    """

    config: LearnerConfig
    folds: Array
    ensembles: list[ViewEnsemble]
    rows: Array
    held_out: BaseScores
    y: Array
    swapped: BaseScores
    swapped_y: Array
    swapped_views: Array
    same_source: Array

    def unscored(self, width: int) -> Iterator[tuple[Array, ViewEnsemble]]:
        """Yield the other training rows in chunks, each with the ensemble that did not see them."""
        folds = self.folds.copy()
        folds[self.rows] = -1
        for fold, ensemble in enumerate(self.ensembles):
            rows = np.flatnonzero(folds == fold)
            yield from ((rows[chunk], ensemble) for chunk in row_chunks(len(rows), width))


def cross_fit(
    data: MultiViewData,
    y: Array,
    subjects: Array,
    scored: Array,
    config: LearnerConfig,
    rng: np.random.Generator,
    verbose: bool,
) -> OutOfFoldScores:
    """Fit an ensemble without each fold, and score its `scored` rows. A subject has one fold."""
    n_folds = next(count for most, count in N_FOLDS.items() if len(y) <= most)
    folds = stratified_folds(config.outcome.strata(y), subjects, n_folds, rng).astype(np.int8)
    n_folds, device = int(folds.max()) + 1, str(config.device)
    labels = torch.tensor(y)
    ensembles, held_out, swapped, swapped_rows, swapped_views = [], [], [], [], []
    for fold in progress(range(n_folds), "Cross-fitting", verbose):
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if fold == 0:  # its ensemble also shows which learners are worth their cost
            judges = rng.permutation(unseen)[:MAX_META_ROWS]
            projected = ProjectedRows.fit(data, labels, seen, config, rng)
            ensemble, config = pilot(
                projected, config, data.take(judges), labels[judges], data.present, rng
            )
            del projected  # as large as the next fold's
        else:
            ensemble = fit_ensemble(data, labels, seen, config, rng)
        ensembles.append(ensemble)
        held_out.append(ensemble(data.take(scored[folds[scored] == fold]), device, np.float32))
        rows = np.resize(rng.permutation(unseen), N_SWAPS // n_folds)
        mixed, culprits = _swap(data, rows, unseen, rng)
        swapped.append(ensemble(mixed, device, np.float32))
        swapped_rows.append(rows)
        swapped_views.append(culprits)
    by_fold = np.argsort(folds[scored], kind="stable")
    return OutOfFoldScores(
        config=config,
        folds=folds,
        ensembles=ensembles,
        rows=scored,
        held_out=BaseScores.join(held_out)[np.argsort(by_fold)],
        y=y[scored],
        swapped=BaseScores.join(swapped),
        swapped_y=y[np.concatenate(swapped_rows)],
        swapped_views=np.concatenate(swapped_views),
        same_source=data.same_source,
    )


def _swap(
    data: MultiViewData, rows: Array, pool: Array, rng: np.random.Generator
) -> tuple[MultiViewData, Array]:
    """Return the rows, each with one of its views taken from a row of the pool; and which view."""
    present = data.present
    culprits = (rng.random((len(rows), len(data.views))) + present[rows]).argmax(axis=1)
    donors = rows.copy()
    for v in range(len(data.views)):
        donors[culprits == v] = rng.choice(pool[present[pool, v]], np.sum(culprits == v))
    views = [
        view.take(np.where(is_swapped, donors, rows))
        for view, is_swapped in zip(data.views, data.same_source[:, culprits], strict=True)
    ]
    return replace(data.take(rows), views=tuple(views)), culprits
