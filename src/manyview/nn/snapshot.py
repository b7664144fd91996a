"""All that training needs to go on, between two epochs, as if it had never stopped."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeAlias

import torch
from torch import Generator, Tensor, nn
from torch.optim import Optimizer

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

    tensors: dict[str, Tensor]
    moments: dict[int, dict[str, Tensor]]
    random_state: Tensor
    history: History
    best: dict[str, Tensor] | None = None

    @classmethod
    def take(
        cls,
        network: nn.Module,
        optimiser: Optimizer,
        generator: Generator,
        history: History,
        best: dict[str, Tensor],
    ) -> Self:
        tensors = dict(network.named_parameters()) | dict(network.named_buffers())
        moments = {j: _on_cpu(state) for j, state in optimiser.state_dict()["state"].items()}
        return cls(_on_cpu(tensors), moments, generator.get_state(), history, _on_cpu(best))

    @torch.no_grad()
    def restore(self, network: nn.Module, optimiser: Optimizer, generator: Generator) -> None:
        parameters = dict(network.named_parameters())
        for name, tensor in self.tensors.items():
            if name in parameters:
                parameters[name].copy_(tensor)
            else:  # a buffer may be None until some epoch sets it
                owner, _, buffer = name.rpartition(".")
                setattr(network.get_submodule(owner), buffer, tensor.to(generator.device))
        optimiser.load_state_dict(optimiser.state_dict() | {"state": self.moments})
        generator.set_state(self.random_state)


class Checkpointer(Protocol):
    """Where snapshots go."""

    def last(self) -> Snapshot | None:
        """Return the snapshot from which to go on, if any."""

    def offer(self, take: Callable[[], Snapshot]) -> None:
        """Keep a snapshot of the epoch that has just ended, if it is time for one."""


def _on_cpu(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu() for name, tensor in tensors.items()}
