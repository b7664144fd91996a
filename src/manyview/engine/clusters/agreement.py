"""How far each view of a sample is believed: whether it goes with the sample's other views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from manyview.data.matrices import Array
from manyview.engine.cca import ViewCorrelation

LEAST_BELIEF = 0.1  # added to every reliability, so that credit decides where all are near 0


@dataclass(frozen=True, eq=False)
class ViewAgreement:
    """The chance that a view is the sample's own, and not another's or noise.

    Attributes:
        views: (V,) the positions of the views that are judged. Any other is always believed.
        centres: (V, r) the mean of each view's leading coordinates on its sphere.
        slopes, intercepts: (V,) from a view's `evidence` to the log odds that it is the sample's.
        credit: (V,) by which a view is preferred where all disagree.
        is_heeded: whether a doubted view counts for less. Not so for two that seldom disagree:
            either may be the wrong one, and together they are right more often.
    """

    views: Array
    centres: Array
    correlation: ViewCorrelation
    slopes: Array
    intercepts: Array
    credit: Array
    is_heeded: bool

    def __call__(self, points: Sequence[Array], present: Array) -> Array:
        """Return each row's reliability in every view, from 0 to 1; 0 where it is missing."""
        reliability = present.astype(points[0].dtype)
        judged = [points[v] for v in self.views]
        reliability[:, self.views] = self._of_judged(judged, present[:, self.views])
        return reliability

    def _of_judged(self, points: Sequence[Array], present: Array) -> Array:
        """Return (n, V) reliabilities.

        Where all views disagree, none can be told to be the wrong one. The one that has the most
        credit is then believed, so that the sample does not fall between clusters.
        """
        pairs = self.correlation(leading(points, self.centres.shape[1]) - self.centres[:, None])
        reliability = special.expit(self.slopes * evidence(pairs, present) + self.intercepts)
        best = ((reliability + LEAST_BELIEF) * self.credit * present).argmax(axis=1)
        reliability[np.arange(len(best)), best] = 1
        return reliability * present


def leading(points: Sequence[Array], rank: int) -> Array:
    """Return (V, n, rank) the first coordinates of each view, and zeros where it has too few."""
    views = [view[:, :-1][:, :rank] for view in points]
    return np.array([np.pad(view, ((0, 0), (0, rank - view.shape[1]))) for view in views])


def evidence(pairs: Array, present: Array) -> Array:
    """Return (n, V) how well each view goes with the other that suits it best; 0 if it is alone.

    Args:
        pairs: (n, V, V) the evidence that two views belong together.
    """
    is_other = present[:, None, :] & ~np.eye(present.shape[1], dtype=bool)
    best = np.where(is_other, pairs, -np.inf).max(axis=2)
    return np.where(np.isfinite(best), best, 0)
