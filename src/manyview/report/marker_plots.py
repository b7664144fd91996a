"""Heat maps of the features that mark the clusters."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from manyview.analysis.associations import is_categorical
from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.engine.clusters.placed import Placed
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.messages import InputError
from manyview.report import charts
from manyview.report.canvas import COLOURS, GREY, canvas, short, shows, with_names

MAX_MARKERS, MAX_SAMPLES, MAX_TRACKS = 48, 600, 4
FEW_CARRIERS = 0.1  # the share of the samples below which a marker's name shows their number
SCALE, LIMIT = "deviations from the mean", 2


def plot_markers(model: MultiViewClusterer, X: Any, *, ax: Axes | None = None) -> Axes:
    """A heat map of the strongest features of each cluster, with the views taking turns."""
    return markers_chart(model.answer(model.prepare(X)), ax=ax)


def markers_chart(placed: Placed, *, ax: Axes | None = None) -> Axes:
    means = _marker_scores(placed).groupby(placed.labels).mean()
    shades = means.loc[0:].rename_axis("cluster").T
    return charts.heat_map(shades, SCALE, signed=True, limits=(-LIMIT, LIMIT), longest=44, ax=ax)


def plot_sample_markers(
    model: MultiViewClusterer,
    X: Any,
    metadata: pd.DataFrame | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Those features in up to 600 samples, by cluster, below columns of their `metadata`."""
    return sample_markers_chart(model.answer(model.prepare(X)), metadata, ax=ax)


def sample_markers_chart(
    placed: Placed, metadata: pd.DataFrame | None, *, ax: Axes | None = None
) -> Axes:
    scores, table = _marker_scores(placed), placed.table().reset_index(drop=True)
    clustered = table[table["cluster"] >= 0]
    some = clustered.sample(min(len(clustered), MAX_SAMPLES), random_state=0)
    rows = some.sort_values(["cluster", "confidence"], ascending=[True, False]).index.to_numpy()
    about = pd.DataFrame(index=rows) if metadata is None else metadata.iloc[rows, :MAX_TRACKS]
    tracks = [_track(column) for _, column in about.items()]
    n_markers, n_tracks = scores.shape[1], len(tracks)
    axes = canvas(ax, 7.2, 1.1 + 0.16 * (n_markers + n_tracks) + 0.2 * n_tracks)
    image = axes.imshow(
        scores.iloc[rows].T, "RdBu_r", vmin=-LIMIT, vmax=LIMIT, aspect="auto", interpolation="none"
    )
    axes.set_facecolor(GREY)
    for i, (colours, _) in enumerate(tracks):
        extent = (-0.5, len(rows) - 0.5, -i - 0.7, -i - 1.6)
        axes.imshow(colours[None], extent=extent, aspect="auto", interpolation="none")
    sizes = table["cluster"].iloc[rows].value_counts().sort_index()
    ends = sizes.cumsum().to_numpy() - 0.5
    axes.vlines(ends[:-1], -0.5 - 1.1 * n_tracks, n_markers - 0.5, "black", lw=0.8)
    axes.set_xticks(ends - sizes.to_numpy() / 2, map(str, sizes.index))
    names = [short(name, 44) for name in (*about.columns[::-1], *scores)]
    axes.set_yticks([*(-np.arange(n_tracks)[::-1] - 1.15), *range(n_markers)], names, size=8)
    axes.set(xlabel="samples, by cluster", xlim=(-0.5, len(rows) - 0.5))
    axes.set_ylim(n_markers - 0.5, -0.5 - n_tracks - 0.1 * bool(n_tracks))
    axes.figure.colorbar(image, ax=axes, label=SCALE, shrink=0.5, aspect=15)
    if keys := [patch for _, patches in tracks for patch in patches]:
        axes.legend(
            handles=keys,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=3,
            frameon=False,
            fontsize=7,
        )
    numbers = scores.iloc[rows].set_axis(table["sample"].iloc[rows])
    return shows(axes, with_names(numbers).assign(cluster=table["cluster"].to_numpy()[rows]))


def _marker_scores(placed: Placed) -> pd.DataFrame:
    """Samples by markers, as z-scores."""
    markers = placed.markers(top=3).assign(size=lambda table: -table["effect"].abs())
    if markers.empty:
        raise InputError("No feature sets a cluster apart. Markers need two clusters or more.")
    markers["turn"] = markers.groupby(["cluster", "view"]).cumcount()
    markers["place"] = markers.sort_values(["turn", "size"]).groupby("cluster").cumcount()
    chosen = markers.sort_values(["place", "size"]).drop_duplicates(["view", "feature"])
    chosen = chosen[:MAX_MARKERS].sort_values(["cluster", "effect"], ascending=[True, False])
    views, columns = {view.name: view for view in placed.prepared.data.views}, {}
    for name, feature in zip(chosen["view"], chosen["feature"], strict=True):
        position = np.array([views[name].feature_names.index(feature)])
        values = views[name].select(position).dense()[:, 0]
        carriers = int(np.sum(np.abs(values) > 0))
        count = f" (n={carriers})" * (carriers < FEW_CARRIERS * len(values))
        columns[f"{name}: {feature}{count}"] = values
    table = pd.DataFrame(columns)
    return (table - table.mean()) / table.std()


def _track(column: pd.Series) -> tuple[Array, list[Patch]]:
    """(n, 4) a colour for each sample, white for a gap; and the keys to them."""
    colours, known = np.ones((len(column), 4)), column.notna().to_numpy()
    if is_categorical(column):
        words = column.astype(object).map(as_word)
        keys = dict(
            zip(sorted(words[known].value_counts().index[: len(COLOURS)]), COLOURS, strict=False)
        )
        for word, colour in keys.items():
            colours[known & (words == word).to_numpy()] = to_rgba(colour)
    else:
        colours[known, :3] = 0.9 * (1 - column.rank(pct=True).to_numpy(float)[known, None])
        keys = {f"{column.min():.3g}": "#e5e5e5", f"{column.max():.3g}": "black"}
    return colours, [Patch(color=c, label=short(f" {column.name}: {k}")) for k, c in keys.items()]
