"""How the library speaks to its user: errors, warnings and one-line notices."""

import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from operator import length_hint
from pathlib import Path
from typing import ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

LONGEST_IN_FULL = 1e12  # a larger number is easier to read with an exponent
NOTICE_SECONDS = 30  # between two notices of progress, where no bar can be drawn
TURN_SECONDS = 5  # A warning waits no longer, as the thread whose turn it is may be waiting for it.


@dataclass(frozen=True)
class Option:
    """A parameter that a message names. Python shows it as a keyword, and a command as a flag.

    Attributes:
        name: the Python keyword.
        value: what to pass, as Python takes it; None to name the parameter alone.
    """

    name: str
    value: object = None


def as_keyword(option: Option) -> str:
    """Word an option for a Python user."""
    return f"`{option.name}`" if option.value is None else f"`{option.name}={option.value!r}`"


_wording: ContextVar[Callable[[Option], str]] = ContextVar("wording", default=as_keyword)


@contextmanager
def options_worded_by(wording: Callable[[Option], str]) -> Iterator[None]:
    """Let a front end word the options of every message that is shown within this block."""
    token = _wording.set(wording)
    try:
        yield
    finally:
        _wording.reset(token)


@dataclass(frozen=True)
class Message:
    """Text with options in it, which are worded only when it is shown.

    Attributes:
        topic: what it is about. Code goes by this, and never by the text.
    """

    parts: tuple["Part", ...]
    topic: str | None = None

    def __str__(self) -> str:
        word = _wording.get()
        return "".join(word(part) if isinstance(part, Option) else str(part) for part in self.parts)


Part = str | Option | Message


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message names the cause and the cure."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)

    def __str__(self) -> str:
        return str(Message(self.args))


class TrainingError(ArithmeticError):
    """Training diverged: its loss stopped being finite, or ended far above where it began."""


class ManyviewWarning(UserWarning):
    """The work went on, but its result may not be what the user meant."""


logger = logging.getLogger("manyview")
_showing = threading.Lock()  # is held while some progress shows
_turn = threading.RLock()  # is held while the warning filters may be changed, or are relied on
_collected: ContextVar[list[Message] | None] = ContextVar("collected", default=None)
_noted: ContextVar[tuple[list[Message], ...]] = ContextVar("noted", default=())


def one_thread_at_a_time(function: Callable[P, T]) -> Callable[P, T]:
    """Make threads take turns at a function in which libraries change the warning filters.

    pandas ignores every `UserWarning` while it converts a column, for the whole process. That would
    hide another thread's warnings, and all later ones if two threads restore each other's filters.
    """

    @wraps(function)
    def in_turn(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _turn:
            return function(*arguments, **keywords)

    return in_turn


def notify(*parts: Part) -> None:
    """Tell the user of a choice that was made for them."""
    if _collected.get() is None:
        logger.info(str(Message(parts)))


def warn(*parts: Part, topic: str | None = None) -> None:
    """Warn the user, at their own line of code.

    Args:
        topic: marks warnings that say the same thing, though their counts may differ.
    """
    repeat_warning(Message(parts, topic))


def repeat_warning(message: Message) -> None:
    """Give a warning that was collected earlier, or in another process."""
    for notes in _noted.get():
        notes.append(message)
    collected = _collected.get()
    if collected is None:
        has_turn = _turn.acquire(timeout=TURN_SECONDS)
        try:
            warnings.warn(str(message), ManyviewWarning, stacklevel=_levels_to_user())
        finally:
            if has_turn:
                _turn.release()
    else:
        collected.append(message)


def warn_once(message: Message, told: set[str]) -> None:
    """Repeat a warning, unless one on its topic was `told` already, as by an earlier fold."""
    topic = message.topic or str(message)
    if topic not in told:
        told.add(topic)
        repeat_warning(message)


def _levels_to_user() -> int:
    """Return the `stacklevel` of the call by which the user's code entered this package."""
    package = f"{Path(__file__).parent}{os.sep}"
    frame, level, outermost = sys._getframe(1), 1, 1
    while frame.f_back is not None:
        if frame.f_code.co_filename.startswith(package):
            outermost = level
        frame, level = frame.f_back, level + 1
    return outermost + 1


@contextmanager
def quietly() -> Iterator[list[Message]]:
    """Drop notices and progress bars, and yield the list in which warnings gather instead."""
    collected: list[Message] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def noting() -> Iterator[list[Message]]:
    """Yield a list that keeps a copy of each warning that is given within this block."""
    notes: list[Message] = []
    token = _noted.set((*_noted.get(), notes))
    try:
        yield notes
    finally:
        _noted.reset(token)


def progress(
    items: Iterable[T], description: str, verbose: bool | None = None, total: int | None = None
) -> Iterator[T]:
    """Yield the items, under a progress bar on a terminal, and else with occasional notices.

    Unless `verbose` says otherwise, progress shows where notices do. Only the outermost does.
    """
    wanted = logger.isEnabledFor(logging.INFO) if verbose is None else verbose
    if not wanted or _collected.get() is not None or not _showing.acquire(blocking=False):
        yield from items
        return
    try:
        from rich.console import Console  # slow to import, and most calls show nothing
        from rich.progress import track

        total = total or length_hint(items)
        console = Console(stderr=True)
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


def listing(names: Iterable[object], limit: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def rounded(value: float, digits: int = 3) -> str:
    """Write a number to some significant digits, and a large one in full: `0.125`, `6,500`."""
    short = f"{value:.{digits}g}"
    return f"{float(short):,.0f}" if 1000 <= abs(float(short)) < LONGEST_IN_FULL else short


def counted(number: int, noun: str) -> str:
    """Return a number with its noun: `1 view`, `2 views`, `3 classes`."""
    ending = "" if number == 1 else "es" if noun.endswith(("s", "tch")) else "s"
    return f"{number:,} {noun}{ending}"
