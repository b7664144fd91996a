"""A panel's linear formula, and the sum by which its views are fused."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.arrays import Values
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.fusion import Hypotheses
from manyview.engine.stacker import ViewScores, availability
from manyview.outcomes.base import Outcome

LARGEST_TERM = 10**30  # only keeps sums and squares from overflowing


@dataclass(frozen=True, eq=False)
class Formula:
    """intercept + Σ coefficient · value, over d encoded columns, with `fills` for their gaps.

    It gives T numbers in the user's units: each class's log odds, a number, or a log hazard ratio.
    Its numbers are rounded as they are printed, so what is printed is the model.

    It has F variants. The first is for a row that has all its views. In each of the others, the
    remaining terms make up for one view as far as they can.

    Attributes:
        views, columns: (d,) each term's view, and its encoded column there, both in order.
        lacking: (F - 1,) the view that each further variant does without, the weightiest first.
        coefficients: (F, d, T). Those of a category's levels average 0 over the training rows.
        fills: (d,) the training means; 0 for a category's levels.
        intercept: (F, T).
        steps: (d,) a round difference between usual values, for which ratios are given.
        is_reference: (d,) marks each category's commonest level.
    """

    views: Array
    columns: Array
    lacking: Array
    coefficients: Array
    fills: Array
    intercept: Array
    steps: Array
    is_reference: Array

    @property
    def at_fills(self) -> Array:
        """(F, T) what it gives an average row."""
        return self.intercept + self.fills @ self.coefficients

    def for_class(self, positive: int) -> Self:
        """Return a formula of two classes with the log odds of this one last. Others stay."""
        if positive == 1 or self.intercept.shape[1] != 2:
            return self
        return replace(self, coefficients=0 - self.coefficients, intercept=0 - self.intercept)

    def columns_of(self, v: int) -> Array:
        """Return the encoded columns that the formula reads of the view at a position."""
        return self.columns[self.views == v]

    def values(self, data: MultiViewData) -> Array:
        """Return (n, d) the terms' values, with NaN for a gap or a missing view."""
        read = np.unique(self.views).tolist()
        return np.hstack([data.views[v].select(self.columns_of(v)).dense() for v in read])

    def present(self, values: Array, n_views: int) -> Array:
        """Return (n, V) whether each row has any value that the formula reads of each view."""
        return ~np.isnan(values) @ (self.views[:, None] == np.arange(n_views))

    def describe(self, data: MultiViewData) -> list[Array]:
        """Return each view's values on one scale; or a column of zeros, if none of it is read."""
        with np.errstate(over="ignore"):
            distances = np.arcsinh(np.nan_to_num((self.values(data) - self.fills) / self.steps))
        by_view = [distances[:, self.views == v] for v in range(len(data.views))]
        return [(x if x.shape[1] else np.zeros((len(x), 1))).astype(np.float32) for x in by_view]

    def terms(self, values: Array) -> Array:
        """Return (n, F, d, T) how far each value moves the answer from an average row's."""
        with np.errstate(over="ignore"):
            terms = np.nan_to_num(values - self.fills)[:, None, :, None] * self.coefficients
        return terms.clip(-float(LARGEST_TERM), float(LARGEST_TERM))


def variant_for(presence: Array, lacking: Array) -> Array:
    """Return (n,) each row's variant: that of the first of the `lacking` views that it lacks."""
    is_suited = np.column_stack([presence[:, lacking].all(axis=1), presence[:, lacking] == 0])
    return is_suited.argmax(axis=1)


def as_view_scores(by_view: Array, rest: Array, present: Array) -> ViewScores:
    """Lay out (n, F, V, T) parts of a predictor and an (n, T) rest, as `Sum` takes them.

    A formula has no landmarks and compares no views, so all signs of those are 0.
    """
    n_rows, _, n_views, n_outputs = by_view.shape
    scores = np.concatenate([by_view.reshape(n_rows, -1, n_outputs), rest[:, None]], axis=1)
    no_support = np.zeros((n_rows, n_views + 1, n_outputs), np.float32)
    no_correlation = np.zeros((n_rows, n_views, 0), np.float32)
    return ViewScores(present, scores, no_support, np.zeros(n_rows, np.float32), no_correlation)


@dataclass(frozen=True, eq=False)
class Sum:
    """Fuses views by adding up their terms. Every view is taken for the sample's own.

    The sources are each view in each variant of the formula, and their scores are parts of the
    outcome's predictor. A last source is 0 but in held-out rows: it is what their fold's panel took
    from other views than this one reads. It counts only in rows that have all of these.

    Attributes:
        subsets: (1, V) the views that the formula reads.
        lacking: as in the formula.
        unit: of the formula, in which the outcome's predictor is measured.
        offset: (F, T) the predictor of an average row.
        needs_values: whether a row without any value gets a predictor of 0 instead.
        intercept: as the outcome's link takes it.
    """

    outcome: Outcome
    subsets: Array
    lacking: Array
    unit: float
    offset: Array
    needs_values: bool
    intercept: Array

    def __call__(self, views: ViewScores, presence: Array) -> Hypotheses:
        certain = np.zeros((len(presence), 1))
        scores = self.outcome.mixture(certain, self.link(self._predictor(views, presence))[:, None])
        return Hypotheses(certain, certain, scores[:, None], scores, np.zeros(presence.shape))

    def alone(self, views: ViewScores, presence: Array) -> Array:
        """Return the rows' scores by each view alone, stacked along the second axis."""
        only = np.eye(presence.shape[1])
        return np.stack([self(views, presence * view).mixture for view in only], axis=1)

    def link(self, predictor: Values) -> Values:
        return self.outcome.link(predictor, self.intercept)

    def _predictor(self, views: ViewScores, presence: Array) -> Array:
        """Return (n, T) the sum of each row's terms, in the variant that suits its views."""
        n_rows, n_views = presence.shape
        variants = variant_for(presence, self.lacking)
        sources = n_views * variants[:, None] + np.arange(n_views)
        by_view = presence[..., None] * views.scores[np.arange(n_rows)[:, None], sources]
        rest = availability(presence, self.subsets) * views.scores[:, -1]
        total = self.offset[variants] + by_view.sum(axis=1) + rest
        return total * presence.any(axis=1, keepdims=True) if self.needs_values else total
