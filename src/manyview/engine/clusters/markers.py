"""The features that set each cluster apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manyview.data.matrices import Array, row_chunks
from manyview.data.views import View
from manyview.encoding.steps import Impute, Scale
from manyview.encoding.summary import Summary

COLUMNS = ["cluster", "view", "feature", "effect", "mean_in", "mean_out", "n_measured"]
MIN_SPREAD = 0.1  # of a feature's overall deviation, so that a perfect marker's effect is finite


def find_markers(views: Sequence[View], labels: Array, n_clusters: int, top: int) -> pd.DataFrame:
    """Tabulate the `top` features of each cluster and view, the strongest first.

    Only measured values count. Of sequencing counts, a marker is what a cluster has more of.
    """
    rows = []
    for view in views:
        effect, mean_in, mean_out, count = _contrast(view, labels, n_clusters)
        names = view.feature_names
        if view.assay:
            effect = effect.clip(0)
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
    # Centring keeps the sums of squares accurate, but would fill a sparse matrix.
    origin = summary.mean if isinstance(view.values, np.ndarray) else np.zeros(view.width)
    for rows in row_chunks(len(labels), view.width):
        is_member = labels[rows] == np.arange(n_clusters)[:, None]
        members = (is_member & view.present[rows]).astype(float)
        centred = Scale(origin, np.ones(view.width))(view.values[rows].astype(float))
        n_gaps = members @ (centred != centred)  # unlike `isnan`, this takes a sparse matrix
        centred = Impute(np.zeros(view.width))(centred)
        counts = members.sum(axis=1, keepdims=True) - n_gaps
        inside += np.stack([counts, members @ centred, members @ (centred * centred)])
    outside = inside.sum(axis=1, keepdims=True) - inside
    count, total, squares = np.stack([inside, outside], axis=1)  # each (2, k, d)
    mean = total / count.clip(1)
    pooled = (squares - count * mean**2).sum(axis=0).clip(0) / (count.sum(axis=0) - 2).clip(1)
    spread = np.maximum(np.sqrt(pooled), MIN_SPREAD * summary.std)
    comparable = (count >= 2).all(axis=0) & summary.varies
    mean_in, mean_out = mean
    effect = np.divide(mean_in - mean_out, spread, out=np.zeros_like(spread), where=comparable)
    return effect, mean_in + origin, mean_out + origin, count[0]
