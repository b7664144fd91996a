"""`manyview --help` against `import torch`."""

import statistics
import subprocess
import sys

from benchmarks.measure import Tables, timed
from benchmarks.size import Size

COMMANDS = (["-m", "manyview", "--help"], ["-c", "import torch"])


def tables(size: Size) -> Tables:
    rounds = [
        [timed(subprocess.check_output, [sys.executable, *c]) for c in COMMANDS]
        for _ in size.repeats(7)
    ]
    ours, torch = map(statistics.median, zip(*rounds, strict=True))
    row = {
        "--help, s": f"{ours:.2f}",
        "import torch, s": f"{torch:.2f}",
        "ratio": f"{ours / torch:.2f}",
    }
    yield "Starting", [row]
