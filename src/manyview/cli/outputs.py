"""Checking a command's outputs before any long work, and writing its table of results."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyview.messages import InputError

if TYPE_CHECKING:
    import pandas as pd

    from manyview.data.matrices import Array
    from manyview.data.views import MultiViewData

Key = Annotated[
    str,
    typer.Option(metavar="NAME", help="The prefix of the results in an .h5ad or .h5mu file."),
]


def is_annotated(path: Path) -> bool:
    """Return whether a path names an AnnData or a MuData, into which results can be put."""
    return path.suffix.lower() in (".h5ad", ".h5mu")


def check_tables(*paths: Path | None, may_be_annotated: bool = False) -> None:
    """Fail before any long work if an ending names a format that cannot be written."""
    from manyview.io.formats.scverse import library
    from manyview.io.tables import table_writer

    for path in filter(None, paths):
        if may_be_annotated and is_annotated(path):
            library("mudata")
        else:
            table_writer(path)


def _input_paths(sources: Sequence[str | Path]) -> list[Path]:
    from manyview.io.files import matching_paths, split_source

    return [path for source in sources for path in matching_paths(split_source(source)[1])]


def check_outputs(
    outputs: Sequence[Path | None], data: list[str], *others: Path | str | None
) -> None:
    """Fail before any long work if an output cannot be written, or would replace an input."""
    from manyview.io.output import check_output

    inputs = _input_paths([*data, *(Path(path) for path in others if path)])
    wanted = [path for path in outputs if path]
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise InputError("Two outputs have the same path. Give each its own.")
    for path in wanted:
        check_output(path, inputs)


def write_results(
    tables: Iterable["pd.DataFrame"],
    embedding: Callable[[], "Array | None"],
    path: Path,
    *,
    given: "MultiViewData",
    data: list[str],
    id_pattern: str | None,
    key: str,
) -> None:
    """Write the parts of a model's table, in the format that the path's ending names.

    The other arguments serve only an .h5ad or .h5mu file, which is a copy of the input.
    """
    import pandas as pd

    from manyview.engine.clusters.map import with_map
    from manyview.io.annotated import write_annotated
    from manyview.io.tables import write_parts

    if not is_annotated(path):
        write_parts(tables, path)
        return
    table = pd.concat(tables, ignore_index=True)
    embeddings = with_map(embedding())
    write_annotated(table, embeddings, given, _input_paths(data), path, id_pattern, key)
