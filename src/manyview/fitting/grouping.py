"""Grouping the rows that are not independent, where the user has given no groups.

If one subject's rows fall on both sides of a split, every score and promise is too good. The search
misses visits that differ about as much as subjects do, and have no column. It may take a fine
category, such as a street, for subjects, if its rows are alike in the other features too.
"""

from dataclasses import dataclass, replace

import pandas as pd

from manyview.data.columns import Column
from manyview.data.matrices import Array
from manyview.data.subjects import number_groups
from manyview.data.views import MultiViewData
from manyview.fitting.intraclass import Outcomes
from manyview.fitting.near_copies import find_near_copies
from manyview.fitting.subject_columns import find_subject_column
from manyview.messages import Message, Option, notify, warn
from manyview.outcomes.base import Target

FEWEST_TO_CERTIFY = 9  # subjects, which the mildest of the usual promises needs: 90% coverage
UNLESS_INDEPENDENT = Message(("If the rows are independent, pass ", Option("groups", False), "."))


@dataclass(frozen=True, eq=False)
class FoundGroups:
    """Groups that the data itself shows.

    Attributes:
        groups: of each row that was searched. It has its column's name, or none for near copies.
        identifier: the column, unless it is to stay a feature.
    """

    groups: pd.Series
    identifier: Column | None = None

    @property
    def source(self) -> str:
        """What shows the groups, as a sentence names it."""
        name = self.groups.name
        return "near copies that share their outcome" if name is None else f"the column {name!r}"

    def given_to(self, data: MultiViewData, rows: Array) -> MultiViewData:
        """Return the data, of which these `rows` were searched, with their groups."""
        by_position = self.groups.set_axis(rows).reindex(range(len(data)))
        return replace(data, groups=by_position.set_axis(data.samples))

    def for_training(self, data: MultiViewData, rows: Array) -> MultiViewData:
        """Do the same, and leave out the feature that names the groups."""
        data = self.given_to(data, rows)
        if self.identifier is None or self.identifier.view is None:
            return data
        notify(f"Left out the feature {self.identifier.name!r}, which names the subjects.")
        return self.identifier.removed_from(data)


def find_groups(data: MultiViewData, target: Target) -> FoundGroups | None:
    """Look for a column of subjects, and else for near copies, and tell the user what was found.

    Args:
        data: labelled rows, with their views as they were read.
        target: their outcome.

    Returns:
        None if nothing was found, or the user has said which rows belong together.
    """
    if not data.may_have_subjects:
        return None
    outcomes = Outcomes(target)
    if subjects := find_subject_column(data, outcomes):
        column = subjects.column
        grouping = FoundGroups(column.values, None if subjects.is_measurement else column)
    elif (copies := find_near_copies(data, outcomes)) is not None:
        grouping = FoundGroups(pd.Series(copies, data.samples))
    else:
        return None
    n_subjects = number_groups(grouping.groups).max() + 1
    notify(
        f"Grouped the {len(data):,} rows into {n_subjects:,} subjects, by {grouping.source}. "
        "A subject's rows are held out together, and count once. ",
        UNLESS_INDEPENDENT,
    )
    if n_subjects < FEWEST_TO_CERTIFY:
        warn(
            f"There are too few subjects to certify anything: the rows come from {n_subjects}, and "
            f"a coverage of 0.9 needs {FEWEST_TO_CERTIFY}. ",
            UNLESS_INDEPENDENT,
            topic="too few subjects",
        )
    return grouping
