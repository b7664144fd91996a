"""Columns about the samples that are not features: labels, groups and other metadata."""

import re
from collections.abc import Sequence

import pandas as pd

from manyview.data.cells import GAP_AMONG_NUMBERS, GAP_SIGNS
from manyview.data.raw import LARGEST_EXACT
from manyview.data.validate import column_names
from manyview.io.contents import Table
from manyview.messages import InputError, Part, listing
from manyview.outcomes.labels import MAX_CODES

PADDED = re.compile(r"0\d+")
DECIMAL = re.compile(r"[-+]?\d*\.\d+")


def pick_column(table: Table, wanted: str | None, option: Part, task: str = "auto") -> pd.Series:
    """Return the named column, or the only one. `option` is how the user can name one."""
    names = column_names(table.frame) or ()
    n_subject_columns = 0 if table.subjects is None else 1  # which comes first
    if wanted is None and table.frame.shape[1] == 1 + n_subject_columns:
        return typed(table.frame.iloc[:, -1].rename(names[-1] if names else None), task)
    if wanted in names:
        return typed(table.frame.iloc[:, names.index(wanted)].rename(wanted), task)
    problem = f"has no column {wanted!r}" if wanted else f"has {table.frame.shape[1]} columns"
    if not names:
        raise InputError(f"{table.where} {problem}. Keep just one.")
    raise InputError(f"{table.where} {problem}. Name one with ", option, f": {listing(names, 12)}.")


def find_holder(tables: Sequence[Table], column: str, option: Part) -> Table:
    """Return the first table that has a column, which the user has named in `option`."""
    for table in tables:
        if column in table.frame.columns:
            return table
    known = listing((name for table in tables for name in table.headers), 12)
    raise InputError(
        option, f": no file has a column {column!r}. The columns are {known or 'unnamed'}."
    )


def typed(column: pd.Series, task: str = "auto") -> pd.Series:
    """Return a column as numbers if all its values are, and as integers if all are whole.

    So `1.0e+00` is the class 1.
    """
    values = column.astype(object)
    kind = pd.api.types.infer_dtype(values)
    if kind in ("boolean", "mixed", "mixed-integer"):
        return values
    filled = _without_gap_words(values, task) if kind == "string" else values
    if pd.to_numeric(filled, errors="coerce").count() < filled.count():
        return values
    if kind == "string" and task != "regress" and _are_codes(filled.dropna(), task):
        return filled
    numbers = filled.where(filled.notna(), float("nan")).astype(float)
    if numbers.abs().max() >= LARGEST_EXACT and kind != "floating":
        return filled  # long identifiers, which would be rounded together
    is_whole = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < LARGEST_EXACT
    return numbers.astype("int64") if is_whole and numbers.notna().all() else numbers


def _without_gap_words(words: pd.Series, task: str) -> pd.Series:
    """Make gaps of the words that mark one among numbers. Beside few, `unknown` may be a class."""
    distinct = words.dropna().unique()
    may_be_classes = task == "classify" or (task == "auto" and len(distinct) <= MAX_CODES)
    gaps = GAP_SIGNS if may_be_classes else list(filter(GAP_AMONG_NUMBERS.fullmatch, distinct))
    return words.mask(words.isin(gaps))


def _are_codes(words: pd.Series, task: str) -> bool:
    """Return whether numbers must stay as typed: `01` beside `1`, or `250.10` beside `250.1`."""
    spellings = pd.Series(words.unique(), dtype=object)
    decimals = spellings[spellings.str.fullmatch(DECIMAL)].astype(float)
    if spellings.str.fullmatch(PADDED).any():
        return True
    if task == "classify":
        return bool(decimals.duplicated().any() or (decimals % 1).any())
    return bool(decimals.duplicated().any()) and len(spellings) <= min(MAX_CODES, len(words) / 2)
