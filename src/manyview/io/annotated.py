"""Writing results as an .h5ad or .h5mu file: into a copy of the input, where that is one."""

import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.scverse import add_results
from manyview.data.views import MultiViewData, View, as_word
from manyview.io.backed import backed
from manyview.io.formats.scverse import ENDINGS, has_separate_parts, library, load
from manyview.io.names import shorten
from manyview.io.output import whole_file
from manyview.messages import counted, notify, warn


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
    samples = data.samples.astype(str)
    original = _original(inputs, path, samples, id_pattern)

    def add_to(container: Any) -> None:
        names = shorten(container.obs_names, id_pattern if original else None)
        n_lacking = int((~samples.isin(names)).sum())
        if n_lacking:
            warn(f"{path} leaves out {counted(n_lacking, 'sample')} that {original} does not have.")
        rows = None if names.equals(samples) else samples.get_indexer(names)
        add_results(container, table, embeddings, rows, key)

    with whole_file(path) as draft:
        if original and has_separate_parts(original):
            _edit_in_place(shutil.copyfile(original, draft), add_to)
            return
        with warnings.catch_warnings(action="ignore"):
            container = load(original) if original else _container(data, path)
        add_to(container)
        with warnings.catch_warnings(action="ignore"):
            container.write(draft)


def _original(
    inputs: Sequence[Path], path: Path, samples: pd.Index, id_pattern: str | None
) -> Path | None:
    """Return the input of which `path` is to be a copy: the first that has its ending.

    There is none if the samples were renamed, as those of stacked runs that share barcodes are.
    """
    containers = [file for file in inputs if file.suffix.lower() in ENDINGS]
    alike = [file for file in containers if file.suffix.lower() == path.suffix.lower()]
    if containers and not alike:
        warn(
            f"{path} is a new file with the results, and no copy of {containers[0]}. To keep all "
            f"that is in that, end the output's name in {containers[0].suffix}."
        )
    if len(alike) > 1 and not samples.isin(shorten(_sample_names(alike[0]), id_pattern)).any():
        notify(f"{path} is a new file, with the samples and results of all the stacked ones.")
        return None
    return alike[0] if alike else None


def _sample_names(path: Path) -> pd.Index:
    if not has_separate_parts(path):
        return load(path).obs_names
    with library("h5py").File(path) as file:
        return backed(file).obs_names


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
    obs = _observations(data)

    def modality(view: View, obs: pd.DataFrame) -> Any:
        var = pd.DataFrame(index=list(view.feature_names))
        adata = anndata.AnnData(view.values, obs, var)
        adata.uns["categories"] = {str(j): list(words) for j, words in view.categories.items()}
        return adata

    if path.suffix.lower() != ".h5mu":
        return modality(data.views[0], obs) if len(data.views) == 1 else anndata.AnnData(obs=obs)
    modalities = {view.name: modality(view, obs[[]])[view.present].copy() for view in data.views}
    mdata = library("mudata").MuData(modalities)
    mdata.obs = obs.loc[mdata.obs_names]
    return mdata


def _observations(data: MultiViewData) -> pd.DataFrame:
    """Return the metadata as HDF5 can hold it: NumPy's numbers, and categories of text."""
    obs = pd.DataFrame(index=data.samples.astype(str))
    if data.metadata is None:
        return obs
    for name, column in data.metadata.items():
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        if is_plain:
            values = column.to_numpy()
        elif pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float, na_value=np.nan)
        else:
            values = pd.Categorical(column.astype(object).map(as_word, na_action="ignore"))
        obs[str(name).replace("/", "_")] = values
    return obs
