"""Running independent tasks here, in other processes, or on a Dask cluster."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
import torch
from threadpoolctl import threadpool_limits

from manyview.messages import InputError, progress, quietly, warn
from manyview.models.rules import COUNT

T = TypeVar("T")

FIGURES = re.compile(r"\b\d.*")  # from its first number on, a warning differs between folds

CONNECT_SECONDS = 10


def run_tasks(
    tasks: Sequence[Callable[[], T]], jobs: int, scheduler: str | None, verbose: bool
) -> Iterator[tuple[int, T]]:
    """Each task's position and result, as it ends. A warning is given once, however many raise it.

    A task runs on one thread. So workers never fight over cores, and a result is the same
    wherever it was computed.
    """
    COUNT.check("jobs", jobs)
    if scheduler:
        finished = _on_cluster(tasks, scheduler)
    else:
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        finished = parallel(joblib.delayed(_run)(*each) for each in enumerate(tasks))
    told: set[str] = set()
    for position, result, warnings in progress(finished, "Fitting", verbose, len(tasks)):
        for message in warnings:
            if (kind := FIGURES.sub("", message)) not in told:
                told.add(kind)
                warn(message)
        yield position, result


def _run(position: int, task: Callable[[], T]) -> tuple[int, T, list[str]]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), quietly() as warnings:
            return position, task(), warnings
    finally:
        torch.set_num_threads(threads)


def _on_cluster(tasks: Sequence[Callable[[], Any]], scheduler: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            "--scheduler needs the package distributed. Install it, or manyview's extra `dask`."
        ) from error
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            warn(f"Waiting for workers. Start some with `dask worker {scheduler} --nthreads 1`.")
        # A task carries its own data: what is scattered ahead is lost with the worker that has it.
        futures = [client.submit(_run, *each, pure=False) for each in enumerate(tasks)]
        for future in distributed.as_completed(futures, loop=client.loop):
            yield future.result()
