"""Every accepted form of input, turned into `MultiViewData`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data import scverse
from manyview.data.frames import as_pandas
from manyview.data.join import has_names, join_blocks, join_views
from manyview.data.matrices import Array, Matrix
from manyview.data.raw import ObjectTable, RawTable, distinct
from manyview.data.split import split_by_kind
from manyview.data.subjects import SUBJECT
from manyview.data.validate import as_matrix, column_names, make_view, raw_view
from manyview.data.views import MultiViewData
from manyview.messages import InputError, listing, warn

ViewsParameter: TypeAlias = Sequence[int] | Mapping[str, int | Sequence[str]] | None
Layout: TypeAlias = dict[str, Array]  # the positions of each view's columns in one table

SAMPLE_HEADER = re.compile(rf"(?i)(.*[ _.-]|sample)?id|sample|{SUBJECT.pattern}")


@dataclass(frozen=True)
class Input:
    """Training input, and how it looks as one table.

    Attributes:
        layout: where each view's columns lie in that table.
        columns: the table's column names, if it has any.
        was_table: whether it came as one table, and not as views that were joined.
    """

    data: MultiViewData
    layout: Layout
    columns: tuple[str, ...] | None
    n_columns: int
    was_table: bool


def read_input(X: Any, views: ViewsParameter) -> Input:
    """Divide training input into views. `views` matters only where `X` is one table."""
    X = with_pandas_tables(X)
    if is_one_table(X):
        table = as_table(X)
        layout = _table_layout(table, views)
        raw = RawTable.of(table) if isinstance(table, pd.DataFrame) else table
        data = split_by_kind(from_table(raw, cuts_of(layout, column_names(table))))
        is_undivided = views is None and not prefix_layout(column_names(table))
        if is_undivided and len(data.views) == 1 and not data.views[0].kind:
            warn(
                "X has no `view:feature` column names, so it is taken as one view. Pass `views` to "
                "say how its columns divide. (In a pipeline, a scaler strips the names.)"
            )
        return Input(data, layout, column_names(table), table.shape[1], True)
    if is_view_list(X) and isinstance(views, Mapping) and len(views) == len(X):
        X = dict(zip(views, X, strict=True))
    data = from_blocks(X)
    names = tuple(f"{view.name}:{feature}" for view in data.views for feature in view.feature_names)
    layout = _width_layout({view.name: view.width for view in data.views}, len(names))
    named = any(view.features for view in data.views)
    return Input(split_by_kind(data), layout, names if named else None, len(names), False)


def as_new_input(X: Any, needed: Collection[str]) -> Any:
    """Return input for a fitted model: one plain record as a `RawTable`, and else with pandas'."""
    if isinstance(X, pd.DataFrame):
        return X
    is_lone = type(X) is list and len(X) == 1
    return ObjectTable.of_record(X[0] if is_lone else X) or with_pandas_tables(X, needed)


def with_pandas_tables(X: Any, needed: Collection[str] = ()) -> Any:
    """Return input in which each table of polars or Arrow, and each list of records, is pandas'.

    Such a view has no names for its rows, so it is paired with the others by position. `needed` are
    the features that a fitted model reads.
    """
    X = as_pandas(X, needed)
    if isinstance(X, Mapping) and not sparse.issparse(X):
        return _pandas_views(X, needed)
    if isinstance(X, list | tuple) and not all(map(_is_row, X)):
        views = _pandas_views({default_name(v): block for v, block in enumerate(X)}, needed)
        return list(views.values())
    return X


def _is_row(item: Any) -> bool:
    """Return whether an item of a list is a sample's values, and not a view."""
    if isinstance(item, list | tuple):
        return not (item and isinstance(item[0], Mapping))
    return np.isscalar(item) or (isinstance(item, np.ndarray | pd.Series) and item.ndim < 2)


def _pandas_views(given: Mapping[Any, Any], needed: Collection[str]) -> Mapping[Any, Any]:
    """Convert each view. One that then has no sample names takes those of the others."""
    views = {name: as_pandas(block, needed) for name, block in given.items()}
    converted = [name for name in views if views[name] is not given[name]]
    if len(views) > 1:
        _refuse_other_orders(views)
    if not converted:
        return given
    named = [index for index in map(_sample_names, views.values()) if index is not None]
    if not named:
        return views
    nameless = [name for name in converted if not has_names(views[name].index)]
    for name in nameless:
        if len(views[name]) != len(named[0]) or not all(map(named[0].equals, named)):
            raise InputError(
                f"View {name!r} has no sample names, and the other views do not have the same rows "
                "in one order, so they cannot be matched. Give it as a pandas DataFrame whose "
                "index names the samples."
            )
        views[name] = views[name].set_axis(named[0])
    return views


def _sample_names(block: Any) -> pd.Index | None:
    if isinstance(block, pd.DataFrame | pd.Series):
        return block.index if has_names(block.index) else None
    return block.obs_names if isinstance(block, scverse.Annotated) else None


def _refuse_other_orders(views: Mapping[Any, Any]) -> None:
    """Stop if a column of names shows that views which go by position have their rows mixed."""
    columns = {name: _naming_columns(block) for name, block in views.items()}
    for view, other in permutations(views, 2):
        for header, names in columns[view].items():
            others = columns[other].get(header, _sample_names(views[other]))
            if others is None or len(others) != len(names):
                continue
            is_shared = names.isin(others)
            is_moved = is_shared & (names.to_numpy(object) != others.to_numpy(object))
            if is_shared.mean() > 0.5 and is_moved.any():
                raise InputError(
                    f"The views {view!r} and {other!r} are matched by position, but the column "
                    f"{header!r} shows their samples in different orders. Sort them alike, or "
                    "give pandas DataFrames with that column as their index."
                )


def _naming_columns(block: Any) -> dict[Any, pd.Index]:
    """Return the columns that could name the samples, in a table whose index does not."""
    if not isinstance(block, pd.DataFrame) or has_names(block.index):
        return {}
    columns = (
        block.iloc[:, j].dropna()
        for j, (header, dtype) in enumerate(block.dtypes.items())
        if dtype.kind == "O" or SAMPLE_HEADER.fullmatch(str(header))
    )
    return {x.name: pd.Index(x) for x in columns if len(x) == len(block) and x.is_unique}


def default_name(position: int) -> str:
    return f"view{position + 1}"


def is_view_list(X: Any) -> bool:
    """Return whether `X` is a list of blocks, as opposed to a list of rows."""
    return isinstance(X, list | tuple) and (
        any(getattr(block, "ndim", 0) == 2 for block in X) or scverse.is_scverse(X[:1])
    )


def is_one_table(X: Any) -> bool:
    """Return whether `X` is one table, as opposed to input that is already divided into views."""
    if isinstance(X, pd.DataFrame | RawTable | np.ndarray):  # asking for a protocol takes long
        return True
    divided = isinstance(X, MultiViewData | Mapping | scverse.Annotated) or is_view_list(X)
    return sparse.issparse(X) or not divided  # one sparse format is a dict


def as_table(X: Any) -> Any:
    """Return one table as a DataFrame, or else as a matrix of floats."""
    if isinstance(X, pd.Series):
        raise InputError(
            "X is a Series. Reshape your data: give X.to_frame() for one column, or "
            "X.to_frame().T for one sample."
        )
    if isinstance(X, list | tuple) and not X:
        raise InputError("There are no rows: the list is empty. Give at least one.")
    is_objects = isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2
    if is_objects and any(isinstance(cell, str) for cell in X.flat):
        return pd.DataFrame(X)  # as a table with text comes out of a ColumnTransformer
    return X if isinstance(X, pd.DataFrame) else as_matrix(X)


def from_blocks(
    X: Any,
    slots: Mapping[str, scverse.Slot] | None = None,
    read_frame: Callable[[pd.DataFrame], RawTable] = RawTable.of,
) -> MultiViewData:
    """Join input that is already divided into views: a dict, a list, a MuData or an AnnData.

    `slots` are the matrices of AnnData that a model learnt from, by view. `read_frame` gives a
    DataFrame's columns their types.
    """
    if isinstance(X, MultiViewData):
        return X
    if isinstance(X, list | tuple):
        X = {default_name(v): block for v, block in enumerate(X)}
    views = []
    samples = []
    for key, block in scverse.modalities(X, default_name(0)).items():
        if isinstance(block, pd.DataFrame):
            views.append(raw_view(str(key), read_frame(block), {}))
            samples.append(block.index)
        elif isinstance(block, scverse.Annotated):
            for name, slot in scverse.slots_for(str(key), block, slots or {}).items():
                views.append(scverse.view_of(name, block, slot))
                samples.append(block.obs_names)
        else:
            views.append(make_view(str(key), block))
            samples.append(block.index if isinstance(block, pd.Series) else None)
    if scverse.is_scverse(X):
        return scverse.join(X, views, samples)
    return join_blocks(views, samples)


@dataclass(frozen=True, eq=False)
class Cut:
    """Where one view lies in a table, and its features' names, which have shed a `view:` prefix."""

    view: str
    columns: Array | slice
    features: tuple[str, ...] | None


def cuts_of(layout: Layout, names: Sequence[str] | None) -> list[Cut]:
    """Return how to cut a table that has these column names, or none."""
    cuts = []
    for view, columns in layout.items():
        is_run = (np.diff(columns) == 1).all()  # a slice makes no copy
        where = slice(columns[0], columns[-1] + 1) if is_run else columns
        features = distinct(names[j].removeprefix(f"{view}:") for j in columns) if names else None
        cuts.append(Cut(view, where, features))
    return cuts


def from_table(table: RawTable | Matrix, cuts: Sequence[Cut]) -> MultiViewData:
    """Cut one table into views."""
    if not isinstance(table, RawTable):
        views = [make_view(cut.view, table[:, cut.columns]) for cut in cuts]
        return join_views(views, [None] * len(views))
    views = [raw_view(cut.view, table.select(cut.columns, cut.features), {}) for cut in cuts]
    return join_views(views, [table.samples] * len(views))


def from_lone_view(name: str, table: RawTable) -> MultiViewData:
    """Take a whole table as one view, whose features keep their names."""
    samples = table.samples if has_names(table.samples) else None
    return join_views([raw_view(name, table, {})], [samples])


def word_columns(X: Any) -> list[pd.Series]:
    """Return the columns of words in the input's DataFrames, under their features' names."""
    if isinstance(X, pd.DataFrame):
        names = column_names(X) or ()
        if prefix_layout(names):
            names = tuple(name.partition(":")[2] for name in names)
        has_words = [dtype.kind == "O" for dtype in X.dtypes]
        return [X.iloc[:, j].rename(name) for j, name in enumerate(names) if has_words[j]]
    if isinstance(X, dict) and not sparse.issparse(X):
        X = list(X.values())
    return [column for block in X for column in word_columns(block)] if is_view_list(X) else []


def prefix_layout(names: Sequence[str] | None) -> Layout | None:
    """Return the views that `view:feature` column names spell out, if all the names are such."""
    if not names or not all(":" in name for name in names):
        return None
    prefixes = np.array([name.partition(":")[0] for name in names])
    return {str(view): np.flatnonzero(prefixes == view) for view in dict.fromkeys(prefixes)}


def _table_layout(table: Any, views: ViewsParameter) -> Layout:
    """Return how a table's columns divide, by an estimator's `views` parameter."""
    names = column_names(table)
    width = table.shape[1]
    if views is None:
        return prefix_layout(names) or _one_view(names, width)
    if not isinstance(views, Mapping):
        return _width_layout({default_name(v): size for v, size in enumerate(views)}, width)
    if all(np.isscalar(size) for size in views.values()):
        return _width_layout(views, width)
    return {str(view): _find_columns(str(view), wanted, names) for view, wanted in views.items()}


def _one_view(names: Sequence[str] | None, width: int) -> Layout:
    """Return the layout of a table whose columns are all one view."""
    if names and any(":" in name for name in names):
        plain = listing(name for name in names if ":" not in name)
        raise InputError(
            f"Some columns are named `view:feature`, but {plain} are not. Rename or drop them, "
            "or pass `views` to say how the columns divide."
        )
    if not width:
        raise InputError("X has no columns.")
    return {default_name(0): np.arange(width)}


def _width_layout(sizes: Mapping[str, Any], width: int) -> Layout:
    """Return the layout of views that lie side by side, given their widths."""
    widths = list(sizes.values())
    if not all(isinstance(size, Integral) and int(size) > 0 for size in widths):
        raise InputError(f"The widths in `views` must be positive whole numbers, not {widths}.")
    if sum(widths) != width:
        raise InputError(
            f"The widths in `views` add up to {sum(widths)}, but X has {width} columns."
        )
    columns = np.split(np.arange(width), np.cumsum(widths)[:-1])
    return dict(zip(map(str, sizes), columns, strict=True))


def _find_columns(view: str, wanted: Any, names: Sequence[str] | None) -> Array:
    """Return the positions of the columns that `views` names for one view."""
    if names is None or np.isscalar(wanted) or not len(wanted):
        raise InputError(
            "`views` must give a width for every view, or else a list of column names for every "
            "view, with X a DataFrame that has those columns."
        )
    wanted = np.array([str(name) for name in wanted])
    columns = pd.Index(names).get_indexer(wanted)
    if (columns < 0).any():
        raise InputError(f"X has no column {listing(wanted[columns < 0])}, for view {view!r}.")
    return columns
