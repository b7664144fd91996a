"""A large .h5ad or .h5mu file, or a zarr store, of which only what is asked for is read.

anndata's own backed mode loads every layer, and the counts are often in one.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class _Matrices(Mapping[str, Any]):
    """A group's matrices, which stay in the file. A data frame is read."""

    group: Any

    def __getitem__(self, key: str) -> Any:
        from anndata import io

        item = self.group[key]
        kind = item.attrs.get("encoding-type")
        if kind == "dataframe":
            with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
                return io.read_elem(item)  # which warns of each column of an early file
        return io.sparse_dataset(item) if kind in ("csr_matrix", "csc_matrix") else item

    def __iter__(self) -> Iterator[str]:
        return iter(self.group)

    def __len__(self) -> int:
        return len(list(self.group))


class BackedAnnData:
    """The attributes of an AnnData that `data.scverse` reads, from a group of an open file."""

    def __init__(self, group: Any) -> None:
        self.group = group
        self.X = _Matrices(group).get("X")
        self.raw = BackedAnnData(group["raw"]) if "raw/X" in group else None
        self.layers = _Matrices(group.get("layers", {}))
        self.obsm = _Matrices(group.get("obsm", {}))

    @cached_property
    def obs(self) -> pd.DataFrame:
        return _Matrices(self.group)["obs"]

    @cached_property
    def var(self) -> pd.DataFrame:
        return _Matrices(self.group)["var"]

    @property
    def obs_names(self) -> pd.Index:
        return self.obs.index

    @property
    def var_names(self) -> pd.Index:
        return self.var.index


class BackedMuData(BackedAnnData):
    """The same of a MuData, with its modalities."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        names = file["mod"].attrs.get("mod-order", list(file["mod"]))
        self.mod = {str(name): BackedAnnData(file["mod"][name]) for name in names}
        self.axis = file.attrs.get("axis", 0)


def backed(file: Any) -> BackedAnnData:
    """Return what an open HDF5 file or zarr store holds, without reading its matrices."""
    return BackedMuData(file) if "mod" in file else BackedAnnData(file)
