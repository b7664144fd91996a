"""Finding the column that says which rows are one subject's.

A header such as `patient` is believed, unless the outcomes clearly show independent rows. Under any
other header the values must prove it, since an ordinary category is a feature that new rows share.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from manyview.data.columns import Column, side_columns
from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.spelling import header_words
from manyview.data.subjects import FEWEST_SUBJECTS, SURE_HEADER, names_subjects, number_groups
from manyview.data.times import holds_dates
from manyview.data.views import MultiViewData, View
from manyview.fitting.intraclass import (
    Correlation,
    Outcomes,
    intraclass_correlation,
    paired_correlation,
    unexplained,
)
from manyview.fitting.sketch import ScaledView, count_values, read_cells, sketch
from manyview.messages import Option, notify

MAX_ROWS = 4000  # place a correlation to within about 0.02
MAX_ROWS_OF_GROUP = 100  # so that those rows come from many groups
NEGLIGIBLE = 0.1  # a correlation within subjects that costs the promises less than grouping would
SURELY = 2.0  # standard errors

# What a column must show, if its header does not say that it holds subjects.
FEWEST_GROUPS = 10
MAX_MEAN_SIZE = 50  # rows of a group; larger ones are sites, kinds or clusters
MAX_SHARE = 0.2  # of the rows in one group
FEWEST_REPEATS = 0.1  # the share of the rows that repeat a value; fewer are a measurement's ties
SHARED = 0.15  # the correlation of a subject's outcomes
ALIKE = 0.2  # and that of its other features,
SAME, FEW_VISITS = 0.95, 12  # unless a few rows each have the very same outcome
MAX_TESTED = 3  # columns, those whose outcomes agree the most
MAX_COUNTS = 40  # a view with more columns of whole numbers holds counts, and no unnamed subjects
SCREENED_ROWS = 200  # show which columns hold whole numbers
CORRELATED = 3.0  # standard errors, from which a column's order says something of the outcome
# Things that new rows will share with the training rows, and quantities.
NO_SUBJECTS = re.compile(
    r"\b(zip|zipcode|postcode|postal|city|town|county|country|region|district|neighbou?rhood|state"
    r"|store|shop|product|item|sku|brand|model|make|category|type|diagnosis|icd|drug|gene"
    r"|clusters?|leiden|louvain|celltype|subtype|class|label|age|year|month|week|days?|date|time)\b"
)


@dataclass(frozen=True, eq=False)
class SubjectColumn:
    """A column whose equal values mark one subject's rows.

    Attributes:
        is_measurement: whether it is a quantity that each subject has once, and so stays a feature.
    """

    column: Column
    is_measurement: bool = False


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column with repeated values, and a sample of the rows by which it is judged.

    Attributes:
        subjects: (n,) the number of each row's value.
        rows, groups: the sample, group after group, and the number of each row's group there. For
            a column of numbers, the groups are in the order of their values.
    """

    column: Column
    subjects: Array
    rows: Array
    groups: Array

    @property
    def has_numbers(self) -> bool:
        return self.column.values.dtype.kind in "iuf"

    def correlation(self, values: Array) -> Correlation:
        """Return how far a group's rows share some values, beyond rows of neighbouring numbers.

        Rows with the same age are alike, but so are rows a year apart.
        """
        within = intraclass_correlation(values, self.groups)
        if not self.has_numbers:
            return within
        sizes = np.bincount(self.groups)
        starts = sizes.cumsum() - sizes
        places = np.flatnonzero(self.groups < self.groups[-1])
        following = self.groups[places] + 1
        partners = starts[following] + places % sizes[following]
        return within.beyond(paired_correlation(values, places, partners))


def find_subject_column(data: MultiViewData, outcomes: Outcomes) -> SubjectColumn | None:
    """Return the feature or other column that holds the subjects of these labelled rows, if any."""
    named, unnamed = [], []
    for column in _possible_columns(data):
        subjects = number_groups(column.values)
        sizes = np.bincount(subjects[column.values.notna().to_numpy()])
        sizes = sizes[sizes > 0]
        if len(sizes) < FEWEST_SUBJECTS or sizes.max() == 1:
            continue
        if _is_named_for_subjects(column.name, sizes):
            named.append(_candidate(column, subjects))
        elif _are_many_small_groups(sizes, len(data)):
            unnamed.append(_candidate(column, subjects))

    # The widest groups come first: a family holds its members, and a patient the specimens.
    for candidate in sorted(named, key=lambda candidate: candidate.subjects.max()):
        if not outcomes.are_named_by(candidate.subjects) and _may_share(candidate, data, outcomes):
            return SubjectColumn(candidate.column)
    for candidate in _likeliest(unnamed, outcomes):
        if _proves_subjects(candidate, data, outcomes):
            return SubjectColumn(candidate.column, _is_measurement(candidate, outcomes))
    return None


def _possible_columns(data: MultiViewData) -> Iterator[Column]:
    """Yield the columns that are named as subjects are, or hold words or whole numbers."""
    features = [
        Column.of_feature(view, j, data.samples)
        for view in data.views
        if not view.kind
        for j in _possible_features(view)
    ]
    for column in (*side_columns(data), *features):
        is_other = NO_SUBJECTS.search(header_words(column.name)) and not names_subjects(column.name)
        if not is_other and _holds_keys(column.values):
            yield column


def _possible_features(view: View) -> list[int]:
    """Return the features that are named as subjects are, or have many whole numbers or words."""
    named = [j for j, name in enumerate(view.features or ()) if names_subjects(name)]
    whole: list[int] = []
    if isinstance(view.values, np.ndarray):
        rows = subsample(np.flatnonzero(view.present), SCREENED_ROWS)
        # One row rules out nearly all the columns of a wide assay.
        columns = np.flatnonzero(~(view.values[rows[:1]] % 1 > 0).any(axis=0))
        cells = read_cells(view, rows, columns)
        is_whole = ~(cells % 1 > 0).any(axis=0)
        whole = columns[is_whole & (count_values(cells) >= FEWEST_GROUPS)].tolist()
    if len(whole) > MAX_COUNTS:
        whole = [j for j in whole if j in view.categories]
    return sorted({*named, *whole})


def _holds_keys(values: pd.Series) -> bool:
    """Return whether a column holds whole numbers, or words that are no dates."""
    if values.dtype.kind in "iuf":
        return not (values.to_numpy(float, na_value=np.nan) % 1 > 0).any()
    is_plain = all(isinstance(value, Hashable) for value in values.dropna().iloc[:1])
    has_words = values.dtype.kind in "OU"  # Arrow's strings are of the second kind
    return has_words and is_plain and not holds_dates(values)


def _is_named_for_subjects(header: str, sizes: Array) -> bool:
    """Return whether to believe a header. Five values of `animal` are more likely species."""
    if SURE_HEADER.fullmatch(header_words(header)):
        return True
    are_many = len(sizes) >= FEWEST_GROUPS and sizes.max() <= MAX_SHARE * sizes.sum()
    return bool(are_many and names_subjects(header))


def _are_many_small_groups(sizes: Array, n_rows: int) -> bool:
    """Return whether groups of these sizes could be subjects, and are no sites or chance ties."""
    return bool(
        len(sizes) >= FEWEST_GROUPS
        and sizes.mean() <= min(MAX_MEAN_SIZE, 2 * len(sizes))
        and sizes.max() <= MAX_SHARE * n_rows
        and sizes.sum() - len(sizes) >= FEWEST_REPEATS * n_rows
    )


def _candidate(column: Column, subjects: Array) -> Candidate:
    """Draw some of the groups that have several rows, and some rows of each."""
    sizes = np.bincount(subjects)
    repeated = np.flatnonzero(sizes > 1)
    mean_size = sizes[repeated].clip(max=MAX_ROWS_OF_GROUP).mean()
    is_drawn = np.zeros(len(sizes), bool)
    is_drawn[subsample(repeated, int(MAX_ROWS / mean_size))] = True
    rows = np.flatnonzero(is_drawn[subjects])
    kept_share = MAX_ROWS_OF_GROUP / sizes[subjects[rows]]
    rows = rows[np.random.default_rng(0).random(len(rows)) < kept_share]
    keys = subjects[rows]
    if column.values.dtype.kind in "iuf":
        keys = column.values.to_numpy(float, na_value=np.nan)[rows]
    order = np.argsort(keys, kind="stable")
    return Candidate(column, subjects, rows[order], pd.factorize(keys[order])[0])


def _other_features(candidate: Candidate, data: MultiViewData) -> Array:
    """Return a sketch of the sampled rows, without the candidate itself."""
    views = []
    for view in data.views:
        if not view.kind:
            scaled = ScaledView.fit(view)
            is_own = view is candidate.column.view
            views.append(scaled.without(candidate.column.position) if is_own else scaled)
    if not sum(scaled.width for scaled in views):
        return np.zeros((len(candidate.rows), 1))
    return sketch(views, candidate.rows)


def _may_share(candidate: Candidate, data: MultiViewData, outcomes: Outcomes) -> bool:
    """Return whether a subject's outcomes may be related, and tell the user if they are not."""
    features = _other_features(candidate, data)
    residuals = unexplained(outcomes(candidate.rows), features, candidate.groups)
    sharing = intraclass_correlation(residuals, candidate.groups)
    if abs(sharing.value) + SURELY * sharing.error >= NEGLIGIBLE:
        return True
    notify(
        f"The column {candidate.column.name!r} repeats its values, but their rows do not share "
        "their outcome, so they count as independent. To keep them together all the same, pass ",
        Option("groups", candidate.column.name),
        ".",
    )
    return False


def _likeliest(candidates: Sequence[Candidate], outcomes: Outcomes) -> list[Candidate]:
    """Return the few whose rows agree most in their outcome, which is quick to tell."""
    agreeing = {}
    for candidate in candidates:
        agreement = intraclass_correlation(outcomes(candidate.rows), candidate.groups)
        if agreement.is_clearly(SHARED):
            agreeing[candidate] = agreement.value
    ranked = sorted(agreeing, key=lambda candidate: (-agreeing[candidate], candidate.has_numbers))
    return ranked[:MAX_TESTED]


def _proves_subjects(candidate: Candidate, data: MultiViewData, outcomes: Outcomes) -> bool:
    """Return whether a column's values show it to hold subjects, whatever its header.

    A group's rows must share their outcome beyond what the other features explain. They must also
    be alike in those features, or else be few and have the very same outcome.
    """
    y = outcomes(candidate.rows)
    groups = candidate.groups
    features = _other_features(candidate, data)
    residuals = unexplained(y, features, groups)
    is_shared = intraclass_correlation(residuals, groups).is_clearly(SHARED)
    if not is_shared or outcomes.are_named_by(candidate.subjects):
        return False
    apart_from_outcome = unexplained(features - features.mean(axis=0), y, groups)
    if candidate.correlation(apart_from_outcome).value >= ALIKE:
        return True
    is_same = intraclass_correlation(y, groups).value >= SAME
    has_few_visits = np.bincount(groups).mean() <= FEW_VISITS
    return is_same and has_few_visits and candidate.correlation(residuals).is_clearly(SHARED)


def _is_measurement(candidate: Candidate, outcomes: Outcomes) -> bool:
    """Return whether the numbers rise or fall with the outcome, and do not just count subjects."""
    values = candidate.column.values
    if not candidate.has_numbers or candidate.column.view is None:
        return False
    if values.max() - values.min() < 2 * values.nunique():  # they fill their range, as a count does
        return False
    firsts = np.unique(candidate.groups, return_index=True)[1]
    y = outcomes(candidate.rows[firsts])
    ranks = np.linspace(-1, 1, len(firsts))
    error = np.sqrt(np.square(ranks) @ np.square(y))
    return bool((np.abs(ranks @ y) > CORRELATED * error).any())
