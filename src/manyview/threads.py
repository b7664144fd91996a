"""Running independent pieces of work side by side, with the same results on any threads."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from threading import Lock
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_info, threadpool_limits

T = TypeVar("T")


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for. None takes those that OpenMP may use.

    A negative number counts back from all the cores, as in scikit-learn.
    """
    if n_jobs is None:
        pools = (pool for pool in threadpool_info() if pool["user_api"] == "openmp")
        return min([joblib.cpu_count(), *(pool["num_threads"] for pool in pools)])
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


class SerialAlgebra:
    """Keeps BLAS to one thread within a `with` block, since its sums' order follows their number.

    The limit is the process's. So where blocks overlap in several threads, the last one lifts it.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._n_users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._undo.enter_context(threadpool_limits(1, user_api="blas"))
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._undo.close()


serial_algebra = SerialAlgebra()


@contextmanager
def thread_limit(count: int) -> Iterator[None]:
    """Keep the numerical libraries, and PyTorch if it is in use, to so many threads for a while."""
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        with threadpool_limits(count):
            yield


def in_threads(tasks: Sequence[Callable[[], T]], n_threads: int) -> list[T]:
    """Run the tasks, and return their results in order."""
    if min(n_threads, len(tasks)) < 2:
        return [task() for task in tasks]
    with ThreadPoolExecutor(n_threads) as pool:
        contexts = [copy_context() for _ in tasks]
        return list(pool.map(lambda context, task: context.run(task), contexts, tasks))
