"""Pairing unaligned views again, by a method's own codes (Yang et al., 2021)."""

import numpy as np
from scipy.spatial.distance import cdist

from manyview.analysis import corruptions
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.experiments.protocols.fitted import Fitted

BATCH = 1024  # rows among which a partner is sought, as in the paper's program


def paired_again(fitted: Fitted, data: MultiViewData, rng: np.random.Generator) -> MultiViewData:
    """Give each row's first view, within random batches, the nearest unused row of each other."""
    present = data.present
    donors = corruptions.own_donors(present)
    for v in range(1, len(data.views)):
        rows = rng.permutation(np.flatnonzero(present[:, 0] & present[:, v]))
        if not len(rows):
            continue
        with_both = data.take(rows)
        first = _codes_of_view(fitted, with_both, 0)
        other = _codes_of_view(fitted, with_both, v)
        for start in range(0, len(rows), BATCH):
            batch = slice(start, start + BATCH)
            nearest = nearest_unused(_distances(first[batch], other[batch]), rng)
            donors[rows[batch], v] = rows[batch][nearest]
    return corruptions.swap(data, donors)


def nearest_unused(distances: Array, rng: np.random.Generator) -> Array:
    """Let each row in turn take the nearest column that is left, with ties broken at random."""
    unused = rng.permutation(len(distances))
    taken = np.empty(len(distances), int)
    for row, to_columns in enumerate(distances):
        place = to_columns[unused].argmin()
        taken[row] = unused[place]
        unused = np.delete(unused, place)
    return taken


def _codes_of_view(fitted: Fitted, data: MultiViewData, v: int) -> Array:
    is_other = np.arange(len(data.views)) != v
    return fitted.codes(data.hiding(data.present & is_other))


def _distances(first: Array, other: Array) -> Array:
    if first.ndim == 1:  # predictions, which only agree or differ
        return (first[:, None] != other).astype(float)
    return cdist(first, other)
