"""The first level of the meta-learner: the base learners of a view become one calibrated score."""

from dataclasses import dataclass

from manyview.arrays import Values, cast, library_of
from manyview.engine.rows import ByRow
from manyview.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class BaseScores(ByRow):
    """What the base learners say of n rows, from each of V + J sources: views, then subsets.

    Attributes:
        present: (n, V) whether each row has each view.
        predictors: (n, V + J, L, T), padded with zeros where a source has fewer than L.
        nearness: (n,) the last source's similarity to its nearest training row; 0 if unknown.
        cca: (n, V, V) evidence that two views are the same sample's.
    """

    present: Values
    predictors: Values
    nearness: Values
    cca: Values


@dataclass(frozen=True, eq=False)
class ViewScores(ByRow):
    """`BaseScores` with one score for each of the V + J sources.

    Attributes:
        scores: (n, V + J, K), as the outcome defines a score.
        support: (n, V + J, T) each source's first predictor, which fades far from training rows.
    """

    present: Values
    scores: Values
    support: Values
    nearness: Values
    cca: Values

    def weighted(self, presence: Values) -> Values:
        """Return (n, V, K) each view's own score, times its presence."""
        return presence[..., None] * self.scores[:, : presence.shape[1]]


@dataclass(frozen=True, eq=False)
class ViewStacker:
    """score = link(Σ_l weight_l · predictor_l, intercept), for each source (Breiman, 1996).

    Attributes:
        weights: (V + J, L), never negative, and near 0 for a useless view.
        intercept: (V + J, K).
    """

    outcome: Outcome
    weights: Values
    intercept: Values

    def __call__(self, base: BaseScores) -> ViewScores:
        support = base.predictors[:, :, 0] + 0  # a copy, which lets the other predictors go
        scores = self.scores(base.predictors)
        return ViewScores(base.present, scores, support, base.nearness, base.cca)

    def scores(self, predictors: Values) -> Values:
        return self.outcome.link(self.mixed(predictors), cast(self.intercept, predictors))

    def mixed(self, predictors: Values) -> Values:
        """Return (n, V + J, T) the weighted sum of each source's predictors."""
        weights = cast(self.weights, predictors)
        return library_of(predictors).einsum("nvlt,vl->nvt", predictors, weights)


def availability(presence: Values, subsets: Values) -> Values:
    """Return (..., J) how far all the views of each subset are there, from (..., V) presence."""
    return library_of(presence).where(subsets, presence[..., None, :], 1).prod(-1)
