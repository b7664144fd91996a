"""The base of networks that give evidence for each class."""

from abc import abstractmethod
from dataclasses import dataclass

from torch import Tensor

from manyview.nn.batches import Batch
from manyview.nn.loop import Network


@dataclass(frozen=True)
class Evidence:
    """(V, n, K) evidence of each view by itself, and (n, K) evidence of them all."""

    local: Tensor
    overall: Tensor


class EvidentialNetwork(Network):
    @abstractmethod
    def evidence(self, batch: Batch) -> Evidence: ...
