"""Checkpoints of long training, in the format of model files."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from manyview.estimators.rules import WEIGHT
from manyview.io.output import PathLike, check_output
from manyview.messages import InputError, Option, counted, notify
from manyview.nn.distributed import ProcessGroup
from manyview.nn.snapshot import Snapshot
from manyview.persistence.model_file import read_model, write_model

KIND = "checkpoint"


@dataclass(frozen=True)
class _Request:
    path: Path
    resume: bool
    every: float


_request: ContextVar[_Request | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpoints(path: PathLike, *, resume: bool = False, every: float = 60.0) -> Iterator[None]:
    """Let the `fit` of a neural method inside this block keep its progress in a file.

    The file is deleted when the block ends without an error, so save the model inside it.

    Args:
        path: the file.
        resume: whether to go on from the file, if it is there. The result is that of an unbroken
            run. The data and the parameters, `random_state` among them, must be the same.
        every: the fewest seconds between two writes, which happen at the end of an epoch.
    """
    WEIGHT.check("every", every)
    file = Path(path)
    is_first = ProcessGroup.current().rank == 0
    if is_first:
        check_output(file)
        if file.exists() and read_model(file).estimator != KIND:
            raise InputError(f"{file} is a model, not a checkpoint. Choose another path.")
    token = _request.set(_Request(file, resume, every))
    try:
        yield
    finally:
        _request.reset(token)
    if is_first:
        file.unlink(missing_ok=True)


@dataclass
class Checkpoint:
    """The file of one run. Its `fingerprint` reads all the data, so it waits until it is needed."""

    request: _Request
    fingerprint: Callable[[], str]
    written: float = field(default_factory=time.monotonic)

    @classmethod
    def if_wanted(cls, fingerprint: Callable[[], str]) -> "Checkpoint | None":
        """Return the run's checkpoint within a `checkpoints` block, and None outside."""
        request = _request.get()
        return cls(request, cache(fingerprint)) if request else None

    def last(self) -> Snapshot | None:
        """Return the snapshot to go on from, or None if training is to start anew."""
        path = self.request.path
        resume = self.request.resume
        if not (resume and path.exists()):
            if resume:
                notify(f"There is no checkpoint {path}, so training starts from the beginning.")
            elif path.exists():
                notify(
                    f"Training starts anew, and will replace {path}. ",
                    Option("resume", True),
                    " would go on.",
                )
            return None
        state = read_model(path).sections()
        if state["fingerprint"] != self.fingerprint():
            raise InputError(
                f"{path} comes from other data, settings or another seed. Repeat the command that "
                "wrote it, or start anew without ",
                Option("resume", True),
                ".",
            )
        notify(f"Resuming after {counted(len(state['snapshot'].history['total']), 'epoch')}.")
        return state["snapshot"]

    def offer(self, take: Callable[[], Snapshot]) -> None:
        """Take a snapshot and write it, if the last one is old enough."""
        if time.monotonic() - self.written >= self.request.every:
            state = {"fingerprint": self.fingerprint(), "snapshot": take()}
            write_model(self.request.path, KIND, state)
            self.written = time.monotonic()
