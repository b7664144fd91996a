"""The kinds of fitted part that a model file may hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

PARTS: dict[str, type] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def part(tag: str) -> Callable[[type[T]], type[T]]:
    """Make a frozen dataclass that can be saved.

    A file holds the tag and the fields' names, so those are part of the format. The class may be
    renamed or moved at will.
    """

    def register(cls: type[T]) -> type[T]:
        PARTS[tag] = cls
        return dataclass(frozen=True, eq=False)(cls)

    return register
