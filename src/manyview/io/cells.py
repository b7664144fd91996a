"""What a cell of a table says: a gap, a number in some locale, or a word."""

import re
from collections.abc import Iterable

import pandas as pd

from manyview.messages import InputError, Option

# As SAS, Stata and the GDC write a gap. Among words, these are words.
GAPS_AMONG_NUMBERS = (".", "--")
SPACES = " \u00a0\u202f'’"


def number_pattern(decimal: str) -> re.Pattern[str]:
    """Return the pattern of a number with this decimal mark.

    Its thousands may be parted by the other mark, or by spaces.
    """
    group = re.escape(SPACES + ",.".replace(decimal, ""))
    mark = re.escape(decimal)
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?")


NUMBER = {mark: number_pattern(mark) for mark in ".,"}


def is_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def decimal_mark(cells: Iterable[str], separator: str, where: str, view: str) -> str:
    """Return the decimal mark that the cells show. `1,234` alone could have either, and fails."""
    n_with_point = 0
    n_with_comma = 0
    ambiguous = []
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        fits_point = NUMBER["."].fullmatch(cell)
        fits_comma = NUMBER[","].fullmatch(cell)
        if fits_point and fits_comma:
            ambiguous.append(cell)
        elif fits_point:
            n_with_point += 1
        elif fits_comma:
            n_with_comma += 1
    # Where commas part the cells, or tabs do, 1.234 is beyond reasonable doubt.
    doubtful = [cell for cell in ambiguous if "," in cell or separator == ";"]
    if doubtful and not n_with_point and not n_with_comma:
        raise InputError(
            f"{where} holds {doubtful[0]!r}, in which the mark may be a decimal one or may part "
            "thousands. Say which is the decimal mark: ",
            Option("decimal", {view: "."}),
            " or ",
            Option("decimal", {view: ","}),
        )
    return "," if n_with_comma > n_with_point else "."


def tidy(column: pd.Series, decimal: str, missing: frozenset[str]) -> pd.Series:
    """Return text without stray spaces, with NaN for gaps, and numbers as Python writes them."""
    plain = str.maketrans(decimal + "−", ".-", SPACES + ",.".replace(decimal, ""))

    def read(cell: str) -> str | None:
        cell = cell.strip()
        if cell in missing:
            return None
        if NUMBER[decimal].fullmatch(cell):
            return cell.translate(plain)
        if decimal == "," and NUMBER["."].fullmatch(cell):
            return f"{cell} (with a decimal point)"  # a word, so that it is not silently misread
        return cell

    return column.astype(object).map({cell: read(cell) for cell in column.dropna().unique()})
