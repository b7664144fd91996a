"""What a table's header alone decides about reading it for a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from manyview.data.amounts import Amount
from manyview.data.convert import Cut
from manyview.data.numerals import Numerals, as_plain
from manyview.data.raw import RawTable


class Notation(NamedTuple):
    """How a training file wrote a column of numbers.

    Attributes:
        numerals: its decimal mark and thousands, or None if they were Python's.
        unit: that of its amounts, or None if it had none. Accountants' brackets have an empty one.
    """

    numerals: Numerals | None
    unit: str | None

    def plain(self, cell: object) -> object:
        """Write text that is a number in this notation as Python does. Any other cell stays."""
        if self.unit is not None:
            amount = Amount.parse(cell, self.numerals[-2] if self.numerals else ".")
            if amount and amount.unit == self.unit:
                cell = amount.signed
        return as_plain(cell, self.numerals) if self.numerals else cell


AS_IN_PYTHON = Notation(None, None)


@dataclass(frozen=True, eq=False)
class ColumnPlan:
    """How to read every table that has some column names.

    Attributes:
        unused: the positions of the columns that the model does not read.
        categorical: those of the columns that held categories in training.
        notations: how the training file wrote each column of numbers, if not as Python does.
        cuts: where the views lie; None if the names do not show it.
    """

    unused: Sequence[int]
    categorical: Sequence[int]
    notations: Mapping[int, Notation]
    cuts: Sequence[Cut] | None

    def typed(self, table: RawTable) -> RawTable:
        """Return the table with its columns taken as the model knows them.

        Categories stay as typed, whatever a few new rows suggest. A column that the model does not
        read loses its faults. Numbers may be written as they were in training.
        """
        if faulty := table.faulty(self.unused):
            table = table.blanked(faulty)
        plain = {
            j: np.array([notation.plain(cell) for cell in table.objects(j)], object)
            for j, notation in self.notations.items()
            if table.dtypes[j].kind == "O"
        }
        if plain:
            table = table.with_objects(plain)
        return table.as_categories(self.categorical) if self.categorical else table
