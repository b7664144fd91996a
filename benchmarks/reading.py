"""Reading a CSV file of sample names and numbers, against `pandas.read_csv`."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, Tables, peak_gb, timed
from benchmarks.size import Size
from manyview import read_views

SHAPES = ((200, 6000), (200, 60_000), (2000, 6000), (100_000, 20), (1_000_000, 20))
DISTINCT_ROWS = 100


def tables(size: Size) -> Tables:
    yield "Reading a CSV file", (measure(*shape, size) for shape in size.cases(SHAPES))


def measure(n_rows: int, width: int, size: Size) -> Row:
    n_rows = size.count(n_rows)
    width = size.count(width)
    values = np.random.default_rng(0).normal(size=(DISTINCT_ROWS, width)).round(4)
    lines = [",".join(map(str, row)) for row in values.tolist()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "view.csv")
        with path.open("w") as file:
            print("sample", *(f"f{j}" for j in range(width)), sep=",", file=file)
            file.writelines(f"s{i},{lines[i % DISTINCT_ROWS]}\n" for i in range(n_rows))
        ours, gb = size.apart(read, read_views, path)
        theirs, _ = size.apart(read, pd.read_csv, path)
    return {
        "rows": f"{n_rows:,}",
        "columns": f"{width:,}",
        "seconds": f"{ours:.2f}",
        "ratio to pandas": f"{ours / theirs:.1f}",
        "peak GB": f"{gb:.1f}",
    }


def read(reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Return the seconds of the faster of two readings, and the peak memory."""
    return min(timed(reader, path) for _ in range(2)), peak_gb()
