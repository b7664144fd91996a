"""Opening the files that are given, each in its format."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from manyview.data.convert import default_name
from manyview.data.frames import as_pandas
from manyview.data.join import has_names
from manyview.data.scverse import is_scverse
from manyview.data.views import as_word
from manyview.io.contents import Contents, Table
from manyview.io.formats import OPTION_FORMATS, read_source, scverse
from manyview.io.output import PathLike
from manyview.io.settings import Settings
from manyview.io.source import open_sources, view_name
from manyview.io.typed import with_decimal_mark
from manyview.messages import InputError, Option, listing

WILDCARD = re.compile(r"[*?]|\[.+?\]")


def split_source(source: PathLike) -> tuple[str | None, Path]:
    """Split `[NAME=]FILE` into the name and the path. A file's own name may hold an `=`."""
    if isinstance(source, str) and "=" in source and not Path(source).exists():
        name, _, path = source.partition("=")
        return name, _expanded(path)
    return None, _expanded(source)


def _expanded(path: PathLike) -> Path:
    """Return a path with the home folder in place of `~`. `Path`'s own way fails on `~old.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def matching_paths(path: Path) -> list[Path]:
    """Return the files that a glob pattern matches, in order; or else the path itself."""
    path = _expanded(path)
    matches = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207, as it may be absolute
    return list(map(Path, matches)) or [path]


def read_sources(sources: Sequence[Any], settings: Settings) -> tuple[list[Contents], list[Table]]:
    """Return what the sources hold, and apart from that the sheets that are named `labels`."""
    files = []
    label_sheets = []
    file_names = []  # options reach a file by these, whatever its views are called
    for position, source in enumerate(map(as_pandas, sources)):
        if is_scverse(source):
            contents = scverse.contents(source, default_name(position), "In memory", settings)
            files.append(replace(contents, format="scverse"))
        elif isinstance(source, pd.DataFrame):
            files.append(Contents([_table_in_memory(source, default_name(position), settings)]))
        elif not isinstance(source, str | os.PathLike):
            raise InputError(
                f"Source {position + 1} is of type {type(source).__name__}. Give each path, table "
                "or AnnData as an argument of its own, as in `read_views(*paths)`. Arrays, and "
                "dicts of tables, go straight to `fit`."
            )
        else:
            name, pattern = split_source(source)
            file_names.append(name or _pattern_name(pattern))
            for path in matching_paths(pattern):
                parts, sheets = _read_file(path, file_names[-1], bool(name), settings)
                files += parts
                label_sheets += sheets

    names = [name for file in files for name in file.names]
    names += [*settings.views, *file_names, *(sheet.name for sheet in label_sheets)]
    settings.check_views(list(dict.fromkeys(names)))
    formats_read = {file.format for file in files}
    for option, formats in OPTION_FORMATS.items():
        if settings.is_given_for_views(option) and formats_read.isdisjoint(formats):
            raise InputError(
                Option(option), f" is for the format {listing(formats)}. Leave it out."
            )
    return files, label_sheets


def _table_in_memory(source: pd.DataFrame, name: str, settings: Settings) -> Table:
    frame = source.rename(index=as_word) if has_names(source.index) else source
    return with_decimal_mark(Table(name, "The table", frame), settings)


def _pattern_name(pattern: Path) -> str:
    """Return the name of a file's view. That of a pattern's is what its files' names share."""
    if pattern.exists():
        return view_name(pattern)
    names = [view_name(pattern), *(folder.name for folder in pattern.absolute().parents)]
    return next(filter(None, (WILDCARD.sub("", name).strip("_-. ") for name in names)), "view")


def _read_file(
    path: Path, name: str, is_name_given: bool, settings: Settings
) -> tuple[list[Contents], list[Table]]:
    """Return the contents of a file or of each of its sheets, and any sheets of labels."""
    sources = open_sources(path, name, settings)
    parts = [read_source(source) for source in sources]
    label_sheets = []
    for source, part in zip(sources, parts, strict=True):
        if source.settings.is_side and part.tables:
            label_sheets.append(part.tables.pop(0))
    view_names = [view for part in parts for view in part.names]
    if not view_names:
        raise InputError(
            f"{path} holds no values. If it describes the samples, give it as ",
            Option("labels"),
            " or ",
            Option("metadata"),
            ".",
        )
    if not is_name_given:
        return parts, label_sheets
    if len(view_names) > 1:
        raise InputError(f"{path} holds the views {listing(view_names)}, so it takes no NAME=.")
    for part in parts:
        part.views = [replace(view, name=name) for view in part.views]
        part.tables = [replace(table, name=name) for table in part.tables]
    return parts, label_sheets


def read_side_tables(pattern: Path, name: str, settings: Settings) -> list[Table]:
    """Read the table of `labels`, `groups` or the like from a file, or from each of several."""
    settings = settings.for_side_table()
    return [_read_side_table(path, name, settings) for path in matching_paths(pattern)]


def _read_side_table(path: Path, name: str, settings: Settings) -> Table:
    parts = [read_source(source) for source in open_sources(path, name, settings)]
    for part in parts:
        about = part.annotations if part.labels is None else part.labels.to_frame()
        if about is not None:
            return Table(name, str(path), about, part.plan).with_samples_in_rows()
    tables = [table for part in parts for table in part.tables]
    tables = [table for table in tables if table.name.lower() == name] or tables
    if len(tables) != 1:
        raise InputError(f"{path} must hold one table of {name}, or a sheet named {name!r}.")
    return tables[0]
