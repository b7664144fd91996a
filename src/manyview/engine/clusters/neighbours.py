"""Nearest neighbours by inner product, a few rows at a time."""

import numpy as np
import torch

from manyview.data.matrices import Array, row_chunks

JITTER = 1e-4  # the variance of the noise that breaks ties


def nearest(queries: Array, rows: Array, count: int, device: torch.device) -> tuple[Array, Array]:
    """Find the rows that are most similar to each query.

    Returns:
        (n, count) inner products, in the queries' type, and (n, count) positions among the rows.
    """
    query_tensor = torch.from_numpy(queries).to(device)
    row_tensor = torch.tensor(rows, dtype=query_tensor.dtype, device=device)
    count = min(count, len(rows))
    chunks = row_chunks(len(queries), len(rows))
    tops = [(query_tensor[chunk] @ row_tensor.T).topk(count) for chunk in chunks]
    similarity = torch.cat([top.values for top in tops])
    positions = torch.cat([top.indices for top in tops])
    return similarity.cpu().numpy(), positions.cpu().numpy()


def nearest_others(
    queries: Array, rows: Array, count: int, device: torch.device, rng: np.random.Generator
) -> Array:
    """Return (n, count) the neighbours of each row among the others. Query i stands for row i.

    A little noise breaks ties at random, or all equal rows would choose the same few.
    """
    query_noise, row_noise = JITTER**0.5 * rng.standard_normal((2, len(rows), 4))
    queries = np.hstack([queries, query_noise]).astype(np.float32)
    rows = np.hstack([rows, row_noise])
    _, neighbours = nearest(queries, rows, count + 1, device)
    is_itself = neighbours == np.arange(len(neighbours))[:, None]
    itself_last = np.argsort(is_itself, axis=1, kind="stable")
    return np.take_along_axis(neighbours, itself_last[:, :-1], axis=1)
