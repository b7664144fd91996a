"""polars and Arrow tables, and records, as pandas has them. polars need not be installed."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.raw import LARGEST_EXACT
from manyview.data.validate import columns_among
from manyview.messages import InputError, counted, warn

VECTOR = (list, tuple, np.ndarray)
# The types for columns of Python objects, by what pandas infers them to be.
TYPES = {"boolean": "boolean", "decimal": "float64", "date": "datetime64[s]"}


@runtime_checkable
class ArrowStream(Protocol):
    """A table or a column that exports the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


@runtime_checkable
class LazyFrame(Protocol):
    """A query of polars, or of narwhals."""

    def lazy(self) -> Any: ...

    def collect(self) -> Any: ...


def as_pandas(source: Any, needed: Collection[str] = ()) -> Any:
    """Return a table as a DataFrame, and a column as a Series. Anything else comes back as it is.

    A table is one of polars or Arrow, a column of structs, a list of dicts, or one dict of single
    values. As in a Parquet file, vectors become the columns `name_1`, `name_2`, ..., and structs
    the columns `name.field`. The rows have no names, unless Arrow has kept them from pandas.

    A column whose cells differ in shape is left out, unless it holds one of the features `needed`
    by a model. Then it is refused, since one row would change the answers for the others.

    Examples:
        >>> as_pandas([{"age": 61, "scan": [0.5, 2]}, {"scan": None}])
            age  scan_1  scan_2
        0  61.0     0.5     2.0
        1   NaN     NaN     NaN
    """
    if isinstance(source, pd.DataFrame | pd.Series | pd.Index | np.ndarray):
        return source
    if _is_record(source):
        source = [source]
    if isinstance(source, list | tuple):
        return _flattened(_from_records(source), needed) if are_records(source) else source
    if issubclass(type(source), LazyFrame):
        source = source.collect()
    if not issubclass(type(source), ArrowStream | pa.Array):
        return source
    try:
        return _from_arrow(source, needed)
    except pa.ArrowException as error:
        raise InputError(
            f"This {type(source).__name__} cannot be read through Arrow ({error}). Cast its "
            "columns to numbers, text or dates, or upgrade pyarrow."
        ) from error


def _is_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and not sparse.issparse(value)  # one sparse format is a dict


def _is_record(source: Any) -> bool:
    """Return whether a dict is one sample. A dict of views has no single value but None."""
    if not _is_dict(source):
        return False
    cells = [cell for cell in source.values() if cell is not None]
    is_single = [pd.api.types.is_scalar(cell) for cell in cells]
    return any(is_single) and all(
        single or _is_dict(cell) or (isinstance(cell, VECTOR) and getattr(cell, "ndim", 1) == 1)
        for cell, single in zip(cells, is_single, strict=True)
    )


def are_records(source: Any) -> bool:
    """Return whether this is a list of dicts, one for each sample."""
    return isinstance(source, list | tuple) and bool(source) and all(map(_is_dict, source))


def _from_records(records: Iterable[Mapping[Any, Any]]) -> pd.DataFrame:
    """Return a row for each dict, with a gap for each key that it lacks."""
    rows = [dict(record) for record in records]
    try:
        frame = pd.DataFrame(rows)
    except OverflowError as error:
        raise InputError(
            "A row has a whole number of over 300 digits, which no float can hold. Correct it."
        ) from error
    floats = frame.select_dtypes(float)
    for name in floats.columns[(floats.abs() >= LARGEST_EXACT).any()]:  # beside a gap, they round
        frame[name] = pd.Series([row.get(name) for row in rows], dtype=object)
    return frame


def _from_arrow(source: Any, needed: Collection[str]) -> pd.DataFrame | pd.Series:
    if isinstance(source, pa.Table | pa.RecordBatch):
        return _flattened(_to_frame(pa.table(source)), needed)
    column = pa.chunked_array([source] if isinstance(source, pa.Array) else source)
    if pa.types.is_struct(column.type):  # as which a table, too, is exported
        names = [field.name for field in column.type]
        return _flattened(_to_frame(pa.table(column.flatten(), names)), needed)
    name = getattr(source, "name", None) or None
    frame = _flattened(_to_frame(pa.table([column], [name or "value"])), needed)
    return frame.iloc[:, 0].rename(name) if frame.shape[1] == 1 else frame


def _to_frame(table: pa.Table) -> pd.DataFrame:
    columns = [_plain_column(column) for column in table.columns]
    plain = pa.table(columns, table.column_names, metadata=table.schema.metadata)
    return plain.to_pandas(date_as_object=False, integer_object_nulls=True)


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type) and column.null_count:
        with suppress(pa.ArrowInvalid):  # long ones stay whole, or two subjects might become one
            return column.cast(pa.float64())
    plain = _plain_type(column.type)
    return column if plain == column.type else column.cast(plain)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Return a type that pandas takes, in place of polars' views of text and unsigned codes."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int64(), _plain_type(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(_plain_type(kind.value_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_plain_type(kind.value_type), kind.list_size)
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def _flattened(frame: pd.DataFrame, needed: Collection[str]) -> pd.DataFrame:
    """Return the table with each column of Python objects typed, or spread over several."""
    parts = []
    start = 0
    for j in np.flatnonzero([pd.api.types.is_object_dtype(kind) for kind in frame.dtypes]):
        if j > start:
            parts.append(frame.iloc[:, start:j])
        parts += _plain_columns(frame.iloc[:, j], needed)
        start = int(j) + 1
    return pd.concat([*parts, frame.iloc[:, start:]], axis=1) if start else frame


def _plain_columns(
    column: pd.Series, needed: Collection[str]
) -> Iterator[pd.Series | pd.DataFrame]:
    cells = column.dropna()
    kind = pd.api.types.infer_dtype(cells)
    has_parts = kind.startswith("mixed") and any(isinstance(x, (*VECTOR, Mapping)) for x in cells)
    if has_parts and columns_among([str(column.name)], needed):
        row = next(row for row, cell in cells.items() if isinstance(cell, (*VECTOR, Mapping)))
        raise InputError(
            f"Row {str(row)!r}, column {column.name!r} holds {_shape(cells[row])}, but the model "
            "takes a single value there. Correct that cell, or leave it empty."
        )
    if kind == "mixed" and all(map(_is_dict, cells)):
        fields = _from_records(cell if _is_dict(cell) else {} for cell in column)
        yield _flattened(fields.set_axis(column.index).add_prefix(f"{column.name}."), needed)
    elif has_parts:
        values = _vectors(column)
        if values is None:
            _refuse_if_needed(cells, needed)
            warn(f"Left out the column {column.name!r}: it holds no vectors of one length.")
        else:
            names = [f"{column.name}_{j + 1}" for j in range(values.shape[1])]
            yield pd.DataFrame(values, column.index, names)
    elif kind in TYPES:
        yield column.where(column.notna(), None).astype(TYPES[kind])
    else:
        yield column


def _refuse_if_needed(cells: pd.Series, needed: Collection[str]) -> None:
    """Refuse cells that cannot be spread over columns, if a model reads some of those columns."""
    name = str(cells.name)
    stems = "|".join(map(re.escape, {name, name.split(":", 1)[-1]}))
    is_part = re.compile(rf"(?:{stems})(?:_\d+|\..+)").fullmatch
    if not any(map(is_part, needed)):
        return
    is_filled = [not isinstance(cell, VECTOR) or len(cell) > 0 for cell in cells]
    shapes = cells[is_filled].map(_shape)
    if shapes.empty:
        return
    counts = shapes.value_counts()
    rarest = counts.index[-1]
    others = f", and other rows hold {counts.index[0]}" if len(counts) > 1 else ""
    raise InputError(
        f"Row {str(shapes.eq(rarest).idxmax())!r}, column {name!r} holds {rarest}{others}. Give "
        "each cell the form that it had in training, or leave it empty."
    )


def _shape(cell: Any) -> str:
    """Describe the form of a cell, for a message."""
    if isinstance(cell, Mapping):
        return "a dict"
    if not isinstance(cell, VECTOR):
        return "a single value"
    if all(x is None or isinstance(x, Real) for x in cell):
        return f"a list of {counted(len(cell), 'number')}"
    return "a list of other things than numbers"


def _vectors(column: pd.Series) -> Array | None:
    """Return lists as (n, width) numbers, with NaN for an empty one; None if they are uneven."""
    if not all(isinstance(cell, VECTOR) for cell in column.dropna()):
        return None
    is_filled = np.array([isinstance(cell, VECTOR) and len(cell) > 0 for cell in column])
    try:
        cells = np.array(column[is_filled].tolist())
    except ValueError:  # their lengths differ
        return None
    if cells.dtype == object and all(x is None or isinstance(x, Real) for x in cells.flat):
        cells = cells.astype(float)
    if cells.ndim != 2 or cells.dtype.kind not in "biuf":
        return None
    values = np.full((len(column), cells.shape[1]), np.nan, np.result_type(cells, np.float32))
    values[is_filled] = cells
    return values
