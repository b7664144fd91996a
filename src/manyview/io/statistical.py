"""What the files of R, Stata, SPSS and SAS share: an extra, value labels, dates and text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.io.contents import Table
from manyview.messages import InputError, listing

# Labels that say why there is no value. Many files do not declare such a code as missing.
NO_VALUE = re.compile(
    r"(?i)\W*(?:-?\d+\W+)?(?:missing\b.*|unknown|refus(?:ed|al)|do(?:n.?t| not) know|dk|n/?a"
    r"|no (?:answer|response|data)|inapplicable"
    r"|not (?:applicable|available|answered|asked|ascertained|done|known|recorded|stated))\W*"
)
DAY = 24 * 60 * 60
FEW_LEVELS = 10  # a factor with no more is one of categories, in however short a table


def require(package: str, path: Path) -> None:
    if find_spec(package) is None:
        raise InputError(
            f"{path} needs manyview's extra `statistics`: pip install rdata pyreadstat"
        )


def as_dates(seconds: Array, unit: Literal["D", "s"], zone: str | None = None) -> Array:
    """Return seconds since 1970 as ISO text, to the day (`D`) or the second (`s`), or None.

    With a `zone`, they are moments in UTC, and are shown by its clock if it is a known one.
    """
    is_known = np.isfinite(seconds)
    moments = np.floor(seconds[is_known].round(3)).astype("int64").astype("datetime64[s]")
    words = np.full(len(seconds), None, object)
    if zone is None:
        words[is_known] = [x.replace("T", " ") for x in np.datetime_as_string(moments, unit)]
    else:
        clock = zone if zone in available_timezones() else "UTC"
        words[is_known] = pd.DatetimeIndex(moments, tz="UTC").tz_convert(clock).astype(str)
    return words


@dataclass
class LabelReader:
    """Puts a column's value labels in place of its codes, and keeps a record for the user.

    The codes stay if some have no label, as on a scale with words at its ends. That depends on the
    rows at hand, so a column that a model knows is read as it was in training.

    Attributes:
        model_features: the columns that a model knows.
        model_words: those of them that it knows as words.
    """

    model_features: frozenset[str]
    model_words: frozenset[str]
    labelled: list[str] = field(default_factory=list)
    partly_labelled: list[str] = field(default_factory=list)
    with_gaps: list[str] = field(default_factory=list)

    def apply(self, column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
        """Return the column with the type `category` if it is labelled, and else as numbers."""
        name = str(column.name)
        codes = column.dropna().unique().tolist()
        labels = {code: labels[code].strip() for code in codes if labels.get(code, "").strip()}
        gaps = [code for code, label in labels.items() if NO_VALUE.fullmatch(label)]
        if name in self.model_features:
            is_labelled = name in self.model_words
        else:
            is_labelled = len(labels) == len(codes) > len(gaps)
        if is_labelled or (labels and column.dtype.kind == "O"):
            self.labelled.append(name)
            words = {code: labels.get(code, as_word(code)) for code in codes}
            return column.map(words).astype("category")
        if len(labels) > len(gaps):
            self.partly_labelled.append(name)
        if gaps:
            self.with_gaps.append(name)
        return column.mask(column.isin(gaps))

    @property
    def notes(self) -> list[str]:
        records = {
            "value labels in {}": self.labelled,
            "{} as numbers, though some have labels": self.partly_labelled,
            "codes with labels such as 'missing' as gaps in {}": self.with_gaps,
        }
        return [note.format(listing(names, 3)) for note, names in records.items() if names]


def as_table(name: str, where: str, frame: pd.DataFrame) -> Table:
    """Return a table whose factors are plain words, which may then prove to be names or dates.

    A factor whose words would pass for numbers is declared to hold categories.
    """
    frame = frame.copy(deep=False)
    categorical = set()
    for j, (header, dtype) in enumerate(frame.dtypes.items()):
        if isinstance(dtype, pd.CategoricalDtype):
            levels = dtype.categories.astype(object)
            has_numbers = pd.to_numeric(levels, errors="coerce").notna().any()
            if has_numbers and len(levels) <= max(FEW_LEVELS, len(frame) / 2):
                categorical.add(str(header))
            frame.isetitem(j, frame.iloc[:, j].astype(object))
    table = Table(name, where, frame)
    table.categorical = frozenset(categorical)
    return table
