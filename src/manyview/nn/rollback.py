"""Going back to an earlier epoch when training ends in a spike of the loss.

At a constant rate, Adam's loss can leap for some epochs before it falls again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor, nn

from manyview.messages import notify

SPIKE = 2  # times the lowest loss: far beyond the noise from one epoch to the next


@dataclass
class Rollback:
    """Keeps the weights of the epoch of lowest training loss, which must be positive.

    Attributes:
        first_epoch: the first epoch that counts, after any term has reached its full weight.
        best_weights: those with which the best epoch began, since a spike may begin within it.
    """

    first_epoch: int
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    _latest_weights: dict[str, Tensor] = field(default_factory=dict)

    def begin_epoch(self, network: nn.Module, epoch: int) -> None:
        """Copy the weights, in case this epoch turns out the best."""
        if epoch >= self.first_epoch:
            weights = network.state_dict()
            self._latest_weights = {name: value.clone() for name, value in weights.items()}

    def end_epoch(self, losses: Sequence[float]) -> None:
        """Keep that copy if the last of the epochs' losses is the lowest."""
        if losses[-1] == min(losses[self.first_epoch :], default=None):
            self.best_weights = self._latest_weights

    def end_training(self, network: nn.Module, losses: Sequence[float]) -> float:
        """Roll the network back if need be, and return the loss of the epoch that it is left at."""
        lowest = min(losses[self.first_epoch :], default=losses[-1])
        if losses[-1] <= SPIKE * lowest or not self.best_weights:
            return losses[-1]
        network.load_state_dict(self.best_weights)
        best_epoch = losses.index(lowest, self.first_epoch)
        notify(
            f"Training ended in a spike of the loss ({losses[-1]:.3g}), so the model is that "
            f"of epoch {best_epoch + 1} ({lowest:.3g}). A lower `learning_rate` makes spikes rarer."
        )
        return lowest
