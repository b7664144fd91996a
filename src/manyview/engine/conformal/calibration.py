"""The held-out rows on which promises are calibrated, for the views that a new row has.

Their scores come from cross-fitting, and a few weights are fitted on them. So the promises are
close approximations, and no theorems.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.matrices import Array, Rows
from manyview.data.sampling import subsample
from manyview.encoding.row_hashes import RowHashes
from manyview.engine.conformal.thresholds import Population
from manyview.engine.descriptors import DescriptorGroups
from manyview.engine.stacker import ViewScores
from manyview.memo import Memoising

FEWEST_ROWS, MAX_ROWS = 2500, 10_000  # place a coverage to 0.6 points, and to 0.3
ROW_SHARE = 0.1  # is kept between those, so that a model's file grows far more slowly than its rows
ENOUGH_ROWS = 60, 300  # the fewest that certify an error of 5%; and a coverage to under 2 points
MOST_VIEWS = 0.75  # rows with this share of a pattern's views are still much like it
RISK = 0.05  # that a threshold is certified although its error is too high
SIGNIFICANT = 0.01  # gaps count as informative from here; a false alarm only costs sharpness
OPTIMISM = 0.5  # held-out rows' worth of coverage lost, as the meta-learner was fitted on them
MAX_PATTERNS = 64  # all that six views can give. Beyond, calibrating each would take too long,
COMMON_SHARE, COMMON_ROWS = 0.05, 500  # so only one with such a share or number of the rows is
SET_MARGIN = 0.5  # standard errors: one fit's sets fall 3 points short a third as often
FEW_COPIES = 0.9  # with so many subjects for each row, messages speak of samples


@dataclass(frozen=True)
class Pool:
    """Some new rows that are calibrated together. Mostly they can all use the same views.

    Attributes:
        rows: (n,) which of the new rows.
        patterns: (p, V) the views that they can use.
        shares: (p,) of the rows, for each of those.
    """

    rows: Array
    patterns: Array
    shares: Array

    @property
    def key(self) -> tuple[bytes, bytes]:
        """Is equal for pools that have the same held-out rows to speak for them."""
        return self.patterns.tobytes(), self.shares.tobytes()


@dataclass(frozen=True)
class Pattern:
    """Held-out rows that are given only the views which a pool of new rows can use.

    Attributes:
        views: (V,) those views; for a pool of rare patterns, those of its first.
        held_out: (m,) positions in the calibration set, whose `scores` and `y` follow.
        is_natural: (m,) whether the held-out row came with exactly these views.
    """

    views: Array
    held_out: Array
    scores: ViewScores
    presence: Array
    y: Array
    is_natural: Array


@dataclass(frozen=True, eq=False)
class Calibration(Memoising):
    """Held-out rows' scores and outcomes. The fields with a default number are this module's.

    Attributes:
        descriptors: a few features of each view, by which a row is known again.
        presence: (m, V) how far each view is familiar, for rows that `calibrate` was given. Those
            of training are so throughout.
        samples: the names of those rows.
        positions: for training rows, their places among all of those.
        weights: (m,) how much each row counts, if the rows were given weights.
        hashes: of a sample of those rows.
        grouped: what stands for the `descriptors` once they and the `samples` are dropped.
    """

    scores: ViewScores
    y: Array
    strata: Array
    subjects: Array
    enough: tuple[int, int] = ENOUGH_ROWS
    most_views: float = MOST_VIEWS
    risk: float = RISK
    significant: float = SIGNIFICANT
    optimism: float = OPTIMISM
    set_margin: float = SET_MARGIN
    max_patterns: int = MAX_PATTERNS
    common_share: float = COMMON_SHARE
    common_rows: int = COMMON_ROWS
    descriptors: list[Array] | None = None
    presence: Array | None = None
    samples: Array | None = None
    positions: Array | None = None
    weights: Array | None = None
    hashes: RowHashes | None = None
    grouped: DescriptorGroups | None = None

    @property
    def n_subjects(self) -> int:
        return int(self.subjects.max()) + 1

    @property
    def row_weights(self) -> Array:
        """(m,) the `weights`, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def noun(self) -> str:
        """What counts as independent. A few copies of rows do not make them subjects."""
        has_subjects = self.n_subjects < FEW_COPIES * len(self.subjects)
        unit = "subjects" if has_subjects else "samples"
        return f"training {unit}" if self.presence is None else f"{unit} to calibrate on"

    @classmethod
    def fit(cls, scores: ViewScores, y: Array, strata: Array, subjects: Array) -> Self:
        """Keep some rows' scores, with their subjects numbered anew."""
        return cls(scores, y, strata.astype(np.int32), pd.factorize(subjects)[0].astype(np.int32))

    @cached_property
    def descriptor_groups(self) -> DescriptorGroups | None:
        """The mean descriptors of groups of rows, for `next_view`. A lone view needs none."""
        if self.grouped is not None or self.descriptors is None or len(self.descriptors) < 2:
            return self.grouped
        return DescriptorGroups.fit(self.descriptors, self.scores.present, self.subjects)

    def without_records(self) -> Self:
        """Return the same without any row's name or features."""
        grouped = self.descriptor_groups
        return replace(self, descriptors=None, samples=None, positions=None, grouped=grouped)

    def pools(self, usable: Array) -> list[Pool]:
        """Return a pool for each distinct row of (n, V) `usable`, or for several rare ones."""
        if len(usable) and (usable == usable[0]).all():
            return [Pool(np.ones(len(usable), bool), usable[:1], np.ones(1))]
        patterns, which, sizes = np.unique(usable, axis=0, return_inverse=True, return_counts=True)
        return [
            Pool(np.isin(which.ravel(), pool), patterns[pool], sizes[pool] / sizes[pool].sum())
            for pool in self._pooled(patterns, sizes)
        ]

    def pattern(self, pool: Pool) -> Pattern:
        """Return the held-out rows that speak for a pool.

        Those that have all of its views do. Where they are few, so do those that lack one of them,
        then two, and so on.
        """
        present = self.scores.present
        views = pool.patterns[0].copy()
        drawn = np.random.default_rng(0).choice(len(pool.shares), len(present), p=pool.shares)
        given = pool.patterns[drawn]
        shared = present & given
        rows = self._speakers(shared.sum(axis=1), int(views.sum()))
        if self.presence is None:
            presence = shared[rows].astype(np.float32)
        else:
            presence = self.presence[rows] * (shared[rows] | ~present[rows])
        return Pattern(
            views=views,
            held_out=rows,
            scores=self.scores[rows],
            presence=presence,
            y=self.y[rows],
            is_natural=(present == given)[rows].all(axis=1),
        )

    def _speakers(self, n_shared: Array, n_views: int) -> Array:
        """Return the held-out rows that share enough of a pattern's `n_views` to speak for it."""
        least = n_views
        while least > 0 and np.sum(n_shared >= least) < self._wanted(least - 1, n_views):
            least -= 1
        return np.flatnonzero(n_shared >= least)

    def _pooled(self, patterns: Array, sizes: Array) -> list[Array]:
        """Return the positions of patterns that are calibrated together: mostly each alone.

        Among very many, the rare ones are pooled by their number of views. Held-out rows then take
        the pool's patterns in the new rows' proportions, so a promise holds over the pool. A view
        alone is never pooled, nor is any pattern where gaps follow the outcome.
        """
        counts = patterns.sum(axis=1)
        is_rare = (sizes < min(self.common_share * sizes.sum(), self.common_rows)) & (counts > 1)
        is_rare &= len(patterns) > self.max_patterns and not self.informative_gaps.any()
        pools = np.where(is_rare, -counts, np.arange(len(patterns)))
        return [np.flatnonzero(pools == pool) for pool in np.unique(pools)]

    def populations(self, pattern: Pattern, losses: Array) -> list[Population]:
        """Return those that new rows of this pattern may come from. A promise must hold in each.

        The first is all samples, given only these views. If the gaps follow the outcome, samples
        that come with these views have other shares of its strata: that is the second. If such
        samples are harder in some other way, by their `losses`, they themselves are the third.
        """
        strata = self.strata[pattern.held_out]
        plain = self._population(pattern.held_out)
        populations = [plain]
        if self.informative_gaps.any():
            sizes = np.bincount(self.strata, self._population(slice(None)).weights)
            sizes_here = np.bincount(strata, plain.weights, len(sizes)).clip(1e-9)
            populations = [
                plain.weighted((wanted / sizes_here)[strata])
                for wanted in (sizes, sizes * self._likelihood(pattern.views))
            ]
        natural = pattern.is_natural
        fewest, _ = self.enough
        if fewest <= natural.sum() < len(natural):
            test = stats.mannwhitneyu(losses[natural], losses[~natural], alternative="greater")
            if test.pvalue < self.significant:
                populations.append(plain.weighted(natural))
        return populations

    def _likelihood(self, views: Array) -> Array:
        """Return each stratum's chance of having just these (V,) views, of the informative ones.

        The views count as independent, and half a row on either side keeps a rate from 0 and 1.
        """
        agrees = (self.scores.present == views)[:, self.informative_gaps]
        counts = np.array([np.bincount(self.strata, of_view) for of_view in agrees.T])
        return np.prod((counts + 0.5) / (np.bincount(self.strata) + 1), axis=0)

    def _population(self, rows: Rows) -> Population:
        return Population.of(self.subjects[rows]).weighted(self.row_weights[rows])

    def level(
        self, coverage: float, population: Population, margin: float = 0, share: float = 1
    ) -> float:
        """Return the coverage to ask of held-out rows. It needs no more rows than `coverage` does.

        One fit's coverage varies about its mean, as a share of the held-out rows does (Vovk, 2012).
        `margin` adds so many of those standard errors. A population that is only a `share` of
        the rows bears that share of their optimism.
        """
        size = population.size
        error = math.sqrt(coverage * (1 - coverage) / (size + 1))
        raised = coverage + max(share * self.optimism / (size + 1), margin * error)
        return max(coverage, min(raised, size / (size + 1)))

    @cached_property
    def informative_gaps(self) -> Array:
        """(V,) whether having each view is related to the outcome, by a χ² test."""
        present = self.scores.present
        one_per_subject = np.unique(self.subjects, return_index=True)[1]
        is_informative = np.zeros(present.shape[1], bool)
        for v in np.flatnonzero(~present.all(axis=0)):
            columns = self.strata[one_per_subject], present[one_per_subject, v]
            table = stats.contingency.crosstab(*columns).count
            is_informative[v] = stats.chi2_contingency(table).pvalue < self.significant
        return is_informative

    def _wanted(self, n_shared: int, n_views: int) -> int:
        """Return below how many rows those with just `n_shared` of the views are taken too."""
        if not n_shared:
            return 1
        fewest, plenty = self.enough
        return plenty if n_shared >= self.most_views * n_views else fewest


def calibration_rows(strata: Array) -> Array:
    """Return all the training rows, or from 2,500 to 10,000 of them and more of a rare stratum."""
    count = min(max(FEWEST_ROWS, int(ROW_SHARE * len(strata))), MAX_ROWS)
    rows = subsample(len(strata), count)
    sizes = np.bincount(strata)
    wanted = sizes.clip(max=min(ENOUGH_ROWS[1], count // (2 * len(sizes))))
    are_short = np.bincount(strata[rows], minlength=len(sizes)) < wanted
    more = [subsample(np.flatnonzero(strata == k), wanted[k]) for k in np.flatnonzero(are_short)]
    return np.sort(np.concatenate([rows[~are_short[strata[rows]]], *more]))


def nameless_order(scores: ViewScores, y: Array) -> Array:
    """Return the rows in an order that follows from their values, and says nothing of their names.

    In the order of the names, anyone who had the list could read off each sample's outcome.
    """
    late_digits = scores.scores[:, :, 0].sum(axis=1) * 1e3 % 1
    return np.lexsort([y.reshape(len(y), -1)[:, 0], late_digits])
