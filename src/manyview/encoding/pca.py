"""Principal components of dense or sparse rows, in time linear in both dimensions."""

import numpy as np
from scipy import linalg

from manyview.data.matrices import Array, Matrix
from manyview.encoding.constants import OVERSAMPLING


def principal_axes(
    values: Matrix, count: int, rng: np.random.Generator, power_steps: int = 5
) -> tuple[Array, Array, Array]:
    """Return the rows' (d,) mean, their leading (d, r) axes, and the (r,) variance along each.

    This is the randomised method of Halko et al. (2011). The mean is taken out inside each
    product, so sparse rows stay sparse and give the same axes as dense ones. Axes without variance
    are left out, so r may be below `count`, but it is at least 1.
    """
    mean = np.asarray(values.mean(axis=0)).ravel()

    def project(axes: Array) -> Array:
        return values @ axes - mean @ axes

    axes = rng.standard_normal((values.shape[1], min(count + OVERSAMPLING, *values.shape)))
    axes = axes.astype(values.dtype)
    for _ in range(power_steps):
        axes = linalg.qr(values.T @ project(axes), mode="economic")[0]
    scores = project(axes)
    variance, rotation = linalg.eigh(scores.T @ scores / len(scores))
    variance, rotation = variance[::-1], rotation[:, ::-1]  # the largest first
    rank = int(np.clip(np.sum(variance > 1e-9 * variance[0]), 1, count))
    return mean, axes @ rotation[:, :rank], variance[:rank].clip(0)
