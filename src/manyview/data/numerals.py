"""Numbers as some locale writes them, with its decimal mark and its thousands parted."""

import re
from typing import Literal, TypeAlias

# How a table writes its numbers, by an example. The last but one character is the decimal mark.
Numerals: TypeAlias = Literal["1,234.5", "1.234,5", "1234,5"]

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
PLAIN = {
    mark: str.maketrans(mark + "−", ".-", SPACES + thousands)
    for mark, thousands in ((".", ","), (",", "."))
}


def plain_number(cell: str, decimal: str) -> str:
    """Write a number as Python does."""
    return cell.translate(PLAIN[decimal])


def as_plain(cell: object, numerals: Numerals) -> object:
    """Write text that is a number in these numerals as Python does. Any other cell stays."""
    if not isinstance(cell, str) or (numerals == "1234,5" and "," not in cell):
        return cell
    decimal = numerals[-2]
    return plain_number(cell, decimal) if NUMBER[decimal].fullmatch(cell.strip()) else cell
