"""Model files: arrays in safetensors, all else in its JSON metadata, and a checksum.

A file holds an estimator's name and its sections, which the estimator writes and reads by name.
An array with many repeats, such as the means of sparse rows of text, is compressed without loss.

| Sections | Of |
| --- | --- |
| `parameters`, `preparer` | every estimator |
| `predictor`, `calibration`, `records` | the default predictors and panels; `records` on request |
| `clusters`, `familiarity` | clusterers |
| `placer`, `search`, `levels` | the default clusterer |
| `network`; `classes`, `familiarity`, `n_codes`, `restorers` | neural methods, as each needs |
| `fingerprint`, `snapshot` | a checkpoint |
"""

import hashlib
import json
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy

from manyview import __version__
from manyview.data.matrices import Array
from manyview.engine.learners.tree_text import is_sound
from manyview.io.output import MODEL_KEY, PathLike, whole_file
from manyview.messages import InputError, listing
from manyview.persistence.parts import PARTS
from manyview.persistence.tree import Part, decode, encode, map_parts

FORMAT = 3
FEWEST_BYTES = 4096  # of an array that is worth compressing
PROBED_BYTES = 2**18  # of an array, which show whether it will shrink
SHRUNK = 0.6  # of its size: with less gain, it is better read as it is

Sections: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class ModelFile:
    """A file whose checksum holds.

    Attributes:
        version: its format.
        estimator: the name of the estimator's class.
        tree, arrays: its sections, as `tree.encode` gave them.
    """

    path: PathLike
    version: int
    estimator: str
    tree: Any
    arrays: dict[str, Array]

    def sections(self) -> Sections:
        """Return the sections as today's classes, migrating those of an earlier format."""
        sections = decode(self.tree, self.arrays)
        if self.version < FORMAT:
            from manyview.persistence import format1, format2

            if self.version <= 1:
                sections = format1.migrate(self.estimator, sections)
            sections = format2.migrate(sections)
        return map_parts(sections, self._build)

    def _build(self, part: Part) -> Any:
        """Return the fitted object that a part stands for."""
        is_trees = part.tag == "boosted-trees"
        if is_trees and not is_sound(part.text, len(part.fill), len(part.spread)):
            raise InputError(
                f"{self.path} holds trees that manyview did not write, and that could crash the "
                "program. Copy it again, or fit again."
            )
        stored = PARTS.get(part.tag)
        if stored is None:
            unknown = f"a part {part.tag!r}"
        elif fields := sorted(part.fields.keys() - stored.fields.split()):
            unknown = f"a part {part.tag!r} with the field {listing(fields)}"
        else:
            return stored.build(part.fields)
        raise InputError(
            f"{self.path} holds {unknown}, which this manyview ({__version__}) does not know. "
            "Upgrade manyview."
        )


def write_model(path: PathLike, estimator: str, sections: Sections) -> None:
    """Write a model file whole, or not at all."""
    content = model_bytes(estimator, sections)
    with whole_file(path, is_model=True) as draft:
        draft.write_bytes(content)


def model_bytes(estimator: str, sections: Sections) -> bytes:
    """Return the content of a model file."""
    arrays: dict[str, Array] = {}
    state = encode(sections, arrays)
    compressed = {name: [x.dtype.str, x.shape] for name, x in arrays.items() if _shrinks(x)}
    for name in compressed:
        arrays[name] = np.frombuffer(zlib.compress(arrays[name].data), np.uint8)
    model = json.dumps({"estimator": estimator, "state": state, "compressed": compressed})
    metadata = {
        MODEL_KEY: str(FORMAT),
        "manyview_version": __version__,
        "model": model,
        "sha256": _checksum(model, arrays),
    }
    return safetensors.numpy.save(arrays, metadata)


def read_model_bytes(content: bytes) -> ModelFile:
    """Open what `model_bytes` gave, with the checks of a file."""
    # safetensors gives the metadata only of a file.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stored-model.mv")
        path.write_bytes(content)
        return read_model(path)


def read_model(path: PathLike) -> ModelFile:
    """Open a model file, and check its format and its checksum."""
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
    for name, (dtype, shape) in model.get("compressed", {}).items():
        arrays[name] = np.frombuffer(bytearray(zlib.decompress(arrays[name])), dtype).reshape(shape)
    return ModelFile(path, version, model["estimator"], model["state"], arrays)


def _shrinks(array: Array) -> bool:
    if array.nbytes < FEWEST_BYTES:
        return False
    probe = array.ravel()[: PROBED_BYTES // array.itemsize].tobytes()
    return len(zlib.compress(probe, 1)) < SHRUNK * len(probe)


def _checksum(model: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(model.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
