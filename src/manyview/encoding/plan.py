"""What a table's header alone decides about reading it for a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from manyview.data.convert import Cut
from manyview.data.numerals import Numerals, as_plain
from manyview.data.raw import RawTable


@dataclass(frozen=True, eq=False)
class ColumnPlan:
    """How to read every table that has some column names.

    Attributes:
        unused: the positions of the columns that the model does not read.
        categorical: those of the columns that held categories in training.
        numerals: how the training file wrote each column of numbers, if not as Python does.
        cuts: where the views lie; None if the names do not show it.
    """

    unused: Sequence[int]
    categorical: Sequence[int]
    numerals: Mapping[int, Numerals]
    cuts: Sequence[Cut] | None

    def typed(self, table: RawTable) -> RawTable:
        """Return the table with its columns taken as the model knows them.

        Categories stay as typed, whatever a few new rows suggest. A column that the model does not
        read loses its faults. Numbers may be written as they were in training.
        """
        if faulty := table.faulty(self.unused):
            table = table.blanked(faulty)
        plain = {
            j: np.array([as_plain(cell, numerals) for cell in table.objects(j)], object)
            for j, numerals in self.numerals.items()
            if table.dtypes[j].kind == "O"
        }
        if plain:
            table = table.with_objects(plain)
        return table.as_categories(self.categorical) if self.categorical else table
