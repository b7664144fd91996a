"""AnnData and MuData as views. They are known by their attributes, so neither need be installed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.join import join_views, spread
from manyview.data.matrices import Array, Matrix, row_chunks, stack_rows
from manyview.data.validate import as_matrix, make_view
from manyview.data.views import TO_READER, MultiViewData, View, as_word
from manyview.messages import InputError, Message, Option, listing, notify, progress, warn

KEY = "manyview"  # begins the names of the results in `obs` and `obsm`
# What comes next. Some results have a column for each view, level or time.
RESULT = (
    "cluster|confidence|uncertainty|conflict|decision|reason|lower|upper|median_time"
    "|(?:suspect|next|disagreeing)_view|(?:prediction|risk)(?:_.+)?"
    r"|(?:reliability|weight)_.+|(?:level|survival|incidence)_\d.*"
)
CHOOSE_MATRIX = Message(
    ("To choose a matrix, pass ", Option("layer"), " or ", Option("obsm"), TO_READER, ".")
)


@runtime_checkable
class MuData(Protocol):
    """A container of AnnData objects, one for each modality."""

    mod: Mapping[str, Any]
    obs: pd.DataFrame
    obs_names: pd.Index


@runtime_checkable
class Annotated(Protocol):
    """An AnnData, or a MuData."""

    obs: pd.DataFrame
    obs_names: pd.Index
    obsm: Any


def is_scverse(X: Any) -> bool:
    """Return whether `X` is a MuData, an AnnData, or a dict or list that holds an AnnData."""
    parts = X.values() if isinstance(X, Mapping) else X if isinstance(X, list | tuple) else [X]
    return not sparse.issparse(X) and any(isinstance(part, Annotated) for part in parts)


def modalities(container: Any, name: str) -> Mapping[str, Any]:
    """Return the parts of a MuData or a dict by name. A lone AnnData takes `name`."""
    if not isinstance(container, MuData):
        return container if isinstance(container, Mapping) else {name: container}
    if getattr(container, "axis", 0) == 1:
        raise InputError(
            "The parts of this MuData share their features, and have no samples in common. Views "
            "must describe the same samples: make it with axis=0."
        )
    return container.mod


@dataclass(frozen=True)
class Slot:
    """The matrix of an AnnData that a model learnt a view from, and that view's features."""

    matrix: str
    features: tuple[str, ...] | None


def slots_for(name: str, adata: Any, learnt: Mapping[str, Slot]) -> dict[str, str | None]:
    """Return the views to read from an AnnData, each with its matrix, as a model `learnt` them.

    A matrix of None is the default one. If the model's views came from several matrices and none
    has this `name`, each view is read whose matrix is there and has some of its features.
    """
    if name in learnt:
        return {name: learnt[name].matrix}
    matrices = {slot.matrix for slot in learnt.values()}
    if len(matrices) < 2:
        return {name: next(iter(matrices), None)}

    def fits(slot: Slot) -> bool:
        names = (adata.raw if slot.matrix == "raw" else adata).var_names
        return slot.matrix.startswith("obsm/") or names.isin(slot.features or ()).any()

    available = _slots(adata)
    fitting: dict[str, str | None] = {
        view: slot.matrix
        for view, slot in learnt.items()
        if slot.matrix in available and fits(slot)
    }
    if fitting:
        return fitting
    wanted = listing(f"{view} ({slot.matrix})" for view, slot in learnt.items()).replace("'", "")
    raise InputError(
        f"{name!r} has the features of none of the model's views in the matrix that it learnt "
        f"from: {wanted}. Check the data. ",
        CHOOSE_MATRIX,
    )


def _slots(adata: Any) -> list[str]:
    """Return the names of an AnnData's matrices."""
    slots = [name for name in ("X", "raw") if getattr(adata, name) is not None]
    return slots + [f"{part}/{key}" for part in ("layers", "obsm") for key in getattr(adata, part)]


def view_of(name: str, adata: Any, slot: str | None) -> View:
    """Return one matrix of an AnnData as a view: `X`, `raw`, `layers/KEY` or `obsm/KEY`."""
    slots = _slots(adata)
    if slot is None and "X" not in slots and len(slots) == 1:
        slot = slots[0]
        notify(f"View {name!r} has no X, so {slot} is read.")
    slot = slot or "X"
    if slot not in slots:
        raise InputError(
            f"View {name!r} has no {slot}. It has {listing(slots, 12) or 'no matrix'}. ",
            CHOOSE_MATRIX,
        )
    group, _, key = slot.partition("/")
    owner = adata.raw if group == "raw" else adata
    matrix = getattr(adata, group)[key] if key else owner.X
    if not (isinstance(matrix, np.ndarray | pd.DataFrame) or sparse.issparse(matrix)):
        matrix = _from_file(matrix)
    if group == "obsm":
        return replace(make_view(name, matrix), slot=slot)
    view = make_view(name, matrix, map(str, owner.var_names))
    return replace(view, slot=slot, annotations=owner.var.set_axis(list(view.feature_names)))


def _from_file(backed: Any) -> Matrix:
    """Read a matrix from its file, by runs of rows unless it is stored by columns."""
    if getattr(backed, "format", None) == "csc" or not backed.shape[0]:
        return backed[:]
    runs = progress(list(row_chunks(*backed.shape)), "Reading")
    return stack_rows(as_matrix(backed[rows]) for rows in runs)


def join(container: Any, views: Sequence[View], samples: Sequence[pd.Index]) -> MultiViewData:
    """Join the views in the order of the container's `obs`, whose columns become the metadata."""
    data = join_views(views, samples, follow_complete_view=True)
    if isinstance(container, MuData) and not data.samples.equals(container.obs_names):
        rows = data.samples.get_indexer(container.obs_names)
        data = MultiViewData(tuple(spread(view, rows) for view in data.views), container.obs_names)
    return replace(data, metadata=_observations(container, data.samples))


def _observations(container: Any, samples: pd.Index) -> pd.DataFrame | None:
    """Return the columns of every `obs` as one table, or None if there are none.

    A modality's column goes by `modality:column`, and by its own name if that is free.
    """
    by_modality = {
        name: _reindexed(adata.obs, samples)
        for name, adata in modalities(container, "").items()
        if isinstance(adata, Annotated)
    }
    tables = [_reindexed(container.obs, samples)] if isinstance(container, MuData) else []
    if tables or len(by_modality) > 1:
        tables += [obs.add_prefix(f"{name}:") for name, obs in by_modality.items()]
    metadata = merged([*tables, *by_modality.values()])
    return metadata if metadata.shape[1] else None


def _reindexed(obs: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    return obs if obs.index.equals(samples) else obs.reindex(samples)


def merged(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Put tables side by side. Where several have a column, each sample takes its first value."""
    columns: dict[Any, pd.Series] = {}
    for name, column in pd.concat(tables, axis=1).items():
        if name not in columns:
            columns[name] = column
        elif columns[name].hasnans:
            first = columns[name]
            columns[name] = first.astype(object).where(first.notna(), column.astype(object))
    return pd.DataFrame(columns)


def _remove_results(container: Any, key: str) -> None:
    """Remove earlier results, so that no model's confidence stands beside another's answer."""
    result_name = re.compile(f"{re.escape(key)}_(?:{RESULT})")
    columns = [name for name in container.obs if result_name.fullmatch(str(name))]
    for name in columns:
        del container.obs[name]
    for name in {f"{key}_probability", f"X_{key}", f"X_{key}_map"}.intersection(container.obsm):
        del container.obsm[name]
    if columns:
        warn(
            f"Replaced the earlier results under {key!r}. To keep both, give another ",
            Option("key"),
            ".",
        )


def add_results(
    container: Any,
    table: pd.DataFrame,
    embeddings: Mapping[str, Array],
    rows: Array | None,
    key: str = KEY,
) -> None:
    """Put a table of predictions in `obs`, its probabilities and the embeddings in `obsm`.

    Each embedding's name follows `X_` and the key.
    `rows` gives each observation's row of the results, or -1; None if they are in one order.
    """

    def lined_up(frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.reset_index(drop=True)
        return (frame if rows is None else frame.reindex(rows)).set_axis(container.obs_names)

    _remove_results(container, key)
    table = table.drop(columns="sample").rename(columns=lambda name: name.replace("/", "_"))
    probability = table.loc[:, table.columns.str.startswith("probability:")]
    for name, column in table.drop(columns=probability.columns).items():
        if column.dtype.kind != "f":  # Scanpy colours by categories of text
            words = [as_word(value) for value in column.dropna().sort_values().unique()]
            column = pd.Categorical(column.map(as_word, na_action="ignore"), words)
        values = lined_up(pd.DataFrame({name: column}))[name].array
        container.obs[f"{key}_{name.replace(':', '_')}"] = values
    if probability.shape[1]:
        names = probability.columns.str.removeprefix("probability:")
        container.obsm[f"{key}_probability"] = lined_up(probability.set_axis(names, axis=1))
    for suffix, embedding in embeddings.items():
        container.obsm[f"X_{key}{suffix}"] = lined_up(pd.DataFrame(embedding)).to_numpy()
