"""python -m benchmarks NAME..., from the root of a clone. All work runs on one thread."""

import argparse
import os
from collections.abc import Sequence
from importlib import import_module

OF_SPEED = ("startup", "steps", "reading", "cells", "atlas", "rows", "speed", "serving", "disk")
OF_TABLES = ("tables", "other_tables")
OF_DEFAULTS = (*OF_TABLES, "classifier", "ablation", "outcomes", "review", "panels", "clusterer")
OF_MEASURES = ("guides", "intervals")
OF_PAPERS = ("attention", "causes", "pixel_noise", "wrong_labels", "protocols")
OF_QUALITY = OF_DEFAULTS + OF_MEASURES + OF_PAPERS
NAMES = OF_SPEED + OF_QUALITY


def main(arguments: Sequence[str] | None = None) -> None:
    """Print each named benchmark's tables as Markdown, row by row."""
    from benchmarks.size import Size  # which loads NumPy, and so must follow the limit on threads

    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--tiny", action="store_true", help="only show that the scripts run")
    options = parser.parse_args(arguments)
    for name in options.names:
        for title, rows in import_module(f"benchmarks.{name}").tables(Size(options.tiny)):
            print(f"\n## {title}\n")
            for number, row in enumerate(rows):
                header = [row, ["---"] * len(row)] if number == 0 else []
                for cells in [*header, row.values()]:
                    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = "1"
    main()
