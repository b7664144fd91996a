"""AnnData and MuData, in .h5ad, .h5mu, zarr or memory: a view for each modality."""

import importlib
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from manyview.data import scverse
from manyview.data.matrices import is_large
from manyview.data.raw import distinct
from manyview.data.views import View
from manyview.io.backed import backed
from manyview.io.contents import Contents
from manyview.io.limits import check_hdf5, check_room, hdf5_cells
from manyview.io.settings import Settings
from manyview.io.source import Source
from manyview.messages import InputError, counted, listing, notify

SIGN = "its name ends in .h5ad or .h5mu, or it is a zarr store"
ENDINGS = (".h5ad", ".h5mu")
ZARR_MARKS = ("zarr.json", ".zgroup")  # of versions 3 and 2


def recognise(source: Source) -> bool:
    return source.ending in ENDINGS or _is_zarr(source.path)


def read(source: Source) -> Contents:
    """Read an .h5ad or .h5mu file, or a zarr store.

    A large file stays on disk. So does an early .h5mu file, which mudata 0.4 cannot open.
    """
    path = source.path
    about = (source.name, source.where, source.settings)
    if _is_zarr(path):
        return contents(backed(_open_zarr(path)), *about)
    is_current = _is_current(path)
    n_cells = hdf5_cells(path)
    check_room(path, n_cells)
    if not (is_large(n_cells) if is_current else has_separate_parts(path)):
        return contents(load(path), *about)
    with library("h5py").File(path) as file:
        return contents(backed(file), *about)


def _is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / mark).is_file() for mark in ZARR_MARKS)


def _open_zarr(path: Path) -> Any:
    """Open a store, after checking its size, and that reading it would run no code of its own."""
    library("anndata")
    zarr = library("zarr")
    store = zarr.open_group(path, mode="r")
    if "obs" not in store:
        raise InputError(
            f"{path} is a zarr store, but no AnnData or MuData. If it holds one, name that folder."
        )
    arrays = [item for _, item in store.members(max_depth=None) if isinstance(item, zarr.Array)]
    codecs = [(array.filters, array.serializer, array.compressors) for array in arrays]
    if "pickle" in str(codecs).lower():
        raise InputError(f"{path} holds pickled objects, which are never read. Save it as .h5ad.")
    check_room(path, sum(array.size for array in arrays))
    return store


def has_separate_parts(path: Path) -> bool:
    """Return whether a file's matrices and tables can be read, and written, one by one."""
    return path.suffix.lower() == ".h5mu" or _is_current(path)


def _is_current(path: Path) -> bool:
    """Return whether anndata 0.8 or later wrote a file."""
    library("anndata")
    with library("h5py").File(path) as file:
        return "encoding-type" in file.attrs


def library(name: str) -> ModuleType:
    """Import a module of the extra for these files, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            f"{', '.join(ENDINGS)} and zarr need manyview's extra `h5mu`: "
            'pip install mudata "anndata>=0.12,<0.14" "zarr>=3.1"'
        ) from error


def load(path: Path) -> Any:
    """Read the whole of an .h5ad or .h5mu file into memory."""
    check_hdf5(path)
    with warnings.catch_warnings(action="ignore"):
        if path.suffix.lower() == ".h5ad":
            return library("anndata").read_h5ad(path)
        return library("mudata").read_h5mu(path)


def contents(container: Any, name: str, where: str, settings: Settings) -> Contents:
    """Return the views and the metadata of an AnnData, a MuData or a dict of AnnData.

    An AnnData takes `name`; a MuData or a dict names its own views.
    """
    modalities = scverse.modalities(container, name)
    adata_by_view: dict[str, Any] = {}
    views = []
    for given, adata in modalities.items():
        slots = {} if given in settings.drop else _slots(given, adata, settings)
        adata_by_view |= dict.fromkeys(slots, adata)
        views += [scverse.view_of(view, adata, slot) for view, slot in slots.items()]
    if settings.highly_variable:
        views = _highly_variable(views, adata_by_view, where)
    data = scverse.join(container, views, [adata.obs_names for adata in adata_by_view.values()])
    read = listing(f"{view.name} ({view.slot})" for view in views).replace("'", "")
    notify(f"{where}: {counted(len(data), 'sample')}; format scverse; views {read}.")
    return Contents(
        views=list(data.views),
        samples=data.samples,
        annotations=data.metadata,
        unread=[view for view in modalities if view in settings.drop],
    )


def _slots(view: str, adata: Any, settings: Settings) -> dict[str, str | None]:
    layer = settings.of("layer", view)
    obsm = settings.of("obsm", view)
    if obsm:
        return {view: f"obsm/{obsm}"}
    if layer:
        return {view: layer if layer in ("X", "raw") else f"layers/{layer}"}
    return scverse.slots_for(view, adata, settings.slots)


def _highly_variable(views: list[View], modalities: Mapping[str, Any], where: str) -> list[View]:
    """Return the views with just the features that their `var` marks as highly variable.

    A modality that marks none, as is usual for proteins, keeps all its features.
    """
    marks = {name: adata.var.get("highly_variable") for name, adata in modalities.items()}
    if all(marked is None for marked in marks.values()):
        raise InputError(
            f"{where} has no column `highly_variable` in `var`. Scanpy's "
            "pp.highly_variable_genes makes it."
        )
    narrowed = []
    for view in views:
        marked = marks[view.name]
        if marked is not None and not str(view.slot).startswith("obsm/"):
            names = pd.Index(distinct(map(str, marked.index)))  # as the view has repeated ones
            variable = names[marked.isin([True]).to_numpy(bool)]
            view = view.select(np.flatnonzero(pd.Index(view.features).isin(variable)))
        narrowed.append(view)
    return narrowed
