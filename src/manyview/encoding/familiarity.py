"""Familiarity: how like the training rows a view of a new sample is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from manyview.data.matrices import Array, row_chunks
from manyview.data.views import View
from manyview.encoding.chain import Chain
from manyview.encoding.constants import (
    FEWEST_NONZERO,
    FIRST_LANDMARKS,
    FREE_FLIPS,
    GRACE,
    MAX_LANDMARK_CELLS,
    MAX_LANDMARKS,
    MIN_LANDMARKS,
    MIN_SPAN,
    MIN_USUAL,
    SAME_ROW,
    STEEPNESS,
    USUAL_LIMIT,
    USUAL_QUANTILE,
)
from manyview.encoding.recipes import scaled
from manyview.encoding.summary import Summary


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A weight that is 1 among the training rows and falls to 0 far from all of them.

    With r the distance to the nearest landmark over the usual such distance, the weight is
    exp(-steepness · (r - grace)²) past r = grace. Distances are in units of each feature's range.

    Attributes:
        columns: the d features that it looks at.
        landmarks: (m, d) training rows, scaled.
        usual: the 99th percentile of the distance from a training row to the nearest other.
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
        """Rows of one of the `groups`, such as one subject's, do not count as neighbours."""
        columns = np.arange(view.width) if columns is None else columns
        columns = columns if view.remoteness is None else columns[:1]  # it needs no landmarks
        whole, view = view, view.select(columns)
        chain = scaled(view, "minmax", robust=True)
        n_landmarks = int(np.clip(MAX_LANDMARK_CELLS // view.width, MIN_LANDMARKS, MAX_LANDMARKS))
        rows = rng.permutation(np.flatnonzero(view.present))[: 2 * n_landmarks]
        probes = _compressed(chain(view.take(rows)))
        landmarks = probes[:n_landmarks].astype(np.float32)
        distances = _distances(probes, landmarks)
        if groups is not None:
            distances[groups[rows, None] == groups[rows[:n_landmarks]]] = np.inf
        nearest = np.where(distances > SAME_ROW, distances, np.inf).min(axis=1)
        nearest = nearest[np.isfinite(nearest)]
        bulk, tail = np.quantile(nearest if len(nearest) else [0], [0.9, USUAL_QUANTILE])
        usual = float(min(tail, USUAL_LIMIT * bulk))
        offset = float(np.median(nearest)) if view.form == "embedding" and len(nearest) else 0.0
        usual = max(usual - offset, MIN_USUAL, MIN_SPAN * offset)
        summary = Summary.of(view.take(rows).values)
        indicators = summary.is_two_valued & summary.varies
        return cls(
            *(columns, chain, landmarks, usual, GRACE, STEEPNESS, offset),
            indicators=indicators if indicators.any() else None,
            refuses_zeros=bool(len(rows) and _n_nonzero(whole.take(rows)).min() >= FEWEST_NONZERO),
        )

    def __call__(self, view: View) -> Array:
        """(n,) presence: 0 where the view is missing, and near 0 where it is unfamiliar."""
        excess = np.maximum(self.remoteness(view, self.grace) - self.grace, 0)
        return view.present * np.exp(-self.steepness * excess**2)

    def remoteness(self, view: View, enough: float = -np.inf) -> Array:
        """(n,) r, which is above 1 for one training row in a hundred.

        The search may stop at a landmark that is near `enough`, and a familiar row soon meets one.
        """
        if view.remoteness is not None:
            return view.remoteness
        near, width = (
            enough * self.usual + self.offset,
            view.values.size // max(len(view.present), 1),
        )
        chunks = row_chunks(len(view.present), max(width, len(self.columns)))
        distances = np.concatenate([self._nearest(view.take(rows), near) for rows in chunks])
        return (distances - self.offset) / self.usual

    def _nearest(self, view: View, near: float) -> Array:
        rows = _compressed(self.chain(view.select(self.columns)))
        found = self._to_nearest(rows, self.landmarks[:FIRST_LANDMARKS])
        if (far := view.present & (found > near)).any():
            found[far] = self._to_nearest(rows[far], self.landmarks)
        return np.where(_n_nonzero(view), found, np.inf) if self.refuses_zeros else found

    def _to_nearest(self, rows: Array, landmarks: Array) -> Array:
        if (flips := self.indicators) is None:
            return _distances(rows, landmarks).min(axis=1)
        flipped, other = (_distances(rows[:, j], landmarks[:, j]) ** 2 for j in (flips, ~flips))
        # A value outside an indicator's range is no flip, and counts in full.
        odd = np.square(rows[:, flips] - rows[:, flips].clip(0, 1)).sum(axis=1, keepdims=True)
        return np.sqrt((other + np.maximum(flipped - self.free_flips, odd)).min(axis=1))


def _n_nonzero(view: View) -> Array:
    return np.asarray((view.values != 0).sum(axis=1))


def _compressed(values: Array) -> Array:
    """Heavy-tailed features overshoot their range in honest rows too, so that counts in logs."""
    outside = (values < 0) | (values > 1)
    inside = values[outside].clip(0, 1)
    excess = values[outside] - inside
    values[outside] = inside + np.sign(excess) * np.log1p(np.abs(excess))
    return values


def _distances(rows: Array, landmarks: Array) -> Array:
    return torch.cdist(torch.from_numpy(rows), torch.tensor(landmarks, dtype=torch.float64)).numpy()
