"""Bundles of arrays that share their first axis."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from manyview.data.matrices import Array


class ByRow:
    """Lets a dataclass whose every field has one entry a row be indexed and joined as a whole."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def in_precision(self, precision: type) -> Self:
        """Return the bundle with its floating arrays in `np.float32` or `np.float64`."""
        fields = {
            name: values.astype(precision) if values.dtype.kind == "f" else values
            for name, values in vars(self).items()
        }
        return type(self)(**fields)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of the parts, one after another."""
        if len(parts) == 1:
            return parts[0]
        fields = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])
        }
        return cls(**fields)
