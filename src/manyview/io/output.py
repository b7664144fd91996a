"""Writing files whole or not at all, and never over a file of the wrong kind."""

import json
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

from manyview.messages import InputError

PathLike: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")

MODEL_KEY = "manyview_format"  # in the header of every model file
MAX_HEADER_BYTES = 10**8  # the limit of the safetensors format

# The tables that are read from a folder of Parquet files, or from a 10x folder.
FOLDER_TABLES = (
    "*.parquet",
    "*=*/**/*.parquet",
    "*barcodes.tsv*",
    "*features.tsv*",
    "*genes.tsv*",
    "*peaks.bed*",
)

# Seconds before each new attempt on a file that a virus scanner or an indexer holds for a moment.
PAUSES = (0.02, 0.08, 0.2)
# On Windows, 0o700 would shut colleagues out of a file even after it has left the folder.
DRAFT_FOLDER_MODE = 0o777 if os.name == "nt" else 0o700


class LockedError(InputError):
    """An output cannot be replaced now, as when Excel has it open on Windows."""


@dataclass(frozen=True)
class Draft:
    """A finished file that waits to be put in place."""

    path: Path
    is_model: bool


# Within `together`: what clears the drafts away, and each finished draft by its target.
_drafts: ContextVar[tuple[ExitStack, dict[Path, Draft]] | None] = ContextVar("drafts", default=None)


@contextmanager
def together() -> Iterator[tuple[ExitStack, dict[Path, Draft]]]:
    """Put the files that this block writes in place when it ends well, all or none.

    If one of the targets is locked by then, the files are kept in a folder that the error names.
    """
    outer = _drafts.get()
    if outer is not None:
        yield outer
        return
    finished: dict[Path, Draft] = {}
    with ExitStack() as stack:
        stack.callback(_drafts.reset, _drafts.set((stack, finished)))
        yield stack, finished
        _put_in_place(finished)


@contextmanager
def whole_file(path: PathLike, *, is_model: bool = False) -> Iterator[Path]:
    """Yield a path to write. If all ends well it replaces `path`, and keeps its permissions.

    A model replaces no file but a model, and nothing else replaces a model.
    """
    target = Path(path).resolve()
    try:
        check_output(target)
        _check_kind(path, is_model)
    except LockedError:
        if _drafts.get() is None:  # otherwise the results of long work are written, to be kept
            raise
    target.parent.mkdir(parents=True, exist_ok=True)
    with together() as (stack, finished):
        draft = stack.enter_context(_draft_folder(target.parent)) / target.name
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        finished[target] = Draft(draft, is_model)


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Fail now, before any long work, if a file could not or should not be written here."""
    if os.path.exists(path):  # noqa: PTH110, since `Path.exists` raises for a name that is too long
        if not path.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if any(path.samefile(file) for source in inputs for file in _files_read(source)):
            raise InputError(f"{path} is one of the inputs. Choose another place for the output.")
        if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise InputError(f"{path} is read-only. Make it writable, or choose another place.")
    _check_creatable(path)
    _check_unlocked(path)


def _check_creatable(path: Path) -> None:
    """Make the file and its new folders on trial. On Windows, `os.access` ignores access rights."""
    target = Path(os.path.realpath(path))
    folder = next(filter(os.path.exists, target.parents), target.parent)
    with ExitStack() as stack:
        try:
            trial = stack.enter_context(_draft_folder(folder)) / target.relative_to(folder)
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {folder} is not a folder that takes new files "
                f"({error.strerror}). Choose another place."
            ) from error
        try:
            trial.parent.mkdir(parents=True, exist_ok=True)
            trial.touch()
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: no file of that name can be made ({error.strerror}). "
                "Choose another name or place."
            ) from error


def _check_unlocked(path: Path) -> None:
    """Fail if another program holds the file, so that Windows would refuse to replace it."""
    if path.is_file():
        _unless_locked(path, lambda: path.open("r+b").close())
        # A mere reader lets others write, but not rename. Renaming a file to itself tests that.
        with suppress(FileExistsError):
            _unless_locked(path, lambda: path.rename(path))


def _unless_locked(path: Path, action: Callable[[], T]) -> T:
    """Do something to a file, waiting a moment if it is refused."""
    for pause in PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    try:
        return action()
    except PermissionError as error:
        raise LockedError(
            f"Cannot write {path}: it is open in another program, such as Excel, or you may not "
            f"replace it ({error.strerror}). Close it there, or choose another name."
        ) from error


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder, and remove it afterwards.

    On Windows, `tempfile` takes a refusal for a clash of names, and may try 2³¹ others.
    """
    folder = parent / f".manyview-{secrets.token_hex(6)}"
    folder.mkdir(DRAFT_FOLDER_MODE)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _put_in_place(drafts: Mapping[Path, Draft]) -> None:
    """Replace each target by its draft, once all the targets are seen to allow it."""
    try:
        for target, draft in drafts.items():
            _check_unlocked(target)
            _check_kind(target, draft.is_model)
        with ExitStack() as moves:  # each runs, even if Ctrl-C strikes another
            for target, draft in drafts.items():
                moves.callback(_unless_locked, target, partial(draft.path.replace, target))
    except InputError as error:
        left = {target: draft.path for target, draft in drafts.items() if draft.path.exists()}
        which = "The new files" if len(left) == len(drafts) else "The files not yet in place"
        raise InputError(f"{error} {which} are kept in {_keep(left)}.") from error


def _keep(drafts: Mapping[Path, Path]) -> Path:
    """Move drafts to a new folder beside the first target, laid out as the targets are."""
    first = next(iter(drafts))
    folder = first.parent / f"manyview-unsaved-{secrets.token_hex(3)}"
    folder.mkdir(DRAFT_FOLDER_MODE)
    shared = (root for root in first.parents if all(root in target.parents for target in drafts))
    root = next(shared, None)  # there is none across the drives of Windows
    for target, draft in drafts.items():
        kept = folder / target.relative_to(root or target.anchor)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, kept)
    return folder


def _check_kind(path: PathLike, is_model: bool) -> None:
    if is_model:
        check_model_output(path)
    else:
        check_result_outputs(path)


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
    with _unless_locked(path, lambda: path.open("rb")) as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        if header_bytes > MAX_HEADER_BYTES:
            return False
        header = file.read(header_bytes)
    return header.startswith(b"{") and f'"{MODEL_KEY}":'.encode() in header


def write_json(value: object, path: PathLike) -> None:
    """Write a value as JSON. One that JSON lacks is written as its `repr`."""
    write_text(json.dumps(value, indent=2, ensure_ascii=False, default=repr) + "\n", path)


def write_text(text: str, path: PathLike) -> None:
    """Write text in UTF-8, whole or not at all."""
    with whole_file(path) as draft:
        draft.write_bytes(text.encode())
