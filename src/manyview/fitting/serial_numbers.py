"""Leaving out a feature that only numbers the rows.

Such a number follows the outcome wherever the controls were entered first, or a file was sorted.
It then predicts the training rows well, and the next ones not at all.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from manyview.data.matrices import Array, Matrix, map_rows
from manyview.data.sampling import subsample
from manyview.data.spelling import header_words
from manyview.data.views import MultiViewData, View
from manyview.messages import listing, notify
from manyview.outcomes.base import Target
from manyview.outcomes.classes import ClassTarget

# Headers, as `header_words` gives them. An empty one counts as a serial number's.
SERIAL = re.compile(
    r"(?:\w+ )*(?:id|idx|index|no|nr|num|number|key|entry|row|record|seq|serial|case|obs)"
    r"|\w+id|unnamed \d+|"
)
QUANTITY = re.compile(r"\b(?:t|time\w*|date|year|month|week|day|hour|step|age|dose|rank)s?\b")
SCREENED_ROWS, MAX_ROWS = 100, 20_000  # rule out most columns; and judge the others
DISTINCT = 0.9  # of its values, which leaves room for some rows that were entered twice
CHANCE = 1e-6  # that a measurement in whole numbers has so few ties
MOST_IN_VIEW = 2  # more such columns are ranks
SORTED = 0.95  # the share of the steps in one direction, in an outcome that the rows were sorted by
UNEVEN = 0.75  # their deviation over their mean: 1 or more for sorted draws, less for a curve


def without_serial_numbers(
    data: MultiViewData, target: Target, is_measured: Sequence[Array]
) -> MultiViewData:
    """Return the data with zeros for each serial number, so that nothing is learnt from it."""
    if sum(view.width for view in data.views) == 1:
        return data
    views = []
    for view, of_view in zip(data.views, is_measured, strict=True):
        columns = _serial_numbers(view, target, of_view)
        if columns:
            notify(
                f"In view {view.name!r}, {listing(view.feature_names[j] for j in columns)} seems "
                "to number the rows, and is no predictor. If it measures time, name it so."
            )
        views.append(_zeroed(view, columns) if columns else view)
    return replace(data, views=tuple(views))


def _serial_numbers(view: View, target: Target, is_measured: Array) -> list[int]:
    """Return the columns of distinct whole numbers that only count the rows.

    One whose name speaks of time or of a dose stays. One with a name such as `id` or `entry` goes.
    Under any other name, the outcome decides.
    """
    if not isinstance(view.values, np.ndarray):
        return []
    rows = subsample(np.flatnonzero(view.present), MAX_ROWS)
    some = np.sort(view.dense(subsample(rows, SCREENED_ROWS)), axis=0)
    is_whole = (some % 1 == 0).all(axis=0)
    is_distinct = (np.diff(some, axis=0) == 0).sum(axis=0) <= (1 - DISTINCT) * len(some)
    suspects = np.flatnonzero(is_measured & is_whole & is_distinct).tolist()
    counters = [j for j in suspects if _counts_rows(view.values[rows, j])]

    def is_serial(j: int) -> bool:
        words = header_words(view.feature_names[j])
        if QUANTITY.search(words):
            return False
        if SERIAL.fullmatch(words):
            return True
        return len(counters) <= MOST_IN_VIEW and _is_order(view.values[rows, j], target, rows)

    return list(filter(is_serial, counters))


def _counts_rows(values: Array) -> bool:
    """Return whether whole numbers have far fewer ties than chance gives within their range."""
    n_values = len(values)
    n_ties = n_values - len(np.unique(values))
    if (values % 1 != 0).any() or n_ties > (1 - DISTINCT) * n_values:
        return False
    n_possible = np.ptp(values) + 1
    expected = n_values + n_possible * np.expm1(-n_values / n_possible)
    return bool(stats.poisson.cdf(n_ties, expected) < CHANCE)


def _is_order(values: Array, target: Target, rows: Array) -> bool:
    """Return whether a counter that has no telling name can only be the order of entry.

    A class has no trend to follow. A number or a time may, but not without noise and yet by
    uneven steps, as it does in a file that was sorted by it.
    """
    if isinstance(target, ClassTarget):
        return True
    outcome = target.values.reshape(len(target), -1)[rows, 0]
    steps = np.diff(outcome[np.argsort(values)])
    is_sorted = max(np.mean(steps >= 0), np.mean(steps <= 0)) > SORTED
    return bool(is_sorted and np.abs(steps).std() > UNEVEN * np.abs(steps).mean())


def _zeroed(view: View, columns: list[int]) -> View:
    is_kept = ~np.isin(np.arange(view.width), columns)

    def zeroed(values: Matrix, _: slice) -> Matrix:
        return np.where(is_kept, values, 0)

    return replace(view, values=map_rows(view.values, zeroed))
