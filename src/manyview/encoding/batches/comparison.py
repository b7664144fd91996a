"""One batch's rows beside the mixture of the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import stats

from manyview.data.matrices import Array
from manyview.data.subjects import rows_per_subject
from manyview.data.views import MultiViewData
from manyview.encoding.batches.effects import BatchCorrection, BatchEffect
from manyview.encoding.batches.evidence import MeanEvidence, ShapeEvidence
from manyview.encoding.batches.groups import TINY, moved
from manyview.encoding.batches.mixes import Mixes, one_grade
from manyview.encoding.batches.mixture import Mixture
from manyview.encoding.batches.space import ViewSpace, column_means, has_values, squares_across

FEWEST_ROWS = 3  # with a view, for it to have a say
MOSTLY_MEASURED = 0.8  # of the weight of a view's discriminants, for its rows' shape to count
BEYOND_CHANCE = 0.01  # the level at which their mean differs from that of the training rows

# When rows clearly do not fit as they are
FALSE_ALARMS = 1e-4  # the level of the test of their mean,
INFLATION = 2.0  # whose χ² is widened for long tails, and for views that repeat each other
LEAST_SHIFT = 0.5  # a squared Mahalanobis distance, beyond chance
EXCLUDED = 10.0  # log odds against a mix, from which it cannot excuse their mean
LEAST_STRETCH = 2.0  # times the usual deviation, in half of a view's features
SELECTED = 0.7  # of the usual variance: the upper three quarters of a normal outcome have 0.53


@dataclass(frozen=True, eq=False)
class ViewRows:
    """The rows of a batch that have one view.

    Attributes:
        present: (n,) which rows of the batch they are.
        values: in the view's space, with NaN for a gap.
        known_shifts: (B, m) those of the training batches, in that space.
    """

    space: ViewSpace
    present: Array
    values: Array
    known_shifts: Array

    @cached_property
    def is_used(self) -> Array:
        return has_values(self.values)

    @cached_property
    def centred(self) -> Array:
        return np.nan_to_num(self.values - column_means(self.values))

    @cached_property
    def stretch(self) -> float:
        """The scale of these rows over that of the training rows, as far as no mix explains it."""
        squares = squares_across(self.centred[:, self.is_used], self.space.offsets[:, self.is_used])
        spread = squares.sum() / (len(squares) - 1)
        usual = np.clip(spread, *self.space.spreads)
        return float(np.sqrt(spread / usual)) if min(spread, usual) > TINY else 1.0

    def discriminants(self) -> Array:
        """Return (n, q) the centred rows at the training scale, or NaN where they are not known."""
        weights = self.space.discriminants
        scores = np.full((len(self.present), weights.shape[1]), np.nan)
        if np.square(weights[self.is_used]).sum() >= MOSTLY_MEASURED * np.square(weights).sum():
            scores[self.present] = self.centred @ weights / self.stretch
        return scores

    def shifts(self, mixes: Array) -> Array:
        """Return (C,) the squared Mahalanobis length of the shift that each mix implies.

        A feature that varies more here than in training is measured by its deviation here, so that
        a few far values make no shift.
        """
        gaps = column_means(self.values) - mixes @ self.space.offsets
        gaps = (gaps / self.centred.std(axis=0).clip(1))[:, self.is_used]
        return (gaps * np.linalg.solve(self.space.correlation(self.is_used), gaps.T).T).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Tells a batch's shift from its mix.

    Attributes:
        views: the batch's rows in each view that has a say, by the view's position.
        per_subject: how many of its rows are worth one independent row.
    """

    mixture: Mixture
    corrections: Sequence[BatchCorrection]
    views: dict[int, ViewRows]
    n_rows: int
    per_subject: float

    @classmethod
    def of(
        cls, mixture: Mixture, corrections: Sequence[BatchCorrection], batch: MultiViewData
    ) -> Self:
        """Put a batch's rows in the mixture's spaces."""
        views = {}
        for index, (view, space) in enumerate(zip(batch.views, mixture.spaces, strict=True)):
            if space is None or view.present.sum() < FEWEST_ROWS:
                continue
            values = space.standardised(view.take(view.present), corrections[index])
            if np.isfinite(values).any():
                shifts = _known_shifts(corrections[index], space)
                views[index] = ViewRows(space, view.present, values, shifts)
        per_subject = mixture.per_subject if batch.groups is None else rows_per_subject(batch)
        return cls(mixture, corrections, views, len(batch), per_subject)

    @cached_property
    def mixes(self) -> Mixes:
        """The mixes of groups that the rows may have, each with its odds."""
        mixture = self.mixture
        if not self.views or not mixture.centres.size:
            return Mixes(mixture.shares[None], np.zeros(1))
        means = [
            MeanEvidence.of(
                rows.space,
                rows.values / rows.stretch,
                rows.known_shifts,
                self._noise(rows, mixture.size),
            )
            for rows in self.views.values()
        ]
        if mixture.is_graded:
            return Mixes.of_grades(mixture, means)
        shape = ShapeEvidence.of(mixture, self._discriminants, self.n_rows / self.per_subject)
        return Mixes.of_groups(mixture, means, shape)

    @cached_property
    def has_other_mean(self) -> bool:
        """Whether the mean differs from that of the training rows by more than chance."""
        mixture = self.mixture
        views = self.views.values()
        usual = mixture.shares[None]
        chi_square = sum(rows.shifts(usual)[0] / self._noise(rows, mixture.size) for rows in views)
        degrees = sum(rows.is_used.sum() for rows in views)
        return bool(degrees and stats.chi2.sf(chi_square, degrees) < BEYOND_CHANCE)

    def expected(self, index: int, mix: Array) -> BatchEffect:
        """Return what one view of these rows would show with this mix, and no batch effect."""
        mixture = self.mixture
        correction = self.corrections[index]
        groups = mixture.groups[index]
        if groups is None or np.array_equal(mix, mixture.shares):
            return correction.target
        if not mixture.is_graded:
            return groups.expected(correction, mixture.shares, mix)
        # Rows that were chosen by their outcome also vary less in the features that tell it.
        loadings = one_grade(mixture) @ groups.offsets
        variance_ratio = 1 + (self._variance_of_grades - 1) * loadings**2
        return moved(correction, (mix - mixture.shares) @ groups.offsets, variance_ratio)

    def is_shifted(self, reference_size: float) -> bool:
        """Return whether no mix explains the rows as they are.

        That is so if every plausible mix leaves a shift beyond chance and of 0.7 deviations in all,
        or if half of a view's features vary twice as much as they could. A smaller shift goes
        unseen. `reference_size` is the number of rows from which their expected mean is known.
        """
        if not self.views:
            return False
        if any(self._is_stretched(rows) for rows in self.views.values()):
            return True
        if not self._needs_shift(self.mixture.shares[None], reference_size):
            return False  # as is usual, and much faster to see
        return self._needs_shift(self.mixes.shares[self.mixes.log_odds > -EXCLUDED], reference_size)

    def may_be_shifted(self, reference_size: float) -> bool:
        """Return whether the rows have moved along a continuous outcome, and all alike.

        A shift does that as well as a change of the outcome does. Choosing rows by their outcome
        does not: they would vary less.
        """
        if not self.mixture.is_graded or not self.views:
            return False
        has_moved = self._needs_shift(self.mixture.shares[None], reference_size)
        return has_moved and self._variance_of_grades > SELECTED

    def _needs_shift(self, mixes: Array, reference_size: float) -> bool:
        """Return whether each of the mixes leaves a shift that is large, and beyond chance."""
        views = self.views.values()
        shifts = np.sum([rows.shifts(mixes) for rows in views], axis=0)
        widths = [rows.is_used.sum() for rows in views]
        noise = np.average([self._noise(rows, reference_size) for rows in views], weights=widths)
        shares = self.mixture.shares
        of_groups = (np.square(mixes.clip(0, 1) - shares) / shares).sum(axis=1) / self.mixture.size
        by_chance = INFLATION * (noise + of_groups) * stats.chi2.isf(FALSE_ALARMS, sum(widths))
        return bool(np.all(shifts > LEAST_SHIFT + by_chance))

    def _is_stretched(self, rows: ViewRows) -> bool:
        """Return whether the rows vary far more than any mix of the groups would."""
        most = 1 + np.square(np.ptp(rows.space.offsets, axis=0) / 2)
        ratios = (rows.centred.var(axis=0) / most)[rows.is_used]
        by_chance = np.exp(stats.norm.isf(FALSE_ALARMS) * np.sqrt(2 / len(rows.values)))
        return bool(np.median(ratios) > LEAST_STRETCH**2 * by_chance)

    def _noise(self, rows: ViewRows, reference_size: float) -> float:
        """Return the variance of the difference of two means, in deviations within groups."""
        return min(self.per_subject / len(rows.values), 1) + 1 / reference_size

    @cached_property
    def _discriminants(self) -> Array:
        """(n, q) the centred rows on the discriminants of all the views."""
        return np.hstack(
            [
                self.views[index].discriminants()
                if index in self.views
                else np.full((self.n_rows, space.discriminants.shape[1]), np.nan)
                for index, space in enumerate(self.mixture.spaces)
                if space is not None
            ]
        )

    @cached_property
    def _variance_of_grades(self) -> float:
        """The variance of the outcome's prediction in these rows, over that in training."""
        mixture = self.mixture
        is_measured = has_values(self._discriminants)
        rows = self._discriminants[:, is_measured]
        rows = rows[np.isfinite(rows).all(axis=1)]
        centres = mixture.group_centres[:, is_measured]
        total = (
            mixture.group_covariance[np.ix_(is_measured, is_measured)]
            + centres.T * mixture.shares @ centres
        )
        weights = np.linalg.solve(total, one_grade(mixture) @ centres)
        if len(rows) < FEWEST_ROWS or not weights.any():
            return 1.0
        return float((rows @ weights).var(ddof=1) / (weights @ total @ weights))


def _known_shifts(correction: BatchCorrection, space: ViewSpace) -> Array:
    """Return (B, m) the shifts of the training batches, in a view's space."""
    target = correction.target
    columns = space.columns
    shifts = np.zeros((len(correction.known), len(columns)))
    for shift, effect in zip(shifts, correction.known.values(), strict=True):
        if correction.keeps_zeros:
            factors = np.sqrt(effect.scale[columns] / target.scale[columns])
            shift[:] = (factors / np.median(factors) - 1) * space.centre
        else:
            shift[:] = (effect.mean - target.mean)[columns] / target.scale[columns]
    return shifts / space.unit
