"""The report of `manyview cluster`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyview.analysis.adjusted import adjusted_hazards
from manyview.analysis.agreement import agreement
from manyview.analysis.associations import (
    check_columns,
    is_categorical,
    relate,
    survival_by_subject,
)
from manyview.analysis.examples import examples
from manyview.analysis.record import BatchRecord
from manyview.analysis.statistics import SIGNIFICANT, p_equals, p_value
from manyview.data.events import events_in, split_event
from manyview.data.matrices import Array
from manyview.data.subjects import (
    evident_subjects,
    first_rows,
    given_subjects,
    with_independent_rows,
)
from manyview.data.views import MultiViewData, as_word
from manyview.encoding.preparer import Prepared
from manyview.engine.clusters.placed import Placed
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.estimators.consensus import ConsensusClusterer
from manyview.fitting.dependence import has_repeats
from manyview.fitting.gaps import warn_if_clusters_follow_gaps
from manyview.io.output import PathLike
from manyview.messages import InputError, counted, listing, notify, quietly
from manyview.report import cluster_plots as plots
from manyview.report import methods
from manyview.report.canvas import picture
from manyview.report.examples import example_sections
from manyview.report.figures import Picture
from manyview.report.level_plots import N_AXES, axes_chart, plot_levels
from manyview.report.marker_plots import markers_chart, sample_markers_chart
from manyview.report.metadata import metadata_section
from manyview.report.page import MAX_SAMPLES, Page, Section, Table, subsample_notice
from manyview.report.survival_chart import survival_curves

Part = tuple[Section, list[str]]  # with its findings

MAX_LISTED = 20
STABILITY = "Stability is the Jaccard index over subsamples of 80% (Hennig, 2007)."
BY_SUBJECT = (
    "Tests of categories and ranks allowed for a subject's repeated samples by a second-order "
    "correction (Rao and Scott, 1984), and tests of survival took each subject's first sample."
)
FIRST_SAMPLES = " Each subject counts once, in the cluster of its first sample."
TIE = 0.98  # of the best score, which varies by about so much between seeds
STABLE, DISSOLVED = 0.75, 0.6  # the bounds of Hennig (2007)


def cluster_report(
    model: MultiViewClusterer,
    X: Any,
    path: PathLike,
    *,
    labels: Any = None,
    metadata: pd.DataFrame | None = None,
    survival: tuple[str, str] | None = None,
    adjust: Sequence[str] = (),
    colour_by: Sequence[str] = (),
    groups: Any = None,
    batches: Any = None,
) -> list[str]:
    """Write a fitted clusterer's view of `X` as one HTML file, and return its findings.

    Args:
        labels, metadata: known classes, and other columns about the samples, to set beside the
            clusters. They default to what `X` carries.
        survival: the metadata's columns of time, and of whether the event happened.
        adjust: columns of the metadata, for a Cox model of the clusters beside them.
        colour_by: columns of the metadata by which to colour the map; by default the labels and
            the two columns that go most with the clusters.
        groups: each row's subject, or the name of that column of the metadata. The tests then
            count subjects, and not their repeated rows. It defaults to what `X` carries, or else to
            a column such as `patient` that repeats its values. `False` makes the rows independent.
    """
    with quietly() as warnings:
        given_groups = None if groups is False else groups
        prepared = model.prepare(X, labels, metadata=metadata, groups=given_groups, batches=batches)
        if groups is False:
            prepared = replace(prepared, data=with_independent_rows(prepared.data))
        placed = model.answer(prepared.subsample(MAX_SAMPLES))
    placed = replace(placed, prepared=replace(placed.prepared, notes=tuple(warnings)))
    compared: dict[str, Any] = {"survival": survival, "adjust": adjust, "colour_by": colour_by}
    return write_cluster_report(model, prepared, placed, path, **compared)


def write_cluster_report(
    model: MultiViewClusterer,
    prepared: Prepared,
    sample: Placed,
    path: PathLike,
    *,
    survival: tuple[str, str] | None,
    adjust: Sequence[str],
    colour_by: Sequence[str],
) -> list[str]:
    """Do what `cluster_report` does, given the rows and the clusters of a `sample` of them."""
    with quietly() as collected:
        n_samples, batch_record = len(prepared), BatchRecord.of_prepared(prepared)
        given = replace(sample.prepared.data, views=tuple(sample.prepared.given.values()))
        detected = evident_subjects(given) if given.groups is None else None
        if detected is not None:
            with_groups = replace(sample.prepared.data, groups=detected)
            sample = replace(sample, prepared=replace(sample.prepared, data=with_groups))
        encodings, models = prepared.schema.encodings, model.pretrained_models
        words, pictures = examples(encodings, sample.prepared.given, models, sample.labels)
        placed = sample.take(sample.labels >= 0)
        data, table = placed.prepared.data, placed.table()
        clusters = table["cluster"].to_numpy()
        warn_if_clusters_follow_gaps(data, clusters)
        is_cut = isinstance(model, ConsensusClusterer) and not model.search_.has_clusters(
            model.placer_.index, model.device
        )
        parts = [
            _map(
                placed.embedding,
                clusters,
                _colours(data, clusters, colour_by),
            ),
            *_count(model, is_cut),
            _sizes(model, table, is_cut),
            *_weights(model),
            *_axes(sample),
            *_markers(sample, survival),
            *((section, []) for section in example_sections(words, pictures, "cluster")),
            *_labels(data, clusters),
            *_metadata(data, clusters, survival, adjust),
        ]
    sections, found = zip(*parts, strict=True)
    findings = [*subsample_notice(n_samples), *(finding for each in found for finding in each)]
    findings += _circularities(model, data)
    if detected is not None:
        notify(
            f"Took the column {detected.name!r} for the subjects, so the tests count subjects and "
            "not rows. If the rows are independent, give --groups none (in Python, groups=False)."
        )
    about = (
        f"{type(model).__name__} on {counted(n_samples, 'sample')} with the views "
        f"{listing(model.views_, 12)}; seed {model.random_state}."
    )
    said = [
        f"It placed {counted(n_samples, 'sample')}, and saw no labels. The map is t-SNE (van "
        "der Maaten and Hinton, 2008), and markers are ranked by Cohen's d."
    ]
    said += [STABILITY] * isinstance(model, ConsensusClusterer)
    said += ["Survival was compared by Kaplan-Meier curves and the log-rank test."] * bool(survival)
    said += [f"A Cox (1972) model was adjusted for {', '.join(adjust)}."] * bool(
        adjust and survival
    )
    if has_repeats(given_subjects(data)):
        said.append(BY_SUBJECT)
    sections += (methods.of_fitted_model(model, batch_record, said),)
    Page(
        "Clusters",
        about,
        findings,
        sections,
        list(dict.fromkeys(map(str, [*sample.notes, *collected]))),
    ).write(path)
    return findings


def _map(embedding: Array, clusters: Array, colours: list[pd.Series]) -> Part:
    some = f" It shows {plots.MAX_MAPPED:,}, drawn at random." * (len(clusters) > plots.MAX_MAPPED)
    each = [pd.Series(clusters, name="cluster"), *colours]
    return Section(
        "Map of the samples",
        "Samples that are alike in all the views lie together (t-SNE of the shared embedding). The "
        f"gaps and the sizes of the islands mean little.{some}",
        [picture(f"The samples, by {x.name}", plots.plot_map, embedding, x) for x in each],
    ), []


def _colours(data: MultiViewData, clusters: Array, wanted: Sequence[str]) -> list[pd.Series]:
    about = _other_columns(data, None)
    if not (names := [wanted] if isinstance(wanted, str) else list(wanted)):
        relations = relate(about, clusters, data.groups)
        names = relations["column"][relations["related"] & (relations["kind"] != "survival")][:2]
    else:
        check_columns(about := data.metadata, names, "--colour-by")
    columns = [
        about[name] if is_categorical(about[name]) else about[name].astype(float) for name in names
    ]
    has_labels = isinstance(data.y, pd.Series) and not wanted
    return (
        [data.y.rename(data.y.name or "label"), *columns]
        if has_labels and data.y is not None
        else columns
    )


def _count(model: MultiViewClusterer, is_cut: bool) -> Iterator[Part]:
    k, is_default = model.n_clusters_, isinstance(model, ConsensusClusterer)
    if model.n_clusters != "auto" or not is_default:
        why = ", as you asked" * (model.n_clusters != "auto")
        found = f"The samples were divided into {counted(k, 'cluster')}{why}."
        if k > 1 and is_cut:
            found += " They are cuts of one cloud, and no groups: it has no gaps between them."
        yield Section("The number of clusters", found), [found]
        return
    scores = model.n_clusters_scores_
    ties = (
        scores.index[1:][scores.iloc[1:] >= TIE * scores.max()] if model.search_.structure else []
    )
    counts = [len(each) for each in model.level_stability_]
    found = f"The samples fall into {k} clusters."
    found += f" That is a tie with {', '.join(map(str, ties))}." * bool(len(ties))
    found += f" The levels worth a look have {', '.join(map(str, counts))}." * (len(counts) > 1)
    if k == 1:
        found = "The data has no clear clusters: one cloud would look much the same."
    text = "Each number is scored by how sharply and how stably the samples divide into it."
    blocks: list[Picture | Table] = []
    if len(scores):
        blocks.append(
            picture("The score of each number of clusters", plots.plot_cluster_count, model)
        )
    if len(counts) > 1:
        text += (
            " The tree shows how clusters split from one level to the next, with the chosen level "
            "in orange. Each level is a column of clusters.csv."
        )
        table = pd.DataFrame({"clusters": counts, "score": scores[counts].array})
        table["mean stability"] = [each.mean() for each in model.level_stability_]
        table["least"] = [each.min() for each in model.level_stability_]
        table[""] = ["chosen" if n == k else "a tie" * (n in ties) for n in counts]
        formats = {"score": "{:.3f}", "mean stability": "{:.2f}", "least": "{:.2f}"}
        blocks += [picture("How the clusters split", plot_levels, model), Table.of(table, formats)]
    yield Section("The number of clusters", text, blocks), [found]


def _axes(placed: Placed) -> Iterator[Part]:
    if (table := placed.axes(top=3)).empty:
        return
    shown = table[table["axis"].isin(table["axis"].unique()[:N_AXES])]
    ranked = shown.dropna().sort_values("correlation", key=abs, ascending=False)
    strongest = ranked.groupby("axis").head(3)
    words = [f"{x.view}: {x.feature} ({x.correlation:+.2f})" for x in strongest.itertuples()]
    by_axis = pd.Series(words, strongest["axis"], object).groupby("axis").agg(", ".join)
    listed = by_axis.reset_index(name="features, with their correlation")
    text = (
        "How much of each view's variance each axis of the shared embedding explains, and the "
        "features that follow it most closely. An axis that several views share is the likeliest "
        "to be biology, or a batch."
    )
    chart = picture("The variance that each axis explains", axes_chart, shown)
    yield Section("What drives the embedding", text, [chart, Table.of(listed)]), []


def _sizes(model: MultiViewClusterer, table: pd.DataFrame, is_cut: bool) -> Part:
    by_cluster = table.groupby("cluster")["confidence"]
    summary = pd.DataFrame({"samples": by_cluster.size(), "mean confidence": by_cluster.mean()})
    sizes, text = summary["samples"], "How many samples each cluster has."
    found = [f"They hold from {sizes.min():,} to {sizes.max():,} samples."] * (len(sizes) > 1)
    blocks = [picture("Each cluster's size", plots.plot_sizes, table["cluster"])]
    if len(sizes) > 1 and isinstance(model, ConsensusClusterer):
        stability = summary["stability"] = pd.Series(model.stability_, name="stability")
        text += (
            " Stability is how well it comes back when a fifth of the samples is left out: above "
            f"{STABLE} it is stable, and below {DISSOLVED} it should not be relied on."
        )
        blocks.append(picture("Each cluster's stability", plots.plot_stability, model))
        if len(summary) > MAX_LISTED:
            summary, text = summary.sort_values("stability"), f"{text} The least stable are listed."
        n_stable, weak = (stability > STABLE).sum(), stability.index[stability < DISSOLVED]
        how_many = "All" if n_stable == len(stability) else f"{n_stable} of the {len(stability)}"
        numbers = listing(weak, 10).replace("'", "")
        caution = f"; do not rely on cluster {numbers}" * bool(len(weak))
        if not is_cut:
            found[0] += f" {how_many} stay stable when samples are left out{caution}."
    formats = {"mean confidence": "{:.2f}", "stability": "{:.2f}"}
    listed = Table.of(summary.reset_index(), formats, MAX_LISTED)
    return Section("Sizes and stability", text, [*blocks, listed]), found


def _weights(model: MultiViewClusterer) -> Iterator[Part]:
    if not isinstance(model, ConsensusClusterer) or len(weights := model.view_weights_) < 2:
        return
    found = (
        f"View {weights.idxmax()!r} carries the most structure, with a weight of "
        f"{weights.max():.0%}."
    )
    if weights.min() > 0.7 * weights.max():
        found = "The views carry about equal weight."
    if len(idle := weights.index[weights < 0.2 * weights.max()]):
        found += f" {listing(idle)} adds next to nothing."
    section = Section(
        "View weights",
        "A view counts as far as samples that are alike in the other views are alike in it too.",
        [picture("The weight of each view", plots.plot_view_weights, model)],
    )
    yield section, [found]


def _markers(placed: Placed, survival: tuple[str, str] | None) -> Iterator[Part]:
    try:
        chart = picture("The mean of each marker in each cluster", markers_chart, placed)
    except InputError:  # there are none
        return
    data = placed.prepared.data
    about = _other_columns(data, survival)
    related = relate(about, placed.labels, data.groups)
    tracks = about[related["column"][related["kind"] != "survival"]]
    if isinstance(data.y, pd.Series):
        tracks.insert(0, str(data.y.name or "label"), data.y.array, allow_duplicates=True)
    samples = picture("The markers in each sample", sample_markers_chart, placed, tracks)
    text = (
        "The features that most set each cluster apart: red is high, blue is low and grey is a "
        "gap. Where few samples carry one, n says how many. There are no p-values, which would "
        "be invalid on the data that made the clusters."
    )
    yield Section("Marker features", text, [chart, samples]), []


def _other_columns(data: MultiViewData, survival: tuple[str, str] | None) -> pd.DataFrame:
    """The metadata, but for the columns that have sections of their own."""
    own = [*(survival or ()), *([data.y.name] if isinstance(data.y, pd.Series) else [])]
    about = pd.DataFrame(index=data.samples) if data.metadata is None else data.metadata
    if survival:
        own.append(split_event(survival[1], about.columns)[0])
    if data.batches is not None and data.batches.name not in about:
        about = about.assign(batch=data.batches.astype(str).array)
    for name in _numbered_subject_columns(about, data.groups):
        about = about.astype({name: "category"})
    return about.drop(columns=own, errors="ignore")


def _numbered_subject_columns(about: pd.DataFrame, groups: pd.Series | None) -> list[str]:
    """Name the columns that hold the subjects as numbers, which are names and no quantity."""
    if groups is None:
        return []
    numbers = about.select_dtypes("number")
    return [name for name, column in numbers.items() if column.tolist() == groups.tolist()]


def _labels(data: MultiViewData, clusters: Array) -> Iterator[Part]:
    if not isinstance(y := data.y, pd.Series) or y.isna().all():
        return
    labels, clusters = y.dropna().map(as_word), clusters[y.notna().to_numpy()]
    scores = ", ".join(f"{k.upper()} {v:.2f}" for k, v in agreement(labels, clusters).items())
    section = Section(
        "Against the labels",
        f"On {counted(len(labels), 'labelled sample')}: {scores}. Each is 1 for a perfect match, "
        "and ARI is 0 by chance.",
        [picture("The labels against the clusters", plots.plot_relation, labels, clusters)],
    )
    yield section, [f"Agreement with the labels: {scores}."]


def _circularities(model: MultiViewClusterer, data: MultiViewData) -> Iterator[str]:
    """The clusters agree with a column by construction if it was a feature too."""
    compared = {name for x in (data.y, data.metadata) if x is not None for name in pd.DataFrame(x)}
    copies = [
        f"{view.name}:{feature}"
        for view in model.preparer_.schema.encodings
        for feature in view.features or ()
        if feature in compared
    ]
    if copies:
        yield (
            f"The clusters were made with {listing(copies)}, which flatters their agreement with "
            f"the column of the same name. --drop {copies[0]} leaves that feature out."
        )


def _metadata(
    data: MultiViewData, clusters: Array, survival: tuple[str, str] | None, adjust: Sequence[str]
) -> Iterator[Part]:
    if (others := _other_columns(data, survival)).shape[1]:
        relations = relate(others, clusters, data.groups)
        found = "The clusters are not clearly related to any column of the metadata."
        if len(related := relations["column"][relations["related"]]):
            found = (
                f"The clusters are related to {listing(related)} in the metadata. Where such a "
                "column is technical, the clusters may be a batch effect."
            )
        if len(relations):
            outcome = pd.Series(clusters, name="cluster")
            note = _subjects_note(data)
            yield metadata_section(relations, others, outcome, "the clusters", note), [found]
    if survival:
        yield _survival(data, *survival, clusters)
    if survival and adjust:
        columns = [adjust] if isinstance(adjust, str) else list(adjust)
        yield _adjusted(data, survival, clusters, columns)


def _subjects_note(data: MultiViewData) -> str:
    """Say how the tests of the metadata count subjects, if any has several samples."""
    subjects = given_subjects(data)
    if data.groups is None or not has_repeats(subjects):
        return ""
    source = f" ({data.groups.name!r})" if data.groups.name else ""
    return (
        f" The {counted(len(data), 'sample')} come from {counted(subjects.max() + 1, 'subject')}"
        f"{source}, and the tests count subjects. Only a column that names the subjects is tested "
        "by sample: it is related if a subject's samples tend to share a cluster."
    )


def _adjusted(
    data: MultiViewData, survival: tuple[str, str], clusters: Array, columns: list[str]
) -> Part:
    check_columns(data.metadata, columns, "--adjust")
    assert data.metadata is not None
    events = events_in(data.metadata, *survival)
    covariates = data.metadata[columns]
    subjects = given_subjects(data)
    is_complete = events.notna().all(axis=1) & covariates.notna().all(axis=1)
    rows = first_rows(subjects, is_complete.to_numpy())
    table, p, n_samples = adjusted_hazards(events.iloc[rows], clusters[rows], covariates.iloc[rows])
    beside = f"Adjusted for {listing(covariates, 12)}"
    verdict = f"{beside}, too few events or clusters are left to compare."
    if not np.isnan(p):
        differ = "still differ" if p < SIGNIFICANT else "do not clearly differ"
        verdict = f"{beside}, the clusters {differ} in survival (likelihood ratio {p_equals(p)})."
    names = ["term", "hazard ratio", "95% from", "to", "p"]
    formats = dict.fromkeys(names[1:4], "{:.3g}")
    text = (
        f"A Cox model of the {counted(n_samples, 'sample')} that have every column. A number's "
        f"ratio is for one unit. It assumes proportional hazards. {verdict}"
    )
    if has_repeats(subjects):
        text += FIRST_SAMPLES
    listed = Table.of(table.set_axis(names, axis=1), {**formats, "p": p_value}, 50)
    return Section("Survival, adjusted", text, [listed]), [verdict]


def _survival(data: MultiViewData, time: str, event: str, clusters: Array) -> Part:
    events = events_in(data.metadata, time, event)
    subjects = given_subjects(data)
    found = survival_by_subject(events, clusters, subjects)
    verdict = f"Too few clusters or events are known to compare {time!r}."
    if not np.isnan(found.p_value):
        differ = "differ" if found.p_value < SIGNIFICANT else "do not clearly differ"
        verdict = f"The clusters {differ} in {time!r} (log-rank {p_equals(found.p_value)})."
    names = ["cluster", "samples", "events", "median time", "adjusted p against the rest"]
    table = Table.of(found.table.set_axis(names, axis=1), {names[3]: "{:.3g}", names[4]: p_value})
    text = (
        f"Kaplan-Meier curves of {time!r}, with {event!r} as the event; a tick is a censored "
        f"sample. {verdict} The test holds only if these columns were not among the features, and "
        "if you did not pick the number of clusters by it."
    )
    if has_repeats(subjects):
        text += FIRST_SAMPLES
    curves = picture("Kaplan-Meier curves", survival_curves, found, time, "cluster")
    return Section("Survival", text, [curves, table]), [verdict]
