"""Cell Ranger's feature-barcode matrix, as a folder or in HDF5: a view for each type of feature."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.validate import make_view
from manyview.io.contents import Contents
from manyview.io.limits import check_cells, check_hdf5, read_bytes
from manyview.io.source import PARQUET, Source
from manyview.messages import InputError, counted, listing, notify

RNA = "Gene Expression"
VIEWS = {RNA: "rna", "Antibody Capture": "protein", "Peaks": "atac"}
Parts = tuple[Any, list[str], list[str], list[str]]  # counts, barcodes, features and their types


def recognise(source: Source) -> bool:
    return source.ending in (".mtx", ".h5") or (
        source.path.is_dir() and source.ending not in PARQUET
    )


def read(source: Source) -> Contents:
    path = source.path
    counts, barcodes, features, types = _hdf5(path) if source.ending == ".h5" else _folder(path)
    if counts.shape != (len(features), len(barcodes)):
        raise InputError(
            f"{path} has a matrix of shape {counts.shape}, but {len(features):,} features and "
            f"{len(barcodes):,} barcodes. Check that the files belong together."
        )
    by_feature = sparse.csr_array(counts, dtype=np.float32)
    kinds = list(dict.fromkeys(types))
    views = []
    for kind in kinds:
        rows = np.flatnonzero(np.array(types) == kind)
        name = VIEWS.get(kind, kind.lower().replace(" ", "_")) if len(kinds) > 1 else source.name
        views.append(make_view(name, by_feature[rows].T, (features[j] for j in rows)))
    names = listing(view.name for view in views)
    notify(f"{path}: {counted(len(barcodes), 'sample')}; format 10x; views {names}.")
    return Contents(views=views, samples=pd.Index(barcodes, dtype=object))


def _folder(path: Path) -> Parts:
    """Read the matrix, the barcodes and the features from their three files.

    On GEO the three files have a prefix, and the matrix may be named in place of the folder.
    """
    from scipy.io import mminfo, mmread

    matrices = (
        [*path.glob("*matrix.mtx.gz"), *path.glob("*matrix.mtx")] if path.is_dir() else [path]
    )
    prefixes = {file.name.removesuffix(".gz").removesuffix("matrix.mtx") for file in matrices}
    if len(prefixes) != 1:
        raise InputError(f"{path} is a folder, and not of one 10x matrix. Name its files.")
    folder = matrices[0].parent
    prefix = prefixes.pop()

    def rows(*names: str) -> list[list[str]]:
        files = [folder / f"{prefix}{name}.tsv{end}" for name in names for end in (".gz", "")]
        file = next(filter(Path.is_file, files), None)
        if file is None:
            raise InputError(f"{matrices[0]} needs {files[0].name} beside it, to name its counts.")
        return [line.split("\t") for line in read_bytes(file).decode().splitlines() if line]

    barcodes = rows("barcodes")
    features = rows("features", "genes")
    matrix = read_bytes(matrices[0])
    check_cells(path, [mminfo(io.BytesIO(matrix))[2:3]])
    return (
        mmread(io.BytesIO(matrix)),
        [row[0] for row in barcodes],
        [row[:2][-1] for row in features],  # the symbol, as Scanpy and Seurat take
        [row[2] if len(row) > 2 else RNA for row in features],
    )


def _hdf5(path: Path) -> Parts:
    import h5py

    check_hdf5(path)
    with h5py.File(path) as file:
        if "matrix/features" not in file:
            raise InputError(f"{path} is not from Cell Ranger 3 or later. Save it as .h5ad.")
        stored = file["matrix"]
        arrays = tuple(stored[name][:] for name in ("data", "indices", "indptr"))
        counts = sparse.csc_array(arrays, tuple(stored["shape"]))
        counts.check_format(full_check=True)
        names = ("barcodes", "features/name", "features/feature_type")
        barcodes, features, types = (stored[name].asstr("utf-8")[:].tolist() for name in names)
    return counts, barcodes, features, types
