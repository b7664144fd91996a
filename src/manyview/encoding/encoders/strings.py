"""The encoder of short strings with many values, such as job titles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.encoding.constants import COMMON_STRING, MAX_CATEGORIES, SPELLING_AXES
from manyview.encoding.encoders.tfidf import Tfidf
from manyview.encoding.pca import principal_axes
from manyview.encoding.steps import Project


@dataclass(frozen=True, eq=False)
class StringEncoder:
    """Encodes a string by an indicator if it is common, and by its spelling's components.

    So a rare or a new string counts as those that it resembles (Cerda and Varoquaux, 2022).
    """

    common: Array
    tfidf: Tfidf
    project: Project

    @classmethod
    def fit(cls, words: Sequence[str], counts: Array) -> Self:
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
        common = np.array(words, dtype=object)[commonest[counts[commonest] >= COMMON_STRING]]
        tfidf = Tfidf.fit(words, counts)
        mean, axes, _ = principal_axes(tfidf(words), SPELLING_AXES, np.random.default_rng(0))
        return cls(common, tfidf, Project(mean, axes))

    def names(self, column: str) -> list[str]:
        axes = [f"{column} (spelling {k + 1})" for k in range(self.project.axes.shape[1])]
        return [f"{column}={word}" for word in self.common] + axes

    def __call__(self, words: Sequence[str], _: object) -> Array:
        indicators = np.array(words, dtype=object)[:, None] == self.common
        return np.hstack([indicators, self.project(self.tfidf(words))])
