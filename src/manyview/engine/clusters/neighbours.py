"""Nearest neighbours by inner product, a few rows at a time."""

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array, row_chunks

JITTER = 1e-4  # the variance of the noise that breaks ties
JITTER_WIDTH = 4  # columns of that noise
FEW = 6  # so many neighbours are found faster one by one than by a partial sort


def nearest(queries: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """Find the rows that are most similar to each query, the nearest first.

    Returns:
        (n, count) inner products, in the queries' type, and (n, count) positions among the rows.
    """
    columns = rows.T.astype(queries.dtype)
    count = min(count, len(rows))
    similarity = np.empty((len(queries), count), queries.dtype)
    positions = np.empty((len(queries), count), np.intp)
    for chunk in row_chunks(len(queries), 8 * len(rows)):  # small enough for the processor's cache
        similarity[chunk], positions[chunk] = _largest(queries[chunk] @ columns, count)
    return similarity, positions


def nearest_others(queries: Array, rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Return (n, count) the neighbours of each row among the others. Query i stands for row i.

    A little noise breaks ties at random, or all equal rows would choose the same few.
    """
    query_noise, row_noise = JITTER**0.5 * rng.standard_normal((2, len(rows), JITTER_WIDTH))
    queries = np.hstack([queries, query_noise]).astype(np.float32)
    rows = np.hstack([rows, row_noise])
    _, neighbours = nearest(queries, rows, count + 1)
    is_itself = neighbours == np.arange(len(neighbours))[:, None]
    itself_last = np.argsort(is_itself, axis=1, kind="stable")
    return np.take_along_axis(neighbours, itself_last[:, :-1], axis=1)


def link_matrix(neighbours: Array, weights: Array, n_rows: int) -> sparse.csr_array:
    """Return (n, n_rows) links from each query to its (n, count) neighbours.

    The `weights` are (n, count), or (count,) if they are the same for every query.
    """
    n_queries, count = neighbours.shape
    cells = np.broadcast_to(weights, neighbours.shape).flatten()
    starts = np.arange(n_queries + 1) * count
    return sparse.csr_array((cells, neighbours.ravel(), starts), (n_queries, n_rows))


def _largest(products: Array, count: int) -> tuple[Array, Array]:
    """Return each row's largest values and their columns, in falling order. It spoils the input."""
    rows = np.arange(len(products))
    if count > FEW:
        columns = np.argpartition(products, -count, axis=1)[:, -count:]
        order = np.argsort(-products[rows[:, None], columns], axis=1)
        columns = columns[rows[:, None], order]
        return products[rows[:, None], columns], columns
    values = np.empty((len(products), count), products.dtype)
    columns = np.empty((len(products), count), np.intp)
    for rank in range(count):
        columns[:, rank] = products.argmax(axis=1)
        values[:, rank] = products[rows, columns[:, rank]]
        products[rows, columns[:, rank]] = -np.inf
    return values, columns
