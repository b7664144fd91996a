"""Embeddings that were already computed: in this process, and on disk if MANYVIEW_CACHE says so."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from manyview.data.matrices import Array
from manyview.messages import InputError

MAX_REMEMBERED = 250_000  # about 400 MB

CREATE = "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)"
SELECT = "SELECT vector FROM embeddings WHERE key = ?"
INSERT = "INSERT OR IGNORE INTO embeddings VALUES (?, ?)"

# By the digest of a model's weights, of how it reads, and of one text or file.
_remembered: dict[bytes, Array] = {}


def recall(keys: Iterable[bytes]) -> dict[bytes, Array]:
    """Return those of these embeddings that are in memory or on disk."""
    keys = set(keys)
    embeddings = {key: _remembered[key] for key in keys if key in _remembered}
    if len(embeddings) < len(keys):
        with _database() as database:
            if database is None:
                return embeddings
            for key in keys - embeddings.keys():
                for (vector,) in database.execute(SELECT, [key]):
                    embeddings[key] = np.frombuffer(vector, "<f4")
        remember(embeddings)
    return embeddings


def remember(embeddings: Mapping[bytes, Array]) -> None:
    """Keep embeddings in memory. The oldest make room for them."""
    n_spare = len(_remembered) + len(embeddings.keys() - _remembered.keys()) - MAX_REMEMBERED
    for key in list(islice(_remembered, max(n_spare, 0))):
        del _remembered[key]
    _remembered.update(embeddings)


def store(embeddings: Mapping[bytes, Array]) -> None:
    """Keep embeddings in memory, and on disk if there is a cache folder."""
    remember(embeddings)
    with _database() as database:
        if database is not None:
            rows = [(key, vector.astype("<f4").tobytes()) for key, vector in embeddings.items()]
            database.executemany(INSERT, rows)


@contextmanager
def _database() -> Iterator[sqlite3.Connection | None]:
    """Yield the cache on disk, in one transaction; or None if there is no cache folder."""
    folder = os.environ.get("MANYVIEW_CACHE")
    if not folder:
        yield None
        return
    path = Path(folder, "embeddings.sqlite")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.execute(CREATE)
            yield database
    except (OSError, sqlite3.DatabaseError) as error:
        raise InputError(
            f"Cannot use the cache of embeddings {path} ({error}). Delete it if it is damaged, or "
            "set MANYVIEW_CACHE to a folder that you can write in."
        ) from error
