"""Running independent tasks here, in other processes, or on a Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import joblib
import sklearn

from manyview.estimators.rules import COUNT
from manyview.messages import InputError, Message, Option, progress, quietly, warn, warn_once
from manyview.threads import thread_limit

S = TypeVar("S")
T = TypeVar("T")
U = TypeVar("U")

CONNECT_SECONDS = 10
AHEAD = 2  # items for each thread of the cluster, so that none waits for its next


def run_tasks(
    tasks: Sequence[Callable[[], T]], jobs: int, scheduler: str | None, verbose: bool
) -> Iterator[tuple[int, T]]:
    """Yield each task's position and result as it ends, and give each topic's warning once.

    A task runs on one thread, and with the caller's configuration of scikit-learn. So workers
    never fight over cores, and a result is the same wherever it was computed.
    """
    COUNT.check("jobs", jobs)
    config = sklearn.get_config()
    runs = [partial(_run, position, task, config) for position, task in enumerate(tasks)]
    if scheduler:
        finished = _on_cluster(runs, scheduler)
    else:
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        finished = parallel(joblib.delayed(run)() for run in runs)
    told: set[str] = set()
    for position, result, warnings in progress(finished, "Fitting", verbose, len(tasks)):
        for message in warnings:
            warn_once(message, told)
        yield position, result


def _run(
    position: int, task: Callable[[], T], config: dict[str, Any]
) -> tuple[int, T, list[Message]]:
    with _one_thread(), sklearn.config_context(**config), quietly() as warnings:
        return position, task(), warnings


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep the numerical libraries, and PyTorch if it is in use, to one thread."""
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        with thread_limit(1):
            yield


def map_in_order(
    function: Callable[[S, U], T], shared: S, items: Iterable[U], scheduler: str | None
) -> Iterator[T]:
    """Yield `function(shared, item)` for each item, from here or a few at once from a cluster."""
    if not scheduler:
        yield from (function(shared, item) for item in items)
        return
    with _client(scheduler) as client:
        # As the result of a task, it reaches each worker once, and outlives any that dies.
        everywhere = client.submit(partial(_unchanged, shared), pure=False)
        waiting: deque[Any] = deque()
        for item in items:
            task = partial(_on_one_thread, function, item)
            waiting.append(client.submit(task, everywhere, pure=False))
            while len(waiting) > AHEAD * max(sum(client.nthreads().values()), 1):
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _unchanged(value: T) -> T:
    return value


def _on_one_thread(function: Callable[[S, U], T], item: U, shared: S) -> T:
    with _one_thread():
        return function(shared, item)


def _on_cluster(tasks: Sequence[Callable[[], T]], scheduler: str) -> Iterator[T]:
    """Yield each task's result as it ends. Those of a worker that dies are run again."""
    with _client(scheduler) as client:
        from distributed import as_completed

        # A task carries its own data: what is scattered ahead is lost with the worker that has it.
        futures = [client.submit(task, pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _client(scheduler: str) -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            Option("scheduler"),
            " needs the package distributed. Install it, or manyview's extra `dask`.",
        ) from error
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    if not client.nthreads():
        warn(f"Waiting for workers. Start some with `dask worker {scheduler}`, on one thread each.")
    return client
