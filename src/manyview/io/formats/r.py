"""R's .rds and .RData: a view for each data frame or matrix, in a list, a workspace or alone.

Vectors with a value for each sample are its annotations. `layer` picks one object or list.
Functions, fitted models and tables of words about the features are passed over, with a notice. A
sparse matrix stays sparse. Objects with a class of their own, such as Seurat's, are not read.
"""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TypeVar

import pandas as pd

from manyview.data.join import join_views
from manyview.data.validate import make_view
from manyview.data.views import View
from manyview.io.contents import Contents, Table, is_named
from manyview.io.formats.layers import choose_layer
from manyview.io.isolation import read_isolated
from manyview.io.rfile import RValue, SparseMatrix, Unread, read_objects
from manyview.io.settings import Settings
from manyview.io.source import Source
from manyview.io.statistical import LabelReader, as_table, require
from manyview.io.typed import with_decimal_mark
from manyview.messages import InputError, Option, listing, notify

SIGN = "its name ends in .rds, .RData or .rda"
ENDINGS = (".rds", ".rdata", ".rda")
Key = TypeVar("Key")
Tables = dict[str, pd.DataFrame | SparseMatrix]
Objects = dict[tuple[str, ...], RValue]


def recognise(source: Source) -> bool:
    return source.ending in ENDINGS or source.path.name == ".RData"


def read(source: Source) -> Contents:
    require("rdata", source.path)
    settings = source.settings
    labels = LabelReader(settings.model_features, frozenset(settings.learnt))
    stored, notes = read_isolated(partial(read_objects, labels=labels), source.path, "an R file")
    objects = _by_name(_chosen(stored, source), source)
    tables = _tables(objects)
    vectors = {name: value for name, value in objects.items() if isinstance(value, pd.Series)}
    n_samples = _count_samples(tables, vectors, settings)
    tables = _without_feature_tables(tables, n_samples, source)
    annotations = _annotations(vectors, tables, n_samples, source)
    _refuse_unread(objects, bool(tables), source)
    unused = [name for name in objects if name not in tables and name not in annotations]
    if len(tables) == 1:
        tables = {source.name: next(iter(tables.values()))}

    contents = Contents(annotations=None if annotations.empty else annotations)
    views = []
    samples = []
    for name, value in tables.items():
        where = f"{source.where}, object {name!r}" if len(tables) > 1 else source.where
        if isinstance(value, pd.DataFrame):
            contents.tables.append(_table(name, where, value, n_samples, settings))
        elif name in settings.drop:
            contents.unread.append(name)
        else:
            view, names = _sparse_view(name, where, value, n_samples, settings)
            views.append(view)
            samples.append(names if is_named(names) else None)
    if views:
        joined = join_views(views, samples)
        contents.views = list(joined.views)
        contents.samples = joined.samples if is_named(joined.samples) else None
    by_role = {"views": tables, "metadata": annotations.columns, "passed over": unused}
    summary = [f"{role} {listing(names, 12)}" for role, names in by_role.items() if len(names)]
    notify(f"{source.where}: {'; '.join(['format r', *summary, *notes])}.")
    return contents


def _tables(objects: Mapping[Key, RValue]) -> dict[Key, pd.DataFrame | SparseMatrix]:
    return {
        key: value
        for key, value in objects.items()
        if isinstance(value, pd.DataFrame | SparseMatrix) and all(value.shape)
    }


def _is_numeric(table: pd.DataFrame | SparseMatrix) -> bool:
    if isinstance(table, SparseMatrix):
        return True
    return sum(dtype.kind in "biuf" for dtype in table.dtypes) > table.shape[1] / 2


def _chosen(objects: Objects, source: Source) -> Objects:
    """Return the object that `layer` names; or for labels and the like, the one that has them."""
    if source.option("layer"):
        layer = choose_layer(source, dict.fromkeys(name for key in objects for name in key))
        return {key: value for key, value in objects.items() if layer in key}
    if source.settings.is_side:
        outcomes = source.settings.outcomes
        for key, value in objects.items():
            if isinstance(value, pd.DataFrame) and value.columns.isin(outcomes).any():
                return {key: value}
    return objects


def _by_name(objects: Objects, source: Source) -> dict[str, RValue]:
    """Name each object by its own name, or by those of its lists too if another has that name."""
    counts = Counter(key[-1:] for key in objects)
    twins = [key for key in _tables(objects) if counts[key[-1:]] > 1]
    if len({key[-1] for key in twins}) < len(twins):  # as in a training set and a test set
        lists = dict.fromkeys(key[-2] for key in twins if len(key) > 1)
        raise InputError(
            f"{source.where} has tables of the same names in {listing(lists)}. Choose one with ",
            Option("layer", next(iter(lists))),
            ".",
        )
    names = ("_".join(key if counts[key[-1:]] > 1 else key[-1:]) or source.name for key in objects)
    return dict(zip((name.replace(":", "_") for name in names), objects.values(), strict=True))


def _refuse_unread(objects: Mapping[str, RValue], has_tables: bool, source: Source) -> None:
    """Refuse a file that has no table, and whose data may lie in an object of some class."""
    classes = dict.fromkeys(x.r_class for x in objects.values() if isinstance(x, Unread))
    is_labels = source.settings.is_side and any(
        isinstance(value, pd.Series) for value in objects.values()
    )
    if classes and not has_tables and not is_labels:
        raise InputError(
            f"{source.where} holds no data frame or matrix, but an object of the class "
            f"{listing(classes)}. In R, save its matrix with saveRDS: that is LayerData(x) for "
            "Seurat, assay(x) for a SummarizedExperiment, exprs(x) for an ExpressionSet, and "
            "x$counts for a DGEList. Save its table about the samples as a data frame."
        )


def _count_samples(
    tables: Tables, vectors: Mapping[str, pd.Series], settings: Settings
) -> int | None:
    """Return the number of samples, if the labels, the tables' shapes or the factors show it."""
    lengths = [len(vector) for vector in vectors.values()]
    if not tables:
        return max(lengths, default=None)
    numeric = list(filter(_is_numeric, tables.values()))
    sizes = [set(table.shape) for table in numeric or tables.values()]
    labels = {len(vector) for name, vector in vectors.items() if name in settings.outcomes}
    labels |= {len(x.index) for x in tables.values() if x.columns.isin(settings.outcomes).any()}
    factors = {len(vector) for vector in vectors.values() if vector.dtype == "category"}
    shared = set.intersection(*sizes)
    for candidates in (labels & set.union(*sizes), shared, shared & factors):
        if len(candidates) == 1:
            return candidates.pop()
    return None


def _without_feature_tables(tables: Tables, n_samples: int | None, source: Source) -> Tables:
    """Leave out the tables of words with a row for each feature of another, as of genes' symbols.

    As views, they would make samples of those features.
    """
    numeric = {name: table for name, table in tables.items() if _is_numeric(table)}
    if n_samples is None:
        words = {len(x.index): name for name, x in tables.items() if name not in numeric}
        for name, table in numeric.items():
            described = [words.get(size) for size in table.shape]
            if None not in described and len(set(described).difference(source.settings.drop)) == 2:
                raise InputError(
                    f"In {source.where}, {listing(described)} describe the rows and the columns of "
                    f"{name!r}. Leave out the one that is about its features, with ",
                    Option("drop"),
                    ".",
                )
        return tables
    n_features = {
        size
        for table in numeric.values()
        for size in table.shape
        if size != n_samples and n_samples in table.shape
    }
    return {
        name: table
        for name, table in tables.items()
        if name in numeric or name in source.settings.keep or len(table.index) not in n_features
    }


def _annotations(
    vectors: Mapping[str, pd.Series], tables: Tables, n_samples: int | None, source: Source
) -> pd.DataFrame:
    """Return the vectors that have a value for each sample: by their own names, or in order."""
    axes = [
        next(axis for axis in table.axes if len(axis) == n_samples)
        for table in tables.values()
        if n_samples in table.shape
    ]
    named_axes = list(filter(is_named, axes))
    is_one_order = all(axis.equals(named_axes[0]) for axis in named_axes)
    columns = {}
    for name, vector in vectors.items():
        has_names = is_named(vector.index) and vector.index.is_unique
        if has_names and any(vector.index.isin(axis).mean() > 0.5 for axis in named_axes):
            columns[name] = vector
        elif len(vector) == n_samples and is_one_order and named_axes:
            columns[name] = vector.set_axis(named_axes[0])
        elif len(vector) == n_samples and is_one_order:
            columns[name] = vector if has_names and not tables else vector.reset_index(drop=True)
        elif name in source.settings.outcomes:
            raise InputError(
                f"The vector {name!r} in {source.where} has {len(vector):,} values, and the tables "
                "do not list so many samples in one order. In R, give it the samples' names."
            )
    return as_table("", source.where, pd.DataFrame(columns)).frame


def _table(
    name: str, where: str, frame: pd.DataFrame, n_samples: int | None, settings: Settings
) -> Table:
    """Return a table whose axes are left to be found, unless only its shape can show them."""
    if not any(map(is_named, frame.axes)) and not settings.of("samples_in", name):
        frame = frame.T if len(frame) != n_samples == frame.shape[1] else frame
    if is_named(frame.index) and is_named(frame.columns) and frame.index.str.isdigit().all():
        # These may be names, or the row numbers that a subset keeps, as in a file from write.csv.
        frame = frame.reset_index(names="", allow_duplicates=True)
    return with_decimal_mark(as_table(name, where, frame), settings)


def _sparse_view(
    name: str, where: str, matrix: SparseMatrix, n_samples: int | None, settings: Settings
) -> tuple[View, pd.Index]:
    """Return a sparse matrix as a view, and its samples."""
    side = settings.of("samples_in", name) or _sample_side(matrix, n_samples, settings)
    notify(
        f"{where}: a sparse matrix, with its samples in {side} (see ", Option("samples_in"), ")."
    )
    samples, features = matrix.axes if side == "rows" else matrix.axes[::-1]
    values = matrix.values if side == "rows" else matrix.values.T
    return make_view(name, values, features if is_named(features) else None), samples


def _sample_side(matrix: SparseMatrix, n_samples: int | None, settings: Settings) -> str:
    """Go by a model's features, else by the shape, else by custom: genes name their rows."""
    in_rows, in_columns = (axis.isin(settings.model_features).sum() for axis in matrix.axes)
    if in_rows != in_columns:
        return "columns" if in_rows > in_columns else "rows"
    n_rows, n_columns = matrix.shape
    if n_rows != n_columns and n_samples in (n_rows, n_columns):
        return "rows" if n_samples == n_rows else "columns"
    has_row_names = is_named(matrix.index) and not matrix.index.str.isdigit().all()
    return "columns" if has_row_names and is_named(matrix.columns) else "rows"
