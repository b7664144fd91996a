"""The sections of the cluster report that set the clusters beside labels, metadata and survival."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from manyview.analysis.clusters.adjusted import AdjustedSurvival
from manyview.analysis.clusters.comparisons import ClusterSurvival, LabelAgreement
from manyview.analysis.clusters.result import ClusterAnalysis
from manyview.analysis.statistics import SIGNIFICANT, p_equals, p_value
from manyview.messages import counted, listing
from manyview.report.canvas import picture
from manyview.report.cluster_plots import plot_relation
from manyview.report.metadata import metadata_section
from manyview.report.page import Format, Section, Table, cell_text
from manyview.report.survival_chart import survival_curves

FIRST_SAMPLES = " Each subject counts once, in the cluster of its first sample."


def comparison_sections(analysis: ClusterAnalysis) -> Iterator[Section]:
    if analysis.agreement:
        yield _labels(analysis.agreement)
    if len(analysis.relations.table):
        yield _metadata(analysis)
    if survival := analysis.survival:
        note = FIRST_SAMPLES if analysis.has_repeats else ""
        yield _survival(survival, note)
        if survival.adjusted:
            yield _adjusted(survival.adjusted, survival.by_cluster.has_competing, note)


def _labels(agreement: LabelAgreement) -> Section:
    scores = ", ".join(f"{name.upper()} {score:.2f}" for name, score in agreement.scores.items())
    description = "The labels against the clusters"
    return Section(
        "Against the labels",
        f"On {counted(len(agreement.labels), 'labelled sample')}: {scores}. Each is 1 for a "
        "perfect match, and ARI is 0 by chance.",
        [picture(description, plot_relation, agreement.labels, agreement.clusters)],
        [f"Agreement with the labels: {scores}."],
    )


def _metadata(analysis: ClusterAnalysis) -> Section:
    finding = "The clusters are not clearly related to any column of the metadata."
    if related := analysis.relations.related:
        finding = (
            f"The clusters are related to {listing(related)} in the metadata. Where such a "
            "column is technical, the clusters may be a batch effect."
        )
    note = _subjects_note(analysis) if analysis.has_repeats else ""
    section = metadata_section(analysis.relations, analysis.clusters, "the clusters", note)
    return replace(section, findings=[finding])


def _subjects_note(analysis: ClusterAnalysis) -> str:
    """Say how the tests of the metadata count subjects that have several samples."""
    samples = counted(len(analysis.clusters), "sample")
    subjects = counted(analysis.n_subjects, "subject")
    if analysis.subject_column:
        subjects += f" ({analysis.subject_column!r})"
    return (
        f" The {samples} come from {subjects}, and the tests count subjects. Only a column that "
        "names the subjects is tested by sample: it is related if a subject's samples tend to "
        "share a cluster."
    )


def _survival(survival: ClusterSurvival, note: str) -> Section:
    time = survival.time
    groups = survival.by_cluster
    p = groups.p_value
    compared = repr(time)
    event = f"with {survival.event!r} as the event"
    if groups.has_competing:
        compared = f"the hazard of cause {survival.cause}"
        event = f"for cause {survival.cause} in {survival.event!r}, with which the others compete"
        note = f" It compares hazards, and incidences can also differ by the other causes.{note}"
    verdict = f"Too few clusters or events are known to compare {time!r}."
    if not np.isnan(p):
        differ = "differ" if p < SIGNIFICANT else "do not clearly differ"
        verdict = f"The clusters {differ} in {compared} ({groups.test} {p_equals(p)})."
    formats: dict[str, Format] = {"median time": cell_text, "adjusted p against the rest": p_value}
    table = groups.table.set_axis(["cluster", "samples", "events", *formats], axis=1)
    curves = picture(f"{groups.estimator} curves", survival_curves, groups, time, "cluster")
    return Section(
        "Survival",
        f"{groups.estimator} curves of {time!r}, {event}; a tick is a "
        f"censored sample. {verdict} The test holds only if these columns were not among the "
        f"features, and if you did not pick the number of clusters by it.{note}",
        [curves, Table.of(table, formats)],
        [verdict],
    )


def _adjusted(adjusted: AdjustedSurvival, has_competing: bool, note: str) -> Section:
    compared = "the cause-specific hazard" if has_competing else "survival"
    model = "cause-specific Cox model" if has_competing else "Cox model"
    p = adjusted.p_value
    opening = f"Adjusted for {listing(adjusted.columns, 12)}"
    verdict = f"{opening}, too few events or clusters are left to compare."
    if not np.isnan(p):
        differ = "still differ" if p < SIGNIFICANT else "do not clearly differ"
        verdict = (
            f"{opening}, the clusters {differ} in {compared} (likelihood ratio {p_equals(p)})."
        )
    formats: dict[str, Format] = dict.fromkeys(["hazard ratio", "95% from", "to"], "{:.3g}")
    formats["p"] = p_value
    table = adjusted.hazards.set_axis(["term", *formats], axis=1)
    return Section(
        "Survival, adjusted",
        f"A {model} of the {counted(adjusted.n_samples, 'sample')} that have every column. A "
        f"number's ratio is for one unit. It assumes proportional hazards. {verdict}{note}",
        [Table.of(table, formats, limit=50)],
        [verdict],
    )
