"""The processes that train one network together, through `torch.distributed`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import Generator, Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from manyview.nn.batches import Batch
from manyview.nn.network import Loss, Network, TrainState

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among `size` that hold the same data and split each batch."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> Self:
        """Return the default process group, if one was started; else this process alone."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    def synchronise(self, network: Network) -> Loss:
        """Return the network's `loss`, with gradients that are averaged over the group."""
        if self.size == 1:
            return network.loss
        # Some weights are unused in some epochs, as the centres are in pretraining.
        return DistributedDataParallel(_LossAsForward(network), find_unused_parameters=True)

    def portion(self, rows: Tensor) -> Tensor:
        """Return this process's rows of a batch. One that is too small to split is run by all."""
        return rows if len(rows) < 2 * self.size else rows[self.rank :: self.size]

    def local_generator(self, shared: Generator) -> Generator:
        """Return a generator for this process alone, and keep `shared` in step with the others."""
        if self.size == 1:
            return shared
        seed = torch.randint(2**62, (), generator=shared, device=shared.device)
        return Generator(shared.device).manual_seed(int(seed) + self.rank)

    def mean(self, values: Tensor) -> Tensor:
        """Average the values over the processes."""
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size

    def follow_first(self, network: nn.Module) -> None:
        """Take the first process's weights, where steps other than gradients may have set them."""
        if self.size > 1:
            for tensor in network.state_dict().values():
                distributed.broadcast(tensor, 0)

    def ask_first(self, question: Callable[[], T]) -> T:
        """Call `question` in the first process alone, and return its answer in all of them."""
        answer: list[Any] = [question() if self.rank == 0 else None]
        if self.size > 1:
            distributed.broadcast_object_list(answer)
        return answer[0]


@contextmanager
def launched_group() -> Iterator[ProcessGroup]:
    """Join the processes that `torchrun` started, each on a GPU of its own if there are enough."""
    if not distributed.is_torchelastic_launched():
        yield ProcessGroup()
        return
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    has_nccl = on_gpus and distributed.is_nccl_available()  # Windows has none
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    try:
        yield ProcessGroup.current()
    finally:
        distributed.destroy_process_group()


class _LossAsForward(nn.Module):
    """Runs a network's `loss` as `forward`, the one method that DistributedDataParallel watches."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        return self.network.loss(batch, state)
