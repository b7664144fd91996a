"""The commands on five million rows of 3 × 50 float32 features, which take 3 GB on disk."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import parquet

from benchmarks.measure import Row, Tables, timed
from benchmarks.size import Size
from benchmarks.synthetic import runs
from manyview.cli.app import app

N_ROWS = 5_000_000
WIDTH = 50
VIEWS = "abc"

Arguments = tuple[list[str], list[str]]  # those that read the views, and the labels


def tables(size: Size) -> Tables:
    inputs = {"three .npy files": write_arrays, "one Parquet file": write_table}
    rows = (row for title, write in inputs.items() for row in measure(title, write, size))
    yield "Larger than memory", rows


def measure(title: str, write: Callable[[Path, int], Arguments], size: Size) -> Iterator[Row]:
    n_rows = size.count(N_ROWS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files, labels = write(folder, n_rows)
        fit = run(folder, size, "fit", *files, *labels, "-o", "model.mv")
        predict = run(folder, size, "predict", "model.mv", *files, "-o", "answers.parquet")
        answers = pd.read_parquet(folder / "answers.parquet", columns=["prediction"])["prediction"]
    truth = np.concatenate([labels for _, labels in runs(n_rows, 1, WIDTH)])
    yield {"input": title, **fit, "right": ""}
    yield {"input": title, **predict, "right": f"{100 * np.mean(answers == truth):.1f}"}


def write_arrays(folder: Path, n_rows: int) -> Arguments:
    header = {"descr": "<f4", "fortran_order": False, "shape": (n_rows, WIDTH)}
    labels = []
    with ExitStack() as stack:
        files = [stack.enter_context((folder / f"{view}.npy").open("wb")) for view in VIEWS]
        for file in files:
            np.lib.format.write_array_header_1_0(file, header)
        for views, of_run in runs(n_rows, 1, WIDTH):
            labels.append(of_run)
            for file, values in zip(files, views, strict=True):
                values.tofile(file)
    np.save(folder / "labels.npy", np.concatenate(labels))
    return [f"{view}.npy" for view in VIEWS], ["--labels", "labels.npy"]


def write_table(folder: Path, n_rows: int) -> Arguments:
    names = [f"{view}{j}" for view in VIEWS for j in range(WIDTH)]
    schema = pa.schema([*((name, pa.float32()) for name in names), ("label", pa.int64())])
    with parquet.ParquetWriter(folder / "all.parquet", schema, use_dictionary=False) as writer:
        for views, labels in runs(n_rows, 1, WIDTH):
            writer.write_table(pa.table([*np.hstack(views).T.copy(), labels], schema=schema))
    return ["all.parquet", *(f"--view={view}={view}*" for view in VIEWS)], ["--label-column=label"]


def run(folder: Path, size: Size, *arguments: str) -> Row:
    """Time a command. A tiny run stays in this process, as the imports would take longer."""
    peaks = [0]

    def command() -> None:
        if size.is_tiny:
            with chdir(folder):
                app(list(arguments), standalone_mode=False)
        else:
            peaks.append(peak_bytes_of(arguments, folder))

    seconds = timed(command)
    return {
        "command": arguments[0],
        "seconds": f"{seconds:.0f}",
        "own GB": f"{max(peaks) / 1e9:.2f}",
    }


def peak_bytes_of(arguments: Sequence[str], folder: Path) -> int:
    """Run a command, and return its most memory without mapped files, which can be dropped."""
    peak = 0
    child = psutil.Popen([sys.executable, "-m", "manyview", *arguments], cwd=folder)
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            memory = child.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.02)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, arguments)
    return peak
