"""How the library speaks to its user: errors, warnings and one-line notices."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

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
    items: Iterable[T], description: str, verbose: bool, total: int | None = None
) -> Iterable[T]:
    """The items, under a progress bar if one is wanted and standard error is a terminal."""
    console = Console(stderr=True)
    if not (verbose and console.is_terminal and _collected.get() is None):
        return items
    return track(items, description, total, console=console, transient=True)


def listing(names: Iterable[object], limit: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def counted(number: int, noun: str) -> str:
    """`1 view`, `2 views`, `3 classes`."""
    ending = "" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s"
    return f"{number:,} {noun}{ending}"
