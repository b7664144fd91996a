"""Dividing wide tables into views, by the names of their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from manyview.io.contents import Contents, Table
from manyview.messages import InputError, Option, listing, notify


def split_tables(
    files: Sequence[Contents], views: Mapping[str, str | Sequence[str]], outcomes: Sequence[str]
) -> None:
    """Give each view the columns that match its patterns.

    Columns that no pattern takes stay in their file's view, as do the `outcomes`.
    """
    patterns = {view: [globs] if isinstance(globs, str) else globs for view, globs in views.items()}
    columns = [str(name) for file in files for table in file.tables for name in table.headers]
    for view, globs in patterns.items():
        for glob in globs:
            if not columns:
                raise InputError(
                    Option("views"), " divides a table, and none is given. Leave it out."
                )
            if not any(_matches(name, glob) for name in columns):
                raise InputError(
                    Option("views", {view: glob}),
                    f" matches none of the columns {listing(columns, 12)}.",
                )
    for file in files:
        file.tables = [part for table in file.tables for part in _parts(table, patterns, outcomes)]


def _matches(name: str, glob: str) -> bool:
    return name == glob or fnmatchcase(name, glob)


def _parts(
    table: Table, patterns: Mapping[str, Sequence[str]], outcomes: Sequence[str]
) -> list[Table]:
    """Divide one table into the views that take its columns, and a view of the rest."""
    names = table.headers.map(str)
    is_feature = ~names.isin(outcomes)
    taken = {
        view: is_feature & [any(_matches(name, glob) for glob in globs) for name in names]
        for view, globs in patterns.items()
    }
    claims = np.sum(list(taken.values()), axis=0)
    if (claims > 1).any():
        both = listing(view for view, mask in taken.items() if mask[claims.argmax()])
        raise InputError(
            f"The column {names[claims.argmax()]!r} matches the views {both}. Narrow one."
        )
    if not claims.any():
        return [table]
    is_left = is_feature & (claims == 0)
    if is_left.any():
        notify(
            "No pattern of ",
            Option("views"),
            f" takes {listing(names[is_left])}, so they stay in the view {table.name!r}.",
        )
        taken[table.name] = taken.get(table.name, False) | is_left
    return [
        replace(table.only(mask), name=view, origin=table.name)
        for view, mask in taken.items()
        if mask.any()
    ]
