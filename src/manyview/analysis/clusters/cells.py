"""What a biologist checks first: the clusters' markers, their batches and their depth."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import as_dense
from manyview.data.views import MultiViewData
from manyview.encoding.batches.names import batch_names
from manyview.encoding.counts import on_log_scale
from manyview.encoding.steps import row_totals
from manyview.engine.clusters.placed import Placed

MAX_DOTS = 48  # markers, over all the clusters
DOTS_IN_VIEW = 4  # markers of one cluster in one view
# A cluster of `FEWEST_SAMPLES` or more is from one batch if that has `ONE_BATCH` of its samples,
# and yet less than `LARGE_BATCH` of all.
FEWEST_SAMPLES = 10
ONE_BATCH = 0.9
LARGE_BATCH = 0.7
SHALLOW = 0.6  # of the other cells' median count
STRONG_MARKER = 1.0  # Cohen's d of a feature that a cluster has more of


@dataclass(frozen=True, eq=False)
class BatchShares:
    """How the batches divide among the clusters.

    Attributes:
        shares: (clusters, batches) the share of each batch's samples that each cluster has.
        lone: the clusters that are nearly all from one batch, with that batch's name.
    """

    shares: pd.DataFrame
    lone: dict[int, str]

    @classmethod
    def of(cls, placed: Placed) -> Self | None:
        """Return None unless there are two batches or more."""
        batches = placed.prepared.data.batches
        if batches is None or batches.nunique() < 2:
            return None
        names = batch_names(batches)
        counts = pd.crosstab(placed.labels, names, rownames=["cluster"], colnames=["batch"])
        sizes = counts.sum(axis=1)
        main = counts.idxmax(axis=1)
        expected = main.map(counts.sum() / len(names))
        is_lone = (counts.max(axis=1) >= ONE_BATCH * sizes) & (expected < LARGE_BATCH)
        return cls(counts / counts.sum(), main[is_lone & (sizes >= FEWEST_SAMPLES)].to_dict())


@dataclass(frozen=True, eq=False)
class Depths:
    """The depth of the widest view of raw counts.

    Attributes:
        medians: by cluster, the median of a sample's total count.
        shallow: the clusters that have few counts, and no feature more than the others do.
    """

    view: str
    medians: pd.Series
    shallow: list[int]

    @classmethod
    def of(cls, placed: Placed, markers: pd.DataFrame) -> Self | None:
        """Return None if no view has raw counts."""
        data = placed.prepared.data
        views = [view for view in data.views if view.assay not in (None, "logged genes")]
        if not views or not views[-1].present.any():
            return None
        view = views[-1]  # a model holds its views from the narrowest to the widest
        totals = pd.Series(row_totals(view.measured()))
        labels = placed.labels[view.present]
        medians = totals.groupby(labels).median().rename_axis("cluster")
        marked = set(markers["cluster"][markers["effect"] >= STRONG_MARKER])
        shallow = [
            cluster
            for cluster, median in medians.items()
            if median < SHALLOW * totals[labels != cluster].median() and cluster not in marked
        ]
        return cls(view.name, medians, shallow)


@dataclass(frozen=True, eq=False)
class Dots:
    """The numbers of a dot plot, as (markers, clusters) tables.

    Attributes:
        detected: the share of the cells that have a count of the marker.
        level: its mean on the log scale, from 0 in its lowest cluster to 1 in its highest.
    """

    detected: pd.DataFrame
    level: pd.DataFrame

    @classmethod
    def of(cls, placed: Placed, markers: pd.DataFrame) -> Self | None:
        """Show the best markers of each cluster in each view of counts; None if there are none."""
        data = placed.prepared.data
        counted = [view.name for view in data.views if view.assay]
        markers = markers[markers["view"].isin(counted) & (markers["effect"] > 0)]
        turns = markers.groupby(["cluster", "view"]).cumcount()
        markers = markers.assign(turn=turns)[turns < DOTS_IN_VIEW]
        markers = markers.sort_values("turn", kind="stable")
        markers = markers.drop_duplicates(["view", "feature"])[:MAX_DOTS]
        if markers.empty:
            return None
        markers = markers.sort_values(["cluster", "view", "turn"])
        counts, logs = _values(data, markers)
        means = logs.groupby(placed.labels).mean()
        level = (means - means.min()) / (means.max() - means.min())
        detected = (counts > 0).where(counts.notna()).astype(float).groupby(placed.labels).mean()
        return cls(*(table.rename_axis("cluster").T for table in (detected, level)))


def _values(data: MultiViewData, markers: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the markers' counts and their normalised values, with a column for each."""
    names = markers["feature"]
    if markers["view"].nunique() > 1:
        names = markers["view"] + ": " + names
    counts, logs = np.zeros((2, len(data), len(markers)))
    for view in data.views:
        is_in_view = (markers["view"] == view.name).to_numpy()
        if is_in_view.any():
            columns = pd.Index(view.feature_names).get_indexer(markers["feature"][is_in_view])
            counts[:, is_in_view] = as_dense(view.values[:, columns])
            counts[np.ix_(~view.present, is_in_view)] = np.nan
            logs[:, is_in_view] = on_log_scale(view, columns).dense()
    return pd.DataFrame(counts, columns=list(names)), pd.DataFrame(logs, columns=list(names))
