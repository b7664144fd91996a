"""Reading a CSV file of sample names and numbers, against `pandas.read_csv`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, Tables, peak_gb, timed
from benchmarks.size import Size
from manyview import read_views

ROWS_PER_MB, WIDTH = 106, 1000
MEGABYTES = (50, 100, 200)


def tables(size: Size) -> Tables:
    yield "Reading a CSV file", (measure(megabytes, size) for megabytes in size.cases(MEGABYTES))


def measure(megabytes: int, size: Size) -> Row:
    values = np.random.default_rng(0).normal(size=(ROWS_PER_MB, WIDTH))
    header, *lines = pd.DataFrame(values).add_prefix("f").to_csv(float_format="%.6f").splitlines()
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "view.csv")).open("w") as file:
            print(header, file=file)
            copies = size.repeats(megabytes)
            file.writelines(f"s{copy}-{line}\n" for copy in copies for line in lines)
        (ours, gb), (theirs, _) = (
            size.apart(read, reader, path) for reader in (read_views, pd.read_csv)
        )
        n_bytes = path.stat().st_size
    return {
        "MB": round(n_bytes / 1e6),
        "seconds": f"{ours:.1f}",
        "ratio to pandas": f"{ours / theirs:.1f}",
        "peak GB": f"{gb:.1f}",
    }


def read(reader: object, path: Path) -> tuple[float, float]:
    return min(timed(reader, path) for _ in range(2)), peak_gb()
