"""python -m benchmarks NAME..., from the root of a clone. All work runs on one thread."""

import os
import sys
from importlib import import_module

os.environ.update(
    dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
)

for name in sys.argv[1:]:
    for title, rows in import_module(f"benchmarks.{name}").tables():
        print(f"\n## {title}\n")
        for number, row in enumerate(rows):
            lines = [row, ["---"] * len(row)] * (number == 0) + [row.values()]
            print(*(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
