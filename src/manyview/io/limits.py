"""The sizes past which a file is refused, and the one way that a damaged file is reported."""

import gzip
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from manyview.data.matrices import is_large
from manyview.messages import InputError

MAX_CELLS = 10**9  # stored numbers in one file: 8 GB in memory
MAX_BYTES = 4 * 2**30  # of text, or of an archive's members, once unpacked
MAX_RATIO = 500  # of unpacked to packed size, which even tables of zeros stay below
ALWAYS_FINE = 2**27


def check_cells(path: Path, shapes: Iterable[Iterable[int]]) -> None:
    cells = sum(math.prod(map(int, shape)) for shape in shapes)
    if cells > MAX_CELLS:
        raise InputError(
            f"{path} claims {cells:,} values, and the limit is {MAX_CELLS:,}. Save it as a sparse "
            "matrix, or keep fewer features."
        )


def check_room(path: Path, n_cells: int) -> None:
    """Numbers that are not held in memory need a working copy on disk."""
    folder = tempfile.gettempdir()
    if is_large(n_cells) and 4 * n_cells > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{path} claims {n_cells:,} values, and {folder} has room for {free // 4:,}. Set "
            "TMPDIR to a folder on a larger disk, or keep fewer features."
        )


def check_bytes(path: Path, unpacked: int, packed: int) -> None:
    if unpacked > MAX_BYTES or unpacked > max(ALWAYS_FINE, MAX_RATIO * packed):
        raise InputError(
            f"{path} unpacks to {unpacked / 2**20:,.0f} MB or more. The limit is "
            f"{MAX_BYTES // 2**30} GB, and {MAX_RATIO} times the packed size. Save it as Parquet "
            "or .h5mu, or keep fewer features."
        )


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_bytes(path, unpacked, path.stat().st_size)


def check_hdf5(path: Path) -> None:
    check_cells(path, [(hdf5_cells(path),)])


def hdf5_cells(path: Path) -> int:
    import h5py

    shapes: list[tuple[int, ...]] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: shapes.append(getattr(item, "shape", None) or ()))
    return sum(math.prod(shape) for shape in shapes)


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        check_bytes(path, path.stat().st_size, path.stat().st_size)
        return path.read_bytes()
    pieces: list[bytes] = []
    with path.open("rb") as packed, gzip.open(packed) as file:
        while piece := file.read(2**25):
            pieces.append(piece)
            check_bytes(path, file.tell(), packed.tell())
    return b"".join(pieces)


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Parsers of damaged files raise errors of every type. Each becomes one clear message."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(
            f"There is not enough memory to read {path}. Free some, save the data as a sparse "
            "matrix, or keep fewer features."
        ) from error
    except Exception as error:
        raise InputError(
            f"Cannot read {path} as {kind}: it is damaged, or is of another format "
            f"({type(error).__name__}: {str(error)[:200]}). Save or copy it again."
        ) from error
