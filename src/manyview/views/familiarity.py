"""Familiarity: how like the training rows a view of a new sample is."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch

from manyview.parts import part
from manyview.views.data import Array, View, row_chunks
from manyview.views.scaling import Scaler

MAX_LANDMARKS = 1000
MAX_LANDMARK_CELLS = 2**22  # very wide views keep fewer landmarks
MIN_LANDMARKS = 100
SAME_ROW = 1e-3  # rows nearer than this are copies, and say nothing of the usual distance
MIN_USUAL = 0.1  # a tenth of one feature's range is never far
GRACE = 1.2  # no discount up to this multiple of the usual distance
STEEPNESS = 10.0


@part
class Familiarity:
    """A weight that is 1 among the training rows and falls to 0 far from all of them.

    With r the distance to the nearest landmark over the usual such distance, the weight is
    exp(-10 (r - 1.2)²) past r = 1.2. Distances are in units of each feature's training range.

    Attributes:
        columns: the d features that it looks at.
        landmarks: (m, d) training rows, scaled.
        usual: the 99th percentile of the distance from a training row to the nearest other.
    """

    columns: Array
    scaler: Scaler
    landmarks: Array
    usual: float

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
        view = view.select(columns)
        scaler = Scaler.fit(view, "minmax")
        n_landmarks = int(np.clip(MAX_LANDMARK_CELLS // view.width, MIN_LANDMARKS, MAX_LANDMARKS))
        rows = rng.permutation(np.flatnonzero(view.present))[: 2 * n_landmarks]
        probes = scaler(view.take(rows))
        landmarks = probes[:n_landmarks].astype(np.float32)
        distances = _distances(probes, landmarks)
        if groups is not None:
            distances[groups[rows, None] == groups[rows[:n_landmarks]]] = np.inf
        nearest = np.where(distances > SAME_ROW, distances, np.inf).min(axis=1)
        nearest = nearest[np.isfinite(nearest)]
        usual = float(np.quantile(nearest, 0.99)) if len(nearest) else 0.0
        return cls(columns, scaler, landmarks, max(usual, MIN_USUAL))

    def __call__(self, view: View) -> Array:
        """(n,) presence: 0 where the view is missing, and near 0 where it is unfamiliar."""
        return view.present * np.exp(-STEEPNESS * np.maximum(self.remoteness(view) - GRACE, 0) ** 2)

    def remoteness(self, view: View) -> Array:
        """(n,) r, which is above 1 for one training row in a hundred."""
        view = view.select(self.columns)
        chunks = row_chunks(len(view.present), view.width)
        return np.concatenate([self._nearest(view.take(rows)) for rows in chunks]) / self.usual

    def rein(self, view: View) -> View:
        """Clip values that lie more than a whole range outside the training range.

        One wild cell in a wide view leaves it familiar, and must not sway a model by itself.
        """
        width = len(self.scaler.fill)
        low, high = (self.scaler.invert(np.full(width, edge)) for edge in (-1.0, 2.0))
        return replace(view, values=view.dense().clip(low, high))

    def _nearest(self, view: View) -> Array:
        scaled = self.scaler(view)
        inside = scaled.clip(0, 1)
        # Heavy-tailed features overshoot their range in honest rows too, so that counts in logs.
        overshoot = np.sign(scaled - inside) * np.log1p(np.abs(scaled - inside))
        return _distances(inside + overshoot, self.landmarks).min(axis=1)


def _distances(rows: Array, landmarks: Array) -> Array:
    return torch.cdist(torch.from_numpy(rows), torch.tensor(landmarks, dtype=torch.float64)).numpy()
