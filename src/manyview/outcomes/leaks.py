"""Finding the features that give the answer away.

A copy is the outcome in other codes or units, a second endpoint, or a column that has a value just
for some classes. A separation parts all the classes by a cut or by its categories, or is bands of a
numeric label. Chance is ruled out first, and a subject counts once in that.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from manyview.data.kinds import OWN_VIEW
from manyview.data.matrices import Array, row_chunks
from manyview.data.spelling import header_words
from manyview.data.subjects import SUBJECT, given_subjects, sample_rows
from manyview.data.views import MultiViewData, View, as_word

SCREENED_ROWS = 1000  # what these rows show is confirmed on all of them
SCREENED_PER_CLASS = 10
COPY_CHANCE = 0.01  # how often, over all the columns, chance alone may cost a feature
SEPARATION_CHANCE = 1e-4  # and how often it may stop the work
TIED_SHARE = 0.05  # of the rows may lie on the cut itself, as when a score was rounded
MAX_LEVELS = 20  # a category with more may name subjects, each of whom has one class
AS_GOOD_AS_EQUAL = 0.999  # the rank correlation of a copy in other units, after rounding
EXTREME_ROWS = 5  # of the lowest and of the highest labels screen for a copy of a number
ASSAY_WIDTH = 20  # columns on a like scale make an assay
SERIES_WIDTH = 5  # and so do columns that share a name and are numbered
LARGE_ASSAY = 5 * ASSAY_WIDTH  # so many columns always hold some on a scale of their own
SCORE = re.compile(r"\b(?:score|total|sum|index|scale|points|rating|grade|stage)\b")


@dataclass(frozen=True)
class Leak:
    """A feature that gives the answer by itself.

    Attributes:
        kind: `copy` if it is the outcome in another form. `separation` if it may also be a
            perfect marker, which only the user can know.
        evidence: what shows it, as the rest of a sentence that begins with the feature.
    """

    view: str
    feature: str
    kind: Literal["copy", "separation"]
    evidence: str


@dataclass(frozen=True)
class _Column:
    """A feature's values beside the outcome, in the rows that have its view and a label."""

    name: str
    values: Array
    is_category: bool
    outcome: Array
    subjects: Array


def find_leaks(data: MultiViewData, are_numbers: bool, in_assays: bool) -> Iterator[Leak]:
    """Yield each feature that alone gives the labels, beyond what chance would allow.

    Args:
        data: the views as they were read, with labels.
        are_numbers: whether the labels are measurements, and not classes.
        in_assays: whether to name a separation by one of an assay's many features, too.
    """
    if data.y is None:
        return
    outcomes = [("the label", data.y, are_numbers)]
    if isinstance(data.y, pd.DataFrame):
        outcomes = [("the time", data.y["time"], True), ("the event", data.y["event"], False)]
    for view in data.views:
        named = set()
        for what, labels, is_number in outcomes:
            for leak in _Search(data, view, what, labels, is_number).leaks(in_assays):
                if leak.feature not in named:
                    named.add(leak.feature)
                    yield leak


class _Search:
    """The search of one view for one outcome."""

    def __init__(
        self, data: MultiViewData, view: View, what: str, labels: pd.Series, is_number: bool
    ) -> None:
        self.view = view
        self.what = what
        self.is_number = is_number
        self.rows = np.flatnonzero(labels.notna().to_numpy() & view.present)
        self.subjects = given_subjects(data)[self.rows]
        self.n_features = sum(other.width for other in data.views)
        known = labels.iloc[self.rows]
        if is_number:
            self.outcome = known.to_numpy(float)
            self.names = []
            strata = np.zeros(len(known), int)
        else:
            self.outcome, classes = pd.factorize(known.astype(object).map(as_word))
            self.names = [header_words(name) for name in (*classes, labels.name or "")]
            strata = self.outcome
        rng = np.random.default_rng(0)
        self.screened = np.sort(sample_rows(strata, SCREENED_ROWS, SCREENED_PER_CLASS, rng))
        self.sample = view.take(self.rows[self.screened])

    def leaks(self, in_assays: bool) -> Iterator[Leak]:
        if len(np.unique(self.outcome)) < 2:
            return
        suspects, is_assay, n_levels = self._screen()
        for j in suspects:
            n_alike = int(np.sum(n_levels == n_levels[j]))
            screened = self._column(j, self.sample.select(np.array([j])), self.screened)
            leak = self._judge(screened, n_alike, is_assay[j])
            if leak is None or (leak.kind == "separation" and is_assay[j] and not in_assays):
                continue
            if len(self.screened) < len(self.rows):
                whole = self.view.columns(np.array([j])).take(self.rows)
                leak = self._judge(self._column(j, whole, slice(None)), n_alike, is_assay[j])
            if leak is not None:
                yield leak

    def _column(self, j: int, alone: View, rows: Array | slice) -> _Column:
        """Return feature j beside the outcome, from a view that has it `alone` in these rows."""
        values = alone.dense()[:, 0]
        name = self.view.feature_names[j]
        is_category = j in self.view.categories
        return _Column(name, values, is_category, self.outcome[rows], self.subjects[rows])

    def _screen(self) -> tuple[Array, Array, Array]:
        """Return the suspect columns, a mask of an assay's, and each column's number of values."""
        width = self.view.width
        outcome = self.outcome[self.screened]
        is_suspect = np.zeros(width, bool)
        n_levels = np.zeros(width, int)
        spread = np.zeros(width)
        is_whole = np.zeros(width, bool)
        used = np.flatnonzero(np.asarray((self.sample.values != 0).sum(axis=0)).ravel())
        for run in row_chunks(len(used), len(outcome)):
            columns = used[run]
            values = self.sample.select(columns).dense()
            ordered = np.sort(values, axis=0)
            n_levels[columns] = 1 + np.sum(np.diff(ordered, axis=0) > 0, axis=0)
            spread[columns] = np.fmax.reduce(values) - np.fmin.reduce(values)
            is_whole[columns] = ~np.any(values % 1 > 0, axis=0)
            screen = _ends_are_apart if self.is_number else _classes_are_apart
            is_suspect[columns] = screen(values, outcome) & (n_levels[columns] > 1)
        is_assay = _assay_features(self.view, spread, is_whole)
        is_suspect |= ~is_assay  # a record has few columns, and more ways to leak
        unjudged = [j for j, kind in self.view.kinds.items() if kind in OWN_VIEW]
        is_suspect[unjudged] = False
        return np.flatnonzero(is_suspect), is_assay, n_levels

    def _judge(self, column: _Column, n_alike: int, is_assay: bool) -> Leak | None:
        """Return the leak that a column is, if it is one.

        `n_alike` counts the view's columns that have as many distinct values as this one.
        """
        most_for_copy = COPY_CHANCE / n_alike
        most_for_separation = SEPARATION_CHANCE / self.n_features
        if self.is_number:
            copy = _copied_number(column, self.what, most_for_separation)
            separation = _bands(column, self.what, most_for_separation)
        else:
            copy = _recoded_classes(column, self.what, most_for_copy)
            if not is_assay:
                copy = copy or _gaps_of_one_class(column, self.what, most_for_separation)
                copy = copy or _indicator(column, self.names, most_for_copy)
            separation = _separated_classes(column, self.what, most_for_separation)
        if copy:
            return Leak(self.view.name, column.name, "copy", copy)
        return Leak(self.view.name, column.name, "separation", separation) if separation else None


def _assay_features(view: View, spread: Array, is_whole: Array) -> Array:
    """Mark the columns that are one of many like measurements, as a gene is.

    Those are the numbers of an array, an AnnData or a sparse matrix. In a table, they are columns
    on a like scale or with one numbered name, unless that name is a score's.
    """
    is_number = ~np.isin(np.arange(view.width), list(view.categories))
    if view.features is None or view.slot or not isinstance(view.values, np.ndarray):
        return is_number
    is_assay = np.zeros(view.width, bool)
    for whole in (False, True):
        alike = is_number & (is_whole == whole) & (spread > 0)
        scales = np.sort(spread[alike])
        within_tenfold = np.searchsorted(scales, 10 * spread) - np.searchsorted(scales, spread / 10)
        is_assay |= alike & (within_tenfold >= ASSAY_WIDTH)
    if is_assay.sum() >= LARGE_ASSAY:
        is_assay = is_number.copy()
    stems = [name.rstrip("0123456789") for name in view.features]
    in_series = Counter(stems)
    is_assay |= is_number & np.array([in_series[stem] >= SERIES_WIDTH for stem in stems])
    return is_assay & np.array([not SCORE.search(header_words(name)) for name in view.features])


def _classes_are_apart(values: Array, classes: Array) -> Array:
    """Mark the columns in which no two classes overlap, though they may touch."""
    by_class = pd.DataFrame(values).groupby(classes)
    low = np.sort(by_class.min(), axis=0)
    high = np.sort(by_class.max(), axis=0)
    return ~np.any(high[:-1] > low[1:], axis=0) & np.any(low[1:] > low[:-1], axis=0)


def _ends_are_apart(values: Array, outcome: Array) -> Array:
    """Mark the columns in which the rows with the lowest and the highest outcomes lie apart."""
    order = np.argsort(outcome, kind="stable")
    bottom = values[order[:EXTREME_ROWS]]
    top = values[order[-EXTREME_ROWS:]]
    never_rises = np.fmax.reduce(bottom) >= np.fmin.reduce(top)
    never_falls = np.fmin.reduce(bottom) <= np.fmax.reduce(top)
    return ~(never_rises & never_falls)


def _filled(column: _Column) -> tuple[Array, Array, Array]:
    """Return the values, outcomes and subjects of the rows that have the feature."""
    rows = ~np.isnan(column.values)
    return column.values[rows], column.outcome[rows], column.subjects[rows]


def _chance_of_order(levels: Array, subjects: Array) -> float:
    """Return the chance that shuffled rows line up level by level, in one given order."""
    one_per_subject = np.unique(subjects, return_index=True)[1]
    counts = np.unique(levels[one_per_subject], return_counts=True)[1]
    return float(np.exp(special.gammaln(counts + 1).sum() - special.gammaln(counts.sum() + 1)))


def _chance_of_separation(classes: Array, subjects: Array) -> float:
    """Return the chance that shuffled rows line up class by class, in any order."""
    n_orders = special.factorial(min(len(np.unique(classes)), 170))  # the most that a float holds
    return float(n_orders * _chance_of_order(classes, subjects))


def _recoded_classes(column: _Column, what: str, most_chance: float) -> str | None:
    """Look for a column that has one value of its own for each class."""
    values, classes, subjects = _filled(column)
    n_pairs = len(np.unique(np.column_stack([values, classes]), axis=0))
    if not 1 < n_pairs == len(np.unique(values)) == len(np.unique(classes)):
        return None
    if _chance_of_separation(classes, subjects) > most_chance:
        return None
    return f"is {what} in other codes"


def _gaps_of_one_class(column: _Column, what: str, most_chance: float) -> str | None:
    """Look for a column such as the date of relapse, which only those who relapsed have."""
    is_gap = np.isnan(column.values)
    if not set(column.outcome[is_gap]).isdisjoint(column.outcome[~is_gap]):
        return None
    if _chance_of_order(is_gap, column.subjects) > most_chance:
        return None
    return f"has a value or a gap just as {what} says"


def _indicator(column: _Column, names: list[str], most_chance: float) -> str | None:
    """Look for a column that marks one class, and is named after it or after the label."""
    values, classes, subjects = _filled(column)
    if len(np.unique(values)) != 2 or 2 * _chance_of_order(values, subjects) > most_chance:
        return None
    is_marked = values == values.max()
    marked = np.unique(classes[is_marked])
    if len(marked) > 1 or marked[0] in classes[~is_marked]:
        return None
    header = f" {header_words(column.name)} "
    is_named = any(f" {name} " in header for name in (names[marked[0]], names[-1]) if name)
    return "marks one of the classes, and is named for it" if is_named else None


def _separated_classes(column: _Column, what: str, most_chance: float) -> str | None:
    """Look for a column whose categories, or cuts in whose range, give the classes."""
    values, classes, subjects = _filled(column)
    if len(np.unique(classes)) < 2 or len(values) < len(column.values) / 2:
        return None
    if column.is_category:
        is_rare = _chance_of_pure_levels(values, classes, subjects) <= most_chance
        is_leak = is_rare and not SUBJECT.fullmatch(column.name)
        return f"gives {what} of every sample by its category alone" if is_leak else None
    ranges = pd.Series(values).groupby(classes).agg(["min", "max"]).sort_values(["min", "max"])
    ends = ranges["max"].to_numpy()[:-1]
    starts = ranges["min"].to_numpy()[1:]
    on_a_cut = np.isin(values, ends[ends == starts])
    if (ends > starts).any() or on_a_cut.mean() > TIED_SHARE:
        return None
    if _chance_of_separation(classes[~on_a_cut], subjects[~on_a_cut]) > most_chance:
        return None
    return f"gives {what} by a cut at {', '.join(f'{cut:g}' for cut in starts[:3])}"


def _chance_of_pure_levels(levels: Array, classes: Array, subjects: Array) -> float:
    """Return the chance that each level holds just one class, or 1 if some level holds more."""
    n_levels = len(np.unique(levels))
    n_pairs = len(np.unique(np.column_stack([levels, classes]), axis=0))
    one_per_subject = np.unique(subjects, return_index=True)[1]
    if n_pairs > n_levels or n_levels > min(MAX_LEVELS, len(one_per_subject) / 5):
        return 1.0
    shares = np.bincount(classes[one_per_subject]) / len(one_per_subject)
    sizes = np.unique(levels[one_per_subject], return_counts=True)[1]
    return float(np.prod([np.sum(shares**size) for size in sizes]))


def _is_monotone(values: Array, outcome: Array) -> bool:
    """Return whether the values never fall as the outcome rises, or never rise."""
    rising = np.lexsort([values, outcome])
    falling = np.lexsort([-values, outcome])
    return bool((np.diff(values[rising]) >= 0).all() or (np.diff(values[falling]) <= 0).all())


def _copied_number(column: _Column, what: str, most_chance: float) -> str | None:
    """Look for the outcome in other units, and for a second endpoint that often equals it."""
    values, outcome, subjects = _filled(column)
    if column.is_category or len(values) < 2:
        return None
    is_fine = len(np.unique(values)) > min(len(np.unique(outcome)) / 2, MAX_LEVELS)
    chance = 2 * max(_chance_of_order(values, subjects), _chance_of_order(outcome, subjects))
    if is_fine and chance <= most_chance and _is_monotone(values, outcome):
        return f"is {what} in other units"
    # The time to relapse is the time to death, or to the last visit, for all who had none.
    is_equal = values == outcome
    by_chance = np.mean(values == np.random.default_rng(0).permutation(outcome))
    is_often_equal = is_equal.mean() > max(1 / 3, 5 * by_chance)
    if what == "the time" and is_often_equal and len(np.unique(values[is_equal])) >= 10:
        return f"equals the time in {is_equal.mean():.0%} of the samples, as a second endpoint does"
    return None


def _bands(column: _Column, what: str, most_chance: float) -> str | None:
    """Look for bands that were cut from a number, and for a copy of it that is not quite exact."""
    values, outcome, subjects = _filled(column)
    if len(np.unique(values)) < 2 or len(values) < len(column.values) / 2:
        return None
    if column.is_category:
        middles = pd.Series(outcome).groupby(values).transform("median").to_numpy()
        if len(np.unique(values)) > MAX_LEVELS or SUBJECT.fullmatch(column.name):
            return None
        chance = _chance_of_separation(values, subjects)
        values = middles
    else:
        chance = 2 * _chance_of_order(values, subjects)
    if max(chance, _chance_of_order(outcome, subjects)) > most_chance or not np.ptp(values):
        return None
    shared = pd.Series(values).groupby(outcome).transform("nunique") > 1
    if _is_monotone(values, outcome) and shared.mean() <= TIED_SHARE:
        return f"follows {what} band by band"
    ranks = pd.DataFrame({"values": values, "outcome": outcome}).rank()
    if abs(ranks["values"].corr(ranks["outcome"])) > AS_GOOD_AS_EQUAL:
        return f"puts the samples in the order of {what}"
    return None
