"""Finding a table's columns of amounts, such as `$1,200` or `70 kg`, and making them numbers."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from manyview.data.amounts import AMOUNT, LOOKED_AT, Amount, mostly_amounts
from manyview.data.cells import Cells
from manyview.data.numerals import plain_number
from manyview.data.sampling import subsample
from manyview.io.cells import WITH_POINT
from manyview.io.contents import Table
from manyview.messages import InputError, Option, listing, notify

# So many distinct amounts are measurements. Fewer may be categories, as the stages 3a and 3b are.
MANY_AMOUNTS = 10
FEW_AMOUNTS = 5  # no more than these are categories, in however short a table
MOST_UNITS = 5  # more are the endings of codes


def read_amounts(
    table: Table, spared: Collection[str], numeric: Collection[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table's frame with plain numbers in each column of amounts, and their units.

    Args:
        spared: the columns that stay as typed.
        numeric: those that a model knows as numbers, however few their rows are.

    Raises:
        InputError: if a column of amounts has several units.
    """
    frame = table.frame.copy(deep=False)
    units = {}
    for j, (name, dtype) in enumerate(frame.dtypes.items()):
        if not pd.api.types.is_string_dtype(dtype) or name in spared:
            continue
        cells = Cells.of(frame.iloc[:, j])
        amounts = _amounts(cells, table.decimal)
        if not amounts or not (name in numeric or _are_measured(cells, amounts)):
            continue
        by_unit = {amount.unit: word for word, amount in amounts.items()}
        if len(by_unit) > 1:
            raise InputError(
                f"{table.where}, column {name!r} holds numbers with different units, such as "
                f"{listing(by_unit.values(), 3)}. Save them as plain numbers, or pass ",
                Option("categorical", [f"{table.name}:{name}"]),
            )
        units[name] = next(iter(by_unit))
        numbers = {word: plain_number(x.signed, table.decimal) for word, x in amounts.items()}
        word, number = next(iter(numbers.items()))
        notify(f"{table.where}: column {name!r} is read as numbers, such as {word!r} as {number}.")
        column = frame.iloc[:, j]
        frame.isetitem(j, column.map(numbers).where(column.isin(numbers), column))
    return frame, units


def refuse_other_mark(table: Table, guessed: Collection[str]) -> None:
    """Refuse a column that is `guessed` to hold words, and holds numbers with the other mark."""
    other = ",.".replace(table.decimal, "")
    for name in guessed:
        words = [word.removesuffix(WITH_POINT) for word in Cells.of(table.frame[name]).words]
        example = next((word for word in mostly_amounts(words, other) if other in word), None)
        if example and not mostly_amounts(words, table.decimal):
            raise InputError(
                f"{table.where} has the decimal mark {table.decimal!r}, but its column {name!r} "
                f"holds numbers such as {example!r}. Save all with one mark. If they are codes, "
                "pass ",
                Option("kinds", {f"{table.name}:{name}": "string"}),
            )


def _amounts(cells: Cells, decimal: str) -> dict[str, Amount]:
    """Return the words that are amounts, if most of the column's are that or plain numbers."""
    some = [cells.words[k] for k in subsample(len(cells.words), LOOKED_AT)]
    if sum(bool(AMOUNT.fullmatch(word)) for word in some) <= len(some) / 2:
        return {}
    words = (cells.words[k] for k in np.flatnonzero(cells.is_other))
    return {word: amount for word in words if (amount := Amount.parse(word, decimal))}


def _are_measured(cells: Cells, amounts: Mapping[str, Amount]) -> bool:
    """Return whether the amounts are many, or seldom repeat, and have a few units at most."""
    units = {amount.suffix for amount in amounts.values()}
    are_letters = all(len(unit) == 1 and unit.isalpha() for unit in units)
    is_mostly_plain = cells.counts[cells.is_other].sum() <= cells.counts.sum() / 2
    if len(units) > MOST_UNITS or (len(units) > 1 and (is_mostly_plain or are_letters)):
        return False  # codes, such as 12a and 14c
    return are_many(cells)


def are_many(cells: Cells) -> bool:
    """Return whether a column has more distinct values than categories would have."""
    return len(cells.words) > min(MANY_AMOUNTS, max(cells.counts.sum() / 2, FEW_AMOUNTS))
