"""A clusterer's results in the forms that Scanpy's plots read."""

from typing import Any

import numpy as np
import pandas as pd

from manyview.data import scverse
from manyview.engine.clusters.placed import Placed

TOP = 50  # markers of each cluster


def add_to_modalities(container: Any, placed: Placed, key: str) -> None:
    """Give each AnnData its markers; and those of a MuData the clusters and the maps too."""
    markers = placed.markers(TOP)
    counted = {view.name for view in placed.prepared.data.views if view.assay}
    if isinstance(container, scverse.MuData):
        for name, adata in container.mod.items():
            _copy_results(container, adata, key)
            _add_markers(adata, markers[markers["view"].isin(counted & {name})], key)
    else:
        _add_markers(container, markers[markers["view"].isin(counted)], key)


def _copy_results(mdata: Any, adata: Any, key: str) -> None:
    rows = mdata.obs_names.get_indexer(adata.obs_names)
    adata.obs[f"{key}_cluster"] = mdata.obs[f"{key}_cluster"].array[rows]
    for name in (f"X_{key}", f"X_{key}_map"):
        adata.obsm[name] = mdata.obsm[name][rows]


def _add_markers(adata: Any, markers: pd.DataFrame, key: str) -> None:
    adata.uns.pop(f"{key}_markers", None)
    if len(markers):
        adata.uns[f"{key}_markers"] = _as_ranked_genes(markers, f"{key}_cluster")


def _as_ranked_genes(markers: pd.DataFrame, groupby: str) -> dict[str, Any]:
    """Return what `scanpy.tl.rank_genes_groups` would. There are no p-values, so they are NaN."""
    fold_change = np.log2(np.expm1(markers[["mean_in", "mean_out"]]).clip(lower=0) + 1e-9)
    table = pd.DataFrame(
        {
            "cluster": markers["cluster"].astype(str),
            "rank": markers.groupby("cluster").cumcount(),
            "names": markers["feature"],
            "scores": markers["effect"],
            "logfoldchanges": fold_change["mean_in"] - fold_change["mean_out"],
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


def _records(table: pd.DataFrame, field: str) -> Any:
    return table.astype(object if field == "names" else np.float32).to_records(index=False)
