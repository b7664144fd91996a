"""Writing files whole or not at all."""

import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

from manyview.messages import InputError

PathLike: TypeAlias = str | os.PathLike[str]

# Within `together`: what clears the drafts away, and each finished draft by its target.
_drafts: ContextVar[tuple[ExitStack, dict[Path, Path]] | None] = ContextVar("drafts", default=None)


@contextmanager
def together() -> Iterator[tuple[ExitStack, dict[Path, Path]]]:
    """The files that this block writes take their places when it ends well, all or none."""
    if (outer := _drafts.get()) is not None:
        yield outer
        return
    finished: dict[Path, Path] = {}
    with ExitStack() as stack:
        stack.callback(_drafts.reset, _drafts.set((stack, finished)))
        yield stack, finished
        for target, draft in finished.items():
            stack.callback(draft.replace, target)  # each runs, even if Ctrl-C strikes another


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a path to write. If all ends well it replaces `path`, and keeps its permissions."""
    target = Path(path).resolve()
    check_output(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with together() as (stack, finished):
        folder = tempfile.TemporaryDirectory(prefix=".manyview-", dir=target.parent)
        draft = Path(stack.enter_context(folder), target.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        finished[target] = draft


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Fail now, before any long work, if a file could not or should not be written here."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is one of the inputs. Choose another place for the output.")
        if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise InputError(f"{path} is read-only. Make it writable, or choose another place.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {folder} is not a folder that takes new files "
            f"({error.strerror}). Choose another place."
        ) from error


def write_json(value: object, path: PathLike) -> None:
    """A value that JSON lacks is written as its `repr`."""
    write_text(json.dumps(value, indent=2, ensure_ascii=False, default=repr) + "\n", path)


def write_text(text: str, path: PathLike) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(text.encode())
