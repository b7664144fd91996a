"""The encoder that embeds texts or pictures with a pretrained network."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from manyview.data.matrices import Array
from manyview.device import choose_device
from manyview.encoding.encoders import cache
from manyview.encoding.encoders.declarations import declared_pooling
from manyview.encoding.encoders.pictures import PixelRange, blank_picture, open_picture
from manyview.encoding.encoders.pooling import Pooling
from manyview.messages import InputError, Option, progress

if TYPE_CHECKING:
    from manyview.encoding.encoders.networks import Network

BATCH = 16  # texts or pictures
PICTURE_SIZE = 512  # pixels on the shorter side, which is more than the usual networks read


@dataclass(frozen=True)
class PretrainedModels:
    """An estimator's parameters: the hub name or folder of each network, and where they run."""

    text: str | None = None
    picture: str | None = None
    device: str = "auto"

    def given(self, kind: str) -> str | None:
        """Return the network for `text` or for a `picture`, as the user named it."""
        return self.text if kind == "text" else self.picture

    def of(self, kind: str) -> str | None:
        """Return that network's hub name, or its folder as an absolute path."""
        name = self.given(kind)
        if not name:
            return name
        return str(Path(name).resolve() if Path(name).is_dir() else name)


@dataclass(frozen=True, eq=False)
class PretrainedEncoder:
    """Embeds with a pretrained network, which it names and holds no copy of.

    Attributes:
        kind, name, revision, checksum: as `load_network` has them.
        width: of an embedding.
        given: the estimator's parameter at fitting. If that has changed, it says where to look.
        pooling: of a text's tokens; None for pictures.
        pixel_range: of pictures of more than 8 bits. With None, each is stretched to its own.
    """

    kind: str
    name: str
    revision: str | None
    checksum: str
    width: int
    given: str
    pooling: Pooling | None = None
    pixel_range: PixelRange | None = None

    @classmethod
    def fit(cls, kind: str, models: PretrainedModels, pictures: Sequence[str] = ()) -> Self:
        """Load the network, and learn the range of the training `pictures`, which are paths."""
        name = str(models.of(kind))
        network = _load(kind, name, None)
        pooling = None
        pixel_range = None
        if kind == "text":
            pooling = declared_pooling(name, network.revision, network.token_limit)
        else:
            pixel_range = PixelRange.fit(pictures)
        probe = "a" if kind == "text" else blank_picture()
        width = network([probe], choose_device("cpu"), pooling).shape[1]
        given = str(models.given(kind))
        return cls(
            kind, name, network.revision, network.checksum, width, given, pooling, pixel_range
        )

    def names(self, column: str) -> list[str]:
        return [f"{column} (dimension {k + 1})" for k in range(self.width)]

    def __call__(self, words: Sequence[str], models: PretrainedModels) -> Array:
        keys = list(map(self.key, words))
        known = self.embeddings(words, models, keys)
        blank = np.full(self.width, np.nan, np.float32)
        return np.array([known.get(key, blank) for key in keys]).reshape(-1, self.width)

    def key(self, word: str) -> bytes:
        """Return the key of a text's or a picture's embedding in the cache.

        A file goes by its content, so that it is known in any folder, and not once changed.
        """
        try:
            content = word.encode() if self.kind == "text" else _digest(Path(word))
        except OSError:
            content = b""
        return hashlib.sha256(self._identity + content).digest()

    @cached_property
    def _identity(self) -> bytes:
        """A digest of all that decides an embedding, beside the text or the picture itself."""
        reading = self.pooling.identity() if self.pooling else repr(self.pixel_range).encode()
        return hashlib.sha256(self.checksum.encode() + reading).digest()

    def embeddings(
        self, words: Sequence[str], models: PretrainedModels, keys: Sequence[bytes] = ()
    ) -> dict[bytes, Array]:
        """Return the readable words' embeddings by key, computing those that the cache lacks."""
        by_key = dict(zip(keys or map(self.key, words), words, strict=True))
        known = cache.recall(by_key)
        new = sorted(by_key.keys() - known.keys(), key=lambda key: (len(by_key[key]), key))
        batches = [new[start : start + BATCH] for start in range(0, len(new), BATCH)]
        for batch in progress(batches, f"Embedding each {self.kind}", len(batches) > 1):
            opened = {key: self._open(by_key[key]) for key in batch}
            items = {key: item for key, item in opened.items() if item is not None}
            if items:
                device = choose_device(models.device)
                vectors = self._network(models)(list(items.values()), device, self.pooling)
                computed = dict(zip(items, vectors, strict=True))
                cache.store(computed)
                known |= computed
        return known

    def _open(self, word: str) -> Any:
        return word if self.kind == "text" else open_picture(word, PICTURE_SIZE, self.pixel_range)

    def _network(self, models: PretrainedModels) -> "Network":
        """Load the network, from its new place if one was given, and check its weights."""
        is_moved = str(models.given(self.kind) or self.given) != self.given
        name = str(models.of(self.kind)) if is_moved else self.name
        network = _load(self.kind, name, None if is_moved else self.revision)
        if network.checksum != self.checksum:
            at = f" at revision {self.revision}" if self.revision else ""
            raise InputError(
                f"The weights of {name!r} are not those that the model was fitted with, which were "
                f"{self.name!r}{at}. Name a copy of those with ",
                Option(f"{self.kind}_encoder"),
                ", or fit again.",
            )
        return network


def _load(kind: str, name: str, revision: str | None) -> "Network":
    from manyview.encoding.encoders.networks import load_network  # which imports PyTorch

    return load_network(kind, name, revision)


def _digest(path: Path) -> bytes:
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
