"""The values of the clusters' strongest markers, for heat maps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.encoding.counts import on_log_scale
from manyview.engine.clusters.placed import Placed

TOP_SHOWN = 3  # features of each view, for each cluster or axis
MAX_MARKERS = 48
MAX_SAMPLES = 600
FEW_CARRIERS = 0.1  # the share of the samples below which a marker's name shows their number


@dataclass(frozen=True, eq=False)
class MarkerScores:
    """The z-scores of the strongest markers, with a column named `view: feature` for each.

    Attributes:
        by_cluster: their means in each cluster.
        by_sample: their values in some samples, by cluster and then by falling confidence.
        rows: the positions of those samples.
        clusters: the clusters of those samples.
    """

    by_cluster: pd.DataFrame
    by_sample: pd.DataFrame
    rows: Array
    clusters: Array

    @classmethod
    def of(cls, placed: Placed, markers: pd.DataFrame) -> Self:
        """Score the strongest of `markers`, a table from `Placed.markers` that is not empty."""
        scores = _z_scores(placed, _strongest(markers))
        by_cluster = scores.groupby(placed.labels).mean().loc[0:].rename_axis("cluster")

        table = placed.table().reset_index(drop=True)
        clustered = table[table["cluster"] >= 0]
        shown = clustered.sample(min(len(clustered), MAX_SAMPLES), random_state=0)
        shown = shown.sort_values(["cluster", "confidence"], ascending=[True, False])
        rows = shown.index.to_numpy()
        by_sample = scores.iloc[rows].set_axis(shown["sample"])
        return cls(by_cluster, by_sample, rows, shown["cluster"].to_numpy())


def _strongest(markers: pd.DataFrame) -> pd.DataFrame:
    """Choose the markers to show. The clusters take turns, and within a cluster the views do."""
    ranked = markers.groupby(["cluster", "view"]).head(TOP_SHOWN)
    ranked = ranked.assign(weakness=-ranked["effect"].abs())
    ranked["rank_in_view"] = ranked.groupby(["cluster", "view"]).cumcount()
    by_turn = ranked.sort_values(["rank_in_view", "weakness"])
    ranked["rank_in_cluster"] = by_turn.groupby("cluster").cumcount()
    ranked = ranked.sort_values(["rank_in_cluster", "weakness"])
    chosen = ranked.drop_duplicates(["view", "feature"])[:MAX_MARKERS]
    return chosen.sort_values(["cluster", "effect"], ascending=[True, False])


def _z_scores(placed: Placed, markers: pd.DataFrame) -> pd.DataFrame:
    by_view = markers.groupby("view")["feature"].agg(list)
    logs = {
        view.name: on_log_scale(view, pd.Index(view.feature_names).get_indexer(features)).dense()
        for view in placed.prepared.data.views
        if (features := by_view.get(view.name))
    }
    columns = {}
    for view_name, feature in zip(markers["view"], markers["feature"], strict=True):
        values = logs[view_name][:, by_view[view_name].index(feature)]
        heading = f"{view_name}: {feature}"
        n_carriers = int(np.sum(np.abs(values) > 0))
        if n_carriers < FEW_CARRIERS * len(values):
            heading += f" (n={n_carriers})"
        columns[heading] = values
    table = pd.DataFrame(columns)
    return (table - table.mean()) / table.std()
