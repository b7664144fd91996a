"""The base learner `network`."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.data.views import View
from manyview.engine.constants import HIDDEN, INPUT_NOISE, MAX_AXIS_ROWS, N_COMPACT
from manyview.engine.learners.base import Prediction, TrainingSet
from manyview.engine.projection import Features, leading_axes
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.layers import Linear
from manyview.nn.loop import Network, Schedule, TrainState, train
from manyview.outcomes.base import Outcome

# A short run at a high rate, which falls to zero: a longer one gained nothing in the stack.
SCHEDULE = Schedule("auto", 3, batch_size=256, learning_rate=0.04, weight_decay=0.3, anneal=True)


@dataclass(frozen=True, eq=False)
class Perceptron:
    """A ReLU network on the leading components of `white`, trained by the outcome's log loss.

    It alone learns from as many as 250,000 rows.

    Attributes:
        layers: the weight and the bias of each, as `torch.nn.Linear` has them.
    """

    joins_views: ClassVar[bool] = False

    layers: tuple[tuple[Tensor, Tensor], ...]

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> list[Self]:
        white = rows.features.white
        axes = leading_axes(white[:MAX_AXIS_ROWS], min(N_COMPACT, white.shape[1]), rng).to(white)
        chunks = [(features.white @ axes, y.to(axes.device)) for features, y in rows.more_rows()]
        x, y = map(torch.cat, zip(*chunks, strict=True))
        inputs = View("components", x.cpu().numpy(), np.ones(len(x), bool))
        generator = Generator().manual_seed(int(rng.integers(2**63)))
        network = _Network(rows.outcome, y, x.shape[1], rows.targets.shape[1], generator)
        dataset = ViewDataset([inputs], [View.dense], x.device)
        train(network, dataset, SCHEDULE, int(rng.integers(2**63)), verbose=False)
        weight, bias, last_weight, last_bias = (p.detach().cpu() for p in network.parameters())
        first_layer = weight @ axes.cpu().T, bias  # with the projection on the axes folded in
        return [cls((first_layer, (last_weight, last_bias)))]

    def __call__(self, features: Features, outcome: Outcome) -> Prediction:
        x = features.white
        for depth, (weight, bias) in enumerate(self.layers):
            x = F.linear(x.relu() if depth else x, weight.to(x), bias.to(x))
        return Prediction(outcome.from_predictor(x)[:, None])


class _Network(Network):
    def __init__(
        self, outcome: Outcome, y: Tensor, width: int, n_targets: int, generator: Generator
    ) -> None:
        super().__init__()
        self.outcome = outcome
        self.y = y
        self.hidden = Linear(width, HIDDEN, generator)
        self.output = Linear(HIDDEN, n_targets, generator)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        x = batch.views[0]
        noise = torch.empty_like(x).normal_(0, INPUT_NOISE, generator=state.generator)
        predictor = self.output(self.hidden(x + noise).relu_())
        scores = self.outcome.link(predictor, x.new_zeros(self.outcome.n_scores))
        return {"log loss": self.outcome.log_loss(scores, self.y[batch.rows]).mean()}
