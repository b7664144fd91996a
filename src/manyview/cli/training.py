"""How `fit` and `cluster` train: with checkpoints, and in several processes under `torchrun`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from manyview.messages import notify, warn

if TYPE_CHECKING:
    from manyview.estimators.base import MultiViewEstimator

T = TypeVar("T")

Resume = Annotated[
    bool, typer.Option("--resume", help="Go on from the checkpoint of a run that was stopped.")
]
CheckpointEvery = Annotated[
    float, typer.Option(metavar="SECONDS", help="How often a neural method keeps its progress.")
]


def train(
    model: "MultiViewEstimator",
    fit: Callable[[], T],
    write: Callable[[T], None],
    checkpoint: Path,
    resume: bool,
    every: float,
) -> None:
    """Call `fit`, and let the first process `write` its result. The checkpoint lasts until then."""
    from manyview.estimators.checkpoints import checkpoints
    from manyview.estimators.neural.base import NeuralEstimator
    from manyview.io.output import together
    from manyview.nn.distributed import launched_group

    name = type(model).__name__
    with launched_group() as group:
        if isinstance(model, NeuralEstimator):
            with checkpoints(checkpoint, resume=resume, every=every):
                result = fit()
                if group.rank == 0:
                    with together():
                        write(result)
        elif group.rank == 0:
            if group.size > 1:
                warn(f"{name} runs in one process, so the others end now. It needs no torchrun.")
            if resume:
                notify(f"{name} keeps no checkpoints, so it starts from the beginning.")
            result = fit()
            with together():
                write(result)
