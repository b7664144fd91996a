"""Opening the files that are given, each in its format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from manyview.data.convert import default_name
from manyview.data.join import has_names
from manyview.data.scverse import is_scverse
from manyview.data.views import as_word
from manyview.io.contents import Contents, Table
from manyview.io.formats import OPTION_FORMATS, read_source, scverse
from manyview.io.output import PathLike
from manyview.io.settings import LABEL_TABLES, Settings, flag
from manyview.io.source import open_sources, view_name
from manyview.messages import InputError, listing


def split_source(source: PathLike) -> tuple[str | None, Path]:
    """The name and the path in `[NAME=]FILE`. A file's own name may hold an equals sign."""
    if isinstance(source, str) and "=" in source and not Path(source).exists():
        name, _, path = source.partition("=")
        return name, Path(path).expanduser()
    return None, Path(source).expanduser()


def read_sources(
    sources: Sequence[Any], settings: Settings, names: list[str]
) -> tuple[list[Contents], list[Table]]:
    """Also returns the sheets that are named `labels`, which are not views.

    `names` are those of the views that are yet to be split off.
    """
    files, label_sheets = [], []
    for position, source in enumerate(sources):
        if is_scverse(source):
            found = scverse.contents(source, default_name(position), "In memory", settings)
            files.append(replace(found, format="scverse"))
            continue
        if isinstance(source, pd.DataFrame):
            frame = source.rename(index=as_word) if has_names(source.index) else source
            files.append(Contents([Table(default_name(position), "The table", frame)]))
            continue
        name, path = split_source(source)
        parts = [read_source(each) for each in open_sources(path, name, settings)]
        for part in parts if len(parts) > 1 else ():
            if part.tables and part.names[0].lower() in LABEL_TABLES:
                label_sheets.append(part.tables.pop(0))
        if not (held := [view for part in parts for view in part.names]):
            raise InputError(
                f"{path} holds no values. If it describes the samples, give it as --labels or "
                "--metadata."
            )
        if name and len(held) > 1:
            raise InputError(f"{path} holds the views {listing(held)}, so it takes no NAME=.")
        for part in parts:
            part.views = [replace(view, name=name or view.name) for view in part.views]
            part.tables = [replace(table, name=name or table.name) for table in part.tables]
        files += parts
        names.append(name or view_name(path))
    settings.check_views(
        list(
            dict.fromkeys(
                [
                    *(x for file in files for x in file.names),
                    *names,
                    *(t.name for t in label_sheets),
                ]
            )
        )
    )
    for option, formats in OPTION_FORMATS.items():
        if getattr(settings, option) and not any(file.format in formats for file in files):
            raise InputError(f"{flag(option)} is for the format {listing(formats)}. Leave it out.")
    return files, label_sheets


def read_side_table(path: Path, name: str, settings: Settings) -> Table:
    parts = [read_source(source) for source in open_sources(path, name, settings)]
    for part in parts:
        if part.labels is not None:
            return Table(name, str(path), part.labels.to_frame())
        if part.annotations is not None:
            return Table(name, str(path), part.annotations)
    tables = [table for part in parts for table in part.tables]
    tables = [table for table in tables if table.name.lower() == name] or tables
    if len(tables) != 1:
        raise InputError(f"{path} must hold one table of {name}, or a sheet named {name!r}.")
    return tables[0]
