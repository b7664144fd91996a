"""The base of estimators that train one network on the shared loop."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Generator

from manyview.data.convert import Input
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.device import choose_device
from manyview.encoding.chain import Chain
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.checkpoints import Checkpoint
from manyview.messages import InputError, counted, warn
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.distributed import ProcessGroup
from manyview.nn.loop import Schedule, train
from manyview.nn.network import Network
from manyview.nn.snapshot import as_tensors
from manyview.persistence.model_file import Sections

N = TypeVar("N", bound=Network)


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralEstimator(MultiViewEstimator, ABC, Generic[N]):
    """Trains in float32 and predicts in float64, so that a row's answer ignores its batch.

    Attributes:
        network_: the trained `torch.nn.Module`, on the CPU.
        history_: each loss term's mean in each epoch, and their `total`.
    """

    keeps_checkpoints = True

    verbose: bool = False
    chains_: Sequence[Chain] = field(init=False)

    @property
    def _widths(self) -> list[int]:
        return [chain.width for chain in self.chains_]

    @abstractmethod
    def _make_network(self, generator: Generator) -> N:
        """Return an untrained network for views of `_widths`."""

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[Input]:
        """Turn gradients on, whatever the caller has set."""
        with torch.inference_mode(False), torch.enable_grad(), super()._fitting(X) as given:
            yield given

    def _dataset(self, data: MultiViewData, labels: Array | None = None) -> ViewDataset:
        self._warn_if_filling(data)
        return ViewDataset(data.views, self.chains_, choose_device(self.device), labels)

    def _begin(self, rng: np.random.Generator) -> N:
        return self._make_network(Generator().manual_seed(int(rng.integers(2**63))))

    def _train(
        self, network: N, dataset: ViewDataset, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        seed = int(rng.integers(2**63))
        group = ProcessGroup.current()
        if group.size > 1 and not isinstance(self.random_state, Integral):
            raise InputError("Processes that train together need one seed. Set `random_state`.")
        parameters = self.get_params() | {"verbose": None}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None  # its text is an address, and the seed stands for it
        settings = type(self).__name__, parameters, seed
        checkpointer = Checkpoint.if_wanted(
            lambda: f"{settings} {dataset.device} {dataset.fingerprint()}"
        )
        self.history_ = train(network, dataset, schedule, seed, self.verbose, group, checkpointer)
        self.network_ = network.to("cpu", torch.float64).requires_grad_(False)

    def _presence(self, chunk: MultiViewData) -> Array:
        """Return (V, n) how far each view of each row counts."""
        return chunk.present.T

    def _run(self, data: MultiViewData) -> Iterator[tuple[N, Batch, MultiViewData]]:
        """Yield the network, each batch on its device, and the rows that the batch came from."""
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
        n_lacking = int(np.sum(~data.present.all(axis=1)))
        if n_lacking and not self.allows_missing_views:
            warn(
                f"{type(self).__name__} cannot use missing views, so training means stand in for "
                f"them in {counted(n_lacking, 'sample')}. The default methods need no such "
                "filling.",
                topic="views filled with means",
            )

    def _sections(self) -> Sections:
        weights = self.network_.saved_module().state_dict()
        network = {
            "chains": self.chains_,
            "weights": {name: values.float().numpy() for name, values in weights.items()},
            "history": self.history_,
        }
        return {**super()._sections(), "network": network}

    def _restore(self, sections: Mapping[str, Any]) -> None:
        """Subclasses first restore all that `_make_network` needs."""
        super()._restore(sections)
        saved = sections["network"]
        self.chains_ = saved["chains"]
        self.history_ = saved["history"]
        network = self._make_network(Generator())
        network.saved_module().load_state_dict(as_tensors(saved["weights"]))
        self.network_ = network.double().eval().requires_grad_(False)
