"""Telling the user of a damaged file or a lack of memory, whichever library met it."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from manyview.messages import InputError, Message, Option

# PyTorch and pandas' parser raise general errors, which only their words mark as a lack of memory.
OUT_OF_MEMORY = re.compile(r"out of memory|DefaultCPUAllocator|std::bad_alloc")
# How NumPy, PyTorch and Arrow name the size that they asked for. Without a unit, it is in bytes.
ASKED_SIZE = re.compile(r"(?:allocate|alloc of size) (\d+\.?\d*) ?([KMGTPE]iB)?")
SIZE_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def is_out_of_memory(error: Exception) -> bool:
    """Return whether an error, from any library, says that memory ran out."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(OUT_OF_MEMORY.search(str(error)))


def out_of_memory_message(error: Exception) -> str:
    """Say which memory ran out, how much was asked for, and what the user can do."""
    if "CUDA" in str(error):
        return (
            f"There is not enough memory on the GPU{_request_clause(error)}. Free some, or run on "
            "the CPU by setting the environment variable CUDA_VISIBLE_DEVICES to -1."
        )
    problem = f"There is not enough memory{_request_clause(error)}."
    advice = " Free some, run on a machine with more memory, or use fewer samples or features (see "
    return str(Message((problem, advice, Option("drop"), ").")))


def _request_clause(error: Exception) -> str:
    """Return the end of a sentence that names the size asked for, if the error says it."""
    asked = ASKED_SIZE.search(str(error))
    if asked is None:
        return ""
    size = float(asked[1])
    unit = SIZE_UNITS.index(asked[2] or "bytes")
    while size >= 1024 and unit + 1 < len(SIZE_UNITS):
        size /= 1024
        unit += 1
    return f": a request for {size:,.1f} {SIZE_UNITS[unit]} failed"


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever error a parser raises on a damaged file into one clear `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise InputError(
                f"There is not enough memory to read {path}{_request_clause(error)}. Free some, "
                "save the data as a sparse matrix, or keep fewer features."
            ) from error
        raise InputError(
            f"Cannot read {path} as {kind}: it is damaged, or is of another format "
            f"({type(error).__name__}: {str(error)[:200]}). Save or copy it again."
        ) from error
