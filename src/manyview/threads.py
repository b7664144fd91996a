"""Running independent pieces of work side by side, with the same results on any threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from threading import Lock
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController, threadpool_info

T = TypeVar("T")


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for. None takes those that OpenMP may use.

    A negative number counts back from all the cores, as in scikit-learn.
    """
    if n_jobs is None:
        pools = (pool for pool in threadpool_info() if pool["user_api"] == "openmp")
        return min([joblib.cpu_count(), *(pool["num_threads"] for pool in pools)])
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


class _BlasLimits:
    """The limits on BLAS's threads that callers hold, in any thread.

    The limit is the process's. So the lowest is in force, and the last caller to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._counts: list[int] = []

    def hold(self, count: int, libraries: ThreadpoolController | None) -> None:
        with self._lock:
            if not self._counts:
                self._libraries = (libraries or ThreadpoolController()).select(user_api="blas")
                self._original = self._libraries.limit(limits=count)
            elif count < min(self._counts):
                self._libraries.limit(limits=count)
            self._counts.append(count)
            self._give_up_control()

    def release(self, count: int) -> None:
        with self._lock:
            self._counts.remove(count)
            if not self._counts:
                self._original.restore_original_limits()
            elif count < min(self._counts):
                self._libraries.limit(limits=min(self._counts))
            self._give_up_control()

    def _give_up_control(self) -> None:
        """Let another thread change the limit.

        Once a thread has set OpenBLAS's limit, threadpoolctl 3.8 ignores all other threads until
        that one leaves a `with` block. This block changes no limit.
        """
        with self._libraries.limit(limits=None):
            pass


_blas_limits = _BlasLimits()


class BlasLimit:
    """Keeps BLAS to so many threads within a `with` block. Blocks may overlap in any threads.

    Args:
        libraries: the loaded libraries, if the caller has found them already, which is slow.
    """

    def __init__(self, count: int, libraries: ThreadpoolController | None = None) -> None:
        self._count = count
        self._libraries = libraries

    def __enter__(self) -> None:
        _blas_limits.hold(self._count, self._libraries)

    def __exit__(self, *_: object) -> None:
        _blas_limits.release(self._count)


serial_algebra = BlasLimit(1)  # the order of BLAS's sums follows the number of its threads


@contextmanager
def thread_limit(count: int) -> Iterator[None]:
    """Keep BLAS and OpenMP to so many threads for a while. OpenMP's limit is this thread's own."""
    libraries = ThreadpoolController()
    with BlasLimit(count, libraries):
        # Within a `with` block of threadpoolctl's, this thread could not give up control of BLAS.
        openmp = libraries.select(user_api="openmp").limit(limits=count)
        try:
            yield
        finally:
            openmp.restore_original_limits()


def in_threads(tasks: Sequence[Callable[[], T]], n_threads: int) -> list[T]:
    """Run the tasks, and return their results in order."""
    if min(n_threads, len(tasks)) < 2:
        return [task() for task in tasks]
    with ThreadPoolExecutor(n_threads) as pool:
        contexts = [copy_context() for _ in tasks]
        return list(pool.map(lambda context, task: context.run(task), contexts, tasks))
