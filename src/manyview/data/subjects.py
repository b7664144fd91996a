"""Rows that belong together, and how rows are drawn and split into folds."""

import numpy as np
import pandas as pd

from manyview.data.views import Array, MultiViewData
from manyview.messages import InputError

FEWEST_DISTINCT_ROWS = 25  # with fewer, or under a tenth of the rows, equal rows are no copies


def name_order(samples: pd.Index) -> Array:
    """An order that does not depend on how a file lists its rows, if they have text names."""
    if pd.api.types.is_numeric_dtype(samples):
        return np.arange(len(samples))
    names = np.array([str(name) for name in samples])
    return np.lexsort([names, np.char.str_len(names)])


def number_groups(groups: pd.Series) -> Array:
    """Number the groups. A row without one is a group of its own."""
    codes = pd.factorize(groups)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def find_subjects(data: MultiViewData, groups: Array | None, rng: np.random.Generator) -> Array:
    """Number the sets of rows that are not independent: groups, or else exact copies.

    Where there are few distinct rows, as with a few yes/no features, equal rows are no copies.
    """
    if groups is not None:
        if not groups.any():
            raise InputError(
                "All the rows are in one group, so none can be held out. Give more groups."
            )
        return groups
    probes = [rng.normal(size=view.width) for view in data.views]
    hashes = [
        sum((np.nan_to_num(v.dense()) * p).sum(1) for v, p in zip(chunk.views, probes, strict=True))
        for chunk in data.chunks()
    ]
    copies = pd.factorize(np.concatenate(hashes), use_na_sentinel=False)[0]
    are_copies = copies.max() + 1 >= max(FEWEST_DISTINCT_ROWS, len(data) / 10)
    return copies if are_copies else np.arange(len(data))


def sample_rows(strata: Array, count: int, first: int, rng: np.random.Generator) -> Array:
    """At most `count` rows in random order, among them the `first` few of every stratum."""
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
    """(n,) each row's fold. Subjects take the folds in turn, one class after another.

    Unlike scikit-learn's splitters, this does not mind classes with fewer rows than folds.
    """
    subject_labels = labels[np.unique(subjects, return_index=True)[1]]
    order = np.lexsort([rng.random(len(subject_labels)), subject_labels])
    return (np.argsort(order) % n_folds)[subjects]
