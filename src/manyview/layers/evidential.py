"""What the networks that give evidence for each class share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Generator, Tensor, nn

from manyview.nn.batches import Batch
from manyview.nn.layers import FromViews
from manyview.nn.network import Network


@dataclass(frozen=True)
class Evidence:
    """(V, n, K) evidence of each view by itself, and (n, K) evidence of them all."""

    local: Tensor
    overall: Tensor


class EvidentialNetwork(Network):
    """A network that gives evidence for each class."""

    @abstractmethod
    def evidence(self, batch: Batch) -> Evidence:
        """Return the evidence of each view and of their fusion, with no noise."""


def linear_heads(widths: Sequence[int], n_classes: int, generator: Generator) -> FromViews:
    """Make a linear layer from each view to its logits, as EDL, TMC and ECML have.

    The weights start at zero, since at TMC's low learning rate a random start would linger.
    """
    heads = FromViews(widths, n_classes, generator)
    for parameter in heads.parameters():
        nn.init.zeros_(parameter)
    return heads
