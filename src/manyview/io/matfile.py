"""The variables of a MATLAB file, read in a process of its own.

The compiled readers of SciPy and HDF5 can crash on a damaged file, and must not take the user's
session with them.
"""

import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from manyview.io.limits import check_cells, check_hdf5, parsing
from manyview.messages import InputError


def read_variables(path: Path) -> dict[str, Any]:
    """Return the matrices in MATLAB's own shape, cell arrays as lists, and text as strings."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, path],
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if child.returncode:
        raise InputError(
            f"Cannot read {path} as a MATLAB file: it is damaged or too large for memory, and its "
            f"reader stopped with status {child.returncode}. Save or copy it again."
        )
    answer = pickle.loads(child.stdout)  # written by the lines at the foot of this file
    if isinstance(answer, InputError):
        raise answer
    return answer


def _load(path: Path) -> dict[str, Any]:
    import h5py
    from scipy.io import loadmat, whosmat

    if not h5py.is_hdf5(path):
        check_cells(path, [s if kind != "sparse" else (10, max(s)) for _, s, kind in whosmat(path)])
        return {name: _with_lists(value) for name, value in loadmat(path).items()}
    import pymatreader

    check_hdf5(path)
    with h5py.File(path) as file:
        return {name: _unsqueezed(v, file[name]) for name, v in pymatreader.read_mat(path).items()}


def _with_lists(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "OU":
        return value
    items = [_with_lists(item) for item in value.ravel().tolist()]
    return items[0] if len(items) == 1 and isinstance(items[0], str | list) else items


def _unsqueezed(value: Any, stored: Any) -> Any:
    """Restore the axes of length one that pymatreader drops.

    They alone tell one sample from one feature.
    """
    kind = stored.attrs.get("MATLAB_class")
    if kind == b"cell" and isinstance(value, list) and len(value) == stored.size:
        parts = zip(value, stored[()].ravel(), strict=True)
        return [_unsqueezed(item, stored.file[reference]) for item, reference in parts]
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf"
    return value.reshape(stored.shape[::-1]) if is_vector and value.size == stored.size else value


if __name__ == "__main__":
    try:
        with parsing(Path(sys.argv[1]), "a MATLAB file"), warnings.catch_warnings(action="ignore"):
            result: Any = _load(Path(sys.argv[1]))
    except InputError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
