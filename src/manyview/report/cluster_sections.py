"""The sections of the cluster report that describe the clusters themselves."""

from collections.abc import Iterable, Iterator
from itertools import compress

import pandas as pd

from manyview.analysis.clusters.markers import TOP_SHOWN, MarkerScores
from manyview.analysis.clusters.result import ClusterAnalysis
from manyview.analysis.clusters.structure import Structure
from manyview.messages import counted, listing
from manyview.report import cluster_plots as plots
from manyview.report.canvas import picture
from manyview.report.cell_sections import cell_sections
from manyview.report.examples import example_sections
from manyview.report.level_plots import N_AXES, axes_chart, levels_chart
from manyview.report.map_plot import map_chart
from manyview.report.marker_plots import markers_chart, sample_markers_chart
from manyview.report.page import Block, Section, Table

MAX_LISTED = 20
# The bounds of Hennig (2007).
STABLE = 0.75
DISSOLVED = 0.6
# Shares of the largest view's weight.
ABOUT_EQUAL = 0.7
IDLE = 0.2


def cluster_sections(analysis: ClusterAnalysis) -> Iterator[Section]:
    structure = analysis.structure
    yield _map(analysis)
    if structure and analysis.record.parameters["n_clusters"] == "auto":
        yield _searched_count(analysis.n_clusters, structure)
    else:
        yield _fixed_count(analysis)
    if structure and structure.gradient is not None:
        yield _gradient(structure.gradient)
    yield _sizes(analysis)
    yield from cell_sections(analysis)
    if structure and len(structure.view_weights) > 1:
        yield _weights(structure.view_weights, analysis.disagreeing)
    if len(analysis.axes):
        yield _axes(analysis.axes)
    if analysis.marker_scores:
        yield _markers(analysis.marker_scores, analysis.tracks)
    yield from example_sections(analysis.words, analysis.pictures, "cluster")


def _map(analysis: ClusterAnalysis) -> Section:
    text = (
        "Samples that are alike in all the views lie together (t-SNE of the shared embedding). The "
        "gaps and the sizes of the islands mean little."
    )
    if len(analysis.record.views) > 1 and analysis.structure:
        text += " A view's weight in a sample is its part in telling that sample's cluster."
    n_mapped = len(analysis.map.rows)
    if n_mapped < len(analysis.clusters):
        text += f" It shows {n_mapped:,}, drawn at random."
    maps = [
        picture(f"The samples, by {colours.name}", map_chart, analysis.map, colours)
        for colours in (analysis.clusters, *analysis.colours)
    ]
    return Section("Map of the samples", text, maps)


def _fixed_count(analysis: ClusterAnalysis) -> Section:
    finding = f"The samples were divided into {counted(analysis.n_clusters, 'cluster')}"
    finding += "." if analysis.record.parameters["n_clusters"] == "auto" else ", as you asked."
    if analysis.n_clusters > 1 and analysis.structure and analysis.structure.is_one_cloud:
        finding += " They are cuts of one cloud, and no groups: it has no gaps between them."
    return Section("The number of clusters", finding, findings=[finding])


def _searched_count(n_clusters: int, structure: Structure) -> Section:
    counts = structure.levels.counts
    finding = f"The samples fall into {n_clusters} clusters."
    if structure.ties:
        finding += f" That is a tie with {_joined(structure.ties)}."
    is_reliable = structure.level_stability["mean"].to_numpy() >= DISSOLVED
    others = [n for n in compress(counts, is_reliable) if n != structure.levels.chosen]
    if others:
        finding += f" Also worth a look: {_joined(others)} clusters."
    if n_clusters == 1:
        finding = "The data has no clear clusters"
        finding += ": one cloud would look much the same." if structure.gradient is None else "."

    text = "Each number is scored by how sharp its clusters are, and how well they persist."
    blocks: list[Block] = []
    if len(structure.scores):
        description = "The score of each number of clusters"
        blocks.append(picture(description, plots.count_chart, structure.scores))
    if len(counts) > 1:
        text += (
            " The tree shows how clusters split from one level to the next, with the chosen level "
            "in orange. Each level is a column of clusters.csv."
        )
        blocks.append(picture("How the clusters split", levels_chart, structure.levels))
        blocks.append(_levels_table(structure))
    return Section("The number of clusters", text, blocks, [finding])


def _gradient(gradient: pd.DataFrame) -> Section:
    features = listing(gradient["view"] + ":" + gradient["feature"], 3)
    return Section(
        "The gradient",
        "The features that change most along it. Those of one sign rise together.",
        [Table.of(gradient, {"correlation": "{:+.2f}"}, MAX_LISTED)],
        [f"The samples lie along one gradient with no break, which shows most in {features}."],
    )


def _levels_table(structure: Structure) -> Table:
    counts = structure.levels.counts
    remarks = dict.fromkeys(structure.ties, "a tie") | {structure.levels.chosen: "chosen"}
    columns = {
        "clusters": counts,
        "score": structure.scores.reindex(counts).array,
        "mean stability": structure.level_stability["mean"],
        "least": structure.level_stability["least"],
        "": [remarks.get(count, "") for count in counts],
    }
    formats = {"score": "{:.3f}", "mean stability": "{:.2f}", "least": "{:.2f}"}
    return Table.of(pd.DataFrame(columns), formats)


def _sizes(analysis: ClusterAnalysis) -> Section:
    title = "Sizes and stability"
    table = analysis.sizes
    text = "How many samples each cluster has."
    pictures = [picture("Each cluster's size", plots.plot_sizes, analysis.clusters)]
    if len(table) < 2:
        return Section(title, text, [*pictures, _sizes_table(table)])

    sizes = table["samples"]
    finding = f"The {len(table)} clusters hold from {sizes.min():,} to {sizes.max():,} samples."
    if structure := analysis.structure:
        table = table.assign(stability=structure.stability)
        text += (
            " Stability is how well it comes back when a fifth of the samples is left out: above "
            f"{STABLE} it is stable, and below {DISSOLVED} it should not be relied on."
        )
        description = "Each cluster's stability"
        pictures.append(picture(description, plots.stability_chart, structure.stability))
        if len(table) > MAX_LISTED:
            table = table.sort_values("stability")
            text += " The least stable are listed."
        if not structure.is_one_cloud:
            finding += f" {_stability_in_words(structure.stability)}"
    return Section(title, text, [*pictures, _sizes_table(table)], [finding])


def _sizes_table(sizes: pd.DataFrame) -> Table:
    formats = {"mean confidence": "{:.2f}", "stability": "{:.2f}"}
    return Table.of(sizes.reset_index(), formats, MAX_LISTED)


def _stability_in_words(stability: pd.Series) -> str:
    n_stable = (stability > STABLE).sum()
    how_many = "All" if n_stable == len(stability) else f"{n_stable} of the {len(stability)}"
    sentence = f"{how_many} stay stable when samples are left out"
    if len(dissolved := stability.index[stability < DISSOLVED]):
        numbers = listing(dissolved, 10).replace("'", "")
        sentence += f"; do not rely on cluster {numbers}"
    return f"{sentence}."


def _weights(weights: pd.Series, disagreeing: pd.Series) -> Section:
    if weights.min() > ABOUT_EQUAL * weights.max():
        finding = "The views carry about equal weight."
    else:
        finding = (
            f"View {weights.idxmax()!r} carries the most structure, with a weight of "
            f"{weights.max():.0%}."
        )
    if len(idle := weights.index[weights < IDLE * weights.max()]):
        finding += f" {listing(idle)} adds next to nothing."
    if len(disagreeing):
        counts = ", ".join(f"{view!r} in {count:,}" for view, count in disagreeing.items())
        finding += (
            f" In {counted(disagreeing.sum(), 'sample')}, a view does not go with the others: "
            f"{counts}. The column disagreeing_view of clusters.csv names them."
        )
    return Section(
        "View weights",
        "A view counts as far as samples that are alike in the other views are alike in it too. In "
        "a single sample it counts for less if it is incomplete, or seems to be another sample's.",
        [picture("The weight of each view", plots.weights_chart, weights)],
        [finding],
    )


def _axes(axes: pd.DataFrame) -> Section:
    first_axes = axes[axes["axis"].isin(axes["axis"].unique()[:N_AXES])]
    shown = first_axes.groupby(["axis", "view"]).head(TOP_SHOWN)
    ranked = shown.dropna().sort_values("correlation", key=abs, ascending=False)
    strongest = ranked.groupby("axis").head(TOP_SHOWN)
    words = [f"{x.view}: {x.feature} ({x.correlation:+.2f})" for x in strongest.itertuples()]
    by_axis = pd.Series(words, strongest["axis"], object).groupby("axis").agg(", ".join)
    listed = by_axis.reset_index(name="features, with their correlation")
    return Section(
        "What drives the embedding",
        "How much of each view's variance each axis of the shared embedding explains, and the "
        "features that follow it most closely. An axis that several views share is the likeliest "
        "to be biology, or a batch.",
        [picture("The variance that each axis explains", axes_chart, shown), Table.of(listed)],
    )


def _markers(scores: MarkerScores, tracks: pd.DataFrame) -> Section:
    return Section(
        "Marker features",
        "The features that most set each cluster apart: red is high, blue is low and grey is a "
        "gap. Where few samples carry one, n says how many. There are no p-values, which would "
        "be invalid on the data that made the clusters.",
        [
            picture("The mean of each marker in each cluster", markers_chart, scores),
            picture("The markers in each sample", sample_markers_chart, scores, tracks),
        ],
    )


def _joined(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))
