"""The public benchmark sets, by name. Credit belongs to those who collected and labelled them."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pooch

from manyview.data.convert import from_blocks
from manyview.data.views import MultiViewData
from manyview.io.output import whole_file
from manyview.io.read import read_views
from manyview.messages import InputError, listing

__all__ = ["NAMES", "load"]

_HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class _Source:
    """Where a file is published. `checksum` is its SHA-256, or the 40 digits of its git blob."""

    repository: str
    commit: str
    path: str
    checksum: str

    def matches(self, content: bytes) -> bool:
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False)
        return self.checksum in (hashlib.sha256(content).hexdigest(), blob.hexdigest())


def _sources() -> dict[str, _Source]:
    table = pd.read_csv(Path(__file__).with_name("datasets.csv"), index_col="file")
    return {file: _Source(**row) for file, row in table.iterrows()}


NAMES = (
    *("handwritten", "digits", "cub", "scene15", "pie", "landuse", "leaves"),
    *("bdgp", "bbcsport", "3sources", "hdigit", "rosmap", "caltech101-20"),
)
"""The names that `load` takes."""


def load(name: str) -> MultiViewData:
    """Load a public benchmark set, with its views and its labels.

    Files come from the folder that the environment variable `MANYVIEW_DATA` names, if it is set.
    Otherwise they are downloaded once from a pinned commit, checked against their checksum, and
    cached.

    Args:
        name: One of `manyview.datasets.NAMES`: handwritten, digits, cub, scene15, pie, landuse,
            leaves, bdgp, bbcsport, 3sources, hdigit, rosmap or caltech101-20. The last has not
            been tried on the real file.

    Returns:
        The views, with the classes as `y`.

    Raises:
        InputError: If there is no such set, or its file cannot be fetched. The message then says
            where to get the file, and where to save it.

    Examples:
        >>> from manyview import datasets
        >>> datasets.NAMES[:3]
        ('handwritten', 'digits', 'cub')
        >>> data = datasets.load("handwritten")  # doctest: +SKIP
        >>> len(data), len(data.views)  # doctest: +SKIP
        (2000, 6)
    """
    if name not in NAMES:
        raise InputError(f"There is no data set {name!r}. There are {listing(NAMES, 20)}.")
    if name == "digits":  # IMC's version, without the six morphological features
        data = load("handwritten")
        return replace(data, views=data.views[:5])
    if name != "rosmap":
        return read_views(_fetch(f"benchmarks/{name}.mat"), check_leaks=False)

    def whole(stem: str) -> np.ndarray:
        parts = [_fetch(f"rosmap/{stem}_{part}.csv") for part in ("tr", "te")]
        return np.concatenate([np.loadtxt(path, delimiter=",") for path in parts])

    data = from_blocks({"mrna": whole("1"), "methylation": whole("2"), "mirna": whole("3")})
    return replace(data, y=pd.Series(whole("labels").astype(int)))


def _fetch(file: str) -> Path:
    """Return the path of a set's file, and download it if it is not there yet."""
    source = _sources()[file]
    folder = os.environ.get("MANYVIEW_DATA")
    url = f"{_HOST}/{source.repository}/{source.commit}/{source.path}"
    path = Path(folder or pooch.os_cache("manyview"), file)
    if folder:
        if not path.is_file():
            raise InputError(f"MANYVIEW_DATA lacks {file}. Download {url} and save it as {path}.")
        return path
    if path.is_file() and source.matches(path.read_bytes()):
        return path
    try:
        with whole_file(path) as draft:
            pooch.HTTPDownloader()(url, str(draft), None)
            if not source.matches(draft.read_bytes()):
                raise InputError("its checksum is wrong")
    except (OSError, InputError) as error:
        cause = error if isinstance(error, InputError) else type(error).__name__
        raise InputError(
            f"Could not fetch {url} ({cause}). Get that file in another way, and save it as {path}."
        ) from error
    return path
