"""What the training loop asks of a network, and what it tells it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Generator, Tensor, nn

from manyview.nn.batches import Batch, ViewDataset


@dataclass(frozen=True)
class TrainState:
    """Where training stands, and the source of a step's random numbers.

    Attributes:
        progress: the share of the epochs that have been begun, in (0, 1].
        epoch: how many are done.
    """

    progress: float
    generator: Generator
    epoch: int = 0


Loss = Callable[[Batch, TrainState], dict[str, Tensor]]


class Network(nn.Module, ABC):
    """A module with a loss, which `train` minimises."""

    @abstractmethod
    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Return the named terms of the loss, already weighted. Their sum is minimised."""

    def begin_epoch(self, dataset: ViewDataset, state: TrainState) -> None:
        """Refresh whatever depends on all the rows. Keep it in buffers, which checkpoints hold."""

    def end_step(self) -> None:
        """Update the weights that follow others, and take no gradient."""

    def end_training(self, dataset: ViewDataset, generator: Generator) -> None:
        """Settle whatever needs the finished weights, and drop what only training needed."""

    def saved_module(self) -> nn.Module:
        """Return the module whose state a model file holds."""
        return self
