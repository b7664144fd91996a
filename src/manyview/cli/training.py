"""How `fit` and `cluster` train: with checkpoints, and in several processes under `torchrun`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from manyview.messages import notify, warn

if TYPE_CHECKING:
    from manyview.estimators.base import MultiViewEstimator

T = TypeVar("T")

Resume = Annotated[
    bool,
    typer.Option("--resume", help="Resume a neural method from the checkpoint of a stopped run."),
]
CheckpointEvery = Annotated[
    float, typer.Option(metavar="SECONDS", help="How often a neural method saves a checkpoint.")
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
    from manyview.io.output import together

    if model.keeps_checkpoints:
        from manyview.estimators.checkpoints import checkpoints  # these two load PyTorch
        from manyview.nn.distributed import launched_group

        with launched_group() as group, checkpoints(checkpoint, resume=resume, every=every):
            result = fit()
            if group.rank == 0:
                with together():
                    write(result)
        return

    name = type(model).__name__
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["WORLD_SIZE"] != "1":
        if os.environ["RANK"] != "0":
            return
        warn(f"{name} runs in one process, so the others end now. It needs no torchrun.")
    if resume:
        notify(f"{name} keeps no checkpoints, so it starts from the beginning.")
    result = fit()
    with together():
        write(result)
