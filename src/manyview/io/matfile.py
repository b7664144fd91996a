"""The variables of a MATLAB file of any version."""

from pathlib import Path
from typing import Any

import numpy as np

from manyview.io.limits import SPARSE_COST, check_cells, check_hdf5


def read_variables(path: Path) -> dict[str, Any]:
    """Return the matrices in MATLAB's own shape, cell arrays as lists, and text as strings.

    A struct is a dict. So is an array of structs, with a list for each field.
    """
    import h5py
    from scipy.io import loadmat, whosmat

    if not h5py.is_hdf5(path):
        shapes = [
            (SPARSE_COST, max(shape)) if kind == "sparse" else shape
            for _, shape, kind in whosmat(path)
        ]
        check_cells(path, shapes)
        return {name: _with_lists(value) for name, value in loadmat(path).items()}
    import pymatreader

    check_hdf5(path)
    with h5py.File(path) as file:
        return _unsqueezed(pymatreader.read_mat(path, ignore_fields=["#subsystem#"]), file)


def _with_lists(value: Any) -> Any:
    if type(value) is np.ndarray and value.dtype.names:  # a subclass is an object, and no struct
        fields = {name: [_with_lists(x) for x in value[name].ravel()] for name in value.dtype.names}
        return {name: items[0] if len(items) == 1 else items for name, items in fields.items()}
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "OU":
        return value
    items = [_with_lists(item) for item in value.ravel().tolist()]
    return items[0] if len(items) == 1 and isinstance(items[0], str | list) else items


def _unsqueezed(value: Any, stored: Any) -> Any:
    """Restore the axes of length one that pymatreader drops, and the order of fields.

    Those axes alone tell one sample from one feature.
    """
    import h5py

    if isinstance(stored, h5py.Group):
        if not isinstance(value, dict):
            return value
        fields = [b"".join(letters).decode() for letters in stored.attrs.get("MATLAB_fields", ())]
        names = [name for name in dict.fromkeys([*fields, *stored]) if name in value]
        return {name: _unsqueezed(value[name], stored[name]) for name in names}
    if stored.dtype == object and isinstance(value, list) and len(value) == stored.size:
        parts = zip(value, stored[()].ravel(), strict=True)
        return [_unsqueezed(item, stored.file[reference]) for item, reference in parts]
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf"
    return value.reshape(stored.shape[::-1]) if is_vector and value.size == stored.size else value
