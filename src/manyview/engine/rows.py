"""Bundles of tensors that share their first axis."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from manyview.data.matrices import Array


class ByRow:
    """Lets a dataclass whose every field has one entry a row be indexed and joined as a whole."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Array | Tensor | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def float(self) -> Self:
        fields = vars(self).items()
        return type(self)(**{k: v.float() if v.is_floating_point() else v for k, v in fields})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            **{name: torch.cat([getattr(p, name) for p in parts]) for name in vars(parts[0])}
        )
