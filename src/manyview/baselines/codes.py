"""The base of CPM-Nets and DUA-Nets, which have no encoder: each sample's code is fitted."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Generator, Tensor, nn

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.estimators.neural.classifier import NeuralClassifier
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.layers import uniform
from manyview.nn.network import Network, TrainState
from manyview.outcomes.classes import ClassTarget
from manyview.persistence.model_file import Sections

CODE_FAN_IN = 1000  # codes start as small as the weights of a layer with so many inputs
SEARCH_EPSILON = 1e-3  # Adam's, so that a code whose gradient is nearly zero stays where it is


class CodeNetwork(Network):
    """Holds a free code and the label of every training row, and decoders to the views.

    Attributes:
        search: the steps and the first rate that fit a new row's code. It is a buffer, to be saved.
    """

    search: Tensor

    def __init__(self, n_rows: int, size: int, n_classes: int, generator: Generator) -> None:
        super().__init__()
        self.n_classes = n_classes
        self.codes = uniform(n_rows, size, fan_in=CODE_FAN_IN, generator=generator)
        self.labels: Tensor
        self.register_buffer("labels", torch.zeros(n_rows, dtype=torch.long))

    @abstractmethod
    def misfit(self, codes: Tensor, batch: Batch, progress: float) -> Tensor:
        """Return (n,) how badly each code explains its row's views, at that share of the steps."""

    @abstractmethod
    def classify(self, codes: Tensor) -> Tensor:
        """Return the (n, K) probability of each class."""

    def begin_epoch(self, dataset: ViewDataset, state: TrainState) -> None:
        assert dataset.labels is not None
        self.labels.copy_(dataset.labels)

    @torch.enable_grad()
    def infer(self, batch: Batch) -> Tensor:
        """Fit the codes of new rows, with the decoders frozen. No row affects another."""
        n_rows = batch.presence.shape[1]
        codes = nn.Parameter(self.codes.mean(0).repeat(n_rows, 1))
        steps = int(self.search[0])
        rate = float(self.search[1])
        optimiser = torch.optim.Adam([codes], eps=SEARCH_EPSILON)
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
            optimiser.zero_grad()
            self.misfit(codes, batch, step / steps).sum().backward()
            optimiser.step()
        return codes.detach()


@dataclass(eq=False, repr=False, kw_only=True)
class CodeClassifier(NeuralClassifier[CodeNetwork]):
    """The base of classifiers that fit a code to each sample.

    Every step must move every code, so batches are large and the number of epochs is fixed.
    """

    epochs: int | Literal["auto"] = 300
    batch_size: int = 10_000
    weight_decay: float = 0.0

    @torch.inference_mode(False)
    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """Fit a code to each sample, and give the classes shares that rank them.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n, K) shares, in the order of `classes_`. They sum to one, but are not calibrated.
        """
        chunks = []
        for network, batch, _ in self._run(self.prepare(X, batches=batches).data):
            shares = network.classify(network.infer(batch))
            chunks.append(shares.where(batch.presence.any(0)[:, None], 1 / network.n_classes))
        return np.concatenate([chunk.cpu().numpy() for chunk in chunks])

    def _fit(self, data: MultiViewData, target: ClassTarget) -> None:
        self.n_rows_ = len(data)
        super()._fit(data, target)

    def _sections(self) -> Sections:
        return {**super()._sections(), "n_codes": self.n_rows_}

    def _restore(self, sections: Mapping[str, Any]) -> None:
        self.n_rows_ = sections["n_codes"]
        super()._restore(sections)
