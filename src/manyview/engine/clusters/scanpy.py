"""A clusterer's results in the forms that Scanpy's plots read."""

from typing import Any

import numpy as np
import pandas as pd

from manyview.data import scverse
from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.engine.clusters.placed import Placed

TOP = 50  # markers of each cluster
PSEUDO_COUNT = 1e-9  # Scanpy's, in a fold change


def add_to_modalities(container: Any, placed: Placed, key: str) -> None:
    """Give each AnnData its markers; and those of a MuData the clusters and the maps too.

    Scanpy looks markers up in `var_names`, so they are those of one view of counts, and never of a
    matrix in `obsm`.
    """
    markers = placed.markers(TOP)
    counts = _views_of_counts(placed)
    if isinstance(container, scverse.MuData):
        by_name = {view.name: view for view in counts}
        for name, adata in container.mod.items():
            _copy_results(container, adata, key)
            _add_markers(adata, markers, by_name.get(name), key)
    else:
        _add_markers(container, markers, counts[0] if counts else None, key)


def _views_of_counts(placed: Placed) -> list[View]:
    """Return the views of counts in the given order, but for those that lie in `obsm`."""
    schema = placed.prepared.schema
    views = [placed.prepared.data.views[v] for v in schema.given_order]
    return [
        view
        for view, encoding in zip(views, schema.encodings, strict=True)
        if view.assay and not (encoding.slot or "").startswith("obsm/")
    ]


def _copy_results(mdata: Any, adata: Any, key: str) -> None:
    if mdata.obs_names.equals(adata.obs_names):  # only then may names repeat
        rows = np.arange(len(adata.obs_names))
    else:
        rows = mdata.obs_names.get_indexer(adata.obs_names)
    adata.obs[f"{key}_cluster"] = mdata.obs[f"{key}_cluster"].array[rows]
    for name in (f"X_{key}", f"X_{key}_map"):
        adata.obsm[name] = mdata.obsm[name][rows]


def _add_markers(adata: Any, markers: pd.DataFrame, view: View | None, key: str) -> None:
    """Replace any earlier markers under the key by those of the view."""
    adata.uns.pop(f"{key}_markers", None)
    if view is None:
        return
    markers = markers[markers["view"] == view.name]
    if len(markers):
        adata.uns[f"{key}_markers"] = _as_ranked_genes(markers, view, f"{key}_cluster")


def _as_ranked_genes(markers: pd.DataFrame, view: View, groupby: str) -> dict[str, Any]:
    """Return what `scanpy.tl.rank_genes_groups` would. There are no p-values, so they are NaN."""
    table = pd.DataFrame(
        {
            "cluster": markers["cluster"].astype(str),
            "rank": markers.groupby("cluster").cumcount(),
            "names": markers["feature"],
            "scores": markers["effect"],
            "logfoldchanges": _log2(markers["mean_in"], view) - _log2(markers["mean_out"], view),
            "pvals": np.nan,
            "pvals_adj": np.nan,
        }
    )
    table = table[table["rank"] < table.groupby("cluster").size().min()]  # as many for each
    clusters = table["cluster"].unique()
    wide = table.pivot(index="rank", columns="cluster")
    ranked = {field: _records(wide[field][clusters], field) for field in table.columns[2:]}
    parameters = {"groupby": groupby, "reference": "rest", "method": "cohens_d", "use_raw": False}
    return {"params": parameters, **ranked}


def _log2(means: pd.Series, view: View) -> pd.Series:
    """Return log2 of the abundance for which each mean of `on_log_scale` values stands."""
    if view.assay == "proteins":  # centred log ratios, of either sign
        return means / np.log(2)
    abundance = means if view.assay == "peaks" else np.expm1(means)
    return np.log2(abundance.clip(lower=0) + PSEUDO_COUNT)


def _records(table: pd.DataFrame, field: str) -> Array:
    return table.astype(object if field == "names" else np.float32).to_records(index=False)
