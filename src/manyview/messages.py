"""How the library speaks to its user: errors, warnings and one-line notices."""

import logging
import warnings
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

logger = logging.getLogger("manyview")


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message names the cause and the cure."""


class TrainingError(ArithmeticError):
    """A loss stopped being finite."""


class ManyviewWarning(UserWarning):
    """The work went on, but its result may not be what the user meant."""


def notify(message: str) -> None:
    """Tell the user of a choice that was made for them."""
    logger.info(message)


def warn(message: str) -> None:
    warnings.warn(message, ManyviewWarning, stacklevel=2)


def progress(items: Sequence[T], description: str, verbose: bool) -> Iterable[T]:
    """The items, under a progress bar if one is wanted and standard error is a terminal."""
    console = Console(stderr=True)
    if not (verbose and console.is_terminal):
        return items
    return track(items, description, console=console, transient=True)


def listing(names: Iterable[object], limit: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def counted(number: int, noun: str) -> str:
    """`1 view`, `2 views`, `3 classes`."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"
