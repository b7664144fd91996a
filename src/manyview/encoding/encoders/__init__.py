"""Encoders, which turn a column of words into numbers: one for each kind of column."""

from collections.abc import Sequence
from typing import Protocol

from manyview.data.matrices import Matrix
from manyview.encoding.encoders.pretrained import PretrainedModels


class ColumnEncoder(Protocol):
    """An encoder that was fitted on the distinct words of the training rows."""

    def names(self, column: str) -> Sequence[str]:
        """Return the names of the d features that it makes of that column."""

    def __call__(self, words: Sequence[str], models: PretrainedModels, /) -> Matrix:
        """Return (words, d) numbers, with a row of NaN for a word that it cannot read."""
