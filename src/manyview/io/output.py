"""Writing files whole or not at all, and never over a file of the wrong kind."""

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

MODEL_KEY = "manyview_format"  # in the header of every model file
MAX_HEADER_BYTES = 10**8  # the limit of the safetensors format

# The tables that are read from a folder of Parquet files, or from a 10x folder.
FOLDER_TABLES = ("*.parquet", "*barcodes.tsv*", "*features.tsv*", "*genes.tsv*")

# Within `together`: what clears the drafts away, and each finished draft by its target.
_drafts: ContextVar[tuple[ExitStack, dict[Path, Path]] | None] = ContextVar("drafts", default=None)


@contextmanager
def together() -> Iterator[tuple[ExitStack, dict[Path, Path]]]:
    """Put the files that this block writes in place when it ends well, all or none."""
    outer = _drafts.get()
    if outer is not None:
        yield outer
        return
    finished: dict[Path, Path] = {}
    with ExitStack() as stack:
        stack.callback(_drafts.reset, _drafts.set((stack, finished)))
        yield stack, finished
        for target, draft in finished.items():
            stack.callback(draft.replace, target)  # each runs, even if Ctrl-C strikes another


@contextmanager
def whole_file(path: PathLike, *, is_model: bool = False) -> Iterator[Path]:
    """Yield a path to write. If all ends well it replaces `path`, and keeps its permissions.

    A model replaces no file but a model, and nothing else replaces a model.
    """
    target = Path(path).resolve()
    check_output(target)
    if is_model:
        check_model_output(path)
    else:
        check_result_outputs(path)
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
        if any(path.samefile(file) for source in inputs for file in _files_read(source)):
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


def _files_read(source: Path) -> list[Path]:
    """List the existing files that an input stands for, which may be a folder."""
    if source.is_dir():
        return [file for pattern in FOLDER_TABLES for file in source.glob(pattern)]
    return [source] if source.exists() else []


def check_model_output(path: PathLike | None) -> None:
    """Fail if saving a model here would replace a file that is neither a model nor empty."""
    if path is None or not Path(path).is_file():
        return
    if Path(path).stat().st_size and not _holds_model(Path(path)):
        raise InputError(
            f"{path} exists and is not a manyview model, so saving the model would destroy it. "
            "Choose another name, such as model.mv, or delete that file first."
        )


def check_result_outputs(*paths: PathLike | None) -> None:
    """Fail if writing a table or a report to any of these paths would replace a model."""
    for path in paths:
        if path is not None and Path(path).is_file() and _holds_model(Path(path)):
            raise InputError(
                f"{path} is a manyview model, and writing results there would destroy it. Choose "
                "another name, or delete that file first."
            )


def _holds_model(path: Path) -> bool:
    """Return whether a file's header marks it as a model, even if it is damaged."""
    with path.open("rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        if header_bytes > MAX_HEADER_BYTES:
            return False
        header = file.read(header_bytes)
    return header.startswith(b"{") and f'"{MODEL_KEY}":'.encode() in header


def write_json(value: object, path: PathLike) -> None:
    """Write a value as JSON. One that JSON lacks is written as its `repr`."""
    write_text(json.dumps(value, indent=2, ensure_ascii=False, default=repr) + "\n", path)


def write_text(text: str, path: PathLike) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(text.encode())
