"""What drives each axis of an embedding."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import View
from manyview.encoding.recipes import normalised

MAX_ROWS, MAX_CELLS = 5000, 2**25
COLUMNS = ["axis", "view", "variance_explained", "feature", "correlation"]


def describe_axes(
    views: Sequence[View], named: Sequence[int], embedding: Array, top: int
) -> pd.DataFrame:
    """For each axis and view, the share of the view's variance that it explains, as in MOFA.

    The features are on the scale on which they are clustered. Each axis counts for what the earlier
    ones leave, so the shares add up. Only the first `named` features of each view are listed.
    """
    found = []
    for view, n_named in zip(views, named, strict=True):
        rows = subsample(np.flatnonzero(view.present), min(MAX_ROWS, MAX_CELLS // view.width + 100))
        if len(rows) <= embedding.shape[1] + 1:
            continue
        values, axes = (
            normalised(some := view.take(rows))(some),
            embedding[rows] - embedding[rows].mean(0),
        )
        shares = np.square(np.linalg.qr(axes)[0].T @ values).sum(1) / max(
            np.square(values).sum(), 1e-24
        )
        lengths = np.outer(np.linalg.norm(axes, axis=0), np.linalg.norm(values, axis=0))
        correlations = (axes.T @ values / lengths.clip(1e-12))[:, :n_named]
        for k, (share, own) in enumerate(zip(shares, correlations, strict=True)):
            best = np.argsort(-np.abs(own), kind="stable")[:top]
            listed = [(view.feature_names[j], own[j]) for j in best] or [("", np.nan)]
            found += [(f"dim{k + 1}", view.name, share, *each) for each in listed]
    table = pd.DataFrame(found, columns=COLUMNS)
    return table.sort_values(
        "axis", key=lambda x: x.str[3:].astype(int), kind="stable", ignore_index=True
    )
