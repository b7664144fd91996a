"""The encoder of short strings with many values, such as job titles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.encoding.categories import common_words
from manyview.encoding.constants import COMMON_STRING, SPELLING_AXES
from manyview.encoding.encoders.tfidf import Tfidf
from manyview.encoding.pca import principal_axes
from manyview.encoding.steps import Project


@dataclass(frozen=True, eq=False)
class StringEncoder:
    """Encodes a string by an indicator if it is common, and by its spelling's components.

    So a rare or a new string counts as those that it resembles (Cerda and Varoquaux, 2022).

    Attributes:
        common: the strings that five training rows or more have.
        tfidf, project: give the 16 principal components of a string's words and pieces.
    """

    common: Array
    tfidf: Tfidf
    project: Project

    @classmethod
    def fit(cls, words: Sequence[str], counts: Array) -> Self:
        """Learn from distinct strings, each of which `counts` rows have."""
        common = np.array(common_words(words, counts, COMMON_STRING), dtype=object)
        tfidf = Tfidf.fit(words, counts)
        mean, axes, _ = principal_axes(tfidf(words), SPELLING_AXES, np.random.default_rng(0))
        return cls(common, tfidf, Project(mean, axes))

    def names(self, column: str) -> list[str]:
        axes = [f"{column} (spelling {k + 1})" for k in range(self.project.axes.shape[1])]
        return [f"{column}={word}" for word in self.common] + axes

    def __call__(self, words: Sequence[str], _: object) -> Array:
        indicators = np.array(words, dtype=object)[:, None] == self.common
        return np.hstack([indicators, self.project(self.tfidf(words))])
