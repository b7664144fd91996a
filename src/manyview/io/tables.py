"""Delimited text as a DataFrame."""

from pathlib import Path

import pandas as pd

from manyview.messages import InputError


def read_table(path: Path) -> pd.DataFrame:
    """A CSV file with a header, whose first column names the samples."""
    try:
        table = pd.read_csv(path, dtype={0: str})
    except ValueError as error:
        raise InputError(f"Cannot read {path} as CSV: {error}") from error
    return table.set_index(table.columns[0]).rename_axis(None)
