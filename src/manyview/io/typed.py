"""Numbers that are held as text, such as `70,5 kg`, in a DataFrame or a file with typed columns."""

from dataclasses import replace

import pandas as pd

from manyview.data.amounts import mostly_amounts
from manyview.data.cells import Cells
from manyview.io.amounts import are_many
from manyview.io.contents import Table
from manyview.io.identifiers import may_hold_names
from manyview.io.settings import Settings
from manyview.io.sniffing.dialect import sniff_decimal
from manyview.io.text import name_positions

WITH_TEXT = ("string", "mixed", "mixed-integer")  # pandas' names for columns that may hold any


def with_decimal_mark(table: Table, settings: Settings) -> Table:
    """Return the table with the decimal mark that its text shows, and with that text's numbers.

    As in a file of text, the columns that may name the rows stay as typed until that is known.
    """
    frame = table.frame.copy(deep=False)
    header = [str(name) for name in frame.columns]
    marked = {
        j: words
        for j, dtype in enumerate(frame.dtypes)
        if pd.api.types.is_string_dtype(dtype) and _may_be_numbers(header[j], table, settings)
        if (words := _numbers_with_marks(frame.iloc[:, j], settings, table.name))
    }
    decimal = settings.decision("decimal", table.name)
    if marked and not decimal:
        learnt = settings.learnt_numerals(table.name)
        words = [word for column in marked.values() for word in column]
        decimal = sniff_decimal([words], ",", table.where, table.name, learnt)
    table = replace(table, frame=frame)
    table.decide(decimal=decimal)
    for j in marked.keys() - name_positions(header, settings.of("id_column", table.name), ()):
        table.tidy_column(j)
    return table


def _may_be_numbers(name: str, table: Table, settings: Settings) -> bool:
    """Return whether a column is wanted, and nobody says that it holds anything else."""
    if settings.needed_features:
        is_wanted = name in settings.needed_features or name in settings.outcomes
    else:
        is_wanted = name not in settings.features("drop", table.name) and not may_hold_names(name)
    is_declared = name in table.categorical or name in settings.learnt
    kind = settings.given_kinds(table.name).get(name, "number")
    return is_wanted and not is_declared and kind == "number"


def _numbers_with_marks(column: pd.Series, settings: Settings, view: str) -> list[str]:
    """Return the text cells with a point or a comma, if the column holds measurements.

    Real numbers among them show nothing of how the text is written.
    """
    if pd.api.types.infer_dtype(column) not in WITH_TEXT:
        return []
    cells = Cells.of(column)
    is_known = cells.header in settings.model_features or cells.header in settings.given_kinds(view)
    if not (is_known or are_many(cells)) or not mostly_amounts(cells.words):
        return []
    if not all(map(pd.api.types.is_scalar, column)):
        return []
    words = (cell for cell in column.unique() if isinstance(cell, str))
    return [word for word in words if "," in word or "." in word]
