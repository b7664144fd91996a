"""What a table's header alone decides about reading it for a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass

from manyview.data.convert import Cut
from manyview.data.raw import RawTable


@dataclass(frozen=True, eq=False)
class ColumnPlan:
    """How to read every table that has some column names.

    Attributes:
        unused: the positions of the columns that the model does not read.
        categorical: those of the columns that held categories in training.
        cuts: where the views lie; None if the names do not show it.
    """

    unused: Sequence[int]
    categorical: Sequence[int]
    cuts: Sequence[Cut] | None

    def typed(self, table: RawTable) -> RawTable:
        """Return the table with its columns taken as the model knows them.

        Categories stay as typed, whatever a few new rows suggest. A column that the model does not
        read loses its faults.
        """
        if faulty := table.faulty(self.unused):
            table = table.blanked(faulty)
        return table.as_categories(self.categorical) if self.categorical else table
