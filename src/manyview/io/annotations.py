"""Columns about the samples that are not features: labels, groups and other metadata."""

import re

import pandas as pd

from manyview.data.validate import column_names
from manyview.io.text import Table
from manyview.messages import InputError, listing

PADDED = re.compile(r"0\d+")


def pick_column(table: Table, wanted: str | None, option: str) -> pd.Series:
    """The named column, or the only one."""
    names = column_names(table.frame) or ()
    if wanted is None and table.frame.shape[1] == 1:
        return typed(table.frame.iloc[:, 0].rename(names[0] if names else None))
    if wanted in names:
        return typed(table.frame.iloc[:, names.index(wanted)].rename(wanted))
    problem = f"has no column {wanted!r}" if wanted else f"has {table.frame.shape[1]} columns"
    choices = f"Name one with {option}: {listing(names, 12)}" if names else "Keep just one"
    raise InputError(f"{table.where} {problem}. {choices}.")


def typed(column: pd.Series) -> pd.Series:
    """Numbers where all values are, and whole where all are whole: `1.0e+00` is the class 1."""
    values = column.astype(object)
    kind = pd.api.types.infer_dtype(values)
    if kind in ("boolean", "mixed", "mixed-integer"):
        return values
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.count() < values.count() or (
        kind == "string" and values.dropna().map(PADDED.fullmatch).any()
    ):
        return values
    is_whole = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 2**53
    return numbers.astype("int64") if is_whole and numbers.notna().all() else numbers
