"""From files to `MultiViewData`."""

from dataclasses import replace
from pathlib import Path

from manyview.io.mat import read_mat
from manyview.io.output import PathLike
from manyview.io.tables import read_table
from manyview.messages import InputError
from manyview.views.data import MultiViewData
from manyview.views.join import join_views
from manyview.views.labels import align
from manyview.views.validate import make_view


def split_source(source: PathLike) -> tuple[str | None, Path]:
    """The name and the path in `[NAME=]FILE`. A file's own name may hold an equals sign."""
    if isinstance(source, str) and "=" in source and not Path(source).exists():
        name, _, path = source.partition("=")
        return name, Path(path)
    return None, Path(source)


def read_views(
    *sources: PathLike, labels: PathLike | None = None, label_column: str | None = None
) -> MultiViewData:
    """Read one CSV file a view, joined by sample name, or one .mat file that holds them all.

    Args:
        sources: paths, or `NAME=PATH` to name a view otherwise than its file.
        labels: a CSV file of sample names and labels.
        label_column: the column of that file to use, if it has several.
    """
    files = [split_source(source) for source in sources]
    for path in [path for _, path in files] + ([Path(labels)] if labels else []):
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
    if len(files) == 1 and files[0][1].suffix == ".mat":
        data = read_mat(files[0][1])
    else:
        tables = [(name or path.stem, read_table(path)) for name, path in files]
        data = join_views([make_view(*each) for each in tables], [t.index for _, t in tables])
    if labels is None:
        return data
    table = read_table(Path(labels))
    if label_column not in table and (label_column or table.shape[1] != 1):
        raise InputError(f"Choose one of the columns of {labels} with --label-column.")
    column = table[label_column or table.columns[0]]
    return replace(data, y=align(column, data.samples, True, str(labels)))
