"""The first level of the meta-learner: the base learners of a view become one calibrated score."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, cast, part
from manyview.data.matrices import Array
from manyview.engine.rows import ByRow
from manyview.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class BaseScores(ByRow):
    """What the base learners say of n rows, from each of V + J sources: views, then subsets.

    Attributes:
        present: (n, V) whether each row has each view.
        predictors: (n, V + J, L, T), padded with zeros where a source has fewer than L.
        nearness: (n,) the last source's similarity to its nearest landmark; 0 if unknown.
        cca: (n, V, V) evidence that two views are the same sample's.
    """

    present: Array
    predictors: Array
    nearness: Array
    cca: Array


@dataclass(frozen=True, eq=False)
class ViewScores(ByRow):
    """`BaseScores` with one score for each of the V + J sources.

    Attributes:
        scores: (n, V + J, K), as the outcome defines a score.
        support: (n, V + J, T) each source's first predictor, which fades far from training rows.
    """

    present: Array
    scores: Values
    support: Array
    nearness: Array
    cca: Array

    def weighted(self, presence: Array) -> Values:
        """Return (n, V, K) each view's own score, times its presence."""
        return presence[..., None] * part(self.scores, np.s_[:, : presence.shape[1]])


@dataclass(frozen=True, eq=False)
class ViewStacker:
    """score = link(Σ_l weight_l · predictor_l, intercept), for each source (Breiman, 1996).

    Attributes:
        weights: (V + J, L), never negative, and near 0 for a useless view.
        intercept: each source's, as the outcome's link takes it.
    """

    outcome: Outcome
    weights: Array
    intercept: Array

    def __call__(self, base: BaseScores) -> ViewScores:
        support = base.predictors[:, :, 0].copy()  # which lets the other predictors go
        scores = self.scores(base.predictors)
        return ViewScores(base.present, scores, support, base.nearness, base.cca)

    def scores(self, predictors: Values) -> Values:
        """Return (n, V + J, K) scores, from (n, V + J, L, T) predictors."""
        mixed = anp.einsum("nvlt,vl->nvt", predictors, cast(self.weights, predictors))
        return self.outcome.link(mixed, cast(self.intercept, predictors))


def availability(presence: Array, subsets: Array) -> Array:
    """Return (..., J) how far all the views of each subset are there, from (..., V) presence."""
    return np.where(subsets, presence[..., None, :], 1).prod(-1)
