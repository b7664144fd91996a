"""Held-out testimony: on the training rows as they are, and with swaps made on purpose."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from manyview.classify.trusted.jury import Brief, Jury, Testimony
from manyview.messages import InputError, progress
from manyview.views.data import Array, MultiViewData
from manyview.views.subjects import deal_folds

N_FOLDS = 5
MANY_ROWS, FEWER_FOLDS = 5000, 2  # with that many rows, half of them make a good jury
N_SWAPS = 1500
FEWEST_DISTINCT_ROWS = 25


@dataclass(frozen=True)
class Rehearsal:
    """Attributes:
    held_out: testimony on every training row, from the jury that did not see it.
    swapped: testimony on m such rows, each with one view of another row.
    swapped_labels, swapped_views: (m,) their classes, and the view that is not theirs.
    columns: for each fold, the features that each view kept.
    """

    held_out: Testimony
    labels: Tensor
    swapped: Testimony
    swapped_labels: Tensor
    swapped_views: Tensor
    columns: list[list[Array]]


def rehearse(
    data: MultiViewData,
    labels: Array,
    subjects: Array,
    brief: Brief,
    rng: np.random.Generator,
    verbose: bool,
) -> Rehearsal:
    folds = deal_folds(labels, subjects, N_FOLDS if len(labels) <= MANY_ROWS else FEWER_FOLDS, rng)
    like = torch.zeros((), device=brief.device)
    held_out, swapped, rows, views, columns = [], [], [], [], []
    for fold in progress(range(folds.max() + 1), "Cross-fitting", verbose):
        unseen = np.flatnonzero(folds == fold)
        jury = Jury.fit(data.take(folds != fold), labels[folds != fold], brief, rng)
        held_out.append(jury(data.take(unseen), like))
        rows.append(np.resize(rng.permutation(unseen), N_SWAPS // (folds.max() + 1)))
        mixed, culprits = _swap(data, rows[-1], unseen, rng)
        swapped.append(jury(mixed, like))
        views.append(culprits)
        columns.append([space.columns for space in jury.spaces])
    return Rehearsal(
        held_out=Testimony.join(held_out)[np.argsort(np.argsort(folds, kind="stable"))],
        labels=torch.tensor(labels),
        swapped=Testimony.join(swapped),
        swapped_labels=torch.tensor(labels[np.concatenate(rows)]),
        swapped_views=torch.tensor(np.concatenate(views)),
        columns=columns,
    )


def find_subjects(data: MultiViewData, groups: Array | None, rng: np.random.Generator) -> Array:
    """Number the sets of rows that must not vouch for each other: groups, or else exact copies.

    Where there are few distinct rows, as with a few yes/no features, equal rows are no copies.
    """
    if groups is not None:
        if not groups.any():
            raise InputError(
                "All the rows are in one group, so none can be held out. Give more groups."
            )
        return groups
    probes = [rng.normal(size=view.width) for view in data.views]
    prints = [
        sum((np.nan_to_num(v.dense()) * p).sum(1) for v, p in zip(chunk.views, probes, strict=True))
        for chunk in data.chunks()
    ]
    copies = pd.factorize(np.concatenate(prints), use_na_sentinel=False)[0]
    are_copies = copies.max() + 1 >= max(FEWEST_DISTINCT_ROWS, len(data) / 10)
    return copies if are_copies else np.arange(len(data))


def _swap(
    data: MultiViewData, rows: Array, pool: Array, rng: np.random.Generator
) -> tuple[MultiViewData, Array]:
    """The rows, each with one of its views taken from a row of the pool; and which view."""
    present = data.present
    culprits = (rng.random((len(rows), len(data.views))) + present[rows]).argmax(axis=1)
    views = []
    for v, view in enumerate(data.views):
        sources = rows.copy()
        sources[culprits == v] = rng.choice(pool[present[pool, v]], np.sum(culprits == v))
        views.append(view.take(sources))
    return replace(data.take(rows), views=tuple(views)), culprits
