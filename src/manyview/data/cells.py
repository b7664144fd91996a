"""The cells of a column that is not plainly numbers: its numbers, its gaps and its words."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import as_word, factorise

# As SAS, Stata and the GDC write a gap.
GAP_SIGNS = (".", "--")
EXCEL_ERRORS = (
    *("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"),
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!"),  # in German
)
# Among numbers these can only mean a gap. `ND` and `-` may also mean nothing found, or zero.
GAP_AMONG_NUMBERS = re.compile(
    r"(?i)\[?(?:missing|unknown|unk|none|null|nan|n[./]? ?a\.?|<na>|no data|unavailable|\?+"
    r"|not[ _](?:available|applicable|collected|provided|recorded|reported|measured|assessed"
    r"|evaluated|tested|done|known))\]?|" + "|".join(map(re.escape, GAP_SIGNS + EXCEL_ERRORS))
)
TRUTH = {"TRUE": 1.0, "FALSE": 0.0, "True": 1.0, "False": 0.0, "true": 1.0, "false": 0.0}
LIMIT_SIGNS = "<>≤≥= "
LIMIT = re.compile(r"(?P<sign>[<>]=?|[≤≥]) ?(?P<limit>[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)")


def stand_in(word: str) -> float | None:
    """Return the number that a word among numbers stands for: NaN for a gap, and else None."""
    word = word.strip()
    if GAP_AMONG_NUMBERS.fullmatch(word):
        return math.nan
    if match := LIMIT.fullmatch(word):
        return _past_limit(match["sign"], match["limit"])
    return TRUTH.get(word)


def _past_limit(sign: str, written: str) -> float:
    """Return a value past a limit. It follows from the cell alone, so new rows get the same.

    Below a positive limit it is half of that, as is usual for a limit of detection. Else it is one
    step of the last digit away: `>60` is 61.
    """
    limit = float(written)
    is_below = sign[0] in "<≤"
    if is_below and limit > 0:
        return limit / 2
    if sign not in ("<", ">"):
        return limit
    digits, _, exponent = written.lower().partition("e")
    step = float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}")
    return limit - step if is_below else limit + step


def plain_numbers(words: Sequence[str]) -> Array:
    """Return the words as numbers, with NaN for any that is none."""
    cells = np.array(words, dtype=object)
    is_number = pd.notna(pd.to_numeric(cells, errors="coerce"))
    numbers = np.full(len(cells), np.nan)
    numbers[is_number] = cells[is_number].astype(float)  # as `to_numeric` rounds the last digit
    return numbers


@dataclass(frozen=True, eq=False)
class Cells:
    """A column as its distinct values.

    Attributes:
        header: the column's name.
        words: the distinct values as text, in order.
        codes: (n,) each row's place among them, or -1 for a gap or for blank text.
    """

    header: str
    words: list[str]
    codes: Array

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        return cls.of_objects(str(column.name), column.astype(object).to_numpy())

    @classmethod
    def of_objects(cls, header: str, cells: Array) -> Self:
        if pd.api.types.infer_dtype(cells) != "string":
            is_given = pd.notna(cells)
            as_words = np.full(len(cells), None)
            as_words[is_given] = [as_word(cell) for cell in cells[is_given]]
            cells = as_words
        codes, words = factorise(cells)
        column = cls(header, words, codes)
        if all(word.strip() for word in words):
            return column
        return column.respelt([word if word.strip() else None for word in words])

    def respelt(self, words: Sequence[str | None]) -> Self:
        """Return the column with another word in place of each. Equal ones become one."""
        places, distinct = pd.factorize(np.array(words, dtype=object), sort=True)
        return type(self)(self.header, distinct.tolist(), np.append(places, -1)[self.codes])

    @cached_property
    def counts(self) -> Array:
        """How many rows have each word."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.words))

    @cached_property
    def numbers(self) -> Array:
        """Each word as a number, or NaN."""
        return plain_numbers(self.words)

    @cached_property
    def stand_ins(self) -> dict[int, float]:
        """By their places, the values of the words that stand for a gap, a limit or a truth."""
        values = {int(k): stand_in(self.words[k]) for k in np.flatnonzero(np.isnan(self.numbers))}
        return {k: value for k, value in values.items() if value is not None}

    @cached_property
    def is_other(self) -> Array:
        """Whether each word is neither a number nor stands for one."""
        is_other = np.isnan(self.numbers)
        is_other[list(self.stand_ins)] = False
        return is_other

    @property
    def limits(self) -> list[str]:
        """The words that are limits, such as `<0.2`."""
        return [self.words[k] for k in self.stand_ins if LIMIT.fullmatch(self.words[k].strip())]

    def as_numbers(self) -> Array:
        """Return (n,) the rows' numbers, with NaN for gaps and for other words."""
        numbers = np.append(self.numbers, np.nan)
        numbers[list(self.stand_ins)] = list(self.stand_ins.values())
        return numbers[self.codes]
