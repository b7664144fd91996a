"""How well each view of a training row is predicted from the row's other views.

Scores of the outcome cannot see a swap between two samples with one outcome. This can.
"""

import numpy as np

from manyview.data.views import Array

N_FOLDS = 20  # nearly leaves one out, at the cost of twenty small solves
ROWS_PER_COMPONENT = 4  # with fewer, whitening would magnify noise
NORMAL_FROM = 8  # components. With fewer, an own view's cosine is often low, and proves less.
RIDGE = 1.5  # for each whitened input, most of which predict nothing


def mismatch(components: Array, present: Array, subjects: Array, same_source: Array) -> Array:
    """(n, V) log odds that a view is not of the same sample as the others; 0 if it cannot be told.

    Ridge regression predicts each view's principal components from those of the others, for
    subjects that it was not fitted on. The cosine between prediction and view is about normal:
    around its median for a row's own view, and around 0 for another row's.
    """
    rank = max(len(present) // ROWS_PER_COMPONENT, 1)
    whitened = [
        _whiten(each[:, :rank], has) for each, has in zip(components, present.T, strict=True)
    ]
    odds = np.zeros(present.shape)
    for v, own in enumerate(whitened):
        rows = np.flatnonzero(present[:, v] & present[:, ~same_source[v]].any(axis=1))
        if len(rows):
            others = np.hstack(
                [each[rows] for u, each in enumerate(whitened) if not same_source[v, u]]
            )
            predicted = _held_out_ridge(others, own[rows], subjects[rows] % N_FOLDS)
            matched, unmatched = (
                _cosine(predicted, own[r]) for r in (rows, np.roll(rows, len(rows) // 3))
            )
            usual = max(float(np.median(matched)), 0)
            variance = ((1.5 * np.median(np.abs(matched - usual))) ** 2 + unmatched.var()) / 2
            odds[rows, v] = usual * (usual / 2 - matched) / (variance + 1e-3)
            odds[odds[:, v] > 0, v] *= min(own.any(axis=0).sum() / NORMAL_FROM, 1)
    return odds


def _whiten(components: Array, present: Array) -> Array:
    spread = components[present].std(axis=0)
    return present[:, None] * components / (spread + 0.03 * spread.mean() + 1e-9)


def _held_out_ridge(x: Array, y: Array, folds: Array) -> Array:
    x, y = x.astype(float), y.astype(float)
    gram, moment, predicted = x.T @ x + RIDGE * x.shape[1] * np.eye(x.shape[1]), x.T @ y, 0 * y
    for fold in np.unique(folds):
        rows = folds == fold
        weights = np.linalg.solve(gram - x[rows].T @ x[rows], moment - x[rows].T @ y[rows])
        predicted[rows] = x[rows] @ weights
    return predicted


def _cosine(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1) + 1e-12)
