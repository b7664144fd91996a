"""The kinds of fitted part that a model file may hold."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

PARTS: dict[str, type] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def part(cls: type[T]) -> type[T]:
    """Make a frozen dataclass that can be saved.

    Its name and its fields' names are written to the file, so they are part of the format.
    """
    PARTS[cls.__name__] = cls
    return dataclass(frozen=True, eq=False)(cls)
