"""Encoding many rows a partition at a time, so that their encoded copy is never all in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from manyview.data.matrices import Matrix, is_large, is_on_disk, row_chunks, stack_rows
from manyview.data.views import View
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.view_encoding import Encoding
from manyview.messages import Message, notify, progress, quietly, repeat_warning

T = TypeVar("T")

MAX_WHOLE_ROWS = 5000  # are encoded at once, so that a warning counts the cells of them all


def is_divided(n_rows: int) -> bool:
    """Return whether so many rows are encoded a partition at a time."""
    return n_rows > MAX_WHOLE_ROWS


def partitions(n_rows: int, width: int, n_chunks: int = 1) -> list[slice]:
    """Divide rows of `width` encoded columns into partitions of `n_chunks` chunks each.

    The chunks are those of the whole, so that no answer changes in its last digit.
    """
    starts = [chunk.start for chunk in row_chunks(n_rows, width)][::n_chunks]
    return list(map(slice, starts, [*starts[1:], n_rows]))


def map_partitions(
    encode: Callable[[slice], T], runs: Sequence[slice], description: str
) -> Iterator[T]:
    """Yield what `encode` gives for each run of rows, and at the end give each warning once.

    Notices are dropped. A warning that recurs says which rows its counts are of.
    """
    first_met: dict[str, tuple[Message, slice]] = {}
    recurring = set()
    for rows in progress(runs, description):
        with quietly() as warnings:
            encoded = encode(rows)
        for message in warnings:
            topic = message.topic or str(message)
            _, first_rows = first_met.setdefault(topic, (message, rows))
            if first_rows != rows:
                recurring.add(topic)
        yield encoded

    for topic, (message, rows) in first_met.items():
        if topic in recurring:
            where = f" (Found in samples {rows.start + 1:,} to {rows.stop:,}, and in later ones.)"
            message = Message((message, where), topic)
        repeat_warning(message)


def tell_of_gap_codes(encoding: Encoding, view: View) -> None:
    """Give the notice that encoding a whole view would, of its codes for a missing value."""
    if encoding.gap_codes is not None:
        codes = encoding.gap_codes.placed(view, encoding.find_columns(view))
        if notice := codes.describe(view):
            notify(notice)


def _outgrows_memory(encoding: Encoding, view: View) -> bool:
    """Return whether a view in memory may become large, as its words are spread over columns."""
    n_rows = len(view.present)
    has_words = bool(encoding.categories or encoding.encoders)
    may_be_large = is_divided(n_rows) and has_words and is_large(n_rows * len(encoding.sources))
    return may_be_large and not is_on_disk(view.values)


def encode_within_memory(encoding: Encoding, view: View, models: PretrainedModels) -> View:
    """Return what `encoding.apply` does, with the values on disk if they turn out large."""
    if not _outgrows_memory(encoding, view):
        return encoding.apply(view, models)
    tell_of_gap_codes(encoding, view)
    with quietly():
        one_row = encoding.apply(view.take(view.present.argmax(axis=0, keepdims=True)), models)
    n_rows = len(view.present)
    present = np.zeros(n_rows, bool)
    remoteness = None if one_row.remoteness is None else np.zeros(n_rows)

    def encode(rows: slice) -> Matrix:
        part = encoding.apply(view.take(rows), models)
        present[rows] = part.present
        if remoteness is not None and part.remoteness is not None:
            remoteness[rows] = part.remoteness
        if isinstance(one_row.values, np.ndarray) and not part.present.any():
            return np.full(part.values.shape, np.nan, one_row.values.dtype)  # it may be sparse
        return part.values

    values = stack_rows(map_partitions(encode, partitions(n_rows, one_row.width), "Preparing"))
    return replace(one_row, values=values, present=present, remoteness=remoteness)
