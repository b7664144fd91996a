"""What one file holds, by its format."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.convert import from_blocks
from manyview.data.views import View
from manyview.io import variables
from manyview.io.limits import check_archive, check_cells, parsing
from manyview.io.settings import Settings
from manyview.io.text import Table, read_text
from manyview.messages import InputError

UNSUPPORTED = {".xls", ".ods", ".rds", ".rdata", ".pkl", ".pickle", ".h5ad", ".h5", ".json", ".zip"}


@dataclass
class Contents:
    """Attributes:
    tables: tables whose names and orientation are still to be found.
    views: views that are ready, with their `samples` if they have names.
    labels: the labels that the file carries, by position.
    annotations: other columns about the samples.
    """

    tables: list[Table] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    samples: pd.Index | None = None
    labels: pd.Series | None = None
    annotations: pd.DataFrame | None = None

    @property
    def names(self) -> list[str]:
        return [table.name for table in self.tables] + [view.name for view in self.views]


def view_name(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem.replace(":", "_")


def read_contents(path: Path, name: str, settings: Settings) -> Contents:
    if not path.is_file():
        cause = (
            f"{path} is a folder. Name its files"
            if path.is_dir()
            else f"There is no file {path}. Check the path"
        )
        raise InputError(f"{cause}.")
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise InputError(
            f"Cannot read {path}: save it as CSV, TSV, .xlsx, Parquet, .npy, .npz, .mat or .h5mu."
        )
    if suffix in (".xlsx", ".xlsm"):
        from manyview.io.workbook import read_workbook  # each format's library loads on demand

        return Contents(read_workbook(path, name, settings))
    if suffix in (".parquet", ".pq"):
        return Contents([_read_parquet(path, name)])
    if suffix == ".npy":
        return Contents([_read_npy(path, name)])
    if suffix == ".h5mu":
        return _read_h5mu(path)
    if suffix in (".mat", ".npz"):
        found = _read_mat(path) if suffix == ".mat" else _read_npz(path, name)
        views, labels = variables.interpret(found, path, name, settings)
        return Contents(views=views, labels=labels)
    return Contents([read_text(path, name, settings)])


def _read_parquet(path: Path, name: str) -> Table:
    from pyarrow import parquet

    with (
        parsing(path, "Parquet"),
        parquet.ParquetFile(path, page_checksum_verification=True) as file,
    ):
        groups = [file.metadata.row_group(g) for g in range(file.metadata.num_row_groups)]
        check_cells(path, [(group.num_rows, group.num_columns) for group in groups])
        frame = file.read().to_pandas()
        if not frame.index.equals(pd.RangeIndex(len(frame))):
            frame = frame.reset_index(
                names=[""] * frame.index.nlevels if frame.index.nlevels == 1 else None
            )
        return Table(name, str(path), frame.reset_index(drop=True))


def _read_npy(path: Path, name: str) -> Table:
    with parsing(path, "a NumPy array"):
        array = np.load(path, mmap_mode="r")  # reads nothing yet, and never unpickles
        check_cells(path, [array.shape])
        if array.ndim not in (1, 2):
            raise InputError(f"{path} has shape {array.shape}. Save one row for each sample.")
        return Table(name, str(path), pd.DataFrame(np.array(array)))


def _read_npz(path: Path, name: str) -> dict[str, Any]:
    with parsing(path, "a NumPy archive"), path.open("rb") as file:
        check_archive(path)
        archive = np.load(file)
        if {"format", "shape", "data"} <= set(archive.files):
            check_cells(path, [(10, size) for size in archive["shape"]])
            return {name: sparse.load_npz(path)}
        return dict(archive)


def _read_mat(path: Path) -> dict[str, Any]:
    import h5py
    import pymatreader
    from scipy.io import whosmat

    with parsing(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        if h5py.is_hdf5(path):
            _check_hdf5(path)
        else:
            check_cells(
                path, [s if kind != "sparse" else (10, max(s)) for _, s, kind in whosmat(path)]
            )
        return pymatreader.read_mat(path)


def _read_h5mu(path: Path) -> Contents:
    try:
        import mudata
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs the package mudata. Install it, or manyview's extra `h5mu`."
        ) from error
    with parsing(path, "MuData"), warnings.catch_warnings(action="ignore"):
        _check_hdf5(path)
        mdata = mudata.read_h5mu(path)
        if mdata.axis == 1:
            raise InputError(
                f"The parts of {path} share their features, and have no samples in common. Views "
                "must describe the same samples: save it with axis=0."
            )
        data = from_blocks(mdata)
        own = [modality.obs.reindex(data.samples) for modality in mdata.mod.values()]
        prefixed = [obs.add_prefix(f"{name}:") for name, obs in zip(mdata.mod, own, strict=True)]
        obs = pd.concat([mdata.obs, *prefixed, *own], axis=1)
    return Contents(
        views=list(data.views),
        samples=data.samples,
        annotations=obs.loc[:, ~obs.columns.duplicated()],
    )


def _check_hdf5(path: Path) -> None:
    import h5py

    shapes: list[tuple[int, ...]] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: shapes.append(getattr(item, "shape", None) or ()))
    check_cells(path, shapes)
