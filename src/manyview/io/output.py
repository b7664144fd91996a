"""Writing files whole or not at all."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from manyview.messages import InputError

PathLike: TypeAlias = str | os.PathLike[str]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `path` only if the block ends well."""
    target = Path(path).resolve()
    check_output(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".manyview-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        draft.replace(target)


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Fail now, before any long work, if a file could not or should not be written here."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is one of the inputs. Choose another place for the output.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {folder} is not a folder that takes new files "
            f"({error.strerror}). Choose another place."
        ) from error


def to_csv(table: pd.DataFrame) -> str:
    """CSV text in which a name such as `=SUM(A1)` stays text when a spreadsheet opens it."""
    safe = table.rename(columns=_as_text)
    for j, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(j, safe.iloc[:, j].astype(object).map(_as_text))
    return safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    write_text(to_csv(table), path)


def write_json(value: object, path: PathLike) -> None:
    """A value that JSON lacks is written as its `repr`."""
    write_text(json.dumps(value, indent=2, ensure_ascii=False, default=repr) + "\n", path)


def write_text(text: str, path: PathLike) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(text.encode())


def _as_text(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith(FORMULA_STARTS):
        return cell
    is_inert = cell in {"+", "-"} or pd.notna(pd.to_numeric(cell, errors="coerce"))
    return cell if is_inert else f"'{cell}"
