"""The features that set each cluster apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manyview.data.matrices import Array, row_chunks
from manyview.data.views import View
from manyview.encoding.summary import Summary

COLUMNS = ["cluster", "view", "feature", "effect", "mean_in", "mean_out", "n_measured"]
MIN_SPREAD = 0.1  # of a feature's overall deviation, so that a perfect marker's effect is finite


def find_markers(views: Sequence[View], labels: Array, n_clusters: int, top: int) -> pd.DataFrame:
    """Tabulate the `top` features of each cluster and view, the strongest first.

    Only measured values count.
    """
    rows = []
    for view in views:
        effect, mean_in, mean_out, count = _contrast(view, labels, n_clusters)
        names = view.feature_names
        for k in range(n_clusters):
            strongest = np.argsort(-np.abs(effect[k]), kind="stable")[:top]
            for j in strongest:
                if effect[k, j]:
                    figures = effect[k, j], mean_in[k, j], mean_out[k, j], int(count[k, j])
                    rows.append((k, view.name, names[j], *figures))
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.sort_values("cluster", kind="stable", ignore_index=True)


def _contrast(view: View, labels: Array, n_clusters: int) -> tuple[Array, Array, Array, Array]:
    """Compare each cluster with the rest, in each feature.

    Returns:
        Four (k, d) arrays: Cohen's d, the means inside and outside, and the count inside.
    """
    inside = np.zeros((3, n_clusters, view.width))  # count, sum, sum of squares
    summary = Summary.of(view.measured())
    for rows in row_chunks(len(labels), view.width):
        centred = view.dense(rows) - summary.mean
        members = (labels[rows] == np.arange(n_clusters)[:, None]).astype(float)
        measured = ~np.isnan(centred)
        centred = np.nan_to_num(centred, copy=False)
        inside += np.stack([members @ x for x in (measured, centred, centred**2)])
    outside = inside.sum(axis=1, keepdims=True) - inside
    count, total, squares = np.stack([inside, outside], axis=1)  # each (2, k, d)
    mean = total / count.clip(1)
    pooled = (squares - count * mean**2).sum(axis=0).clip(0) / (count.sum(axis=0) - 2).clip(1)
    spread = np.maximum(np.sqrt(pooled), MIN_SPREAD * summary.std)
    comparable = (count >= 2).all(axis=0) & summary.varies
    mean_in, mean_out = mean
    effect = np.divide(mean_in - mean_out, spread, out=0 * spread, where=comparable)
    return effect, mean_in + summary.mean, mean_out + summary.mean, count[0]
