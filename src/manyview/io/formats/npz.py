"""An archive of NumPy arrays, or one sparse matrix as SciPy saves it."""

import numpy as np
from scipy import sparse

from manyview.io.contents import Contents
from manyview.io.formats.variables import interpret
from manyview.io.limits import SPARSE_COST, check_archive, check_cells
from manyview.io.source import Source

SIGN = "its name ends in .npz"


def recognise(source: Source) -> bool:
    return source.ending == ".npz"


def read(source: Source) -> Contents:
    check_archive(source.path)
    with source.path.open("rb") as file:
        archive = np.load(file)
        if not {"format", "shape", "data"} <= set(archive.files):
            return interpret(dict(archive), source)
        check_cells(source.path, [(SPARSE_COST, size) for size in archive["shape"]])
    return interpret({source.name: sparse.load_npz(source.path)}, source)
