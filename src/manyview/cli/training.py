"""How `fit` and `cluster` train: with checkpoints, and as one of a team under `torchrun`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from manyview.messages import notify, warn

Resume = Annotated[
    bool, typer.Option("--resume", help="Go on from the checkpoint of a run that was stopped.")
]
CheckpointEvery = Annotated[
    float, typer.Option(metavar="SECONDS", help="How often a neural method keeps its progress.")
]


def train(
    model: Any, views: Any, write: Callable[[], None], checkpoint: Path, resume: bool, every: float
) -> None:
    """Fit, and let the first process `write` the results. The checkpoint lasts until it has."""
    from manyview.estimator.checkpoints import checkpoints
    from manyview.estimator.neural import NeuralEstimator
    from manyview.nn.team import launched_team

    name = type(model).__name__
    with launched_team() as team:
        if isinstance(model, NeuralEstimator):
            with checkpoints(checkpoint, resume=resume, every=every):
                model.fit(views)
                if team.rank == 0:
                    write()
        elif team.rank == 0:
            if team.size > 1:
                warn(f"{name} runs in one process, so the others end now. It needs no torchrun.")
            if resume:
                notify(f"{name} keeps no checkpoints, so it starts from the beginning.")
            model.fit(views)
            write()
