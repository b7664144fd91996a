"""A map of an embedding in two dimensions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.manifold import TSNE

from manyview.data.matrices import Array

MAX_MAPPED = 2000
MAX_UNMOVED = 10  # so few rows are shown by their first two coordinates


@dataclass(frozen=True, eq=False)
class SampleMap:
    """The t-SNE of some rows of an embedding.

    Attributes:
        rows: (m,) the positions of the mapped rows, in random order.
        points: (m, 2) their places.
    """

    rows: Array
    points: Array

    @classmethod
    def of(cls, embedding: Array) -> Self:
        rows = np.random.default_rng(0).permutation(len(embedding))[:MAX_MAPPED]
        # A column of zeros gives a second coordinate to an embedding that has only one.
        points = np.pad(np.asarray(embedding, float)[rows], ((0, 0), (0, 1)))
        if len(rows) <= MAX_UNMOVED:
            return cls(rows, points[:, :2])
        tsne = TSNE(
            perplexity=min(30, len(rows) / 4),
            learning_rate=len(rows) / 16,  # the default, 50 or more, flings a small map apart
            early_exaggeration=4,
            max_iter=500,
            random_state=0,
        )
        return cls(rows, np.asarray(tsne.fit_transform(points)))
