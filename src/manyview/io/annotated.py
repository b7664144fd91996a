"""Writing results as an .h5ad or .h5mu file: into a copy of the input, where that is one."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from manyview.data.scverse import add_results
from manyview.data.views import Array, MultiViewData, View
from manyview.io.formats.scverse import library, load
from manyview.io.names import shorten
from manyview.io.output import whole_file
from manyview.messages import counted, warn


def write_annotated(
    table: pd.DataFrame,
    embedding: Array | None,
    data: MultiViewData,
    inputs: Sequence[Path],
    path: Path,
    id_pattern: str | None,
) -> None:
    """`table` and `embedding` have a row for each sample of `data`, as read from `inputs`."""
    alike = [each for each in inputs if each.suffix.lower() == path.suffix.lower()]
    with warnings.catch_warnings(action="ignore"):
        container = load(alike[0]) if alike else _container(data, path)
    names = shorten(container.obs_names, id_pattern if alike else None)
    samples = data.samples.astype(str)
    if lacking := int((~samples.isin(names)).sum()):
        warn(f"{path} leaves out {counted(lacking, 'sample')} that {alike[0]} does not have.")
    add_results(
        container, table, embedding, None if names.equals(samples) else samples.get_indexer(names)
    )
    with whole_file(path) as draft, warnings.catch_warnings(action="ignore"):
        container.write(draft)


def _container(data: MultiViewData, path: Path) -> Any:
    """An AnnData has room for one view. With several, it holds the results alone."""
    anndata, obs = library("anndata"), pd.DataFrame(index=data.samples.astype(str))

    def modality(view: View) -> Any:
        var = pd.DataFrame(index=list(view.feature_names))
        adata = anndata.AnnData(view.values, obs.copy(), var)
        adata.uns["categories"] = {str(j): list(words) for j, words in view.categories.items()}
        return adata

    if path.suffix.lower() == ".h5mu":
        return library("mudata").MuData({v.name: modality(v)[v.present].copy() for v in data.views})
    return modality(data.views[0]) if len(data.views) == 1 else anndata.AnnData(obs=obs)
