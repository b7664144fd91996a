"""The sections of a model file as JSON, with their arrays set aside.

A section is a tree of plain values, arrays and parts. Nothing in it names code to run.
"""

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from manyview.data.matrices import Array
from manyview.persistence.parts import PARTS, class_name

TAGS = {stored.class_name: tag for tag, stored in PARTS.items()}
LONG_TEXT = 1000  # characters. A longer text, as of trees, is packed into an array
MANY_NAMES = 1000  # So are more names than these, since safetensors allows a header of 100 MB


class Part(SimpleNamespace):
    """A part as a file holds it: a tag, and fields. Migrations work on these."""

    def __init__(self, tag: str, /, **fields: Any) -> None:
        super().__init__(**fields, tag=tag)

    @property
    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tag"}

    def renamed(self, tag: str, **changes: Any) -> "Part":
        """Return the same fields under another tag, with some changed or added."""
        return Part(tag, **self.fields | changes)


def map_parts(value: Any, function: Callable[[Part], Any]) -> Any:
    """Return a tree in which each part is replaced, the innermost first."""
    if isinstance(value, Part):
        return function(Part(value.tag, **map_parts(value.fields, function)))
    if isinstance(value, list | tuple):
        return type(value)(map_parts(item, function) for item in value)
    if isinstance(value, dict):
        return {key: map_parts(item, function) for key, item in value.items()}
    return value


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """Return JSON for a value, in which each object has one key that says what it stands for."""
    match value:
        case np.generic():
            return value.item()
        case str() if len(value) > LONG_TEXT:
            packed = np.frombuffer(zlib.compress(value.encode()), np.uint8)
            return {"packed": encode(packed, arrays)}
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "Mm":
            return {"times": encode([value.dtype.str, value.view(np.int64)], arrays)}
        case np.ndarray() if value.dtype.kind in "OU":
            return _words(value.tolist(), arrays)
        case np.ndarray():
            name = str(len(arrays))
            arrays[name] = np.asarray(value, order="C")
            return {"array": name}
        case list():
            return [encode(item, arrays) for item in value]
        case tuple() if len(value) > MANY_NAMES and all(isinstance(x, str) for x in value):
            return {"tuple": _words(value, arrays)}
        case tuple():
            return {"tuple": encode(list(value), arrays)}
        case Mapping():
            return {"dict": [encode([key, item], arrays) for key, item in value.items()]}
        case _ if tag := TAGS.get(class_name(type(value))):
            fields = {name: getattr(value, name) for name in PARTS[tag].fields.split()}
            return {"part": encode([tag, fields], arrays)}
        case _:  # a range, or an Index of column names, in a parameter
            return encode(list(value), arrays)


def _words(items: Sequence[object], arrays: dict[str, Array]) -> Any:
    """Return the node of some plain values, whose JSON is set aside as an array of bytes."""
    text = json.dumps(items, default=str)
    return {"words": encode(np.frombuffer(text.encode(), np.uint8), arrays)}


def decode(node: Any, arrays: Mapping[str, Array]) -> Any:
    """Return the value that a node stands for, with a `Part` for each part."""
    match node:
        case list():
            return [decode(item, arrays) for item in node]
        case {"words": words}:
            items = json.loads(decode(words, arrays).tobytes())
            return np.fromiter((tuple(x) if isinstance(x, list) else x for x in items), object)
        case {"times": [kind, ticks]}:
            return decode(ticks, arrays).view(kind)
        case {"array": name}:
            return arrays[name]
        case {"packed": array}:
            return zlib.decompress(decode(array, arrays).tobytes()).decode()
        case {"tensor": array}:  # formats 1 and 2
            return decode(array, arrays)
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"dict": pairs}:
            return dict(decode(pairs, arrays))
        case {"part": [tag, fields]}:
            return Part(tag, **decode(fields, arrays))
        case _:
            return node
