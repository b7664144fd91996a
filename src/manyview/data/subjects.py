"""Rows that belong together, and how rows are drawn and split into folds."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.spelling import header_words
from manyview.data.views import Labels, MultiViewData
from manyview.messages import InputError

FEWEST_DISTINCT_ROWS = 25  # with fewer, or under a tenth of the rows, equal rows are no copies
FEWEST_COINCIDENCES = 20  # repeated rows, from which their outcomes show whether they are copies
OTHER_OUTCOMES = 0.25  # if more than this share of them differ in outcome, they are not
MAX_WIDTH_FOR_CHANCE = 20  # features, in more of which no two samples are equal by chance
SUBJECT = re.compile(
    r"(subject|subj|patient|participant|donor|person|individual|animal|mouse|customer|user|family)"
    r"[ _.-]?(id|no|number|code|name|barcode)?|(case|pat|pt)[ _.-]?id|usubjid",
    re.IGNORECASE,
)
# Headers of subjects, as `header_words` gives them. Some may stand above kinds or counts instead.
_SURELY = "subject|subj|patient|participant|donor|individual|mouse"
_PERHAPS = (
    "person|animal|rat|customer|client|user|family|household|student|respondent|volunteer|child"
    "|speaker|specimen"
)
_KEY = "id|identifier|no|nr|number|code|name|barcode|key"
SURE_HEADER = re.compile(
    rf"{_SURELY}|(?:\w+ )*(?:{_SURELY}|{_PERHAPS}) ?(?:{_KEY})|id (?:{_SURELY}|{_PERHAPS})"
    r"|(?:case|pat|pt|sub) ?id|usubjid|mrn"
)
LIKELY_HEADER = re.compile(rf"{SURE_HEADER.pattern}|{_PERHAPS}|pid")
_IN_SUCH_HEADERS = re.compile(rf"{_SURELY}|{_PERHAPS}|id|mrn")
FEWEST_SUBJECTS = 4  # a column named `patient` with fewer values says who is one
MANY_SUBJECTS = 25  # fewer groups may be sites or batches, and not people


def name_order(samples: pd.Index) -> Array:
    """Return the rows in the order of their text names, which no file's own order changes.

    Rows that have numbers for names stay as they are.
    """
    if pd.api.types.is_numeric_dtype(samples):
        return np.arange(len(samples))
    names = np.array([str(name) for name in samples])
    return np.lexsort([names, np.char.str_len(names)])


def number_groups(groups: pd.Series) -> Array:
    """Number the groups. A row without one is a group of its own."""
    codes = pd.factorize(groups)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def given_subjects(data: MultiViewData) -> Array:
    """Number the rows by the groups that were given. With none, each row is its own."""
    return np.arange(len(data)) if data.groups is None else number_groups(data.groups)


def one_row_per_subject(subjects: Array) -> Array:
    """Return the first row of each subject, in order; or all the rows, if the subjects are few."""
    firsts = np.sort(np.unique(subjects, return_index=True)[1])
    return firsts if len(firsts) >= MANY_SUBJECTS else np.arange(len(subjects))


def rows_per_subject(data: MultiViewData) -> float:
    """Return the mean number of rows in the groups that were given."""
    return 1.0 if data.groups is None else len(data) / (number_groups(data.groups).max() + 1)


def find_subjects(data: MultiViewData, groups: Array | None) -> Array:
    """Number the sets of rows that are not independent: groups, and exact copies.

    Where there are few distinct rows, as with a few yes/no features, equal rows are no copies. Nor
    are they if the features are few and the outcomes often differ, if they would tie most of the
    groups together, or if the rows were declared independent.
    """
    if data.are_independent:
        return np.arange(len(data))
    if groups is not None and not groups.any():
        raise InputError(
            "All the rows are in one group, so none can be held out. Cross-validation needs at "
            "least two groups."
        )
    copies = _number_copies(data)
    is_coarse = copies.max() + 1 < max(FEWEST_DISTINCT_ROWS, len(data) / 10)
    is_narrow = sum(view.width for view in data.views) <= MAX_WIDTH_FOR_CHANCE
    if is_coarse or (is_narrow and _differ_in_outcome(copies, data.y)):
        copies = np.arange(len(data))
    if groups is None:
        return copies
    links = sparse.csr_array((np.ones(len(data)), (groups, copies)))
    n_joined, joined = sparse.csgraph.connected_components(links @ links.T)
    return joined[groups] if n_joined > (groups.max() + 1) / 3 else groups


def _differ_in_outcome(copies: Array, labels: Labels | None) -> bool:
    """Return whether equal rows have other labels so often that they are equal by chance."""
    firsts = np.unique(copies, return_index=True)[1][copies]
    later = np.flatnonzero(firsts != np.arange(len(copies)))
    if labels is None or len(later) < FEWEST_COINCIDENCES:
        return False
    outcomes = pd.util.hash_pandas_object(labels, index=False).to_numpy()
    return bool(np.mean(outcomes[later] != outcomes[firsts[later]]) > OTHER_OUTCOMES)


def _number_copies(data: MultiViewData) -> Array:
    """Give equal rows equal numbers, by a random projection that is the same at every call."""
    rng = np.random.default_rng(0)
    probes = [rng.normal(size=view.width) for view in data.views]

    def project(chunk: MultiViewData) -> Array | int:
        pairs = zip(chunk.views, probes, strict=True)
        return sum((np.nan_to_num(view.dense()) * probe).sum(axis=1) for view, probe in pairs)

    hashes = [project(chunk) for chunk in data.chunks("Looking for copies")]
    return pd.factorize(np.concatenate(hashes), use_na_sentinel=False)[0]


def names_subjects(header: str) -> bool:
    """Return whether a header, such as `patient`, `mouse_id` or `PID`, suggests subjects."""
    if not _IN_SUCH_HEADERS.search(header.casefold()):  # quick, for an assay's many headers
        return False
    return bool(LIKELY_HEADER.fullmatch(header_words(header)))


def subject_column(tables: Iterable[pd.DataFrame]) -> pd.Series | None:
    """Return the first column that is named as one of subjects is, and repeats its values."""
    for table in tables:
        is_named = [bool(SUBJECT.fullmatch(str(name))) for name in table.columns]
        for _, column in table.loc[:, is_named].items():
            if FEWEST_SUBJECTS <= column.nunique() < column.count():
                return column
    return None


def evident_subjects(data: MultiViewData) -> pd.Series | None:
    """Return a column of the metadata or the views that seems to hold subjects, by its name."""
    if data.are_independent:
        return None
    candidates = [] if data.metadata is None else [data.metadata]
    for view in data.views:
        for j, name in enumerate(view.features or ()):
            if SUBJECT.fullmatch(name):
                values = view.select(np.array([j])).dense()
                candidates.append(pd.DataFrame(values, data.samples, [name]))
    return subject_column(candidates)


def with_independent_rows(data: MultiViewData) -> MultiViewData:
    """Declare the rows independent, whatever the columns suggest."""
    return replace(data, groups=None, are_independent=True)


def first_rows(subjects: Array, usable: Array) -> Array:
    """Return the position of each subject's first row among those that are `usable`, in order."""
    rows = np.flatnonzero(usable)
    return rows[np.sort(np.unique(subjects[rows], return_index=True)[1])]


def sample_rows(strata: Array, count: int, first: int, rng: np.random.Generator) -> Array:
    """Return at most `count` rows in random order, among them the `first` few of every stratum."""
    order = rng.permutation(len(strata))
    if len(order) <= count:
        return order
    grouped = order[np.argsort(strata[order], kind="stable")]
    rank = np.arange(len(order)) - np.searchsorted(strata[grouped], strata[grouped])
    priority = (rank - first) / np.bincount(strata)[strata[grouped]]
    return rng.permutation(grouped[np.argsort(priority, kind="stable")[:count]])


def stratified_folds(
    labels: Array, subjects: Array, n_folds: int, rng: np.random.Generator
) -> Array:
    """Return (n,) each row's fold. Subjects take the folds in turn, one class after another.

    Unlike scikit-learn's splitters, this does not mind classes with fewer rows than folds.
    """
    subject_labels = labels[np.unique(subjects, return_index=True)[1]]
    order = np.lexsort([rng.random(len(subject_labels)), subject_labels])
    return (np.argsort(order) % n_folds)[subjects]
