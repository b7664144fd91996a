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
from manyview.data.views import MultiViewData, View, as_word
from manyview.messages import InputError, listing, notify, progress, warn

KEY = "manyview"  # begins the names of the results in `obs` and `obsm`
RESULTS = (  # and these come next
    *("prediction", "cluster", "level", "risk", "median_time", "survival", "lower", "upper"),
    *("confidence", "uncertainty", "conflict", "reliability", "suspect_view", "next_view"),
    *("decision", "reason"),
)


@runtime_checkable
class MuData(Protocol):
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
    """Whether `X` is a MuData, an AnnData, or a dict or list that holds an AnnData."""
    parts = X.values() if isinstance(X, Mapping) else X if isinstance(X, list | tuple) else [X]
    return not sparse.issparse(X) and any(isinstance(part, Annotated) for part in parts)


def modalities(container: Any, name: str) -> Mapping[str, Any]:
    """A lone AnnData takes `name`."""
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
    """The views to read from an AnnData, and the matrix of each, for a model of such slots."""
    if name in learnt:
        return {name: learnt[name].matrix}
    if len(matrices := {slot.matrix for slot in learnt.values()}) < 2:
        return {name: next(iter(matrices), None)}

    def fits(slot: Slot) -> bool:
        names = (adata.raw if slot.matrix == "raw" else adata).var_names
        return slot.matrix.startswith("obsm/") or names.isin(slot.features or ()).any()

    held = _slots(adata)
    if found := {view: x.matrix for view, x in learnt.items() if x.matrix in held and fits(x)}:
        return {**found}
    wanted = listing(f"{view} ({slot.matrix})" for view, slot in learnt.items()).replace("'", "")
    raise InputError(
        f"{name!r} has the features of none of the model's views in the matrix that it learnt "
        f"from: {wanted}. Check the data, or choose the matrix with --layer or --obsm."
    )


def _slots(adata: Any) -> list[str]:
    slots = ["X"] * (adata.X is not None) + ["raw"] * (adata.raw is not None)
    return slots + [f"{part}/{key}" for part in ("layers", "obsm") for key in getattr(adata, part)]


def view_of(name: str, adata: Any, slot: str | None) -> View:
    """One matrix of an AnnData: `X`, `raw`, `layers/KEY` or `obsm/KEY`. Sparse stays sparse."""
    slots = _slots(adata)
    if slot is None and "X" not in slots and len(slots) == 1:
        slot = slots[0]
        notify(f"View {name!r} has no X, so {slot} is read.")
    if (slot := slot or "X") not in slots:
        raise InputError(
            f"View {name!r} has no {slot}. It has {listing(slots, 12) or 'no matrix'}: choose with "
            "--layer or --obsm (in Python, `layer` or `obsm` of read_views)."
        )
    group, _, key = slot.partition("/")
    owner = adata.raw if group == "raw" else adata
    matrix = getattr(adata, group)[key] if key else owner.X
    if not (isinstance(matrix, np.ndarray | pd.DataFrame) or sparse.issparse(matrix)):
        matrix = _from_file(matrix)
    features = None if group == "obsm" else map(str, owner.var_names)
    return replace(make_view(name, matrix, features), slot=slot)


def _from_file(backed: Any) -> Matrix:
    """By runs of rows, unless the file holds it by columns."""
    if getattr(backed, "format", None) == "csc" or not backed.shape[0]:
        return backed[:]
    runs = progress(list(row_chunks(*backed.shape)), "Reading")
    return stack_rows(as_matrix(backed[rows]) for rows in runs)


def join(container: Any, views: Sequence[View], samples: Sequence[pd.Index]) -> MultiViewData:
    """The views in the order of the container's `obs`, whose columns become the metadata."""
    data = join_views(views, samples)
    if isinstance(container, MuData) and not data.samples.equals(container.obs_names):
        rows = data.samples.get_indexer(container.obs_names)
        data = MultiViewData(tuple(spread(view, rows) for view in data.views), container.obs_names)
    return replace(data, metadata=_observations(container, data.samples))


def _observations(container: Any, samples: pd.Index) -> pd.DataFrame | None:
    """A modality's column goes by `modality:column`, and by its own name if that is free."""
    parts = {k: v for k, v in modalities(container, "").items() if isinstance(v, Annotated)}
    own = {name: _on(adata.obs, samples) for name, adata in parts.items()}
    tables = [_on(container.obs, samples)] if isinstance(container, MuData) else []
    tables += [obs.add_prefix(f"{name}:") for name, obs in own.items() if tables or len(own) > 1]
    found = merged([*tables, *own.values()])
    return found if found.shape[1] else None


def _on(obs: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    return obs if obs.index.equals(samples) else obs.reindex(samples)


def merged(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Side by side. Where several have a column, each sample takes the first value that it has."""
    columns: dict[Any, pd.Series] = {}
    for name, column in pd.concat(tables, axis=1).items():
        if name in columns and (first := columns[name]).hasnans:
            columns[name] = first.astype(object).where(first.notna(), column.astype(object))
        columns.setdefault(name, column)
    return pd.DataFrame(columns)


def _remove_results(container: Any, key: str) -> None:
    """One model's confidence must not stand beside another's answer."""
    own = re.compile(f"{re.escape(key)}_(?:{'|'.join(RESULTS)})(?:_.+)?")
    columns = [name for name in container.obs if own.fullmatch(str(name))]
    container.obs.drop(columns=columns, inplace=True)
    for name in {f"{key}_probability", f"X_{key}"}.intersection(container.obsm):
        del container.obsm[name]
    if columns:
        warn(f"Replaced the earlier results under {key!r}. To keep both, give another --key.")


def add_results(
    container: Any, table: pd.DataFrame, embedding: Array | None, rows: Array | None, key: str = KEY
) -> None:
    """Put a table of predictions in `obs`, its probabilities and the embedding in `obsm`.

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
    if embedding is not None:
        container.obsm[f"X_{key}"] = lined_up(pd.DataFrame(embedding)).to_numpy()
