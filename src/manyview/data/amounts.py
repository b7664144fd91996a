"""Numbers that are written with a unit or an accountant's sign, such as `$1,200` or `(4.5)`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from manyview.data.cells import GAP_AMONG_NUMBERS, LIMIT_SIGNS
from manyview.data.kinds import MOSTLY
from manyview.data.numerals import NUMBER, plain_number
from manyview.data.sampling import subsample

AMOUNT = re.compile(
    r"(?P<sign>[-−+(]?)(?P<prefix>[$€£¥]?)\s?"
    r"(?P<digits>[-−]?[.,]?\d(?:[\d.,'\s]*\d)?(?:[eE][-+]\d+)?)"
    r"\s?(?P<suffix>[%$€£¥]|[a-zµμ°][A-Za-z/]{0,5})?(?P<end>[-)]?)"
)
LOOKED_AT = 200  # distinct words of a column


@dataclass(frozen=True)
class Amount:
    """The parts of one such number.

    Attributes:
        digits: the number as typed, with its decimal mark and its thousands.
        prefix, suffix: the unit before or after it.
        is_negative: whether a sign outside the digits, or a pair of brackets, says so.
    """

    digits: str
    prefix: str
    suffix: str
    is_negative: bool

    @classmethod
    def parse(cls, cell: object, decimal: str) -> Self | None:
        """Return the amount in a cell, or None if it holds none with this decimal mark."""
        match = AMOUNT.fullmatch(cell.strip()) if isinstance(cell, str) else None
        if match is None or not NUMBER[decimal].fullmatch(match["digits"]):
            return None
        if (match["sign"] == "(") != (match["end"] == ")"):
            return None
        is_negative = match["sign"] in ("-", "−") or bool(match["end"])
        return cls(match["digits"], match["prefix"], match["suffix"] or "", is_negative)

    @property
    def unit(self) -> str:
        return self.prefix + self.suffix

    @property
    def signed(self) -> str:
        """The number without its unit, in the marks that it was typed with."""
        digits = self.digits.replace("−", "-")
        return f"-{digits}" if self.is_negative else digits


def with_decimal_point(cell: object) -> object:
    """Write an amount that has a decimal comma with a point instead. Any other cell stays."""
    amount = Amount.parse(cell, ",")
    if amount is None:
        return cell
    return str(cell).replace(amount.digits, plain_number(amount.digits, ","))


def shows_thousands(cells: Iterable[object], decimal: str) -> bool:
    """Return whether any cell is a number or an amount whose thousands the other mark parts."""
    thousands = ",.".replace(decimal, "")
    marked = (cell for cell in cells if isinstance(cell, str) and thousands in cell)
    return any(Amount.parse(cell, decimal) for cell in marked)


def mostly_amounts(words: Sequence[str], marks: str = ".,") -> dict[str, Amount]:
    """Return some of the words as amounts, if nearly all are that with one of these decimal marks.

    A plain number is an amount without a unit, and so is a limit such as `<0,2`. Gaps do not count.
    """
    some = [words[k] for k in subsample(len(words), LOOKED_AT)]
    values = [word for word in some if not GAP_AMONG_NUMBERS.fullmatch(word)]
    amounts = {
        word: amount
        for mark in marks
        for word in values
        if (amount := Amount.parse(word.lstrip(LIMIT_SIGNS), mark))
    }
    return amounts if len(amounts) >= MOSTLY * len(values) else {}


def have_one_unit(amounts: Mapping[str, Amount]) -> bool:
    """Return whether nearly all have the same unit, and are no codes such as `24h` or `12b`."""
    units = Counter(x.unit for word, x in amounts.items() if x.unit and not word.isalnum())
    return max(units.values(), default=0) > MOSTLY * len(amounts)
