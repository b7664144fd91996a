"""Time, memory, means, and where the public data lies."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

T = TypeVar("T")

Row = Mapping[str, object]
Tables = Iterator[tuple[str, Iterable[Row]]]  # each with its title


def timed(function: Callable[..., Any], *arguments: Any) -> float:
    """Time a call in seconds of processor time, which other programs disturb the least."""
    start = processor_time()
    function(*arguments)
    return processor_time() - start


def processor_time() -> float:
    """Return the seconds that this process and its finished children have used."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def peak_gb() -> float:
    """Return the most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def apart(function: Callable[..., T], *arguments: Any) -> T:
    """Call in a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def means(trials: Iterable[Mapping[str, float]], scale: float = 1) -> dict[str, str]:
    """Format each figure's mean over the trials that have it."""
    scaled = scale * pd.DataFrame(trials).mean()
    return {name: "" if pd.isna(mean) else f"{mean:.1f}" for name, mean in scaled.items()}


def percent(trials: Iterable[Mapping[str, float]]) -> dict[str, str]:
    return means(trials, 100)


def by_set(trials: Mapping[str, list[dict[str, float]]]) -> list[Row]:
    """Return a row of percentages for each set, and one for the mean."""
    rows = [{"set": name} | percent(of_set) for name, of_set in trials.items()]
    return [*rows, {"set": "mean"} | percent(chain.from_iterable(trials.values()))]


def data_folder() -> Path:
    """Return the folder of public data that MANYVIEW_DATA names."""
    if "MANYVIEW_DATA" not in os.environ:
        raise SystemExit("This benchmark needs public data. Name its folder in MANYVIEW_DATA.")
    return Path(os.environ["MANYVIEW_DATA"])
