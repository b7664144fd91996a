"""The one training loop. It alone knows about batches, devices, optimisers and progress."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Generator, Tensor, nn

from manyview.messages import TrainingError, progress
from manyview.nn.batches import Batch, Feed

History = dict[str, list[float]]


@dataclass(frozen=True)
class Moment:
    """Where training stands, and the source of a step's random numbers.

    Attributes:
        progress: the share of the epochs that have been begun, in (0, 1].
    """

    progress: float
    generator: Generator


class Network(nn.Module, ABC):
    """What the loop trains."""

    @abstractmethod
    def loss(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        """Named terms, already weighted. Their sum is minimised."""

    def begin_epoch(self, feed: Feed, moment: Moment) -> None:
        """Refresh whatever depends on all the rows. Most networks have nothing of the kind."""

    def end_training(self, feed: Feed, generator: Generator) -> None:
        """Settle whatever needs the finished weights, and drop what only training needed."""


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train, with Adam.

    Attributes:
        epochs: passes over the data; or `auto`, for about `effort` × √rows steps. Small data is
            then seen many times and large data a few, and time grows slower than the rows.
        decay: the learning rate is multiplied by this after every ten epochs.
        anneal: whether the rate also falls to zero in a straight line, with weight decay
            decoupled from the gradient (AdamW). Short runs gain the most from it.
    """

    epochs: int | Literal["auto"]
    effort: float
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    decay: float = 1.0
    anneal: bool = False

    def rate(self, epochs_done: float, n_epochs: int) -> float:
        rate = self.learning_rate * self.decay ** (epochs_done // 10)
        return rate * (1 - epochs_done / n_epochs) if self.anneal else rate

    def n_batches(self, n_rows: int) -> int:
        return math.ceil(n_rows / self.batch_size)

    def n_epochs(self, n_rows: int) -> int:
        if self.epochs != "auto":
            return self.epochs
        return math.ceil(self.effort * math.sqrt(n_rows) / self.n_batches(n_rows))


def train(network: Network, feed: Feed, schedule: Schedule, seed: int, verbose: bool) -> History:
    """Train in place. Returns each loss term's mean in each epoch, and `total`."""
    network.to(feed.device).train()
    generator = Generator(feed.device).manual_seed(seed)
    optimiser = make_optimiser(network, schedule)
    n_epochs, n_batches = schedule.n_epochs(len(feed)), schedule.n_batches(len(feed))
    history: History = defaultdict(list)
    for epoch in progress(range(n_epochs), "Training", verbose):
        moment = Moment((epoch + 1) / n_epochs, generator)
        with torch.no_grad():
            network.begin_epoch(feed, moment)
        # Batches of equal size, so that the last is never a single row.
        order = torch.randperm(len(feed), generator=generator, device=feed.device)
        steps = []
        for b, rows in enumerate(order.tensor_split(n_batches)):
            optimiser.param_groups[0]["lr"] = schedule.rate(epoch + b / n_batches, n_epochs)
            steps.append(step(network, optimiser, feed[rows], moment))
        for name, value in _epoch_means(steps, epoch).items():
            history[name].append(value)
    with torch.no_grad():
        network.eval().end_training(feed, generator)
    return dict(history)


def make_optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    return (torch.optim.AdamW if schedule.anneal else torch.optim.Adam)(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )


def step(
    network: Network, optimiser: torch.optim.Optimizer, batch: Batch, moment: Moment
) -> dict[str, Tensor]:
    """One update. The terms stay on the device, so that the host need not wait for them."""
    optimiser.zero_grad()
    terms = network.loss(batch, moment)
    torch.stack(list(terms.values())).sum().backward()
    optimiser.step()
    return {name: term.detach() for name, term in terms.items()}


def _epoch_means(steps: list[dict[str, Tensor]], epoch: int) -> dict[str, float]:
    values = torch.stack([torch.stack(list(terms.values())) for terms in steps]).mean(0).tolist()
    means = dict(zip(steps[0], values, strict=True))
    for name, value in means.items():
        if not math.isfinite(value):
            raise TrainingError(
                f"The loss term {name!r} became {value} in epoch {epoch + 1}. Lower "
                "`learning_rate`, or let `scaling` put the features on one scale."
            )
    return means | {"total": sum(values)}
