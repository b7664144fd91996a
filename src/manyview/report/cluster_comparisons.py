"""The sections of the cluster report that set the clusters beside labels, metadata and survival."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from manyview.analysis.clusters.comparisons import AdjustedSurvival, ClusterSurvival, LabelAgreement
from manyview.analysis.clusters.result import ClusterAnalysis
from manyview.analysis.statistics import SIGNIFICANT, p_equals, p_value
from manyview.messages import counted, listing
from manyview.report.canvas import picture
from manyview.report.cluster_plots import plot_relation
from manyview.report.metadata import metadata_section
from manyview.report.page import Format, Section, Table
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
            yield _adjusted(survival.adjusted, note)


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
    p = survival.by_cluster.p_value
    verdict = f"Too few clusters or events are known to compare {time!r}."
    if not np.isnan(p):
        differ = "differ" if p < SIGNIFICANT else "do not clearly differ"
        verdict = f"The clusters {differ} in {time!r} (log-rank {p_equals(p)})."
    formats: dict[str, Format] = {"median time": "{:.3g}", "adjusted p against the rest": p_value}
    table = survival.by_cluster.table.set_axis(["cluster", "samples", "events", *formats], axis=1)
    curves = picture("Kaplan-Meier curves", survival_curves, survival.by_cluster, time, "cluster")
    return Section(
        "Survival",
        f"Kaplan-Meier curves of {time!r}, with {survival.event!r} as the event; a tick is a "
        f"censored sample. {verdict} The test holds only if these columns were not among the "
        f"features, and if you did not pick the number of clusters by it.{note}",
        [curves, Table.of(table, formats)],
        [verdict],
    )


def _adjusted(adjusted: AdjustedSurvival, note: str) -> Section:
    p = adjusted.p_value
    opening = f"Adjusted for {listing(adjusted.columns, 12)}"
    verdict = f"{opening}, too few events or clusters are left to compare."
    if not np.isnan(p):
        differ = "still differ" if p < SIGNIFICANT else "do not clearly differ"
        verdict = f"{opening}, the clusters {differ} in survival (likelihood ratio {p_equals(p)})."
    formats: dict[str, Format] = dict.fromkeys(["hazard ratio", "95% from", "to"], "{:.3g}")
    formats["p"] = p_value
    table = adjusted.hazards.set_axis(["term", *formats], axis=1)
    return Section(
        "Survival, adjusted",
        f"A Cox model of the {counted(adjusted.n_samples, 'sample')} that have every column. A "
        f"number's ratio is for one unit. It assumes proportional hazards. {verdict}{note}",
        [Table.of(table, formats, limit=50)],
        [verdict],
    )
