"""Sharing the threads that PyTorch may use among independent pieces of work."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

T = TypeVar("T")

MAX_WORKERS = 8  # each holds a kernel matrix, and more would mostly wait for the interpreter


@contextmanager
def thread_limit(count: int) -> Iterator[None]:
    """Keep PyTorch and the numerical libraries to so many threads, for a while."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)


def in_threads(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run the tasks side by side, which keeps the cores busier, and return their results."""
    threads = torch.get_num_threads()
    workers = min(threads, len(tasks), MAX_WORKERS)
    if workers < 2:
        return [task() for task in tasks]
    with thread_limit(threads // workers), ThreadPoolExecutor(workers) as pool:
        contexts = [copy_context() for _ in tasks]
        return list(pool.map(lambda context, task: context.run(task), contexts, tasks))
