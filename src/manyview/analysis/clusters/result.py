"""All the numbers of `manyview cluster`, for its tables and its report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from manyview.analysis.associations import Relations
from manyview.analysis.clusters.cells import BatchShares, Depths, Dots
from manyview.analysis.clusters.comparisons import (
    ClusterSurvival,
    LabelAgreement,
    circular_features,
    map_colours,
    marker_tracks,
    relate_metadata,
)
from manyview.analysis.clusters.markers import MarkerScores
from manyview.analysis.clusters.structure import Structure
from manyview.analysis.examples import examples
from manyview.analysis.record import count_groups
from manyview.analysis.use_record import UseRecord
from manyview.data.event_codes import Cause
from manyview.data.subjects import evident_subjects
from manyview.encoding.preparer import Prepared
from manyview.engine.clusters.map import SampleMap
from manyview.engine.clusters.placed import UNPLACED, Placed
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.estimators.consensus import ConsensusClusterer
from manyview.fitting.clustering.gaps import warn_if_clusters_follow_gaps
from manyview.messages import Message, Option, notify, quietly

TOP_MARKERS = 10  # features of each view, for each cluster
TOP_OF_AXES = 5  # and for each axis
MAX_WEIGHT_MAPS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterAnalysis:
    """What a clusterer makes of some samples, and how that compares with what else is known.

    Attributes:
        record: the model, and the rows that it was given.
        notes: the warnings about the rows and their clusters.
        n_clusters: how many the model has.
        clusters: of each analysed sample that has a view.
        sizes: by cluster, its number of `samples` and their `mean confidence`.
        structure: what the default clusterer found in its search; None for another method.
        map: of the samples in `clusters`.
        colours: the other columns by which to colour the map.
        axes, markers: the tables of `Placed.axes` and `Placed.markers`.
        marker_scores: None if no feature sets a cluster apart.
        dots, batches, depths: None without counts, without batches, and without raw counts.
        disagreeing: by view, the number of samples in which it does not go with the others.
        tracks: the columns about the samples to show above the markers.
        words, pictures: those that stand for each cluster.
        agreement: with the labels, if there are any.
        relations: of the clusters to the metadata.
        survival: by cluster, if it was asked for.
        n_subjects: among the samples in `clusters`.
        subject_column: the name of the column that holds the subjects, if it has one.
        circular_features: those that made the clusters, and are also compared with them.
    """

    record: UseRecord
    notes: tuple[Message, ...]
    n_clusters: int
    clusters: pd.Series
    sizes: pd.DataFrame
    structure: Structure | None
    map: SampleMap
    colours: list[pd.Series]
    axes: pd.DataFrame
    markers: pd.DataFrame
    marker_scores: MarkerScores | None
    dots: Dots | None
    batches: BatchShares | None
    depths: Depths | None
    disagreeing: pd.Series
    tracks: pd.DataFrame
    words: pd.DataFrame
    pictures: pd.DataFrame
    agreement: LabelAgreement | None
    relations: Relations
    survival: ClusterSurvival | None
    n_subjects: int
    subject_column: str | None
    circular_features: list[str]

    @property
    def has_repeats(self) -> bool:
        """Whether some subject has several samples."""
        return self.n_subjects < len(self.clusters)


def analyse_clusters(
    model: MultiViewClusterer,
    prepared: Prepared,
    placed: Placed,
    *,
    survival: tuple[str, str] | None = None,
    cause: Cause | None = None,
    adjust: Sequence[str] = (),
    colour_by: Sequence[str] = (),
) -> ClusterAnalysis:
    """Analyse the `placed` rows, which are all of the `prepared` ones or a random part of them.

    The other arguments are those of `manyview.report.cluster_report`.
    """
    placed = _with_evident_subjects(placed)
    clustered = placed.take(placed.labels != UNPLACED)
    data = clustered.prepared.data
    clusters = clustered.labels
    with quietly() as warnings:
        words, pictures = examples(
            prepared.schema.encodings, placed.prepared.given, model.pretrained_models, placed.labels
        )
        warn_if_clusters_follow_gaps(data, clusters)
        colours = map_colours(data, clusters, _as_list(colour_by))
        relations = relate_metadata(data, clusters, survival)
        relations_of_all = relations
        if len(clustered) < len(placed):  # the tracks have a row for each sample
            relations_of_all = relate_metadata(placed.prepared.data, placed.labels, survival)
        cluster_survival = None
        if survival:
            cluster_survival = ClusterSurvival.of(
                data, clusters, *survival, _as_list(adjust), cause
            )
        structure = Structure.of(model) if isinstance(model, ConsensusClusterer) else None
    markers = placed.markers(TOP_MARKERS)
    return ClusterAnalysis(
        record=UseRecord.of(model, prepared, len(placed)),
        notes=(*placed.notes, *warnings),
        n_clusters=model.n_clusters_,
        clusters=pd.Series(clusters, name="cluster"),
        sizes=_sizes(clustered),
        structure=structure,
        map=SampleMap.of(clustered.embedding),
        colours=[*colours, *_weights_to_map(clustered)],
        axes=placed.axes(TOP_OF_AXES),
        markers=markers,
        marker_scores=None if markers.empty else MarkerScores.of(placed, markers),
        dots=Dots.of(clustered, markers),
        batches=BatchShares.of(clustered),
        depths=Depths.of(clustered, markers),
        disagreeing=pd.Series(clustered.disagreeing_view).value_counts().drop("", errors="ignore"),
        tracks=marker_tracks(placed.prepared.data, relations_of_all),
        words=words,
        pictures=pictures,
        agreement=LabelAgreement.of(data, clusters),
        relations=relations,
        survival=cluster_survival,
        n_subjects=count_groups(data) or len(data),
        subject_column=None if data.groups is None else data.groups.name,
        circular_features=circular_features(clustered.prepared),
    )


def _with_evident_subjects(placed: Placed) -> Placed:
    """If no groups were given, take them from a column that seems to hold the subjects."""
    prepared = placed.prepared
    if prepared.data.groups is not None:
        return placed
    subjects = evident_subjects(replace(prepared.data, views=tuple(prepared.given.values())))
    if subjects is None:
        return placed
    notify(
        f"Took the column {subjects.name!r} for the subjects, so the tests count subjects and "
        "not rows. If the rows are independent, give ",
        Option("groups", False),
        ".",
    )
    data = replace(prepared.data, groups=subjects)
    return replace(placed, prepared=replace(prepared, data=data))


def _weights_to_map(placed: Placed) -> list[pd.Series]:
    """Return the samples' weights of the views whose weights differ most between them."""
    weights = placed.view_weights
    if weights is None:
        return []
    varied = weights.std().nlargest(MAX_WEIGHT_MAPS).index
    return [weights[view].rename(f"weight of {view}") for view in weights if view in varied]


def _sizes(placed: Placed) -> pd.DataFrame:
    confidence = placed.table().groupby("cluster")["confidence"]
    return pd.DataFrame({"samples": confidence.size(), "mean confidence": confidence.mean()})


def _as_list(names: Sequence[str]) -> list[str]:
    """Return the names of columns, of which a user may give one without a list around it."""
    if not names:
        return []
    return [names] if isinstance(names, str) else list(names)
