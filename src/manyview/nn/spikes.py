"""At a constant rate, Adam's loss can leap for some epochs, in which training must not end."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor, nn

from manyview.messages import notify

SPIKE = 2  # times the lowest loss: far beyond the noise from one epoch to the next


@dataclass
class Rollback:
    """Keeps the weights of the epoch of lowest training loss, which must be positive.

    Attributes:
        first: the first epoch that counts, after any term has reached its full weight.
        kept: the weights with which that epoch began, since a spike may begin within it.
    """

    first: int
    kept: dict[str, Tensor] = field(default_factory=dict)
    _latest: dict[str, Tensor] = field(default_factory=dict)

    def begin_epoch(self, network: nn.Module, epoch: int) -> None:
        if epoch >= self.first:
            self._latest = {name: value.clone() for name, value in network.state_dict().items()}

    def end_epoch(self, losses: Sequence[float]) -> None:
        if losses[-1] == min(losses[self.first :], default=None):
            self.kept = self._latest

    def end_training(self, network: nn.Module, losses: Sequence[float]) -> float:
        """Returns the loss of the epoch that the network is left at."""
        lowest = min(losses[self.first :], default=losses[-1])
        if losses[-1] <= SPIKE * lowest or not self.kept:
            return losses[-1]
        network.load_state_dict(self.kept)
        notify(
            f"Training ended in a spike of the loss ({losses[-1]:.3g}), so the model is that "
            f"of epoch {losses.index(lowest, self.first) + 1} ({lowest:.3g}). A lower "
            "`learning_rate` makes spikes rarer."
        )
        return lowest
