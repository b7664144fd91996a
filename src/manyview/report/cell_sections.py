"""The sections of the cluster report on batches, and on the depth and the markers of counts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from manyview.analysis.clusters.cells import BatchShares, Depths, Dots
from manyview.analysis.clusters.result import ClusterAnalysis
from manyview.report import charts
from manyview.report.canvas import canvas, picture, short, shows
from manyview.report.page import Section, Table

FULL_DOT = 110  # square points


def cell_sections(analysis: ClusterAnalysis) -> Iterator[Section]:
    if analysis.dots:
        yield Section(
            "Markers of the counts",
            "A dot's size is the share of the cluster's samples that have the marker. Its shade is "
            "the mean after the depth is taken out, from the lowest cluster's to the highest's.",
            [picture("Dot plot of the markers", dots_chart, analysis.dots)],
        )
    if analysis.batches and analysis.n_clusters > 1:
        yield _batches(analysis.batches)
    if analysis.depths and analysis.n_clusters > 1:
        yield _depths(analysis.depths)


def _batches(batches: BatchShares) -> Section:
    findings = [
        f"Cluster {cluster} is nearly all from batch {batch!r}. It is either a type that only that "
        "batch has, or an effect of the batch: look at its markers."
        for cluster, batch in batches.lone.items()
    ]
    return Section(
        "Batches",
        "The share of each batch's samples that each cluster has. A column adds up to 100%.",
        [picture("Each cluster's share of each batch", _shares_chart, batches.shares)],
        findings or ["No cluster comes from one batch alone."],
    )


def _depths(depths: Depths) -> Section:
    findings = [
        f"Cluster {cluster} differs by low depth alone: a median of {depths.medians[cluster]:,.0f} "
        f"counts in {depths.view!r}, and no marker of its own. It may be damaged cells or empty "
        "droplets."
        for cluster in depths.shallow
    ]
    return Section(
        "Depth",
        f"The median of a sample's total count in {depths.view!r}.",
        [Table.of(depths.medians.reset_index(name="counts"), {"counts": "{:,.0f}"})],
        findings or ["No cluster differs by low depth alone."],
    )


def _shares_chart(shares: pd.DataFrame, *, ax: Axes | None) -> Axes:
    percent = 100 * shares
    written = percent.round().astype(int)
    return charts.heat_map(percent, "% of the batch", written=written, limits=(0, None), ax=ax)


def dots_chart(dots: Dots, *, ax: Axes | None) -> Axes:
    n_markers, n_clusters = dots.level.shape
    axes = canvas(ax, min(3.6 + 0.28 * n_clusters, 9.4), max(0.8 + 0.19 * n_markers, 3))
    rows, columns = np.indices(dots.level.shape).reshape(2, -1)
    level = dots.level.to_numpy().ravel()
    detected = dots.detected.to_numpy().ravel()
    shown = axes.scatter(
        columns, rows, FULL_DOT * detected, level, cmap="Reds", vmin=0, vmax=1, ec="#555555", lw=0.3
    )
    axes.set_xticks(range(n_clusters), map(str, dots.level.columns), size=8)
    axes.set_yticks(range(n_markers), [short(name, 36) for name in dots.level.index], size=8)
    axes.set(xlabel="cluster", xlim=(-0.6, n_clusters - 0.4), ylim=(n_markers - 0.4, -0.6))
    axes.figure.colorbar(shown, ax=axes, label="mean level", shrink=0.35, aspect=12, anchor=(0, 0))
    sizes = [axes.scatter([], [], FULL_DOT * x, "#555555", label=f"{x:.0%}") for x in (0.1, 0.5, 1)]
    axes.legend(handles=sizes, title="detected", loc="upper left", bbox_to_anchor=(1.02, 1))
    numbers = {"marker": dots.level.index[rows], "cluster": dots.level.columns[columns]}
    return shows(axes, pd.DataFrame(numbers | {"detected": detected, "level": level}))
