"""Correcting the batches of the rows that a fitted model is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.encoding.batches.comparison import Comparison
from manyview.encoding.batches.effects import BatchCorrection, BatchEffect, Observed
from manyview.encoding.batches.mixture import MAX_ROWS, Mixture
from manyview.encoding.batches.names import batch_names, refuse_lone_batches
from manyview.encoding.constants import MIN_BATCH
from manyview.messages import InputError, Option, listing, notify, warn

Effects: TypeAlias = dict[int, BatchEffect]  # of one batch, by the position of each corrected view


@dataclass(frozen=True, eq=False)
class Aligned:
    """Corrected rows.

    Attributes:
        other_readings: the same under other plausible corrections, if any batch has some.
        reused_names: the new batches that have the name of a training batch.
    """

    data: MultiViewData
    other_readings: tuple[MultiViewData, ...] = ()
    reused_names: frozenset[str] = frozenset()


def align(
    corrections: Sequence[BatchCorrection] | None, mixture: Mixture | None, data: MultiViewData
) -> Aligned:
    """Correct the batches of every view.

    It takes all the rows of the input at once, so that a new batch is aligned from all that it has.

    - A batch with the name of a training batch is corrected as that was, even for one sample. But
      if it has `MIN_BATCH` rows or more that clearly do not fit, it is taken for a new one.
    - A new batch of that many rows is corrected from its own rows, with its mix of groups kept.
    - A smaller new batch is not corrected. If it is clearly shifted, another reading corrects it.
    """
    known = {name for correction in corrections or [] for name in correction.known}
    if data.batches is None:
        if known:
            warn(
                "The model was fitted with batches, and these samples have none, so they are not "
                "corrected. Give theirs with ",
                Option("batches"),
                ".",
            )
        return Aligned(data)
    if corrections is None:
        raise InputError(
            "This model is too old to hold what ", Option("batches"), " needs. Fit it again."
        )
    names = batch_names(data.batches)
    if len(data) >= MIN_BATCH:  # a few samples may well come from as many batches
        refuse_lone_batches(data.batches, known)

    effects: dict[str, Effects] = {}
    rivals: dict[str, list[Effects]] = {}
    reused = []
    too_small = []
    for name in pd.unique(names).tolist():
        batch = _Batch(corrections, mixture, data, names == name)
        learnt = _learnt_effects(corrections, name)
        likeness = batch.likeness(name, learnt)
        if likeness == "unlike":
            reused.append(name)
            learnt = {}
        effects[name], others = batch.effects(learnt)
        if likeness == "unclear":
            others = [learnt | batch.effects_at_usual_mix()]
        if others:
            rivals[name] = others
        if not batch.views <= effects[name].keys():
            too_small.append(name)

    _tell(reused, too_small, list(rivals), corrections[0].min_rows)
    if mixture is None and effects.keys() - known - set(too_small):
        warn(
            "This model was fitted by an earlier release, so a new batch is aligned as if it had "
            "the training samples' mix of outcomes. Fit it again to have that mix estimated.",
            topic="an assumed mix",
        )
    readings = [effects]
    for k in range(max(map(len, rivals.values()), default=0)):
        kth_rivals = {name: others[k] for name, others in rivals.items() if k < len(others)}
        readings.append(effects | kth_rivals)
    chosen, *other_readings = (_corrected(corrections, data, names, x) for x in readings)
    return Aligned(chosen, tuple(other_readings), frozenset(reused))


def _learnt_effects(corrections: Sequence[BatchCorrection], name: str) -> Effects:
    """Return the effects that the training batch of this name had, in the views that it had."""
    return {
        v: correction.known[name]
        for v, correction in enumerate(corrections)
        if name in correction.known
    }


@dataclass(frozen=True, eq=False)
class _Batch:
    """The rows of the data that a mask marks, and the model that is to correct them."""

    corrections: Sequence[BatchCorrection]
    mixture: Mixture | None
    data: MultiViewData
    rows: Array

    @property
    def views(self) -> set[int]:
        """The positions of the views that any of its rows has."""
        return {v for v in range(len(self.corrections)) if self._size(v)}

    def likeness(self, name: str, learnt: Effects) -> Literal["like", "unclear", "unlike"]:
        """Judge the rows against the training batch of their name, if there was one."""
        if self.mixture is None or not learnt or self.rows.sum() < MIN_BATCH:
            return "like"
        sample = self._sample()
        corrected = _corrected(self.corrections, sample, np.full(len(sample), name), {name: learnt})
        is_learnt = np.isin(np.arange(len(self.corrections)), list(learnt))
        checked = corrected.hiding(np.tile(~is_learnt, (len(sample), 1)))
        comparison = Comparison.of(self.mixture, self.corrections, checked)
        size = self.mixture.batch_sizes[name]
        if comparison.is_shifted(size):
            return "unlike"
        return "unclear" if comparison.may_be_shifted(size) else "like"

    def effects_at_usual_mix(self) -> Effects:
        """Return the effects that the rows show, if they have the training rows' mix."""
        return {v: self._effect(v) for v in self.views if self._is_enough(v)}

    def effects(self, learnt: Effects) -> tuple[Effects, list[Effects]]:
        """Return the batch's effects beside those `learnt`, and any other plausible ones."""
        new = self.views - learnt.keys()
        if not new:
            return learnt, []
        if self.mixture is None:
            return self.effects_at_usual_mix() | learnt, []
        comparison = Comparison.of(self.mixture, self.corrections, self._sample())

        def at_mix(mix: Array, views: Iterable[int]) -> Effects:
            return learnt | {v: self._effect(v, comparison.expected(v, mix)) for v in views}

        enough = [v for v in new if self._is_enough(v)]
        if not enough:  # too few rows to be corrected may still show that they need it
            if learnt or not comparison.has_other_mean:
                return learnt, []
            return {}, [at_mix(comparison.mixes.chosen, comparison.views)]
        rivals = comparison.mixes.rivals(self.mixture) if comparison.has_other_mean else []
        chosen = at_mix(comparison.mixes.chosen, enough)
        return chosen, [at_mix(rival, enough) for rival in rivals]

    def _effect(self, view: int, expected: BatchEffect | None = None) -> BatchEffect:
        correction = self.corrections[view]
        observed = Observed.of(self.data.views[view], self.rows, correction.keeps_zeros)
        return correction.effect(observed, expected or correction.target)

    def _is_enough(self, view: int) -> bool:
        return self._size(view) >= self.corrections[view].min_rows

    def _size(self, view: int) -> int:
        return int(self.data.views[view].present[self.rows].sum())

    def _sample(self) -> MultiViewData:
        return self.data.take(subsample(np.flatnonzero(self.rows), MAX_ROWS))


def _corrected(
    corrections: Sequence[BatchCorrection],
    data: MultiViewData,
    names: Array,
    effects: dict[str, Effects],
) -> MultiViewData:
    views = []
    for v, (correction, view) in enumerate(zip(corrections, data.views, strict=True)):
        of_view = {name: by_view[v] for name, by_view in effects.items() if v in by_view}
        views.append(correction(view, names, of_view))
    return replace(data, views=tuple(views))


def _tell(reused: list[str], too_small: list[str], in_doubt: list[str], min_rows: int) -> None:
    if reused:
        notify(
            f"The samples of batch {listing(sorted(reused))} do not fit the training batch of that "
            "name, so they are corrected as a new batch."
        )
    if too_small:
        warn(
            f"The new batch {listing(sorted(too_small))} is not corrected in every view: that "
            f"needs {min_rows} of its samples at once.",
            topic="small new batches",
        )
    if in_doubt:
        notify(
            f"In batch {listing(sorted(in_doubt))}, a batch effect cannot be fully told "
            "from another mix of samples, so several corrections are plausible. Sets and "
            "intervals allow for them all."
        )
