"""What each column of a table holds: as the user, the file or a model says, or else as it looks."""

from collections.abc import Collection

import pandas as pd

from manyview.data.cells import Cells
from manyview.data.decision import GIVEN, Decision
from manyview.data.inference import date_kind, infer_kind
from manyview.data.split import LEFT_OUT
from manyview.io.contents import Table
from manyview.io.headers import ID_HEADER
from manyview.io.identifiers import is_identifier, may_hold_names
from manyview.io.settings import Settings

BY_FILE = "as the file declares"
BY_MODEL = "as the model knows it"
DECLARED = (GIVEN, BY_FILE, BY_MODEL)  # the reasons that involve no guess


def sniff_kinds(
    table: Table, vouched_for: Collection[str], settings: Settings
) -> dict[str, Decision[str]]:
    """Return the kind of each column, by its name, but for those that are plainly numbers.

    The columns `vouched_for` are features, whatever they look like.
    """
    given = settings.given_kinds(table.name)
    declared = {name: Decision("category", BY_FILE) for name in table.categorical}
    declared |= {name: Decision(kind, GIVEN) for name, kind in given.items()}

    kinds = {}
    for j, (name, dtype) in enumerate(table.frame.dtypes.items()):
        has_words = dtype.kind in "OM"
        if has_words and name in settings.learnt:
            declared.setdefault(name, Decision(settings.learnt[name], BY_MODEL))
        if name in declared:
            kinds[name] = _with_date_order(declared[name], table.frame.iloc[:, j])
        elif (
            may_hold_names(name)
            and name not in vouched_for
            and _holds_names(table.frame.iloc[:, j])
        ):
            kinds[name] = Decision("identifier", "its header says so")
        elif isinstance(dtype, pd.CategoricalDtype):
            kinds[name] = Decision("category", BY_FILE)
        elif has_words and (cells := Cells.of(table.frame.iloc[:, j])).words:
            kind = infer_kind(cells)
            if kind.value in LEFT_OUT and name in vouched_for:
                kind = Decision("category", "it is to be kept")
            kinds[name] = kind
    return kinds


def _holds_names(column: pd.Series) -> bool:
    return bool(ID_HEADER.fullmatch(str(column.name))) or is_identifier(column.name, column)


def _with_date_order(kind: Decision[str], column: pd.Series) -> Decision[str]:
    """Say which of the day and the month comes first, where a column is only said to be dates."""
    if kind.value != "date":
        return kind
    dates = date_kind(Cells.of(column).words)
    return kind if dates.value == "date" else dates
