"""A map of an embedding in two dimensions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array

MAX_MAPPED = 2000  # rows, which t-SNE maps in a few seconds
N_NEIGHBOURS = 9  # mapped rows, among which any other is placed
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
        """Map the rows of an (n, d) embedding, or a random sample of them that never varies."""
        from sklearn.manifold import TSNE  # slow to import, and prediction does not need it

        rows = np.random.default_rng(0).permutation(len(embedding))[:MAX_MAPPED]
        # A column of zeros gives a second coordinate to an embedding that has only one.
        points = np.pad(np.asarray(embedding, float)[rows], ((0, 0), (0, 1)))
        if len(rows) <= MAX_UNMOVED or (points == points[0]).all():  # t-SNE needs some variance
            return cls(rows, points[:, :2])
        tsne = TSNE(
            perplexity=min(30, len(rows) / 4),
            learning_rate=len(rows) / 16,  # the default, 50 or more, flings a small map apart
            early_exaggeration=4,
            max_iter=500,
            random_state=0,
        )
        return cls(rows, np.asarray(tsne.fit_transform(points)))


def with_map(embedding: Array | None) -> dict[str, Array]:
    """Return an embedding and its map, if there is one, by how their names end in `obsm`."""
    return {} if embedding is None else {"": embedding, "_map": _map_of_all(embedding)}


def _map_of_all(embedding: Array) -> Array:
    """Return (n, 2) places of all rows. One that was not mapped lies among its neighbours."""
    from sklearn.neighbors import NearestNeighbors  # slow to import too

    sample_map = SampleMap.of(embedding)
    places = np.empty((len(embedding), 2))
    if len(embedding) > MAX_MAPPED:
        search = NearestNeighbors(n_neighbors=N_NEIGHBOURS).fit(embedding[sample_map.rows])
        distances, neighbours = search.kneighbors(embedding)
        around = sample_map.points[neighbours]
        # Neighbours in another cluster would draw the row into the gap between the two.
        apart = np.linalg.norm(around - around[:, :1], axis=2)
        weights = (apart <= np.median(apart, axis=1, keepdims=True)) / (distances + 1e-9)
        places = (weights[..., None] * around).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    places[sample_map.rows] = sample_map.points
    return places
