"""Writing results as an .h5ad or .h5mu file: into a copy of the input, where that is one."""

import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd

from manyview.data.matrices import Array
from manyview.data.scverse import add_results
from manyview.data.views import MultiViewData, View
from manyview.io.backed import backed
from manyview.io.formats.scverse import ENDINGS, has_separate_parts, library, load
from manyview.io.names import shorten
from manyview.io.output import whole_file
from manyview.messages import counted, warn


def write_annotated(
    table: pd.DataFrame,
    embeddings: Mapping[str, Array],
    data: MultiViewData,
    inputs: Sequence[Path],
    path: Path,
    id_pattern: str | None,
    key: str,
) -> None:
    """Write the results into a copy of an input that has the same ending, or a new file.

    `table` and the `embeddings` have a row for each sample of `data`, as read from `inputs`.
    """
    alike = [file for file in inputs if file.suffix.lower() == path.suffix.lower()]
    others = [file for file in inputs if file.suffix.lower() in ENDINGS]
    if others and not alike:
        warn(
            f"{path} is a new file with the results, and no copy of {others[0]}. To keep all that "
            f"is in that, end the output's name in {others[0].suffix}."
        )

    def add_to(container: Any) -> None:
        names = shorten(container.obs_names, id_pattern if alike else None)
        samples = data.samples.astype(str)
        n_lacking = int((~samples.isin(names)).sum())
        if n_lacking:
            warn(f"{path} leaves out {counted(n_lacking, 'sample')} that {alike[0]} does not have.")
        rows = None if names.equals(samples) else samples.get_indexer(names)
        add_results(container, table, embeddings, rows, key)

    with whole_file(path) as draft:
        if alike and has_separate_parts(alike[0]):
            return _edit_in_place(shutil.copyfile(alike[0], draft), add_to)
        with warnings.catch_warnings(action="ignore"):
            container = load(alike[0]) if alike else _container(data, path)
        add_to(container)
        with warnings.catch_warnings(action="ignore"):
            return container.write(draft)


def _edit_in_place(path: Path, edit: Callable[[Any], None]) -> None:
    """Change `obs` and `obsm` without reading the file's matrices."""
    write = library("anndata.io").write_elem
    with library("h5py").File(path, "r+") as file:
        container = backed(file)
        stored = dict.fromkeys(container.obsm)  # None stands for an entry that stays as it is
        changed = SimpleNamespace(
            obs=container.obs, obs_names=container.obs_names, obsm=dict(stored)
        )
        edit(changed)
        write(file, "obs", changed.obs)
        if "obsm" not in file:
            write(file, "obsm", {})
        for key in stored.keys() - changed.obsm.keys():
            del file[f"obsm/{key}"]
        for key, value in changed.obsm.items():
            if value is not None:
                write(file["obsm"], key, value)


def _container(data: MultiViewData, path: Path) -> Any:
    """Return the data as a new MuData or AnnData, as the path's ending says.

    An AnnData has room for one view. With several, it holds the results alone.
    """
    anndata = library("anndata")
    obs = pd.DataFrame(index=data.samples.astype(str))

    def modality(view: View) -> Any:
        var = pd.DataFrame(index=list(view.feature_names))
        adata = anndata.AnnData(view.values, obs.copy(), var)
        adata.uns["categories"] = {str(j): list(words) for j, words in view.categories.items()}
        return adata

    if path.suffix.lower() == ".h5mu":
        return library("mudata").MuData({v.name: modality(v)[v.present].copy() for v in data.views})
    return modality(data.views[0]) if len(data.views) == 1 else anndata.AnnData(obs=obs)
