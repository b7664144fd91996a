"""How the library speaks to its user: errors, warnings and one-line notices."""

import logging
import re
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

NOTICE_SECONDS = 30

_showing = threading.Lock()  # is held while some progress shows
logger = logging.getLogger("manyview")
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message names the cause and the cure."""


class TrainingError(ArithmeticError):
    """A loss stopped being finite."""


class ManyviewWarning(UserWarning):
    """The work went on, but its result may not be what the user meant."""


def notify(message: str) -> None:
    """Tell the user of a choice that was made for them."""
    if _collected.get() is None:
        logger.info(message)


def warn(message: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, ManyviewWarning, stacklevel=2)
    else:
        collected.append(message)


@contextmanager
def quietly() -> Iterator[list[str]]:
    """Drop notices and progress bars, and yield the list in which warnings gather instead."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def progress(
    items: Iterable[T], description: str, verbose: bool | None = None, total: int | None = None
) -> Iterator[T]:
    """The items, under a progress bar on a terminal; elsewhere, with a notice each half minute.

    Unless `verbose` says otherwise, progress shows where notices do. Only the outermost does.
    """
    wanted = logger.isEnabledFor(logging.INFO) if verbose is None else verbose
    if not wanted or _collected.get() is not None or not _showing.acquire(blocking=False):
        yield from items
        return
    try:
        total, console = total or length_hint(items), Console(stderr=True)
        if console.is_terminal:
            yield from track(items, description, total, console=console, transient=True)
            return
        last = time.monotonic()
        for done, item in enumerate(items):
            if time.monotonic() - last > NOTICE_SECONDS:
                logger.info(f"{description}: {done / max(total, done, 1):.0%}")
                last = time.monotonic()
            yield item
    finally:
        _showing.release()


def warn_once(message: str, told: set[str]) -> None:
    """Unless one was `told` that differs only from its first number on, as between folds."""
    if (kind := re.sub(r"\b\d.*", "", message)) not in told:
        told.add(kind)
        warn(message)


def listing(names: Iterable[object], limit: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def counted(number: int, noun: str) -> str:
    """`1 view`, `2 views`, `3 classes`."""
    ending = "" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s"
    return f"{number:,} {noun}{ending}"
