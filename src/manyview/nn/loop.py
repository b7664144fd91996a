"""The one training loop. It alone knows about batches, optimisers, progress and other processes."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Generator, Tensor, nn

from manyview.messages import TrainingError, progress
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.distributed import ProcessGroup
from manyview.nn.network import Loss, Network, TrainState
from manyview.nn.rollback import Rollback
from manyview.nn.snapshot import Checkpointer, History, Snapshot, as_tensors

ALONE = ProcessGroup()
EPOCHS_A_DECAY = 10  # between two falls of the learning rate
BETA_1 = 0.9  # Adam's usual share of its mean gradient to keep in a step
DEAD_WEIGHT = 1e-20  # a weight below this is set to zero
STEPS_A_SWEEP = 100  # between two searches for such weights
DIVERGED = 100  # times the first epoch's loss: far beyond what a term that starts late adds


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train, with Adam.

    Attributes:
        epochs: passes over the data; or `auto`, for about `effort` × √rows steps. Small data is
            then seen many times and large data a few, and time grows slower than the rows.
        decay: the learning rate is multiplied by this after every ten epochs.
        anneal: whether the rate also falls to zero in a straight line, with weight decay
            decoupled from the gradient (AdamW). Short runs gain the most from it.
        drop: a share of the epochs, and a factor on the rate from there on.
        max_rows: with `auto`, an epoch is a new draw of at most this many rows, so that more
            rows bring no more steps.
        roll_back: whether training that ends in a spike of the loss returns to the best epoch of
            its second half.
        warm_up: the share of the epochs over which the rate rises from zero in a straight line.
        beta_2: the share of its mean squared gradient that Adam keeps in a step.
        complete_rows: whether only the rows that have every view are trained on.
    """

    epochs: int | Literal["auto"]
    effort: float
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    decay: float = 1.0
    anneal: bool = False
    drop: tuple[float, float] = (1.0, 1.0)
    max_rows: int | None = None
    roll_back: bool = False
    warm_up: float = 0.0
    beta_2: float = 0.999
    complete_rows: bool = False

    def rate(self, epochs_done: float, n_epochs: int) -> float:
        """Return the learning rate after so many epochs, which may be a fraction."""
        rate = self.learning_rate * self.decay ** (epochs_done // EPOCHS_A_DECAY)
        drop_share, drop_factor = self.drop
        if epochs_done >= drop_share * n_epochs:
            rate *= drop_factor
        if epochs_done < self.warm_up * n_epochs:
            rate *= epochs_done / (self.warm_up * n_epochs)
        if self.anneal:
            rate *= 1 - epochs_done / n_epochs
        return rate

    def rows_an_epoch(self, n_rows: int) -> int:
        if self.max_rows and self.epochs == "auto":
            return min(n_rows, self.max_rows)
        return n_rows

    def n_batches(self, n_rows: int) -> int:
        return math.ceil(n_rows / self.batch_size)

    def n_epochs(self, n_rows: int) -> int:
        if self.epochs != "auto":
            return self.epochs
        return math.ceil(self.effort * math.sqrt(n_rows) / self.n_batches(n_rows))


def train(
    network: Network,
    dataset: ViewDataset,
    schedule: Schedule,
    seed: int,
    verbose: bool,
    group: ProcessGroup = ALONE,
    checkpointer: Checkpointer | None = None,
) -> History:
    """Train a network in place, in float32 whatever the caller's default dtype or autocast is.

    Args:
        network: what to train. It is left on the data's device, in evaluation mode.
        dataset: the training rows.
        schedule: how long and how fast.
        seed: of the order of the rows, and of all noise.
        verbose: whether to show a progress bar.
        group: the processes that share each batch.
        checkpointer: where to resume from, and where to offer a snapshot after each epoch.

    Returns:
        Each epoch's mean of each loss term, and of `total`.

    Raises:
        TrainingError: if a term is no longer finite, or the loss ends far above where it began.
    """
    network.to(dataset.device, torch.float32).train()
    generator = Generator(dataset.device).manual_seed(seed)
    optimiser = make_optimiser(network, schedule)
    loss = group.synchronise(network)
    usable = torch.arange(len(dataset), device=dataset.device)
    if schedule.complete_rows:
        usable = dataset.complete_rows()
    n_rows = schedule.rows_an_epoch(len(usable))
    n_epochs = schedule.n_epochs(n_rows)
    n_batches = schedule.n_batches(n_rows)
    history: History = {}
    rollback = Rollback(n_epochs // 2 if schedule.roll_back else n_epochs)

    def run_epoch(state: TrainState) -> dict[str, float]:
        """Take one step for each batch, and return the mean of each term."""
        shuffle = torch.randperm(len(usable), generator=generator, device=dataset.device)
        order = usable[shuffle[:n_rows]]
        state = replace(state, generator=group.local_generator(generator))
        sums = None
        # Batches of equal size, so that the last is never a single row.
        for b, rows in enumerate(order.tensor_split(n_batches)):
            optimiser.param_groups[0]["lr"] = schedule.rate(state.epoch + b / n_batches, n_epochs)
            names, terms = step(loss, optimiser, dataset[group.portion(rows)], state)
            with torch.no_grad():
                network.end_step()
            sums = terms if sums is None else sums.add_(terms)
            steps_done = state.epoch * n_batches + b + 1
            if steps_done % STEPS_A_SWEEP == 0:
                _zero_dead_weights(optimiser)
        assert sums is not None
        means = group.mean(sums) / n_batches
        return dict(zip(names, means.tolist(), strict=True))

    def take_snapshot() -> Snapshot:
        return Snapshot.take(network, optimiser, generator, history, rollback.best_weights)

    snapshot = group.ask_first(checkpointer.last) if checkpointer else None
    if snapshot:
        snapshot.restore(network, optimiser, generator)
        history = snapshot.history
        rollback.best_weights = as_tensors(snapshot.best or {})

    epochs_left = range(len(history.get("total", ())), n_epochs)
    with torch.autocast(dataset.device.type, enabled=False):
        for epoch in progress(epochs_left, "Training", verbose and group.rank == 0):
            state = TrainState((epoch + 1) / n_epochs, generator, epoch)
            with torch.no_grad():
                network.begin_epoch(dataset, state)
            group.follow_first(network)
            rollback.begin_epoch(network, epoch)
            _record(history, run_epoch(state))
            rollback.end_epoch(history["total"])
            if checkpointer and group.rank == 0:
                checkpointer.offer(take_snapshot)

        last_loss = rollback.end_training(network, history["total"])
        _refuse_diverged(history["total"][0], last_loss)
        with torch.no_grad():
            network.eval().end_training(dataset, generator)
    group.follow_first(network)
    return history


def make_optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    """Return the schedule's Adam, in the fused form that updates all the weights in one call."""
    adam = torch.optim.AdamW if schedule.anneal else torch.optim.Adam
    return adam(
        network.parameters(),
        schedule.learning_rate,
        betas=(BETA_1, schedule.beta_2),
        weight_decay=schedule.weight_decay,
        fused=True,
    )


def step(
    loss: Loss,
    optimiser: torch.optim.Optimizer,
    batch: Batch,
    state: TrainState,
) -> tuple[list[str], Tensor]:
    """Update the weights once, and return the names and the values of the loss terms.

    The values stay on the device, so that the host need not wait for them.
    """
    optimiser.zero_grad()
    terms = loss(batch, state)
    values = torch.stack(list(terms.values()))
    values.sum().backward()
    optimiser.step()
    return list(terms), values.detach()


@torch.no_grad()
def _zero_dead_weights(optimiser: torch.optim.Optimizer) -> None:
    """Stop decay from taking an unused weight down to a subnormal number, where it would stay.

    A few of those make a matrix product twenty times slower on Intel processors. The processor's
    own flag against them would have to be set in every thread, and would outlast the training.
    """
    for weight, state in optimiser.state.items():
        is_alive = weight.abs() > DEAD_WEIGHT
        weight.mul_(is_alive)
        state["exp_avg"].mul_(is_alive)


def _record(history: History, terms: dict[str, float]) -> None:
    """Add an epoch's terms and their total to the history. Stop if one is not finite."""
    with_total = terms | {"total": sum(terms.values())}
    for name, value in with_total.items():
        history.setdefault(name, []).append(value)
        if not math.isfinite(value):
            raise TrainingError(
                f"The loss term {name!r} became {value} in epoch {len(history[name])}. Lower "
                "`learning_rate`, or let `scaling` put the features on one scale."
            )


def _refuse_diverged(first_loss: float, last_loss: float) -> None:
    if last_loss > DIVERGED * max(abs(first_loss), 1):
        raise TrainingError(
            f"Training diverged: the loss rose from {first_loss:.3g} to {last_loss:.3g}. Fit "
            "again with a lower `learning_rate`."
        )
