"""Reading a file in a process of its own.

The compiled readers of SciPy, HDF5 and ReadStat can crash on a damaged file, and must not take the
user's session with them.
"""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from manyview.io.failures import parsing
from manyview.messages import InputError

T = TypeVar("T")


def read_isolated(reader: Callable[[Path], T], path: Path, kind: str) -> T:
    """Return `reader(path)`, worked out in a child process. `kind` names the format in an error.

    The reader and its result are pickled, so it must be a module's function, or a `partial` of one.
    """
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((reader, path, kind)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if child.returncode:
        raise InputError(
            f"Cannot read {path} as {kind}: it is damaged or too large for memory, and its reader "
            f"stopped with status {child.returncode}. Save or copy it again."
        )
    answer = pickle.loads(child.stdout)  # written by `_answer`, and not by the file
    if isinstance(answer, InputError):
        raise answer
    return answer


def _answer() -> None:
    """Run the reader that comes on standard input, and put its result on standard output."""
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a reader prints is no part of it
    reader, path, kind = pickle.load(sys.stdin.buffer)
    try:
        with parsing(path, kind), warnings.catch_warnings(action="ignore"):
            result = reader(path)
    except InputError as error:
        result = error
    with results:
        pickle.dump(result, results, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _answer()
