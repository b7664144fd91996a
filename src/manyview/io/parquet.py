"""A Parquet file as a table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from manyview.data.views import Array
from manyview.io.contents import Table
from manyview.io.layout import INDEX_HEADER
from manyview.io.limits import check_cells, parsing
from manyview.messages import warn


def read_parquet(path: Path, name: str) -> Table:
    """pandas' index comes first. Unless it has a name of its own, it may be mere row numbers."""
    from pyarrow import parquet

    with (
        parsing(path, "Parquet"),
        parquet.ParquetFile(path, page_checksum_verification=True) as file,
    ):
        groups = [file.metadata.row_group(g) for g in range(file.metadata.num_row_groups)]
        check_cells(path, [(g.column(j).num_values,) for g in groups for j in range(g.num_columns)])
        frame, id_column = _to_frame(file.read(), path), None
        if not frame.index.equals(pd.RangeIndex(len(frame))):
            is_single = frame.index.nlevels == 1
            if is_single and not INDEX_HEADER.fullmatch(str(frame.index.name or "")):
                id_column = 0
            names = [frame.index.name or ""] if is_single else None
            frame = frame.reset_index(names=names, allow_duplicates=True)
        return Table(name, str(path), frame.reset_index(drop=True), id_column=id_column)


def _to_frame(table: pa.Table, path: Path) -> pd.DataFrame:
    """A column of lists, such as an embedding, becomes the columns `name_1`, `name_2`, ..."""
    table = table.flatten()
    nested = [field.name for field in table.schema if pa.types.is_nested(field.type)]
    frame = table.drop_columns(nested).to_pandas()
    blocks = [frame]
    for name in nested:
        if (values := _vectors(table[name])) is None:
            warn(f"Left out the column {name!r} of {path}: it holds no vectors of one length.")
        else:
            names = [f"{name}_{j + 1}" for j in range(values.shape[1])]
            blocks.append(pd.DataFrame(values, frame.index, names))
    return pd.concat(blocks, axis=1) if nested else frame


def _vectors(column: pa.ChunkedArray) -> Array | None:
    """(n, length), with NaN in the rows that have no list or an empty one."""
    if pa.types.is_map(column.type):
        return None
    lengths = compute.list_value_length(column).fill_null(0).to_numpy()
    cells, filled = compute.list_flatten(column).to_numpy(), lengths > 0
    if cells.dtype.kind not in "biuf" or len(set(lengths[filled])) != 1:
        return None
    values = np.full((len(column), lengths.max()), np.nan, np.result_type(cells, np.float32))
    values[filled] = cells.reshape(-1, lengths.max())
    return values
