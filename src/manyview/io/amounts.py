"""Numbers that are written with a unit or an accountant's sign, such as `$1,200` or `(4.5)`."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from manyview.data.cells import Cells
from manyview.data.numerals import NUMBER, plain_number
from manyview.data.sampling import subsample
from manyview.io.contents import Table
from manyview.messages import InputError, Option, listing, notify

AMOUNT = re.compile(
    r"(?P<sign>[-−+(]?)(?P<before>[$€£¥]?)\s?(?P<number>[-−]?\d(?:[\d.,'\s]*\d)?)"
    r"\s?(?P<after>[%$€£¥]|[a-zµμ°][A-Za-z/]{0,5})?(?P<end>[-)]?)"
)
# So many distinct amounts are measurements. Fewer may be categories, as the stages 3a and 3b are.
MANY_AMOUNTS = 10
FEW_AMOUNTS = 5  # no more than these are categories, in however short a table
MOST_UNITS = 5  # more are the endings of codes
LOOKED_AT = 200  # distinct words of a column


def read_amounts(table: Table, spared: Collection[str], numeric: Collection[str]) -> pd.DataFrame:
    """Return the table's frame with plain numbers in each column of amounts.

    Args:
        spared: the columns that stay as typed.
        numeric: those that a model knows as numbers, however few their rows are.

    Raises:
        InputError: if a column of amounts has several units.
    """
    frame = table.frame.copy(deep=False)
    for j, (name, dtype) in enumerate(frame.dtypes.items()):
        if not pd.api.types.is_string_dtype(dtype) or name in spared:
            continue
        cells = Cells.of(frame.iloc[:, j])
        amounts = _amounts(cells, table.decimal)
        if not amounts or not (name in numeric or _are_measured(cells, amounts)):
            continue
        by_unit = {(match["before"], match["after"]): word for word, match in amounts.items()}
        if len(by_unit) > 1:
            raise InputError(
                f"{table.where}, column {name!r} holds numbers with different units, such as "
                f"{listing(by_unit.values(), 3)}. Save them as plain numbers, or pass ",
                Option("categorical", [f"{table.name}:{name}"]),
            )
        numbers = {word: _number(match, table.decimal) for word, match in amounts.items()}
        word, number = next(iter(numbers.items()))
        notify(f"{table.where}: column {name!r} is read as numbers, such as {word!r} as {number}.")
        column = frame.iloc[:, j]
        frame.isetitem(j, column.map(numbers).where(column.isin(numbers), column))
    return frame


def _amounts(cells: Cells, decimal: str) -> dict[str, re.Match[str]]:
    """Return the words that are amounts, if most of the column's are that or plain numbers."""
    some = [cells.words[k] for k in subsample(len(cells.words), LOOKED_AT)]
    if sum(bool(AMOUNT.fullmatch(word)) for word in some) <= len(some) / 2:
        return {}
    matches = (AMOUNT.fullmatch(cells.words[k]) for k in np.flatnonzero(cells.is_other))
    return {
        match[0]: match
        for match in filter(None, matches)
        if NUMBER[decimal].fullmatch(match["number"])
        and (match["sign"] == "(") == (match["end"] == ")")
    }


def _are_measured(cells: Cells, amounts: Mapping[str, re.Match[str]]) -> bool:
    """Return whether the amounts are many, or seldom repeat, and have a few units at most."""
    units = {match["after"] or "" for match in amounts.values()}
    are_letters = all(len(unit) == 1 and unit.isalpha() for unit in units)
    is_mostly_plain = cells.counts[cells.is_other].sum() <= cells.counts.sum() / 2
    if len(units) > MOST_UNITS or (len(units) > 1 and (is_mostly_plain or are_letters)):
        return False  # codes, such as 12a and 14c
    return len(cells.words) > min(MANY_AMOUNTS, max(cells.counts.sum() / 2, FEW_AMOUNTS))


def _number(match: re.Match[str], decimal: str) -> str:
    is_negative = match["sign"] in ("-", "−") or bool(match["end"])
    digits = plain_number(match["number"], decimal)
    return f"-{digits}" if is_negative else digits
