"""Clusters beside what else is known of the samples: labels, metadata and survival."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from manyview.analysis.agreement import agreement
from manyview.analysis.associations import (
    Relations,
    check_columns,
    is_categorical,
    survival_by_subject,
)
from manyview.analysis.clusters.adjusted import AdjustedSurvival, adjusted_survival
from manyview.analysis.survival import SurvivalByGroup
from manyview.data.event_codes import Cause
from manyview.data.events import cause_of, events_in, split_event
from manyview.data.matrices import Array
from manyview.data.subjects import first_rows, given_subjects
from manyview.data.views import MultiViewData, as_word
from manyview.encoding.batches.names import batch_names
from manyview.encoding.preparer import Prepared

N_COLOURINGS = 2  # columns of the metadata that colour the map, if none is asked for


@dataclass(frozen=True, eq=False)
class LabelAgreement:
    """The `labels` and the `clusters` of the labelled samples, and the `scores` of their match."""

    labels: pd.Series
    clusters: Array
    scores: dict[str, float]

    @classmethod
    def of(cls, data: MultiViewData, clusters: Array) -> Self | None:
        """Return None if no sample has a class."""
        if not isinstance(data.y, pd.Series) or data.y.isna().all():
            return None
        labels = data.y.dropna().map(as_word)
        clusters = clusters[data.y.notna().to_numpy()]
        return cls(labels, clusters, agreement(labels, clusters))


@dataclass(frozen=True, eq=False)
class ClusterSurvival:
    """The clusters' survival, by the metadata's columns `time` and `event`.

    `cause` is the value of the event of interest, if others compete with it.
    """

    time: str
    event: str
    cause: Cause
    by_cluster: SurvivalByGroup
    adjusted: AdjustedSurvival | None

    @classmethod
    def of(
        cls,
        data: MultiViewData,
        clusters: Array,
        time: str,
        event: str,
        adjust: list[str],
        cause: Cause | None,
    ) -> Self:
        events = events_in(data.metadata, time, event, cause=cause)
        by_cluster = survival_by_subject(events, clusters, given_subjects(data))
        adjusted = _adjusted(data, clusters, events, adjust) if adjust else None
        return cls(time, event, cause or cause_of(events), by_cluster, adjusted)


def _adjusted(
    data: MultiViewData, clusters: Array, events: pd.DataFrame, columns: list[str]
) -> AdjustedSurvival:
    check_columns(data.metadata, columns, "adjust")
    assert data.metadata is not None
    covariates = data.metadata[columns]
    is_complete = events.notna().all(axis=1) & covariates.notna().all(axis=1)
    rows = first_rows(given_subjects(data), is_complete.to_numpy())
    return adjusted_survival(events.iloc[rows], clusters[rows], covariates.iloc[rows])


def relate_metadata(
    data: MultiViewData, clusters: Array, survival: tuple[str, str] | None
) -> Relations:
    """Relate the clusters to the batches and the metadata, less the labels and the `survival`."""
    metadata = pd.DataFrame(index=data.samples) if data.metadata is None else data.metadata
    compared_elsewhere = []
    if isinstance(data.y, pd.Series):
        compared_elsewhere.append(data.y.name)
    if survival:
        event_column, _ = split_event(survival[1], metadata.columns)
        compared_elsewhere += [*survival, event_column]
    if data.batches is not None and data.batches.name not in metadata:
        metadata = metadata.assign(batch=data.batches.astype(str).array)
    for name in _numbered_subject_columns(metadata, data.groups):
        metadata = metadata.astype({name: "category"})
    metadata = metadata.drop(columns=compared_elsewhere, errors="ignore")
    return Relations.of(metadata, clusters, data.groups)


def _numbered_subject_columns(metadata: pd.DataFrame, groups: pd.Series | None) -> list[str]:
    """Name the columns that hold the subjects as numbers, which are names and no quantity."""
    if groups is None:
        return []
    numbers = metadata.select_dtypes("number")
    return [name for name, column in numbers.items() if column.tolist() == groups.tolist()]


def map_colours(data: MultiViewData, clusters: Array, wanted: Sequence[str]) -> list[pd.Series]:
    """Return the `wanted` columns; or else the labels, the batches and the most related ones."""
    if wanted:
        check_columns(data.metadata, wanted, "colour_by")
        assert data.metadata is not None
        return [_as_colour(data.metadata[name]) for name in wanted]
    relations = relate_metadata(data, clusters, None)
    colours = [_as_colour(relations.metadata[name]) for name in relations.plottable[:N_COLOURINGS]]
    if data.batches is not None:
        name = data.batches.name if data.batches.name in relations.metadata else "batch"
        others = [column for column in colours if column.name != name]
        colours = [pd.Series(batch_names(data.batches), name=name), *others]
    if isinstance(data.y, pd.Series):
        colours.insert(0, data.y.rename(data.y.name or "label"))
    return colours


def _as_colour(column: pd.Series) -> pd.Series:
    return column if is_categorical(column) else column.astype(float)


def marker_tracks(data: MultiViewData, relations: Relations) -> pd.DataFrame:
    """Return the columns to show above the markers: the labels, then the most related first."""
    tested = relations.table
    tracks = relations.metadata[tested["column"][tested["kind"] != "survival"]]
    if isinstance(data.y, pd.Series):
        tracks.insert(0, str(data.y.name or "label"), data.y.array, allow_duplicates=True)
    return tracks


def circular_features(prepared: Prepared) -> list[str]:
    """Name the features that are also labels or metadata, with which clusters must agree."""
    compared = set()
    for table in (prepared.data.y, prepared.data.metadata):
        if table is not None:
            compared.update(pd.DataFrame(table).columns)
    return [
        f"{view.name}:{feature}"
        for view in prepared.schema.encodings
        for feature in view.features or ()
        if feature in compared
    ]
