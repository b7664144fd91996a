"""Time, memory and means."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pandas as pd

Row = Mapping[str, object]
Tables = Iterator[tuple[str, Iterable[Row]]]  # each with its title


def timed(function: Callable[..., Any], *arguments: Any) -> float:
    """Seconds of processor time, which other programs on the machine disturb the least."""
    start = _processor_time()
    function(*arguments)
    return _processor_time() - start


def _processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def peak_gb() -> float:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def apart(function: Callable[..., Any], *arguments: Any, source: str | None = None) -> Any:
    """Call in a new process, whose peak memory is its own. It imports manyview from `source`."""
    context, path = multiprocessing.get_context("forkserver"), [source] if source else []
    with ProcessPoolExecutor(1, context, _prepend, (path,)) as pool:
        return pool.submit(function, *arguments).result()


def _prepend(folders: list[str]) -> None:
    sys.path[:0] = folders


def means(trials: Iterable[Mapping[str, float]], scale: float = 1) -> dict[str, str]:
    """Each figure's mean over the trials that have it."""
    found = scale * pd.DataFrame(trials).mean()
    return {name: "" if pd.isna(mean) else f"{mean:.1f}" for name, mean in found.items()}


def percent(trials: Iterable[Mapping[str, float]]) -> dict[str, str]:
    return means(trials, 100)


def by_set(trials: Mapping[str, list[dict[str, float]]]) -> list[Row]:
    """A row for each set, and one for the mean."""
    every = {"mean": [trial for each in trials.values() for trial in each]}
    return [{"set": name} | percent(each) for name, each in {**trials, **every}.items()]
