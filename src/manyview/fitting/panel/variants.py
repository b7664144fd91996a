"""Letting the remaining terms of a formula make up for a view that is missing."""

import numpy as np

from manyview.data.matrices import Array

PENALTY = 5.0  # rows' worth of evidence that the views are unrelated


def weightiest_views(x: Array, views: Array, slopes: Array) -> Array:
    """Return the views of (n, d) columns, by how far they move the predictor; none of just one."""
    read = np.unique(views)
    moves = [np.square(x[:, views == v] @ slopes[views == v]).sum() for v in read]
    return read[np.argsort(np.negative(moves), kind="stable")] if len(read) > 1 else read[:0]


def slopes_without(is_lost: Array, x: Array, weights: Array, slopes: Array) -> Array:
    """Return the (d, T) slopes for rows that lack some of the (n, d) standardised columns `x`.

    The lost columns' part of the predictor is regressed on the others, among the rows that have
    it. So in effect they are imputed by regression, and the result is again a formula.
    """
    lost = x[:, is_lost]
    remaining = x[:, ~is_lost].astype(float)
    weighted = remaining.T * weights * lost.any(axis=1)
    gram = weighted @ remaining + PENALTY * np.eye(remaining.shape[1])
    variant = np.zeros(slopes.shape)
    variant[~is_lost] = slopes[~is_lost] + np.linalg.solve(gram, weighted @ lost @ slopes[is_lost])
    return variant
