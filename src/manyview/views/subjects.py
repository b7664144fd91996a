"""Rows that belong together, and dealing them into folds."""

import numpy as np
import pandas as pd

from manyview.views.data import Array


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


def deal_folds(labels: Array, subjects: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """(n,) each row's fold. Subjects are dealt round like cards, one class after another.

    Unlike scikit-learn's splitters, this does not mind classes with fewer rows than folds.
    """
    subject_labels = labels[np.unique(subjects, return_index=True)[1]]
    order = np.lexsort([rng.random(len(subject_labels)), subject_labels])
    return (np.argsort(order) % n_folds)[subjects]
