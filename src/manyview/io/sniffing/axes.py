"""Which way each table lies, and which column names its rows, decided for all the tables at once.

A reading of a table is a direction and a column of names. It has clues of its own, such as a
header, and more from each other table that it can be joined to. The readings that weigh most
together win. From the strongest down, the evidence is:

1. an option, or the format;
2. a model's features, or the column that is named as the label;
3. names that another file shares, also as R or a spreadsheet changes them;
4. the header above the names, such as `gene` or `patient`, or their look, such as `ENSG...`;
5. a header of identifiers, such as `sample_id` or `MRN`, in any column, above distinct values;
6. a first column of distinct words; and last, row numbers that pandas or R left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import minimum_spanning_tree

from manyview.io.contents import Table
from manyview.io.settings import Settings
from manyview.io.sniffing import agreement as joins
from manyview.io.sniffing.clues import Clue, weigh
from manyview.io.sniffing.readings import Reading, readings
from manyview.messages import InputError, Option, warn

MARGIN = 2.5  # a choice that weighs less than this more than another is in doubt
Choice = tuple[int, ...]  # for each table, the place of its reading among all the readings


def sniff_axes(
    views: Sequence[Sequence[Table]],
    sides: Sequence[Sequence[Table]],
    known: Sequence[joins.Samples],
    settings: Settings,
) -> None:
    """Enter `samples_in` and `id_column` in the plan of every table.

    Args:
        views: for each view, its table, or the several that are to be stacked.
        sides: the same for the labels and other tables about the samples.
        known: the samples of the files that leave nothing to decide.

    Raises:
        InputError: if two readings are both likely, and join the files differently.
    """
    stacks = [*views, *sides]
    side_columns = {header for parts in sides for header in parts[0].headers}
    by_table = []
    for position, parts in enumerate(stacks):
        is_side = position >= len(views)
        expected = set(settings.outcomes) if is_side else settings.expected_columns - side_columns
        its_settings = settings.for_side_table() if is_side else settings
        others = [other[0] for other in stacks if other is not parts]
        by_table.append(readings(parts, others, expected, its_settings))
    by_table += [[Reading("", None, False, samples)] for samples in known]
    if not by_table:
        return

    evidence = _Evidence(by_table)
    best, *rivals = evidence.ranked_choices()
    for rival in rivals:
        if _tell_of_doubt(evidence, best, rival):
            break
    for t, parts in enumerate(stacks):
        evidence.readings[best[t]].enter(parts, evidence.best_join(best, t))


@dataclass
class _Evidence:
    """All the readings of all the tables, and how well each two agree."""

    by_table: list[list[Reading]]
    readings: list[Reading] = field(init=False)

    def __post_init__(self) -> None:
        self.readings = [reading for options in self.by_table for reading in options]
        owners = np.repeat(np.arange(len(self.by_table)), list(map(len, self.by_table)))
        self.options = [np.flatnonzero(owners == t) for t in range(len(self.by_table))]
        self.own_weights = np.array([reading.weight for reading in self.readings])
        self.joins = np.zeros((len(owners), len(owners)))
        for a, b in zip(*np.nonzero(owners[:, None] < owners), strict=True):
            self.joins[a, b] = self.joins[b, a] = self.join(a, b).weight

    def join(self, a: int, b: int) -> Clue:
        return joins.agreement(self.readings[a].samples, self.readings[b].samples)

    def best_join(self, choice: Choice, table: int) -> Clue:
        """Return the strongest join of one table's reading to another table's."""
        weights = self.joins[choice[table], list(choice)]
        return (
            self.join(choice[table], choice[weights.argmax()]) if weights.any() else joins.NO_JOIN
        )

    def join_weight(self, choice: Choice) -> float:
        """Return the weight of the strongest joins that connect the tables. Each counts once."""
        return -float(minimum_spanning_tree(-self.joins[np.ix_(choice, choice)]).sum())

    def weight(self, choice: Choice) -> float:
        return float(self.own_weights[list(choice)].sum()) + self.join_weight(choice)

    def ranked_choices(self) -> list[Choice]:
        """Return the best choice with each reading in it, the heaviest first."""
        choices = (
            self._best_with(table, int(reading))
            for table, options in enumerate(self.options)
            for reading in options
        )
        return sorted(dict.fromkeys(choices), key=lambda choice: (-self.weight(choice), choice))

    def _best_with(self, table: int, reading: int) -> Choice:
        """Let the other tables choose: first by this one reading, and then by each other's."""

        def best(t: int, others: list[int]) -> int:
            options = self.options[t]
            weights = self.own_weights[options] + self.joins[options][:, others].max(axis=1)
            return reading if t == table else int(options[weights.argmax()])

        choice = [best(t, [reading]) for t in range(len(self.options))]
        for t in range(len(choice)):
            choice[t] = best(t, choice)
        return tuple(choice)


def _tell_of_doubt(evidence: _Evidence, best: Choice, rival: Choice) -> bool:
    """Stop if a rival choice is as likely as the best, or warn if both join the files as well.

    Returns whether it has warned.
    """
    changed = [t for t in range(len(best)) if best[t] != rival[t]]
    ours = [evidence.readings[best[t]] for t in changed]
    theirs = [evidence.readings[rival[t]] for t in changed]
    our_join = max(evidence.best_join(best, t).weight for t in changed)
    their_join = min(evidence.best_join(rival, t).weight for t in changed)
    is_close = evidence.weight(best) - evidence.weight(rival) < MARGIN

    pairs = list(zip(ours, theirs, strict=True))
    if turned := [reading for reading, other in pairs if reading.is_turned != other.is_turned]:
        if max(our_join, their_join) < joins.BY_LIKE_NAMES:
            return False
        join_alike = abs(evidence.join_weight(best) - evidence.join_weight(rival)) < MARGIN
        if join_alike and _shown(ours) == _shown(theirs) and our_join >= joins.BY_NAME:
            _warn_of_both_axes(turned[0])
            return True
        if is_close and not join_alike and our_join != joins.BY_LIKE_NAMES:
            _ask_for_direction(turned[0])
    elif len(pairs) > 1 and all(reading.counts_rows for reading in ours):
        has_names = not any(other.counts_rows or other.samples.names is None for other in theirs)
        is_likely = is_close or their_join >= joins.BY_NAME
        if has_names and is_likely and _pair_differently(*pairs[:2]):
            _ask_for_names(*pairs[0])
    return False


def _shown(readings: Sequence[Reading]) -> float:
    """Return the weight of what shows the direction, without the mere hints."""
    return weigh(clue for reading in readings for clue in reading.direction if not clue.is_hint)


def _pair_differently(first: tuple[Reading, Reading], second: tuple[Reading, Reading]) -> bool:
    """Return whether two tables' rows with equal names in one reading differ in another's."""

    def other_names(reading: Reading, other: Reading) -> pd.Series:
        names = pd.Series(other.samples.names, reading.samples.names)
        return names[~names.index.duplicated()]

    ours, theirs = other_names(*first).align(other_names(*second), join="inner")
    return bool((ours != theirs).any())


def _warn_of_both_axes(reading: Reading) -> None:
    side, other_side = ("columns", "rows") if reading.is_turned else ("rows", "columns")
    warn(
        "The files share the names of both their rows and their columns, so either could be the "
        f"samples. The {side} of {reading.samples.where} are taken, such as "
        f"{reading.samples.some[0]!r}. If those are features, pass ",
        Option("samples_in", other_side),
    )


def _ask_for_direction(reading: Reading) -> None:
    raise InputError(
        f"The samples of {reading.samples.where} could be its rows or its columns: another file "
        "shares the names of one, but the table itself speaks for the other. Pass ",
        Option("samples_in", {reading.name: "rows"}),
        " or ",
        Option("samples_in", {reading.name: "columns"}),
        ". If the files hold one view for different samples, give them the same NAME=.",
    )


def _ask_for_names(reading: Reading, other: Reading) -> None:
    raise InputError(
        f"{reading.samples.where} could be joined on the numbers that count its rows, or on its "
        "names, and the two do not pair the same rows. For each file, pass ",
        Option("id_column", {reading.name: other.id_column}),
        " or ",
        Option("id_column", {reading.name: reading.id_column}),
        ".",
    )
