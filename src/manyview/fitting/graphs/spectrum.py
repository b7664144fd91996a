"""The low end of a graph's spectrum."""

import numpy as np
from scipy import linalg

from manyview.data.matrices import Array
from manyview.fitting.graphs.knn import Graph

MAX_DENSE_ROWS = 400  # up to here, the whole spectrum is computed exactly
DEGREES = (4, 14, 14, 14, 14)  # of the filter in each round; the first has no cutoff to go by
MAX_LOG_GAIN = 11  # of the filter: at more, float32 would lose the weaker of the wanted vectors
FEWEST_SPARE = 8  # vectors beyond those that are wanted, which make the last of them converge


def spectrum(graph: Graph, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the smallest eigenvalues of the normalised Laplacian, and their (m, count) vectors.

    Large graphs use subspace iteration with a Chebyshev filter (Zhou and Saad, 2007). Unlike
    Lanczos' method, it finds the repeated eigenvalues of a disconnected graph, in a fixed time.
    """
    scale = (graph.sum(axis=1) + 1e-12) ** -0.5
    adjacency = Graph(graph * scale * scale[:, None])
    block = count + max(FEWEST_SPARE, count // 4)
    if len(scale) <= max(MAX_DENSE_ROWS, 3 * block):
        values, vectors = linalg.eigh(adjacency.toarray(), driver="evd")
    else:
        adjacency = adjacency.astype(np.float32)
        values = np.zeros(1)
        vectors = rng.standard_normal((len(scale), block), np.float32)
        for degree in DEGREES:
            filtered = _filter(adjacency, vectors, max(float(values[0]), 0), degree)
            basis = linalg.qr(filtered, mode="economic")[0]
            values, rotation = linalg.eigh(basis.T @ (adjacency @ basis))
            vectors = basis @ rotation
    # The Laplacian's smallest eigenvalues are one minus the adjacency's largest.
    return (1 - values[::-1][:count]).clip(0), vectors[:, ::-1][:, :count]


def _filter(adjacency: Graph, vectors: Array, cutoff: float, degree: int) -> Array:
    """Magnify the eigenvalues above `cutoff`, by a polynomial that is small from -1 up to it."""
    centre = (cutoff - 1) / 2
    radius = (cutoff + 1) / 2
    log_gain_per_degree = np.arccosh(max((1 - centre) / radius, 1 + 1e-6))
    degree = int(np.clip(MAX_LOG_GAIN / log_gain_per_degree, 2, degree))
    previous = vectors
    current = (adjacency @ vectors - centre * vectors) / radius
    for _ in range(degree - 1):
        following = 2 * (adjacency @ current - centre * current) / radius - previous
        previous = current
        current = following
    return current
