"""What a cell of a table says: a gap, a number in some locale, or a word."""

from collections.abc import Collection

from manyview.data.cells import LIMIT, LIMIT_SIGNS
from manyview.data.numerals import NUMBER, plain_number

# The wide digits of East Asian keyboards.
NARROW = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
WITH_POINT = " (with a decimal point)"  # makes such a number a word, so that it is not misread


def is_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def tidy(cell: object, decimal: str, missing: Collection[str]) -> object:
    """Return text without stray spaces, None for a gap, and a number as Python writes it."""
    if not isinstance(cell, str):
        return cell
    word = cell.strip()
    if word in missing:
        return None
    narrow = word if word.isascii() else word.translate(NARROW)
    if NUMBER[decimal].fullmatch(narrow.lstrip(LIMIT_SIGNS)):
        number = plain_number(narrow, decimal)
        return number if number[0] not in LIMIT_SIGNS or LIMIT.fullmatch(number) else word
    if decimal == "," and NUMBER["."].fullmatch(word):
        return word + WITH_POINT
    return word
