"""Model files: arrays in safetensors, everything else in its JSON metadata, and a checksum.

A model is a tree of plain values, arrays and `parts`. Nothing in a file names code to run.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from manyview import __version__
from manyview.data.matrices import Array
from manyview.io.output import MODEL_KEY, PathLike, whole_file
from manyview.messages import InputError
from manyview.persistence import format1
from manyview.persistence.parts import PARTS

FORMAT = 2


@dataclasses.dataclass(frozen=True)
class ModelFile:
    """A checked file. Its state is decoded on request, once the estimator's parts are known."""

    version: int
    estimator: str
    tree: Any
    arrays: dict[str, Array]

    def state(self) -> dict[str, Any]:
        if self.version == 1:
            return format1.migrate(self.estimator, _decode(self.tree, self.arrays, format1.Part))
        return _decode(self.tree, self.arrays, lambda tag, **fields: PARTS[tag].cls(**fields))


def write_model(path: PathLike, estimator: str, state: Mapping[str, Any]) -> None:
    arrays: dict[str, Array] = {}
    model = json.dumps({"estimator": estimator, "state": _encode(state, arrays)})
    metadata = {
        MODEL_KEY: str(FORMAT),
        "manyview_version": __version__,
        "model": model,
        "sha256": _checksum(model, arrays),
    }
    with whole_file(path, is_model=True) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, metadata))


def read_model(path: PathLike) -> ModelFile:
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Check the path.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            version = int(metadata[MODEL_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a manyview model, or it was cut short. Copy it again, or fit again."
        ) from error
    if version > FORMAT:
        raise InputError(
            f"{path} has model format {version}, and this manyview ({__version__}) reads formats "
            f"up to {FORMAT}. Upgrade manyview."
        )
    if metadata.get("sha256") != _checksum(metadata.get("model", ""), arrays):
        raise InputError(
            f"{path} was altered after it was saved: its checksum does not match. Copy it again, "
            "or fit again."
        )
    model = json.loads(metadata["model"])
    return ModelFile(version, model["estimator"], model["state"], arrays)


def _checksum(model: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(model.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON for a value, in which each object has one key that says what it stands for."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "Mm":
            return {"times": _encode([value.dtype.str, value.view(np.int64)], arrays)}
        case np.ndarray() if value.dtype.kind in "OU":  # too many, perhaps, for the header
            text = json.dumps(value.tolist(), default=str)
            return {"words": _encode(np.frombuffer(text.encode(), np.uint8), arrays)}
        case np.ndarray():
            arrays[str(len(arrays))] = np.asarray(value, order="C")
            return {"array": str(len(arrays) - 1)}
        case torch.Tensor():
            return {"tensor": _encode(value.numpy(), arrays)}
        case list():
            return [_encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), arrays)}
        case Mapping():
            return {"dict": [_encode([key, item], arrays) for key, item in value.items()]}
        case _ if tags := [tag for tag, part in PARTS.items() if part.cls is type(value)]:
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
            return {"part": _encode([tags[0], fields], arrays)}
        case _:  # a range, or an Index of column names, in a parameter
            return _encode(list(value), arrays)


def _decode(node: Any, arrays: dict[str, Array], build: Callable[..., Any]) -> Any:
    """The value that a node stands for. `build` makes a part from its tag and its fields."""
    match node:
        case list():
            return [_decode(item, arrays, build) for item in node]
        case {"words": words}:
            items = json.loads(_decode(words, arrays, build).tobytes())
            return np.fromiter((tuple(x) if isinstance(x, list) else x for x in items), object)
        case {"times": [kind, ticks]}:
            return _decode(ticks, arrays, build).view(kind)
        case {"array": name}:
            return arrays[name]
        case {"tensor": array}:
            return torch.tensor(_decode(array, arrays, build))
        case {"tuple": items}:
            return tuple(_decode(items, arrays, build))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays, build))
        case {"part": [tag, fields]}:
            return build(tag, **_decode(fields, arrays, build))
        case _:
            return node
