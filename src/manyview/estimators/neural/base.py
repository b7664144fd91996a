"""The base of estimators that train one network on the shared loop."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from torch import Generator

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.device import choose_device
from manyview.encoding.chain import Chain
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.checkpoints import Checkpoint
from manyview.messages import InputError, counted, warn
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.distributed import ProcessGroup
from manyview.nn.loop import Network, Schedule, train

N = TypeVar("N", bound=Network)


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralEstimator(MultiViewEstimator, ABC, Generic[N]):
    """Trains in float32 and predicts in float64, so that a row's answer ignores its batch.

    Attributes:
        network_: the trained `torch.nn.Module`, on the CPU.
        history_: each loss term's mean in each epoch, and their `total`.
    """

    verbose: bool = False
    chains_: Sequence[Chain] = field(init=False)

    @property
    def _widths(self) -> list[int]:
        return [chain.width for chain in self.chains_]

    @abstractmethod
    def _make_network(self, generator: Generator) -> N:
        """An untrained network for views of `_widths`."""

    def _dataset(self, data: MultiViewData, labels: Array | None = None) -> ViewDataset:
        self._warn_if_filling(data)
        return ViewDataset(data.views, self.chains_, choose_device(self.device), labels)

    def _begin(self, rng: np.random.Generator) -> N:
        return self._make_network(Generator().manual_seed(int(rng.integers(2**63))))

    def _train(
        self, network: N, dataset: ViewDataset, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        seed, group = int(rng.integers(2**63)), ProcessGroup.current()
        if group.size > 1 and not isinstance(self.random_state, Integral):
            raise InputError("Processes that train together need one seed. Set `random_state`.")
        settings = type(self).__name__, self.get_params() | {"verbose": None}, seed
        checkpointer = Checkpoint.if_wanted(
            lambda: f"{settings} {dataset.device} {dataset.fingerprint()}"
        )
        self.history_ = train(network, dataset, schedule, seed, self.verbose, group, checkpointer)
        self.network_ = network.to("cpu", torch.float64).requires_grad_(False)

    def _presence(self, chunk: MultiViewData) -> Array:
        """(V, n)."""
        return chunk.present.T

    def _run(self, data: MultiViewData) -> Iterator[tuple[N, Batch, MultiViewData]]:
        """The network, each batch on its device, and the rows that the batch came from."""
        self._warn_if_filling(data)
        device = choose_device(self.device)
        network = self.network_ if device.type == "cpu" else copy.deepcopy(self.network_).to(device)
        for chunk in data.chunks("Predicting"):
            views = [chain(v) for v, chain in zip(chunk.views, self.chains_, strict=True)]
            tensors = [
                torch.tensor(x, dtype=torch.float64, device=device)
                for x in (*views, self._presence(chunk))
            ]
            yield network, Batch(tensors[:-1], tensors[-1]), chunk

    def _warn_if_filling(self, data: MultiViewData) -> None:
        if not self.allows_missing_views and (lacking := int(np.sum(~data.present.all(axis=1)))):
            warn(
                f"{type(self).__name__} cannot use missing views, so training means stand in for "
                f"them in {counted(lacking, 'sample')}. The default methods need no such filling."
            )

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        weights = self.network_.state_dict()
        state["fitted"]["network_"] = {name: w.float() for name, w in weights.items()}
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = super()._from_state(state)
        network = model._make_network(Generator())
        network.load_state_dict(state["fitted"]["network_"])
        model.network_ = network.double().eval().requires_grad_(False)
        return model
