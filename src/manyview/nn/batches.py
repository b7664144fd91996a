"""Training rows as tensors, a batch at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from manyview.data.matrices import Array, is_on_disk, row_chunks
from manyview.data.views import View

Prepare = Callable[[View], Array]  # scales some rows of one view, and fills their gaps

MAX_DENSE_WIDTH = 256  # a sparse view that is prepared to this width or less is kept whole


@dataclass(frozen=True)
class Batch:
    """Some rows of every view.

    Attributes:
        views: V tensors (n, width), finite even where a view is missing.
        presence: (V, n) weights from 0 to 1.
        rows: (n,) positions among the training rows; None outside training.
        labels: (n,) class positions, for a classifier in training.
    """

    views: Sequence[Tensor]
    presence: Tensor
    rows: Tensor | None = None
    labels: Tensor | None = None

    def joined(self) -> "Batch":
        """Return the batch with its views side by side, as one view."""
        views = [torch.cat(list(self.views), dim=1)]
        return Batch(views, self.presence.amax(0, keepdim=True), self.rows, self.labels)

    def hot_deck(self) -> list[Tensor]:
        """Return the views, with each missing one copied from the last row that has it, cyclically.

        A loss that looks across rows, as batch normalisation does, then meets no filler value.
        """
        positions = torch.arange(self.presence.shape[1], device=self.presence.device)
        donors = positions.where(self.presence > 0, -1).cummax(1).values
        donors = donors.where(donors >= 0, donors[:, -1:])
        return [view[rows] for view, rows in zip(self.views, donors, strict=True)]


class ViewDataset:
    """The training rows, from which batches are taken.

    A view is held on the device. One that is on disk, or wide and sparse, is read for each batch.
    """

    def __init__(
        self,
        views: Sequence[View],
        prepare: Sequence[Prepare],
        device: torch.device,
        labels: Array | None = None,
    ) -> None:
        self.device = device
        self.widths: list[int] = []
        self._readers: list[Callable[[Tensor], Tensor]] = []
        for view, prepare_view in zip(views, prepare, strict=True):
            width = prepare_view(view.take(slice(1))).shape[1]
            self.widths.append(width)
            self._readers.append(self._reader(view, prepare_view, width))
        self._presence = self._tensor(np.stack([view.present for view in views]))
        self.labels = None if labels is None else torch.tensor(labels, device=device).long()

    def __len__(self) -> int:
        return self._presence.shape[1]

    def __getitem__(self, rows: Tensor) -> Batch:
        labels = None if self.labels is None else self.labels.index_select(0, rows)
        views = [read(rows) for read in self._readers]
        return Batch(views, self._presence.index_select(1, rows), rows, labels)

    def complete_rows(self) -> Tensor:
        """Return the positions of the rows that have every view."""
        return self._presence.all(0).nonzero()[:, 0]

    def in_order(self) -> Iterator[Batch]:
        """Return all the rows in their own order, in batches that fit in memory."""
        rows = torch.arange(len(self), device=self.device)
        return (self[rows[chunk]] for chunk in row_chunks(len(self), sum(self.widths)))

    def fingerprint(self) -> str:
        """Return a hash of the rows, by which a checkpoint recognises its data."""
        digest = hashlib.sha256()
        for batch in self.in_order():
            for tensor in (*batch.views, batch.presence, batch.labels):
                if tensor is not None:
                    digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def _reader(self, view: View, prepare: Prepare, width: int) -> Callable[[Tensor], Tensor]:
        """Return a function from positions to those rows of the view, prepared."""
        is_wide = not isinstance(view.values, np.ndarray) and width > MAX_DENSE_WIDTH
        if is_wide or is_on_disk(view.values):
            return lambda rows: self._tensor(prepare(view.take(rows.cpu().numpy())))
        whole = torch.empty(len(view.present), width, dtype=torch.float32, device=self.device)
        for chunk in row_chunks(len(whole), view.width):
            whole[chunk] = self._tensor(prepare(view.take(chunk)))
        return lambda rows: whole.index_select(0, rows)

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
