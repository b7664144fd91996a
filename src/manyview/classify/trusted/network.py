"""A small network for each view, all trained at once."""

from typing import Self

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.nn.batches import Batch, Feed
from manyview.nn.layers import StackedLinear
from manyview.nn.loop import Moment, Network, Schedule, train
from manyview.parts import part

HIDDEN = 128
INPUT_NOISE = 0.3
SCHEDULE = Schedule("auto", 5, batch_size=128, learning_rate=0.03, weight_decay=0.3, anneal=True)


class _Learner(Network):
    def __init__(self, n_views: int, width: int, n_classes: int, generator: Generator) -> None:
        super().__init__()
        self.hidden = StackedLinear(n_views, width, HIDDEN, generator)
        self.output = StackedLinear(n_views, HIDDEN, n_classes, generator)

    def loss(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        assert batch.labels is not None
        rows = torch.stack(list(batch.views))
        noise = torch.empty_like(rows[0]).normal_(0, INPUT_NOISE, generator=moment.generator)
        logits = self.output(self.hidden(rows + noise).relu_()).transpose(1, 2)
        errors = F.cross_entropy(logits, batch.labels.expand(len(rows), -1), reduction="none")
        return {"classification": (batch.presence * errors).mean()}


@part
class Networks:
    """The weights and biases of one hidden layer and one output layer for each view."""

    layers: tuple[Tensor, ...]

    @classmethod
    def fit(cls, feed: Feed, n_classes: int, rng: np.random.Generator) -> Self:
        generator = Generator().manual_seed(int(rng.integers(2**63)))
        learner = _Learner(len(feed.widths), feed.widths[0], n_classes, generator)
        train(learner, feed, SCHEDULE, int(rng.integers(2**63)), verbose=False)
        return cls(tuple(parameter.detach().cpu() for parameter in learner.parameters()))

    def __call__(self, rows: Tensor) -> Tensor:
        """(V, n, K) logits of (V, n, d) rows."""
        hidden_weight, hidden_bias, weight, bias = (layer.to(rows) for layer in self.layers)
        return (rows @ hidden_weight + hidden_bias).relu() @ weight + bias
