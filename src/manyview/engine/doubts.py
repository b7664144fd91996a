"""What is in doubt about some rows: by each row alone, and by what they show together.

It changes no prediction. It widens sets and intervals, refers, and lowers reliabilities.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from manyview.data.matrices import Array, row_chunks
from manyview.data.sampling import subsample
from manyview.data.subjects import rows_per_subject
from manyview.data.views import MultiViewData, View
from manyview.encoding.distributions import as_factor
from manyview.encoding.preparer import Prepared
from manyview.encoding.profile import MAX_ROWS, Profile
from manyview.encoding.ranges import FeatureRanges
from manyview.engine.cells import Reliance
from manyview.engine.engine import Predictor
from manyview.engine.readings import JudgedRows, Reading, score_views
from manyview.memo import Memo, Memoising
from manyview.messages import Message, listing

FEWEST_ROWS = 10  # show a factor of a thousand, and three times as many one of two
FALSE_ALARM = 1e-4  # for each column, as a false alarm costs many rows their decision
# Distances between distribution functions. From the first, a factor counts if the column stands
# out, as it does not where a new population moves many. From the second it counts in any case,
# and from the third so does any move, as from Celsius to Fahrenheit.
CLEAR, LARGE, APART = 0.15, 0.4, 0.8
STANDS_OUT = 2.0  # times the median distance of the view's other columns that matter
LEAST_SPREAD = 0.5  # of the old: values in a narrower band past the range are just a trend's end
SOME = 0.05  # of the rows, which are misread if their values in other units can be believed
MANY = 0.2  # the share of a column's cells that are unbelievable, or newly gaps, to cast doubt
CHANCE_GAPS = 3  # standard errors, by which the share of gaps must also pass that in training


@dataclass(frozen=True)
class DoubtedColumns:
    """The columns of one view, among the d that the model reads, that many rows cast doubt on.

    Attributes:
        is_foreign: (d,) whether its values are not of the kind that it had in training.
        is_emptied: (d,) whether it has far more gaps, or unknown categories, than in training.
        factors: (d,) by which the values of a foreign column seem multiplied; else NaN.
        is_plain: (d,) whether that is so large a move, of these columns alone, that no change of
            population explains it; and yet some rows by themselves do not show it.
    """

    is_foreign: Array
    is_emptied: Array
    factors: Array
    is_plain: Array

    @classmethod
    def of(cls, reliance: Reliance, profile: Profile, data: MultiViewData, v: int) -> Self:
        """Compare the columns of view v with their `profile` in training."""
        ranges, view = reliance.ranges, data.views[v]
        is_foreign, is_emptied, is_plain = np.zeros((3, len(ranges.columns)), bool)
        factors = np.full(len(ranges.columns), np.nan)
        rows = subsample(np.flatnonzero(view.present), MAX_ROWS)
        if len(rows) < FEWEST_ROWS:
            return cls(is_foreign, is_emptied, factors, is_plain)
        cells = reliance.cells(view.take(rows))
        by_chance = ranges.gaps + CHANCE_GAPS * np.sqrt(ranges.gaps * (1 - ranges.gaps) / len(rows))
        is_emptied = cells.is_gap.mean(axis=0) > np.maximum(ranges.gaps + MANY, by_chance)
        is_judged = reliance.is_compared & reliance.matters & ranges.is_measured
        is_lone = ranges.n_features(cells.is_unbelievable) == 1
        is_foreign = is_judged & (cells.is_unbelievable[is_lone].sum(axis=0) > MANY * len(rows))

        compared = np.flatnonzero(is_judged & np.isin(ranges.columns, profile.columns))
        difference = profile.difference(
            cells.values[:, compared], ranges.columns[compared], rows_per_subject(data)
        )
        distance = difference.distance
        is_real = difference.p_value < FALSE_ALARM
        least = np.clip(STANDS_OUT * _median_of_others(distance), CLEAR, LARGE)
        is_rescaled = is_real & np.isfinite(difference.factor) & (distance >= least)
        is_apart = is_real & (distance >= APART) & (difference.spread > LEAST_SPREAD)
        is_foreign[compared] |= is_rescaled | is_apart
        factors[compared] = np.where(is_rescaled, difference.factor, np.nan)

        are_others_alike = not (is_real & (distance >= CLEAR) & ~is_rescaled).any()
        is_plain[compared] = is_rescaled & (distance >= LARGE) & are_others_alike
        is_misread = ~cells.is_unbelievable & ~cells.is_gap & (cells.values != 0)
        is_plain &= is_misread.mean(axis=0) > SOME
        return cls(is_foreign, is_emptied, factors, is_plain)

    def describe(self, view: View, ranges: FeatureRanges) -> Message:
        """Say which columns are foreign, and how."""
        columns = np.flatnonzero(self.is_foreign)
        names = listing((view.feature_names[j] for j in ranges.columns[columns]), 3)
        how = "far from the training values"
        factors = self.factors[columns]
        if np.isfinite(factors).all():
            how = f"about {as_factor(np.median(factors))} times the training values"
        text = (
            f"In view {view.name!r}, the values of {names} are {how}, so the answers that rest on "
            "them are in doubt. If the units differ, convert them."
        )
        return Message((text,), f"foreign values in {view.name}")


def _median_of_others(values: Array) -> Array:
    """Return for each value the median of all the others; 0 if there are none."""
    if len(values) < 2:
        return np.zeros(len(values))
    return np.array([np.median(np.delete(values, j)) for j in range(len(values))])


@dataclass(frozen=True, eq=False)
class Doubts(Memoising):
    """The doubts of some rows, whose (n, V) `presence` is known. Each is worked out when asked."""

    predictor: Predictor[Any]
    prepared: Prepared
    presence: Array

    @cached_property
    def columns(self) -> dict[int, DoubtedColumns]:
        """For each view that is judged cell by cell, by its position."""
        profiles = self.prepared.preparer.profiles
        return {
            v: DoubtedColumns.of(reliance, profiles[v], self.prepared.data, v)
            for v, reliance in self.predictor.reliance.items()
            if profiles is not None
        }

    def describe(self, v: int) -> Message:
        """Say which columns of view v are foreign, and how."""
        return self.columns[v].describe(
            self.prepared.data.views[v], self.predictor.reliance[v].ranges
        )

    def known(self) -> Array:
        """Return (n, V) the share of each view's weight that lies in cells beyond doubt."""
        known = np.ones(self.presence.shape)
        for run, judged in self._runs():
            for v, is_in_doubt in self._cells_in_doubt(judged).items():
                known[run, v] -= judged.cells[v].share_of(is_in_doubt)
        return known.clip(0)

    def readings(self) -> Iterator[Reading]:
        """Yield the other ways to read some of the rows, a few rows at a time."""
        for run, judged in self._runs():
            for reading in judged.other_readings(self._cells_in_doubt(judged), self.presence[run]):
                yield replace(reading, rows=run.start + reading.rows)
            for corrected in self.prepared.other_readings:
                rows = run.start + np.arange(len(judged.data))
                yield Reading(rows, *score_views(self.predictor, corrected.take(run)))

    def are_remote(self, usable: Array) -> Array:
        """Return (n,) whether a row's (n, V) `usable` views are far from the training rows."""
        return np.concatenate([judged.are_remote(usable[run]) for run, judged in self._runs()])

    def _runs(self) -> Iterator[tuple[slice, JudgedRows]]:
        """Yield the rows a few at a time, with what is found of their cells."""
        data = self.prepared.data
        for run in row_chunks(len(data), sum(view.width for view in data.views)):
            yield run, self._last_run.get(run.start, partial(self._judged, run))

    def _judged(self, run: slice) -> JudgedRows:
        return JudgedRows.of(self.predictor, self.prepared.data.take(run))

    @cached_property
    def _last_run(self) -> Memo[JudgedRows]:
        """Holds one run, so that rows which make no more than that are judged only once."""
        return Memo(1)

    def _cells_in_doubt(self, judged: JudgedRows) -> dict[int, Array]:
        is_in_doubt = judged.cells_in_doubt()
        for v, doubted in self.columns.items():
            cells = judged.cells[v]
            is_in_doubt[v] |= cells.is_gap & doubted.is_emptied
            is_in_doubt[v] |= cells.view.present[:, None] & doubted.is_foreign
        return is_in_doubt
