"""Familiarity: how like the training rows a view of a new sample is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array, row_chunks
from manyview.data.subjects import one_row_per_subject
from manyview.data.views import View
from manyview.encoding.chain import Chain
from manyview.encoding.constants import (
    FEWEST_NONZERO,
    FIRST_LANDMARKS,
    FREE_FLIPS,
    GRACE,
    GROUP_SIZE,
    MAX_LANDMARK_CELLS,
    MAX_LANDMARKS,
    MIN_LANDMARKS,
    MIN_SPAN,
    MIN_USUAL,
    N_FOLDS,
    PROBES_PER_LANDMARK,
    STEEPNESS,
    USUAL_LIMIT,
    USUAL_QUANTILE,
)
from manyview.encoding.microaggregation import group_means, group_rows
from manyview.encoding.recipes import scaled
from manyview.encoding.summary import Summary


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A weight that is 1 among the training rows and falls to 0 far from all of them.

    With r the distance to the nearest landmark over the usual such distance, the weight is
    exp(-steepness · (r - grace)²) past r = grace. Distances are in units of each feature's range.

    Attributes:
        columns: the d features that it looks at.
        landmarks: (m, d) the means of groups of five or more near training rows, scaled.
        usual: the 99th percentile of the distance from a held-out row to the nearest landmark.
        offset: is taken off every distance. For an embedding it is their median, since there even
            unrelated things are not much farther apart than related ones.
        indicators: (d,) the features of two values. A sample may differ from its nearest landmark
            in `free_flips` of them at no cost, or one with a rare category would lose the view.
        refuses_zeros: whether a row of zeros is unfamiliar. Among counts it is near to every row.
    """

    columns: Array
    chain: Chain
    landmarks: Array
    usual: float
    grace: float
    steepness: float
    offset: float = 0.0
    indicators: Array | None = None
    free_flips: float = FREE_FLIPS
    refuses_zeros: bool = False

    @classmethod
    def fit(
        cls,
        view: View,
        rng: np.random.Generator,
        groups: Array | None = None,
        columns: Array | None = None,
    ) -> Self:
        """Make landmarks of the training rows, and measure the usual distance to them.

        Rows of one of the `groups`, such as one subject's, are held out together.
        """
        if columns is None:
            columns = np.arange(view.width)
        if view.remoteness is not None:  # its encoder knows the remoteness, and needs no landmarks
            columns = columns[:1]
        selected = view.select(columns)
        chain = scaled(selected, "minmax", robust=True)
        n_landmarks = int(
            np.clip(MAX_LANDMARK_CELLS // selected.width, MIN_LANDMARKS, MAX_LANDMARKS)
        )
        rows = rng.permutation(np.flatnonzero(view.present))[: PROBES_PER_LANDMARK * n_landmarks]
        subjects = rows if groups is None else groups[rows]
        probes = _compressed(chain(selected.take(rows)))

        nearest = _held_out_distances(probes, subjects, n_landmarks)
        bulk, tail = np.quantile(nearest, [0.9, USUAL_QUANTILE])
        usual = float(min(tail, USUAL_LIMIT * bulk))
        offset = float(np.median(nearest)) if view.form == "embedding" else 0.0

        summary = Summary.of(selected.take(rows).values)
        indicators = summary.is_two_valued & summary.varies
        return cls(
            columns=columns,
            chain=chain,
            landmarks=_landmarks(probes, subjects, n_landmarks),
            usual=max(usual - offset, MIN_USUAL, MIN_SPAN * offset),
            grace=GRACE,
            steepness=STEEPNESS,
            offset=offset,
            indicators=indicators if indicators.any() else None,
            refuses_zeros=bool(_n_nonzero(view.take(rows)).min() >= FEWEST_NONZERO),
        )

    def __call__(self, view: View) -> Array:
        """Return (n,) presence: 0 where the view is missing, and near 0 where it is unfamiliar."""
        excess = np.maximum(self.remoteness(view, self.grace) - self.grace, 0)
        return view.present * np.exp(-self.steepness * excess**2)

    def remoteness(self, view: View, enough: float = -np.inf) -> Array:
        """Return (n,) r, which is above 1 for one training row in a hundred.

        The search may stop at a landmark that is near `enough`, and a familiar row soon meets one.
        """
        if view.remoteness is not None:
            return view.remoteness
        near = enough * self.usual + self.offset
        stored_per_row = view.values.size // max(len(view.present), 1)
        chunks = row_chunks(len(view.present), max(stored_per_row, len(self.columns)))
        distances = np.concatenate([self._nearest(view.take(rows), near) for rows in chunks])
        return (distances - self.offset) / self.usual

    def _nearest(self, view: View, near: float) -> Array:
        """Return (n,) the distance to the nearest landmark, or to an early one that is `near`."""
        rows = _compressed(self.chain(view.select(self.columns)))
        distances = self._to_nearest(rows, self.landmarks[:FIRST_LANDMARKS])
        is_far = view.present & (distances > near)
        if is_far.any():
            distances[is_far] = self._to_nearest(rows[is_far], self.landmarks)
        return np.where(_n_nonzero(view), distances, np.inf) if self.refuses_zeros else distances

    def _to_nearest(self, rows: Array, landmarks: Array) -> Array:
        if self.indicators is None:
            return np.sqrt(_squared_distances(rows, landmarks).min(axis=1))
        flags = rows[:, self.indicators]
        flipped = _squared_distances(flags, landmarks[:, self.indicators])
        other = _squared_distances(rows[:, ~self.indicators], landmarks[:, ~self.indicators])
        # A value outside an indicator's range is no flip, and counts in full.
        outside = np.square(flags - flags.clip(0, 1)).sum(axis=1, keepdims=True)
        return np.sqrt((other + np.maximum(flipped - self.free_flips, outside)).min(axis=1))


def _landmarks(rows: Array, subjects: Array, most: int) -> Array:
    """Return the means of groups of near rows. Neither copies nor one subject fill a group."""
    rows = rows[one_row_per_subject(subjects)]
    probe = np.random.default_rng(0).normal(size=rows.shape[1])
    distinct = np.sort(np.unique((rows * probe).sum(axis=1), return_index=True)[1])
    rows = rows[distinct[: most * GROUP_SIZE]].astype(np.float32)
    return group_means(rows, group_rows(rows, GROUP_SIZE))


def _held_out_distances(rows: Array, subjects: Array, n_landmarks: int) -> Array:
    """Return (n,) each row's distance to the nearest landmark that was made without its subject."""
    numbers = pd.factorize(subjects)[0]
    folds = (numbers if numbers.any() else np.arange(len(rows))) % N_FOLDS
    squares = np.zeros(len(rows))
    for fold in np.unique(folds) if folds.any() else ():
        is_held_out = folds == fold
        landmarks = _landmarks(rows[~is_held_out], subjects[~is_held_out], n_landmarks)
        squares[is_held_out] = _squared_distances(rows[is_held_out], landmarks).min(axis=1)
    return np.sqrt(squares)


def _n_nonzero(view: View) -> Array:
    return np.asarray((view.values != 0).sum(axis=1))


def _compressed(values: Array) -> Array:
    """Put the excess of values outside [0, 1] on a log scale, in place.

    Heavy-tailed features overshoot their range in honest rows too.
    """
    outside = (values < 0) | (values > 1)
    inside = values[outside].clip(0, 1)
    excess = values[outside] - inside
    values[outside] = inside + np.sign(excess) * np.log1p(np.abs(excess))
    return values


def _squared_distances(rows: Array, landmarks: Array) -> Array:
    """Return (n, m) ‖x - y‖² as ‖x‖² + ‖y‖² - 2 x·y, which takes one matrix product."""
    landmarks = landmarks.astype(float)
    squares = rows @ (-2 * landmarks).T
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", landmarks, landmarks)
    return np.maximum(squares, 0, out=squares)  # rounding can leave a copy just below 0
