"""Turning one column of words into numbers: by an encoder, as categories, or as they read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.cells import Cells
from manyview.data.kinds import DATES
from manyview.data.matrices import Array, Matrix
from manyview.data.validate import has_values
from manyview.data.views import TO_READER, View
from manyview.encoding.categories import NO_CATEGORY, as_spelt
from manyview.encoding.encoders import ColumnEncoder
from manyview.encoding.encoders.dates import DateEncoder
from manyview.encoding.encoders.pretrained import PretrainedEncoder, PretrainedModels
from manyview.encoding.encoders.strings import StringEncoder
from manyview.encoding.encoders.text import TextEncoder
from manyview.messages import InputError, Option, counted, listing, warn


def fit_encoder(
    kind: str, words: list[str], counts: Array, models: PretrainedModels
) -> ColumnEncoder:
    """Fit a kind of column's encoder to its distinct words, each of which `counts` rows have."""
    if kind in DATES:
        return DateEncoder.fit(words, kind)
    if kind == "picture":
        return PretrainedEncoder.fit(kind, models, words)
    if kind == "text":
        return TextEncoder.fit(words, counts)
    return StringEncoder.fit(words, counts)


@dataclass(frozen=True, eq=False)
class WordColumn:
    """One column of a view, as its distinct words. Each method gives a row of numbers for each.

    Attributes:
        view, name: the names of the view and of the column, for messages.
        codes: (n,) each row's place among the `words`, or -1 for a gap.
    """

    view: str
    name: str
    codes: Array
    words: list[str]

    @classmethod
    def of(cls, view: View, column: int) -> Self:
        return cls(view.name, view.feature_names[column], *view.words(column))

    def encoded(self, encoder: ColumnEncoder, models: PretrainedModels) -> Matrix:
        """Return (words, d) what an encoder makes of them, and warn of the unreadable ones."""
        words = self.words
        if isinstance(encoder, StringEncoder):
            words = as_spelt(words, encoder.common)
        table = encoder(words, models)
        unread = np.flatnonzero(~has_values(table))
        if len(unread):
            noun = "date" if isinstance(encoder, DateEncoder) else "picture"
            warn(
                f"View {self.view!r} has {counted(np.isin(self.codes, unread).sum(), 'cell')} that "
                f"cannot be read as a {noun}, such as {words[unread[0]]!r}. They count as missing.",
                topic=f"unreadable {noun}s in {self.view}, column {self.name}",
            )
        return table

    def indicators(self, categories: Sequence[str]) -> Array:
        """Return (words, categories) 0 and 1, with a row of NaN for a word that is none of them."""
        place_of = {word: k for k, word in enumerate(categories)}
        places = np.array([place_of.get(word, -1) for word in as_spelt(self.words, categories)])
        if len(self.words) > 1 and categories != NO_CATEGORY and (places < 0).all():
            warn(
                f"View {self.view!r}, column {self.name!r} holds {listing(self.words, 3)}, where "
                f"training had {listing(categories, 3)}. They count as missing. If they are the "
                "same categories, name them as in training.",
                topic=f"unknown categories in {self.view}, column {self.name}",
            )
        return np.where(places[:, None] < 0, np.nan, places[:, None] == np.arange(len(categories)))

    def numbers(self, is_needed: bool) -> Array:
        """Return (words, 1) the numbers that they spell, for a column of numbers in training.

        Any other word is an error if the model needs the column, and else a gap.
        """
        cells = Cells(self.name, self.words, np.arange(len(self.words)))
        if is_needed and cells.is_other.any():
            word = self.words[cells.is_other.argmax()]
            raise InputError(
                f"View {self.view!r}, column {self.name!r} holds {word!r}, but held numbers in "
                "training. Correct that cell, or leave it empty. In a file, make it a gap by "
                "passing ",
                Option("missing", [word]),
                TO_READER,
                ".",
            )
        return cells.as_numbers()[:, None]
