"""What a cell of a table says: a gap, a number in some locale, or a word."""

import pandas as pd

from manyview.data.cells import LIMIT, LIMIT_SIGNS
from manyview.data.numerals import NUMBER, plain_number

# The wide digits of East Asian keyboards.
NARROW = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
WITH_POINT = " (with a decimal point)"  # makes such a number a word, so that it is not misread


def is_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def tidy(column: pd.Series, decimal: str, missing: frozenset[str]) -> pd.Series:
    """Return text without stray spaces, with NaN for gaps, and numbers as Python writes them."""

    def read(cell: str) -> str | None:
        cell = cell.strip()
        if cell in missing:
            return None
        narrow = cell if cell.isascii() else cell.translate(NARROW)
        if NUMBER[decimal].fullmatch(narrow.lstrip(LIMIT_SIGNS)):
            number = plain_number(narrow, decimal)
            return number if number[0] not in LIMIT_SIGNS or LIMIT.fullmatch(number) else cell
        if decimal == "," and NUMBER["."].fullmatch(cell):
            return cell + WITH_POINT
        return cell

    return column.astype(object).map({cell: read(cell) for cell in column.dropna().unique()})
