"""Keeping what prediction works out from a fitted model, so that the next call need not."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import fields
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Memoising:
    """The base of a fitted dataclass with cached properties. A pickle or a copy has only fields."""

    def __getstate__(self) -> dict[str, Any]:
        names = [field.name for field in fields(self)]  # type: ignore[arg-type]
        return {name: getattr(self, name) for name in names}


class Memo(Generic[T]):
    """The last few results of a pure function, by a key. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._results: dict[Hashable, T] = {}  # the most recently used comes last
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result for a key. Two threads that both lack it may both compute it."""
        with self._lock:
            if key in self._results:
                self._results[key] = self._results.pop(key)
                return self._results[key]
        result = compute()
        with self._lock:
            self._results[key] = result
            if len(self._results) > self._capacity:
                del self._results[next(iter(self._results))]
        return result
