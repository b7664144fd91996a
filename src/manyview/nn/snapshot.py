"""All that training needs to go on, between two epochs, as if it had never stopped."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeAlias

import torch
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

from manyview.data.matrices import Array

History: TypeAlias = dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The state of training between two epochs.

    Attributes:
        tensors: the network's parameters and buffers, also those that a model file leaves out.
        moments: the optimiser's state for each parameter.
        history: the losses so far, which also say how many epochs are done.
        best: the weights that a `Rollback` has kept.
    """

    tensors: dict[str, Array]
    moments: dict[int, dict[str, Array]]
    random_state: Array
    history: History
    best: dict[str, Array] | None = None

    @classmethod
    def take(
        cls,
        network: nn.Module,
        optimiser: Optimizer,
        generator: Generator,
        history: History,
        best: dict[str, Tensor],
    ) -> Self:
        """Return the state as it is now. On the CPU it is no copy, so store it before a step."""
        tensors = dict(network.named_parameters()) | dict(network.named_buffers())
        moments = {j: _as_arrays(state) for j, state in optimiser.state_dict()["state"].items()}
        return cls(
            _as_arrays(tensors), moments, generator.get_state().numpy(), history, _as_arrays(best)
        )

    @torch.no_grad()
    def restore(self, network: nn.Module, optimiser: Optimizer, generator: Generator) -> None:
        """Put a new network, its optimiser and the generator into this state."""
        parameters = dict(network.named_parameters())
        for name, tensor in as_tensors(self.tensors).items():
            if name in parameters:
                parameters[name].copy_(tensor)
            else:  # a buffer may be None until some epoch sets it
                owner, _, buffer = name.rpartition(".")
                setattr(network.get_submodule(owner), buffer, tensor.to(generator.device))
        moments = {j: as_tensors(state) for j, state in self.moments.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        generator.set_state(torch.tensor(self.random_state))


class Checkpointer(Protocol):
    """Where snapshots go."""

    def last(self) -> Snapshot | None:
        """Return the snapshot from which to go on, if any."""

    def offer(self, take: Callable[[], Snapshot]) -> None:
        """Keep a snapshot of the epoch that has just ended, if it is time for one."""


def as_tensors(arrays: dict[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(values) for name, values in arrays.items()}


def _as_arrays(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
