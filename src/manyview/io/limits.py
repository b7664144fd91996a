"""The sizes past which a file is refused, and reading bytes within them.

Parquet, .npy, .h5ad, .h5mu and zarr may be larger than memory, and need only room on the disk.
"""

import bz2
import gzip
import lzma
import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from manyview.data.matrices import is_large
from manyview.messages import InputError

MAX_CELLS = 10**9  # stored numbers in one file: 8 GB in memory
MAX_BYTES = 4 * 2**30  # of text, or of an archive's members, once unpacked
MAX_RATIO = 500  # of unpacked to packed size, which even tables of zeros stay below
ALWAYS_FINE = 2**27  # unpacked bytes, at whatever ratio
PIECE_BYTES = 2**25  # are unpacked between two checks
BYTES_PER_CELL = 4  # of a working copy on disk
SPARSE_COST = 10  # a row or column of a sparse matrix, even an empty one, counts as so many cells
PACKERS: dict[bytes, Callable[..., Any]] = {  # by the bytes with which their files begin
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def check_cells(path: Path, shapes: Iterable[Iterable[int]]) -> None:
    """Refuse a file whose arrays, of these shapes, hold too many values."""
    cells = sum(math.prod(map(int, shape)) for shape in shapes)
    if cells > MAX_CELLS:
        raise InputError(
            f"{path} claims {cells:,} values, and the limit is {MAX_CELLS:,}. Save it as a sparse "
            "matrix, or keep fewer features."
        )


def check_room(path: Path, n_cells: int) -> None:
    """Refuse a large file if the disk has no room for the working copy of its numbers."""
    if not is_large(n_cells):
        return
    folder = tempfile.gettempdir()
    room = shutil.disk_usage(folder).free // BYTES_PER_CELL
    if n_cells > room:
        raise InputError(
            f"{path} claims {n_cells:,} values, and {folder} has room for {room:,}. Set "
            "TMPDIR to a folder on a larger disk, or keep fewer features."
        )


def check_bytes(path: Path, unpacked: int, packed: int) -> None:
    """Refuse a file that unpacks to too many bytes, in all or for its size."""
    if unpacked > MAX_BYTES or unpacked > max(ALWAYS_FINE, MAX_RATIO * packed):
        raise InputError(
            f"{path} unpacks to {unpacked / 2**20:,.0f} MB or more. The limit is "
            f"{MAX_BYTES // 2**30} GB, and {MAX_RATIO} times the packed size. Save it as Parquet "
            "or .h5mu, or keep fewer features."
        )


def check_archive(path: Path) -> None:
    """Refuse a zip archive, such as .xlsx or .npz, that unpacks to too many bytes."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_bytes(path, unpacked, path.stat().st_size)


def check_hdf5(path: Path) -> None:
    """Refuse an HDF5 file that holds too many values."""
    check_cells(path, [(hdf5_cells(path),)])


def hdf5_cells(path: Path) -> int:
    """Return how many values all the arrays of an HDF5 file hold."""
    import h5py

    shapes: list[tuple[int, ...]] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: shapes.append(getattr(item, "shape", None) or ()))
    return sum(math.prod(shape) for shape in shapes)


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unpacked if its name ends in .gz."""
    return _read(path, gzip.open if path.suffix.lower() == ".gz" else None)


def read_unpacked(path: Path) -> bytes:
    """Return a file's content, unpacked if its first bytes are those of gzip, bzip2 or xz."""
    with path.open("rb") as file:
        start = file.read(max(map(len, PACKERS)))
    unpackers = (unpack for mark, unpack in PACKERS.items() if start.startswith(mark))
    return _read(path, next(unpackers, None))


def _read(path: Path, unpack: Callable[..., Any] | None) -> bytes:
    if unpack is None:
        check_bytes(path, path.stat().st_size, path.stat().st_size)
        return path.read_bytes()
    pieces: list[bytes] = []
    with path.open("rb") as packed, unpack(packed) as file:
        while piece := file.read(PIECE_BYTES):
            pieces.append(piece)
            check_bytes(path, file.tell(), packed.tell())
    return b"".join(pieces)
