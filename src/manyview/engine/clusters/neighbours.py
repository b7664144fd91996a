"""Nearest neighbours by inner product, a few rows at a time."""

import numpy as np
import torch

from manyview.data.matrices import Array, row_chunks

JITTER = 1e-4


def nearest(queries: Array, rows: Array, count: int, device: torch.device) -> tuple[Array, Array]:
    """(n, count) inner products and positions of the most similar rows, in the queries' type."""
    asked = torch.from_numpy(queries).to(device)
    known = torch.tensor(rows, dtype=asked.dtype, device=device)
    count = min(count, len(rows))
    found = [(asked[chunk] @ known.T).topk(count) for chunk in row_chunks(len(asked), len(known))]
    similarity, positions = (torch.cat(each).cpu().numpy() for each in zip(*found, strict=True))
    return similarity, positions


def others(
    queries: Array, rows: Array, count: int, device: torch.device, rng: np.random.Generator
) -> Array:
    """(n, count) the neighbours of each row among the others, where query i stands for row i.

    A little noise breaks ties at random, or all equal rows would choose the same few.
    """
    shake = JITTER**0.5 * rng.standard_normal((2, len(rows), 4))
    asked, known = np.hstack([queries, shake[0]]), np.hstack([rows, shake[1]])
    found = nearest(asked.astype(np.float32), known, count + 1, device)[1]
    self_last = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, self_last[:, :-1], axis=1)
