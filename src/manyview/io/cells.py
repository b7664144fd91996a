"""What a cell of a table says: a gap, a number in some locale, or a word."""

import re
from collections.abc import Iterable

import pandas as pd

from manyview.data.classes import GAP_WORDS
from manyview.messages import InputError

MISSING = GAP_WORDS
GAPS_AMONG_NUMBERS = (
    ".",
    "--",
)  # as SAS, Stata and the GDC write them; among words, they are words
SPACES = " \u00a0\u202f'’"


def number_pattern(decimal: str) -> re.Pattern[str]:
    """A number with this decimal mark, whose thousands may be parted by the other or by spaces."""
    group, mark = re.escape(SPACES + ",.".replace(decimal, "")), re.escape(decimal)
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?")


NUMBER = {mark: number_pattern(mark) for mark in ".,"}


def is_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def decimal_mark(cells: Iterable[str], separator: str, where: str, view: str) -> str:
    """The mark that the cells show. `1,234` alone could be either, and is not guessed at."""
    point, comma, either = 0, 0, []
    for cell in cells:
        if "." in cell or "," in cell:
            as_point, as_comma = (bool(NUMBER[mark].fullmatch(cell)) for mark in ".,")
            point, comma = point + (as_point > as_comma), comma + (as_comma > as_point)
            either += [cell] * (as_point and as_comma)
    # Where commas part the cells, or tabs do, 1.234 is beyond reasonable doubt.
    doubtful = [cell for cell in either if "," in cell or separator == ";"]
    if doubtful and not point and not comma:
        raise InputError(
            f"{where} holds {doubtful[0]!r}, in which the mark may be a decimal one or may part "
            f"thousands. Say which is the decimal mark: --decimal {view}=. or --decimal {view}=,"
        )
    return "," if comma > point else "."


def tidy(column: pd.Series, decimal: str, missing: frozenset[str]) -> pd.Series:
    """Text without stray spaces, with NaN for gaps, and with numbers as Python writes them."""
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
