"""Cell Ranger's feature-barcode matrix, as a folder or in HDF5: a view for each type of feature.

A run's folder stands for its filtered matrix. Version 2 knows no types, and has a matrix for each
genome.
"""

import io
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.join import refuse_repeats, spread
from manyview.data.validate import make_view
from manyview.data.views import View
from manyview.io.contents import Contents
from manyview.io.decoding import read_text
from manyview.io.limits import check_cells, check_hdf5, read_bytes
from manyview.io.source import PARQUET, Source
from manyview.messages import InputError, counted, listing, notify

SIGN = "it is a folder, or its name ends in .mtx or .h5"
RNA = "Gene Expression"
PEAKS = "Peaks"
VIEWS = {RNA: "rna", "Antibody Capture": "protein", PEAKS: "atac"}
FEATURE_FILES = ("features.tsv", "genes.tsv", "peaks.bed", "motifs.tsv")
# Where a run's `outs` has the matrix of its cells. Each is a folder, or else a file with `.h5`.
FILTERED = (
    "filtered_feature_bc_matrix",
    "filtered_peak_bc_matrix",  # ATAC
    "filtered_gene_bc_matrices_h5",  # version 2, with all its genomes
    "filtered_gene_bc_matrices/*",
    "per_sample_outs/*/count/sample_filtered_feature_bc_matrix",  # multi
    "count/sample_filtered_feature_bc_matrix",  # one sample of multi
    "sample_filtered_feature_bc_matrix",
)


@dataclass(frozen=True)
class Counts:
    """A matrix of features by barcodes. `features` has the columns `id`, `name` and `type`."""

    matrix: Any
    barcodes: list[str]
    features: pd.DataFrame


def recognise(source: Source) -> bool:
    if source.path.is_dir():
        return source.ending not in PARQUET or bool(_filtered_matrices(source.path))
    return source.ending in (".mtx", ".h5")


def read(source: Source) -> Contents:
    path = _matrix_path(source.path)
    parts = _hdf5(path) if path.suffix.lower() == ".h5" else [_folder(path)]
    barcodes = pd.Index([name for part in parts for name in part.barcodes], object).unique()
    views = []
    for part in parts:  # a cell may be listed for just one of the genomes
        listed = pd.Index(part.barcodes, object)
        refuse_repeats(listed, str(path))
        for view in _views(part, path):
            is_whole = listed.equals(barcodes)
            views.append(view if is_whole else spread(view, listed.get_indexer(barcodes)))
    if len(views) == 1:
        views = [replace(views[0], name=source.name)]
    names = listing(view.name for view in views)
    notify(f"{path}: {counted(len(barcodes), 'sample')}; format 10x; views {names}.")
    return Contents(views=views, samples=barcodes)


def _matrix_path(path: Path) -> Path:
    """Return the filtered matrix of a run's folder or of its `outs`; or else the path itself."""
    matrices = _filtered_matrices(path)
    if not matrices or any(path.glob("*matrix.mtx*")):
        return path
    if len(matrices) > 1:
        raise InputError(
            f"{path} holds several 10x matrices: {listing(map(str, matrices), 2)}. Name one, or "
            "stack them with a pattern."
        )
    return matrices[0]


def _filtered_matrices(run: Path) -> list[Path]:
    for folder, name in product((run, run / "outs"), FILTERED):
        if matrices := [*filter(Path.is_dir, folder.glob(name))] or [*folder.glob(f"{name}.h5")]:
            return sorted(matrices)
    return []


def _views(counts: Counts, path: Path) -> list[View]:
    """Return a view for each type, whose genes go by their symbols, as in Scanpy and Seurat."""
    if counts.matrix.shape != (len(counts.features), len(counts.barcodes)):
        raise InputError(
            f"{path} has a matrix of shape {counts.matrix.shape}, but {len(counts.features):,} "
            f"features and {len(counts.barcodes):,} barcodes. Check that the files belong together."
        )
    by_feature = sparse.csr_array(counts.matrix, dtype=np.float32)
    views = []
    for kind, features in counts.features.groupby("type", sort=False):
        name = VIEWS.get(kind, kind.lower().replace(" ", "_"))
        view = make_view(name, by_feature[features.index.to_numpy()].T, features["name"])
        views.append(replace(view, annotations=features[["id"]].set_axis(view.feature_names)))
    return views


def _folder(path: Path) -> Counts:
    """Read the matrix, the barcodes and the features from their three files.

    On GEO the three files have a prefix, and the matrix may be named in place of the folder.
    """
    from scipy.io import mminfo, mmread

    matrices = (
        [*path.glob("*matrix.mtx.gz"), *path.glob("*matrix.mtx")] if path.is_dir() else [path]
    )
    prefixes = {file.name.removesuffix(".gz").removesuffix("matrix.mtx") for file in matrices}
    if len(prefixes) != 1:
        raise InputError(
            f"{path} is a folder, and not of one 10x matrix, nor a run of Cell Ranger with a "
            "filtered one. Name its files."
        )
    folder = matrices[0].parent
    prefix = prefixes.pop()

    def rows(*names: str) -> list[list[str]]:
        files = [folder / f"{prefix}{name}{end}" for name in names for end in (".gz", "")]
        file = next(filter(Path.is_file, files), None)
        if file is None:
            raise InputError(f"{matrices[0]} needs {files[0].name} beside it, to name its counts.")
        lines = read_text(file).splitlines()
        return [line.split("\t") for line in lines if line and not line.startswith("#")]

    barcodes = [row[0] for row in rows("barcodes.tsv")]
    features = pd.DataFrame(map(_feature, rows(*FEATURE_FILES)), columns=["id", "name", "type"])
    matrix = read_bytes(matrices[0])
    check_cells(path, [mminfo(io.BytesIO(matrix))[2:3]])
    return Counts(mmread(io.BytesIO(matrix)), barcodes, features)


def _feature(row: list[str]) -> tuple[str, str, str]:
    """Return the id, name and type in a row of features. A peak is named as it is in HDF5."""
    if len(row) > 2 and row[1].isdigit() and row[2].isdigit():
        peak = f"{row[0]}:{row[1]}-{row[2]}"
        return peak, peak, PEAKS
    name = row[1] if len(row) > 1 else row[0]
    kind = row[2] if len(row) > 2 else RNA
    return row[0], name, kind


def _hdf5(path: Path) -> list[Counts]:
    import h5py

    check_hdf5(path)
    with h5py.File(path) as file:
        if "matrix/features" in file:
            features = file["matrix/features"]
            names = _words(features["name"])
            ids = _words(features["id"]) if "id" in features else names
            return [_counts(file["matrix"], ids, names, _words(features["feature_type"]))]
        genomes = [name for name in file if f"{name}/gene_names" in file]
        if not genomes:
            raise InputError(
                f"{path} is no matrix from Cell Ranger. If it is an AnnData, end its name in .h5ad."
            )
        return [
            _counts(file[x], _words(file[x]["genes"]), _words(file[x]["gene_names"]), x)
            for x in genomes
        ]


def _counts(group: Any, ids: list[str], names: list[str], types: list[str] | str) -> Counts:
    arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
    matrix = sparse.csc_array(arrays, tuple(group["shape"]))
    matrix.check_format(full_check=True)
    features = pd.DataFrame({"id": ids, "name": names, "type": types})
    return Counts(matrix, _words(group["barcodes"]), features)


def _words(dataset: Any) -> list[str]:
    return dataset.asstr("utf-8")[:].tolist()
