"""Finding rows that are one specimen measured again, where no column says so.

Such rows lie much nearer to each other than to any other row, and share their outcome more than a
row and its nearest other row do. Rows are compared only within blocks of near rows, so the time is
n log n.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.fitting.intraclass import (
    Correlation,
    Outcomes,
    intraclass_correlation,
    paired_correlation,
    unexplained,
)
from manyview.fitting.sketch import ScaledView, count_values, read_cells, sketch

BLOCK_ROWS = 1024  # are compared with each other at once
N_TESTED_BLOCKS = 3  # hold enough copies to judge them by
N_PROBES = 256  # rows of a block, whose neighbours show how near copies are
N_PASSES = 4  # through blocks that are cut anew, since a cut may part two copies
MAX_COPIES = 40  # of one row. More rows than that are a cluster, or a common value.
CLOSE, ROUGH = 3.0, 1.4  # how many times farther the next row is than such copies
MAX_GAP = 9.0  # a wider one says no more about where the copies end
FEWEST_ROWS = 20  # could not show a shared outcome beyond chance
FEWEST_COPIES = 0.03  # the share of the rows below which copies flatter no promise
FEWEST_ROUGH_COPIES = 0.4  # since some rows of any table are that near by chance
WIDE_RADIUS = 0.9  # the quantile of the rows' own radii that holds nearly all copies
SHARED = 0.25  # the correlation of copies' outcomes, beyond that of other near rows
SAME = 0.85  # and in all. Samples that merely resemble each other reach 0.8 in public tables.
MOST = 0.75  # of the rows. If so many have close copies, the study repeats its measurements.
MAX_SEARCHED_VIEWS = 3  # are also searched alone, the widest first,
MAX_ROWS_BY_VIEW = 50_000  # unless there are so many rows that each search takes seconds
FEWEST_MEASUREMENTS = 4  # in a view that is searched alone: fewer agree by chance
MANY_VALUES = 20  # make a column a measurement


def find_near_copies(data: MultiViewData, outcomes: Outcomes) -> Array | None:
    """Return (n,) numbers that near copies share, or None if no such rows share their outcome.

    They are looked for in all the views together, and then in single views, as when each visit
    repeats a baseline assay. Exact copies are no evidence, and are left to `find_subjects`.
    """
    views = [ScaledView.fit(view) for view in data.views if not view.kind]
    if not views or len(data) < FEWEST_ROWS:
        return None
    whole = sketch(views, np.arange(len(data)))
    # Two random directions are enough to tell exact copies.
    is_distinct = ~pd.DataFrame(whole[:, :2]).duplicated().to_numpy()
    searches = (
        search
        for points, is_present in _spaces(views, whole)
        for search in _searches(points, np.flatnonzero(is_distinct & is_present), whole, outcomes)
    )
    best = max(searches, key=lambda search: search.evidence, default=None)
    if best is None:
        return None
    copies = pd.factorize(_join_copies(best.points, best.rows, best.radius))[0]
    return None if outcomes.are_named_by(copies) else copies


@dataclass(frozen=True, eq=False)
class Search:
    """A distance within which some rows of a sketch share their outcome, by `evidence` errors."""

    points: Array
    rows: Array
    radius: float
    evidence: float


def _spaces(views: Sequence[ScaledView], whole: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each sketch that is to be searched, and (n,) which rows have a place in it."""
    yield whole, np.any([scaled.view.present for scaled in views], axis=0)
    if len(views) == 1 or len(whole) > MAX_ROWS_BY_VIEW:
        return
    widest = sorted(views, key=lambda scaled: (-len(scaled.numbers), scaled.view.name))
    for scaled in filter(_has_measurements, widest[:MAX_SEARCHED_VIEWS]):
        yield sketch([scaled], np.arange(len(whole))), scaled.view.present


def _has_measurements(scaled: ScaledView) -> bool:
    """Return whether a view has enough columns of many values for near rows to be no chance."""
    rows = subsample(np.flatnonzero(scaled.view.present), N_PROBES)
    n_values = count_values(read_cells(scaled.view, rows, scaled.numbers))
    return bool(np.sum(n_values >= MANY_VALUES) >= FEWEST_MEASUREMENTS)


@dataclass(frozen=True, eq=False)
class Block:
    """Some near rows, and (m, m) their squared distances."""

    rows: Array
    distances: Array

    @classmethod
    def of(cls, points: Array, rows: Array) -> Self:
        centred = points[rows] - points[rows].mean(axis=0)
        squares = np.square(centred).sum(axis=1)
        distances = centred @ (-2 * centred.T)
        distances += squares
        distances += squares[:, None]
        np.fill_diagonal(distances, 0)
        return cls(rows, distances)

    def gaps(self) -> tuple[Array, Array]:
        """Return some rows' widest step from one neighbour to the next, and the distance there."""
        probes = self.distances[subsample(len(self.rows), N_PROBES)]
        n_near = min(MAX_COPIES, len(self.rows) // 4)
        nearest = np.sort(np.partition(probes, n_near, axis=1)[:, : n_near + 1], axis=1)[:, 1:]
        nearest = np.sqrt(nearest.clip(min=1e-6 * nearest[:, -1:].clip(min=1e-6)))
        steps = (nearest[:, 1:] / nearest[:, :-1]).clip(max=MAX_GAP)
        last_widest = steps.shape[1] - 1 - steps[:, ::-1].argmax(axis=1)
        return steps.max(axis=1), nearest[np.arange(len(probes)), last_widest + 1]

    def leaders(self, radius: float) -> Array:
        """Return (m,) the place of the row that each one copies, or else its own.

        A row joins the first row within the radius, but only if that one joins no other. So copies
        never form a chain.
        """
        first = (self.distances <= radius**2).argmax(axis=1)
        return _without_crowds(np.where(first[first] == first, first, np.arange(len(first))))

    def nearest_others(self, places: Array, leaders: Array) -> Array:
        """Return the place of the nearest row that is no copy, for each of some places."""
        is_copy = leaders[places, None] == leaders
        return np.where(is_copy, np.inf, self.distances[places]).argmin(axis=1)


def _without_crowds(leaders: Array) -> Array:
    """Return the leaders, with each row of a group that is too large for copies as its own."""
    return np.where(np.bincount(leaders)[leaders] > MAX_COPIES, np.arange(len(leaders)), leaders)


def _cut(points: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield blocks of near rows, by halving them along one random axis after another."""
    if len(rows) <= BLOCK_ROWS:
        yield np.sort(rows)
        return
    half = len(rows) // 2
    order = np.argpartition(points[rows, rng.integers(points.shape[1])], half)
    yield from _cut(points, rows[order[:half]], rng)
    yield from _cut(points, rows[order[half:]], rng)


def _searches(points: Array, rows: Array, whole: Array, outcomes: Outcomes) -> Iterator[Search]:
    """Try the distances at which rows' neighbours thin out, and yield those that find copies."""
    if len(rows) < FEWEST_ROWS:
        return
    cuts = list(_cut(points, rows, np.random.default_rng(0)))
    blocks = [Block.of(points, cuts[b]) for b in subsample(len(cuts), N_TESTED_BLOCKS)]
    steps, beyond = np.hstack([block.gaps() for block in blocks])
    is_repeated_design = np.mean(steps >= CLOSE) >= MOST
    for radius in _radii(steps, beyond):
        if correlations := _sharing(blocks, radius, whole, outcomes):
            of_copies, of_neighbours = correlations
            excess = of_copies.beyond(of_neighbours)
            if excess.is_clearly(SHARED) and (of_copies.value >= SAME or is_repeated_design):
                yield Search(points, rows, radius, of_copies.z)


def _radii(steps: Array, beyond: Array) -> Iterator[float]:
    """Yield distances that may part copies from other rows, given what `Block.gaps` returns."""
    middles = beyond / np.sqrt(steps)
    if np.mean(steps >= CLOSE) >= FEWEST_COPIES:
        yield float(np.median(middles[steps >= CLOSE]))
    if np.mean(steps >= ROUGH) >= FEWEST_ROUGH_COPIES:
        yield float(np.median(middles[steps >= ROUGH]))
        # Scattered gaps set some of a row's copies apart from the others.
        yield float(np.quantile(middles[steps >= ROUGH], WIDE_RADIUS))


def _sharing(
    blocks: Sequence[Block], radius: float, features: Array, outcomes: Outcomes
) -> tuple[Correlation, float] | None:
    """Return how far a row shares its outcome with those within a radius, and with the next one.

    Any near rows share what a linear model cannot explain. The answer is None if few rows are near.
    """
    leaders, copies, others = [], [], []
    start = 0
    for block in blocks:
        in_block = block.leaders(radius)
        places = subsample(np.flatnonzero(np.bincount(in_block)[in_block] > 1), N_PROBES)
        leaders.append(start + in_block)
        copies.append(start + places)
        others.append(start + block.nearest_others(places, in_block))
        start += len(in_block)
    groups = np.concatenate(leaders)
    if np.mean(groups != np.arange(len(groups))) < FEWEST_COPIES:
        return None
    rows = np.concatenate([block.rows for block in blocks])
    residuals = unexplained(outcomes(rows), features[rows], groups)
    of_neighbours = paired_correlation(residuals, np.concatenate(copies), np.concatenate(others))
    return intraclass_correlation(residuals, groups), of_neighbours


def _join_copies(points: Array, rows: Array, radius: float) -> Array:
    """Return (n,) the row that each one copies, or else itself."""
    rng = np.random.default_rng(0)
    leaders = np.arange(len(points))
    for _ in range(N_PASSES):
        joined = np.arange(len(points))
        for cut in _cut(points, rows[leaders[rows] == rows], rng):
            joined[cut] = cut[Block.of(points, cut).leaders(radius)]
        leaders = joined[leaders]
    return _without_crowds(leaders)
