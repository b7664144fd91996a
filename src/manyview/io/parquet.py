"""A Parquet file, or a folder of its parts, as a table.

The parts may lie in folders such as `site=north`, which then give the table a column `site`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from manyview.data.matrices import Array, is_large, row_chunks
from manyview.io.contents import Deferred, Table
from manyview.io.failures import parsing
from manyview.io.headers import ID_HEADER, INDEX_HEADER
from manyview.io.identifiers import has_key_header
from manyview.io.limits import check_cells, check_room
from manyview.io.settings import Settings
from manyview.io.vectors import as_vectors, holds_vectors, spark_width
from manyview.messages import InputError, listing, quietly, warn

HEAD_ROWS = 100  # show the columns, and the width of their vectors
BUFFER_BYTES = 2**16  # of each column. Without a buffer, Arrow reads a whole group of rows at once.
FIRST_COLUMNS = 3  # are always read, as they show what names the rows and which way the table lies
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
Partition = dict[str, str | None]  # the values that a part's folders give to all its rows


@dataclass(frozen=True)
class ParquetData:
    """A Parquet file, or a folder of its parts, of which only what is asked for is read."""

    path: Path
    name: str

    def table(self, settings: Settings | None) -> Table:
        """Read the table. With settings, a large one defers the numbers that they do not name."""
        with parsing(self.path, "Parquet"):
            unread = set() if settings is None else self._deferrable(settings)
            if not unread:
                return replace(self._whole, notes=[])
            table = self._as_table(*self._read([x for x in self._schema.names if x not in unread]))
        headers = self.head.frame.columns
        names = frozenset(name for field in unread for name in self._names[field])
        table.deferred = Deferred(
            table.frame.columns.difference(headers).append(headers), names, self._runs
        )
        table.notes.append("read as it is needed")
        return table

    @cached_property
    def head(self) -> Table:
        with parsing(self.path, "Parquet"), quietly():
            check_room(self.path, self._n_cells)
            return self._as_table(self._first_rows)

    @cached_property
    def _parts(self) -> list[tuple[Path, Partition]]:
        if not self.path.is_dir():
            return [(self.path, {})]
        if (self.path / "_delta_log").exists():
            raise InputError(
                f"{self.path} is a Delta table, whose files also hold rows that were deleted or "
                "replaced. Save it as plain Parquet."
            )
        parts = list(_parts_within(self.path, {}))
        if not parts:
            raise InputError(f"{self.path} holds no parts of a table. Name one Parquet file.")
        return parts

    def _files(self) -> Iterator[tuple[Any, Partition]]:
        from pyarrow import parquet

        for part, partition in self._parts:
            with parquet.ParquetFile(
                part, page_checksum_verification=True, pre_buffer=False, buffer_size=BUFFER_BYTES
            ) as file:
                yield file, partition

    @cached_property
    def _schema(self) -> pa.Schema:
        """The schema that fits all the parts.

        A column that is whole in one part may have gaps in another, and so be of floats.
        """
        schemas = [
            _with_partition(file.schema_arrow.empty_table(), partition).schema
            for file, partition in self._files()
        ]
        first, *others = schemas
        if odd := {x for other in others for x in set(first.names) ^ set(other.names)}:
            raise InputError(
                f"Only some parts of {self.path} have {listing(odd)}. Save them alike."
            )
        try:
            return pa.unify_schemas(schemas, promote_options="permissive") if others else first
        except pa.ArrowTypeError as error:
            raise InputError(
                f"The parts of {self.path} differ. {error}. Save them alike."
            ) from error

    @cached_property
    def _n_cells(self) -> int:
        """The number of values once sparse vectors are dense."""
        n_rows = sum(file.metadata.num_rows for file, _ in self._files())
        return self._n_stored + n_rows * sum(map(spark_width, self._first_rows.columns))

    @cached_property
    def _n_stored(self) -> int:
        stored = (file.metadata for file, _ in self._files())
        groups = [
            metadata.row_group(g) for metadata in stored for g in range(metadata.num_row_groups)
        ]
        return sum(g.column(j).num_values for g in groups for j in range(g.num_columns))

    @cached_property
    def _whole(self) -> Table:
        check_cells(self.path, [(self._n_cells,)])
        return self._as_table(*self._read(None))

    @cached_property
    def _first_rows(self) -> pa.Table:
        check_room(self.path, self._n_stored)
        for file, partition in self._files():
            for batch in file.iter_batches(HEAD_ROWS):
                return self._alike(_with_partition(pa.Table.from_batches([batch]), partition))
        return self._schema.empty_table()

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        """The columns that each field of plain numbers, or of vectors of them, becomes."""
        by_field = {}
        for field, column in zip(self._schema, self._first_rows.columns, strict=True):
            if pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
                by_field[field.name] = [field.name]
            elif holds_vectors(field.type):
                vectors = as_vectors(column, self.path)
                width = 0 if vectors is None else vectors.shape[1]
                by_field[field.name] = [f"{field.name}_{j + 1}" for j in range(width)]
        return {field: names for field, names in by_field.items() if names}

    def _deferrable(self, settings: Settings) -> set[str]:
        """Return the fields of plain numbers that need not be in memory, in a large table."""
        headers = self.head.frame.columns
        if (
            not is_large(self._n_cells)
            or headers.has_duplicates
            or headers.inferred_type != "string"
        ):
            return set()
        entries = [*settings.outcomes, *settings.categorical, *settings.kinds, *settings.learnt]
        named = {name.casefold() for x in entries for name in (x, x.partition(":")[2])}
        id_column = str(settings.of("id_column", self.name))
        first = headers[: max(FIRST_COLUMNS, int(id_column) if id_column.isdigit() else 0)]
        return {
            field
            for field, names in self._names.items()
            if names[0] in headers and not (field.casefold() in named or ID_HEADER.fullmatch(field))
            if field not in (id_column, *first) and not has_key_header(field)
        }

    def _read(self, fields: list[str] | None) -> tuple[pa.Table, pd.Index | None]:
        parts = [
            _with_partition(file.read(fields, use_pandas_metadata=True), partition)
            for file, partition in self._files()
        ]
        return pa.concat_tables(map(self._alike, parts)), _ranges(parts)

    def _alike(self, part: pa.Table) -> pa.Table:
        if part.schema.equals(self._schema):
            return part
        fields = [field for field in self._schema if field.name in part.column_names]
        return part.select([f.name for f in fields]).cast(pa.schema(fields, self._schema.metadata))

    def _runs(self, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        fields = {f: names for f, names in self._names.items() if not set(names).isdisjoint(wanted)}
        size = next(row_chunks(1, sum(map(len, fields.values())))).stop
        with parsing(self.path, "Parquet"):
            batches = (
                batch
                for file, _ in self._files()
                for batch in file.iter_batches(size, columns=[*fields])
            )
            for batch in batches:
                columns: dict[str, Array] = {}
                for field, names in fields.items():
                    numbers = self._numbers(batch[field], field, len(names))
                    columns.update(zip(names, numbers.T, strict=True))
                yield pd.DataFrame(columns)[list(wanted)]

    def _numbers(self, column: pa.Array, field: str, width: int) -> Array:
        if not holds_vectors(column.type):
            return column.to_numpy(zero_copy_only=False)[:, None]
        values = as_vectors(pa.chunked_array([column]), self.path, width)
        if values is None:
            raise InputError(
                f"The column {field!r} of {self.path} holds vectors of several lengths. Pad them "
                "to one length, or remove the column."
            )
        return values

    def _as_table(self, stored: pa.Table, index: pd.Index | None = None) -> Table:
        """Return Arrow's table with pandas' index as its first column.

        An index without a name of its own may be mere row numbers.
        """
        _, partition = self._parts[0]
        frame = _to_frame(_without_stale_types(stored, partition), self.path)
        if index is not None:
            frame = frame.set_axis(index)
        has_names = False
        if not frame.index.equals(pd.RangeIndex(len(frame))):
            is_single = frame.index.nlevels == 1
            has_names = is_single and not INDEX_HEADER.fullmatch(str(frame.index.name or ""))
            names = [frame.index.name or ""] if is_single else None
            frame = frame.reset_index(names=names, allow_duplicates=True)
        table = Table(self.name, str(self.path), frame.reset_index(drop=True))
        return table.named_by(0) if has_names else table


def _parts_within(folder: Path, partition: Partition) -> Iterator[tuple[Path, Partition]]:
    """Yield the files in the order of their numbers, as Spark and Dask write them."""
    entries = [x for x in folder.iterdir() if "=" in x.name or not x.name.startswith("_")]
    entries.sort(key=lambda entry: re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name))
    for entry in (entry for entry in entries if not entry.name.startswith(".")):
        column, equals, value = map(unquote, entry.name.partition("="))
        if not entry.is_dir():
            yield entry, partition
        elif equals:
            values = partition | {column: None if value == NULL_PARTITION else value}
            yield from _parts_within(entry, values)
        else:
            raise InputError(
                f"{folder} must hold the parts of one table: as Parquet files, or in folders named "
                f"COLUMN=VALUE. Move {entry.name!r} away, or name one table."
            )


def _with_partition(part: pa.Table, partition: Partition) -> pa.Table:
    """Add the columns that a part's folders stand for, as text, unless it has them itself."""
    for name, value in partition.items():
        if name not in part.column_names:
            part = part.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(part)))
    return part


def _without_stale_types(table: pa.Table, partition: Partition) -> pa.Table:
    """Drop what pandas recorded before it partitioned a table, and is no longer true.

    That is the types of the partition's columns, and an index that is a range of the former order.
    """
    recorded = table.schema.pandas_metadata
    if not (partition and recorded):
        return table
    recorded["columns"] = [x for x in recorded["columns"] if x["name"] not in partition]
    recorded["index_columns"] = [
        x for x in recorded["index_columns"] if isinstance(x, str) and x not in partition
    ]
    return table.replace_schema_metadata({"pandas": json.dumps(recorded)})


def _ranges(parts: Sequence[pa.Table]) -> pd.Index | None:
    """Return the parts' index if it is made of ranges that say more than the positions.

    pandas keeps an index that is a range in each part's metadata, which joining them loses.
    """
    stored = [x for p in parts for x in (p.schema.pandas_metadata or {}).get("index_columns", ())]
    ranges = [
        pd.RangeIndex(x["start"], x["stop"], x["step"], name=x["name"])
        for x in stored
        if isinstance(x, dict)
    ]
    if list(map(len, ranges)) != list(map(len, parts)) or not any(x.start for x in ranges):
        return None
    return ranges[0].append(ranges[1:])


def _to_frame(table: pa.Table, path: Path) -> pd.DataFrame:
    """Return a DataFrame in which a column of vectors is the columns `name_1`, `name_2`, ..."""
    vectors = {field.name: table[field.name] for field in table.schema if holds_vectors(field.type)}
    table = table.drop_columns(list(vectors)).flatten()
    vectors |= {x.name: table[x.name] for x in table.schema if pa.types.is_nested(x.type)}
    table = table.drop_columns([name for name in table.column_names if name in vectors])
    blocks = [_with_text(table).to_pandas()]
    for name, column in vectors.items():
        values = as_vectors(column, path)
        if values is None:
            warn(f"Left out the column {name!r} of {path}: it holds no vectors of one length.")
        else:
            names = [f"{name}_{j + 1}" for j in range(values.shape[1])]
            blocks.append(pd.DataFrame(values, blocks[0].index, names))
    return pd.concat(blocks, axis=1) if vectors else blocks[0]


def _with_text(table: pa.Table) -> pa.Table:
    """Read bytes as UTF-8, as Impala and older writers mean them. Other bytes become escapes."""
    for j, field in enumerate(table.schema):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind):
            cells = table.column(j).to_pylist()
            words = [None if x is None else x.decode("utf-8", "backslashreplace") for x in cells]
            table = table.set_column(j, field.name, pa.array(words, pa.large_string()))
    return table
