"""Familiarity: how like the training rows a view of a new sample is."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array, row_chunks
from manyview.data.subjects import one_row_per_subject
from manyview.data.views import View
from manyview.encoding.chain import Chain
from manyview.encoding.constants import (
    FAR_CELL,
    FENCE_QUANTILE,
    FEWEST_NONZERO,
    FIRST_LANDMARKS,
    FREE_CELLS,
    FREE_FLIPS,
    GRACE,
    GROUP_SIZE,
    LIGHT_TAIL,
    MANY_MEASURED,
    MAX_LANDMARK_CELLS,
    MAX_LANDMARKS,
    MAX_TAIL,
    MAX_TAIL_GROWTH,
    MIN_LANDMARKS,
    MIN_SPAN,
    MIN_USUAL,
    N_FOLDS,
    PROBES_PER_LANDMARK,
    STEEPNESS,
    USUAL_FLIPS,
    USUAL_LIMIT,
    USUAL_QUANTILE,
)
from manyview.encoding.microaggregation import group_means, group_rows
from manyview.encoding.recipes import scaled
from manyview.encoding.steps import Root
from manyview.encoding.summary import Summary, is_counts


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A weight that is 1 among the training rows and falls to 0 far from all of them.

    With r the distance to the nearest landmark over the usual such distance, the weight is
    exp(-steepness · (r - grace)²) past r = grace. Distances are in units of each feature's range.

    Attributes:
        columns: the d features that it looks at.
        chain: scales them.
        landmarks: (m, d) the means of groups of five or more near training rows, scaled.
        usual: the 99th percentile of the distance from a held-out row to the nearest landmark.
        grace, steepness: as in the formula.
        offset: is taken off every distance. For an embedding it is their median, since there even
            unrelated things are not much farther apart than related ones.
        indicators: (d,) the features of two values. A sample may differ from its nearest landmark
            in `free_flips` of them at no cost, or one with a rare category would lose the view.
        refuses_zeros: whether a row of zeros is unfamiliar. Among counts it is near to every row.
        tails: (2, d) how low and how high an honest value may be, scaled. Of a row's values between
            the landmarks and these limits, the `free_cells` farthest cost it no presence,
            unless it has more than so many outside the training range.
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
    tails: Array | None = None
    free_cells: int = FREE_CELLS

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
        chain = _scaling(selected)
        n_landmarks = int(
            np.clip(MAX_LANDMARK_CELLS // selected.width, MIN_LANDMARKS, MAX_LANDMARKS)
        )
        rows = rng.permutation(np.flatnonzero(view.present))[: PROBES_PER_LANDMARK * n_landmarks]
        subjects = rows if groups is None else groups[rows]
        scaled_rows = chain(selected.take(rows))
        probes = _compressed(scaled_rows.copy())

        summary = Summary.of(selected.take(rows).values)
        is_indicator = summary.is_two_valued & summary.varies
        indicators = is_indicator if is_indicator.any() else None

        nearest = _held_out_distances(probes, subjects, n_landmarks, indicators)
        bulk, tail = np.quantile(nearest, [0.9, USUAL_QUANTILE])
        usual = float(min(tail, USUAL_LIMIT * bulk))
        offset = float(np.median(nearest)) if view.form == "embedding" else 0.0

        return cls(
            columns=columns,
            chain=chain,
            landmarks=_landmarks(probes, subjects, n_landmarks),
            usual=max(usual - offset, MIN_USUAL, MIN_SPAN * offset),
            grace=GRACE,
            steepness=STEEPNESS,
            offset=offset,
            indicators=indicators,
            refuses_zeros=bool(_n_nonzero(view.take(rows)).min() >= FEWEST_NONZERO),
            tails=_compressed(_tails(scaled_rows, summary.varies & ~is_indicator)),
        )

    def __call__(self, view: View) -> Array:
        """Return (n,) presence: 0 where the view is missing, and near 0 where it is unfamiliar."""
        remoteness = self._remoteness(view, enough=self.grace, tails=self.tails)
        excess = np.maximum(remoteness - self.grace, 0)
        return view.present * np.exp(-self.steepness * excess**2)

    def remoteness(self, view: View) -> Array:
        """Return (n,) r by all of a row's cells, which is above 1 for one row in a hundred."""
        return self._remoteness(view, enough=-np.inf, tails=None)

    def _remoteness(self, view: View, enough: float, tails: Array | None) -> Array:
        """Return (n,) r, without the free cells in the `tails`.

        The search may stop at a landmark that is near `enough`, and a familiar row soon meets one.
        """
        if view.remoteness is not None:
            return view.remoteness
        near = enough * self.usual + self.offset
        stored_per_row = view.values.size // max(len(view.present), 1)
        chunks = row_chunks(len(view.present), max(stored_per_row, len(self.columns)))
        distances = np.concatenate([self._nearest(view.take(rows), near, tails) for rows in chunks])
        return (distances - self.offset) / self.usual

    def _nearest(self, view: View, near: float, tails: Array | None) -> Array:
        """Return (n,) the distance to the nearest landmark, or to an early one that is `near`."""
        rows = _compressed(self.chain(view.select(self.columns)))
        squares_to = partial(
            _squares_past_flips, indicators=self.indicators, free_flips=self.free_flips
        )
        distances = np.sqrt(squares_to(rows, self.landmarks[:FIRST_LANDMARKS]).min(axis=1))
        is_far = view.present & (distances > near)
        if is_far.any():
            squares = squares_to(rows[is_far], self.landmarks)
            if tails is not None:
                squares -= self._free_squares(rows[is_far], tails)
            distances[is_far] = np.sqrt(squares.min(axis=1).clip(0))
        return np.where(_n_nonzero(view), distances, np.inf) if self.refuses_zeros else distances

    def _free_squares(self, rows: Array, tails: Array) -> Array:
        """Return (n, m) the part of the squared distances that is due to each row's free cells."""
        overshoot = np.abs(rows - rows.clip(self.landmarks.min(axis=0), self.landmarks.max(axis=0)))
        overshoot *= (tails[0] <= rows) & (rows <= tails[1])
        overshoot[np.sum((rows < 0) | (rows > 1), axis=1) > self.free_cells] = 0
        if self.indicators is not None:
            overshoot[:, self.indicators] = 0
        squares = np.zeros((len(rows), len(self.landmarks)))
        every_row = np.arange(len(rows))
        for _ in range(self.free_cells):
            columns = overshoot.argmax(axis=1)
            is_free = overshoot[every_row, columns] > 0
            differences = rows[every_row, columns, None] - self.landmarks.T[columns]
            squares += is_free[:, None] * differences**2
            overshoot[every_row, columns] = 0
        return squares


def _scaling(view: View) -> Chain:
    """Scale each feature by its range. Counts are rooted first, as a model's own chain has them."""
    if not is_counts(view, Summary.of(view.measured())):
        return scaled(view, "minmax", robust=True)
    root = Root(np.ones(view.width, bool))
    chain = scaled(replace(view, values=root(view.values)), "minmax", robust=True)
    return replace(chain, steps=(root, *chain.steps))


def _tails(rows: Array, is_measured: Array) -> Array:
    """Return (2, d) the limits of honest values, farther past the extremes the longer a tail is."""
    median = np.median(rows, axis=0)
    extremes = np.stack([rows.min(axis=0), rows.max(axis=0)]) - median
    bulk = np.quantile(rows, [FENCE_QUANTILE, 1 - FENCE_QUANTILE], axis=0) - median
    lengths = np.divide(extremes, bulk, out=np.full_like(bulk, np.inf), where=bulk != 0)
    low, high = median + extremes * (1 + (lengths - LIGHT_TAIL).clip(0, MAX_TAIL_GROWTH))
    least = FAR_CELL if is_measured.sum() >= MANY_MEASURED else 0.0
    return np.stack([low.clip(-MAX_TAIL, -least), high.clip(1 + least, MAX_TAIL)])


def _landmarks(rows: Array, subjects: Array, most: int) -> Array:
    """Return the means of groups of near rows. Neither copies nor one subject fill a group."""
    rows = rows[one_row_per_subject(subjects)]
    probe = np.random.default_rng(0).normal(size=rows.shape[1])
    distinct = np.sort(np.unique((rows * probe).sum(axis=1), return_index=True)[1])
    rows = rows[distinct[: most * GROUP_SIZE]].astype(np.float32)
    return group_means(rows, group_rows(rows, GROUP_SIZE))


def _held_out_distances(
    rows: Array, subjects: Array, n_landmarks: int, indicators: Array | None
) -> Array:
    """Return (n,) each row's distance to the nearest landmark that was made without its subject."""
    numbers = pd.factorize(subjects)[0]
    folds = (numbers if numbers.any() else np.arange(len(rows))) % N_FOLDS
    squares = np.zeros(len(rows))
    for fold in np.unique(folds) if folds.any() else ():
        is_held_out = folds == fold
        landmarks = _landmarks(rows[~is_held_out], subjects[~is_held_out], n_landmarks)
        to_landmarks = _squares_past_flips(rows[is_held_out], landmarks, indicators, USUAL_FLIPS)
        squares[is_held_out] = to_landmarks.min(axis=1)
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


def _squares_past_flips(
    rows: Array, landmarks: Array, indicators: Array | None, free_flips: float
) -> Array:
    """Return (n, m) the squared distances, less the free flips of the `indicators`."""
    if indicators is None:
        return _squared_distances(rows, landmarks)
    flags = rows[:, indicators]
    flipped = _squared_distances(flags, landmarks[:, indicators])
    other = _squared_distances(rows[:, ~indicators], landmarks[:, ~indicators])
    # A value outside an indicator's range is no flip, and counts in full.
    outside = np.square(flags - flags.clip(0, 1)).sum(axis=1, keepdims=True)
    return other + np.maximum(flipped - free_flips, outside)


def _squared_distances(rows: Array, landmarks: Array) -> Array:
    """Return (n, m) ‖x - y‖² as ‖x‖² + ‖y‖² - 2 x·y, which takes one matrix product."""
    landmarks = landmarks.astype(float)
    squares = rows @ (-2 * landmarks).T
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", landmarks, landmarks)
    return np.maximum(squares, 0, out=squares)  # rounding can leave a copy just below 0
