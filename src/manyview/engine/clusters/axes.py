"""What drives each axis of an embedding."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import View
from manyview.encoding.counts import on_log_scale
from manyview.encoding.recipes import normalised

MAX_ROWS = 5000
MAX_CELLS = 2**25  # of one view, which is made dense
EXTRA_ROWS = 100  # beyond those cells, so that even the widest view has more rows than axes
COLUMNS = ["axis", "view", "variance_explained", "feature", "correlation"]


def describe_axes(
    views: Sequence[View], named: Sequence[int], embedding: Array, top: int
) -> pd.DataFrame:
    """Tabulate the share of each view's variance that each axis explains, as in MOFA.

    The features are on the scale on which they are clustered. Each axis counts for what the earlier
    ones leave, so the shares add up. Only the first `named` features of each view are listed.
    """
    records = []
    for view, n_named in zip(views, named, strict=True):
        most_rows = min(MAX_ROWS, MAX_CELLS // view.width + EXTRA_ROWS)
        rows = subsample(np.flatnonzero(view.present), most_rows)
        if len(rows) <= embedding.shape[1] + 1:
            continue
        shares, correlations = _explained(view.take(rows), embedding[rows])
        for k, share in enumerate(shares):
            correlation = correlations[k, :n_named]
            strongest = np.argsort(-np.abs(correlation), kind="stable")[:top]
            features = [(view.feature_names[j], correlation[j]) for j in strongest]
            for feature, value in features or [("", np.nan)]:
                records.append((k + 1, view.name, share, feature, value))
    records.sort(key=lambda record: record[0])
    return pd.DataFrame([(f"dim{k}", *rest) for k, *rest in records], columns=COLUMNS)


def _explained(view: View, embedding: Array) -> tuple[Array, Array]:
    """Return (axes,) shares of the view's variance, and (axes, d) correlations with features."""
    if view.assay:
        values = np.nan_to_num(on_log_scale(view, np.arange(view.width)).dense())
        values -= values.mean(axis=0)
    else:
        values = normalised(view)(view)
    axes = embedding - embedding.mean(0)
    orthonormal = np.linalg.qr(axes)[0]
    shares = np.square(orthonormal.T @ values).sum(1) / max(np.square(values).sum(), 1e-24)
    lengths = np.outer(np.linalg.norm(axes, axis=0), np.linalg.norm(values, axis=0))
    return shares, axes.T @ values / lengths.clip(1e-12)
