"""Other spellings of a model's column names, in a table or in the keys of records."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

import pandas as pd

from manyview.data.convert import Layout
from manyview.messages import InputError, listing, notify, warn

MAX_SLIPS = 10  # more unknown names than these are other features, and no slips of the hand
ALIKE = 0.8  # the share of their letters that two names have in common, if one may be a slip


@dataclass(frozen=True)
class Slips:
    """The names in a header that the model does not know as they stand.

    Attributes:
        renamed: the model's name for each that can mean only one column.
        doubtful: for each of the others, the model's names that it is like.
        known: the names that are the model's, after renaming.
    """

    renamed: Mapping[str, str]
    doubtful: Mapping[str, Sequence[str]]
    known: Sequence[str]

    def mended(self, frame: pd.DataFrame, are_records: bool) -> pd.DataFrame:
        """Return the table under the model's names, and tell of the values that it cannot use."""
        for name, column in self.renamed.items():
            if column in frame:  # some rows spell it one way, and some the other
                cells = frame[column].astype(object)
                cells = cells.where(cells.notna(), frame[name].astype(object))
                frame = frame.drop(columns=name).assign(**{column: cells})
            else:
                frame = frame.rename(columns={name: column})
        if self.renamed:
            notify(
                f"The model's {listing(self.renamed.values())} is read from "
                f"{listing(self.renamed)}."
            )
        for name, columns in self.doubtful.items():
            is_lost = frame[name].notna() & frame.reindex(columns=columns).isna().all(axis=1)
            if not is_lost.any():
                continue
            is_empty = is_lost & frame[list(self.known)].isna().all(axis=1)
            if are_records and is_empty.any():
                raise InputError(
                    f"Row {str(is_empty.idxmax())!r} has none of the model's keys. It has "
                    f"{name!r}, where the model has {listing(columns)}. Use the model's names."
                )
            warn(
                f"The model does not know {name!r}, and leaves it out. If it stands for "
                f"{listing(columns)}, which is missing, name it so.",
                topic=f"unknown column {name}",
            )
        return frame


@dataclass(frozen=True)
class ColumnNames:
    """The names of the columns that a model was fitted on.

    Attributes:
        features: for each column, the name of its feature, which has no `view:`.
        by_spelling: the columns that a name may mean, with or without `view:`.
        needed: the features that the model reads.
    """

    features: Mapping[str, str]
    by_spelling: Mapping[str, Sequence[str]]
    needed: Collection[str]

    @classmethod
    def of(cls, columns: Sequence[str], layout: Layout, needed: Collection[str]) -> Self:
        features = {}
        by_spelling = defaultdict(list)
        for view, places in layout.items():
            for column in (columns[j] for j in places):
                feature = features[column] = column.removeprefix(f"{view}:")
                by_spelling[feature].append(column)
                by_spelling[f"{view}:{feature}"].append(column)
        return cls(features, dict(by_spelling), needed)

    def slips(self, names: Sequence[str], are_records: bool) -> Slips | None:
        """Return what is to be mended in a header; None if nothing is.

        A header with none of the model's full names is left to be matched by its features, so just
        the case of its letters is mended. Records have their own keys, so a column that is in
        their header may still be under another name in some of them.
        """
        has_full_names = any(name in self.features for name in names)
        spellings = self.features if has_full_names else self.by_spelling
        known = [name for name in names if name in spellings]
        others = [name for name in names if name not in spellings]
        if not (known and others):
            return None
        taken = set() if are_records else {c for name in known for c in self._meant_by(name)}
        free = {
            column: column if has_full_names else feature
            for column, feature in self.features.items()
            if column not in taken and feature in self.needed
        }
        meant = {name: self.by_spelling.get(name, []) for name in others}
        unknown = [name for name in others if not meant[name]]
        if len(unknown) <= MAX_SLIPS:
            meant |= {name: self._in_any_case(name) for name in unknown}
        else:
            unknown = []

        renamed = {}
        doubtful = {}
        for name, columns in meant.items():
            if len(columns) == 1 and columns[0] in free:
                renamed[name] = free[columns[0]]
                continue
            if not columns and name in unknown:
                columns = self._alike(name, free)
            if columns and all(column in free for column in columns):
                doubtful[name] = list(dict.fromkeys(free[column] for column in columns))
        if not (renamed or doubtful):
            return None
        return Slips(renamed, doubtful, [*known, *renamed.values()])

    def _meant_by(self, name: str) -> Sequence[str]:
        return [name] if name in self.features else self.by_spelling[name]

    def _in_any_case(self, name: str) -> list[str]:
        folded = name.casefold()
        spellings = [spelling for spelling in self.by_spelling if spelling.casefold() == folded]
        return sorted({column for spelling in spellings for column in self.by_spelling[spelling]})

    def _alike(self, name: str, columns: Iterable[str]) -> list[str]:
        """Return those of these columns whose feature is spelt most like a name, if any nearly is.

        A text has a view of its own name, so the part before the colon may show it too.
        """
        features = {column: self.features[column].casefold() for column in columns}
        prefix, _, feature = name.casefold().rpartition(":")
        closest = get_close_matches(feature, set(features.values()), 1, ALIKE) or [prefix]
        return [column for column in features if features[column] == closest[0]]
