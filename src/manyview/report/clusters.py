"""The report of `manyview cluster`."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from manyview.analysis.clusters.result import ClusterAnalysis, analyse_clusters
from manyview.analysis.use_record import MAX_ANALYSED
from manyview.data.subjects import with_independent_rows
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.io.output import PathLike
from manyview.messages import counted, listing, quietly
from manyview.report import methods
from manyview.report.cluster_comparisons import comparison_sections
from manyview.report.cluster_sections import cluster_sections
from manyview.report.page import Page, subsample_notice


def cluster_report(
    model: MultiViewClusterer,
    X: Any,
    path: PathLike,
    *,
    labels: Any = None,
    metadata: pd.DataFrame | None = None,
    survival: tuple[str, str] | None = None,
    cause: int | str | None = None,
    adjust: Sequence[str] = (),
    colour_by: Sequence[str] = (),
    groups: Any = None,
    batches: Any = None,
) -> list[str]:
    """Write a report on the clusters in which a fitted clusterer places some samples.

    It has a map of the samples, the clusters' sizes, stability and markers, and how they go with
    any labels, metadata and survival. The page is one HTML file that works offline.

    Categories get a χ² test and numbers a Kruskal-Wallis test, with a Rao-Scott correction where
    subjects have several rows. For survival, each subject counts once, in the cluster of its first
    row, so list the baseline visit first. If that leaves up to 500 subjects and a cluster of fewer
    than 20, the log-rank test is by permutation. Of more than 100,000 samples, that many are drawn.

    Args:
        model: a fitted clusterer.
        X: the samples, in any form that `fit` takes.
        path: the HTML file to write. Its figures go into `figures/` beside it.
        labels: known classes, to compare with the clusters. They default to what `X` carries.
        metadata: other columns about the samples, to relate to the clusters. It defaults to what
            `X` carries.
        survival: the metadata's columns of time, and of whether the event happened.
        cause: among competing events, the value of the one of interest; by default 1.
        adjust: columns of the metadata, for a Cox model of the clusters beside them.
        colour_by: columns of the metadata by which to colour the map; by default the labels and
            the two columns that go most with the clusters.
        groups: each row's subject, or the name of that column of the metadata. The tests then
            count subjects, and not their repeated rows. It defaults to what `X` carries, or else to
            a column such as `patient` that repeats its values. `False` makes the rows independent.
        batches: each sample's batch, to correct.

    Returns:
        The findings with which the report opens.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from sklearn.datasets import make_blobs
        >>> from manyview import ConsensusClusterer
        >>> X, _ = make_blobs(40, n_features=4, centers=2, random_state=0)
        >>> model = ConsensusClusterer(2, views=[2, 2], random_state=0).fit(X)
        >>> with TemporaryDirectory() as folder:
        ...     findings = cluster_report(model, X, f"{folder}/clusters.html")
        >>> findings[0]
        'The samples were divided into 2 clusters, as you asked.'
    """
    with quietly() as warnings:
        given_groups = None if groups is False else groups
        prepared = model.prepare(X, labels, metadata=metadata, groups=given_groups, batches=batches)
        if groups is False:
            prepared = replace(prepared, data=with_independent_rows(prepared.data))
        placed = model.answer(prepared.subsample(MAX_ANALYSED))
    placed = replace(placed, prepared=replace(placed.prepared, notes=tuple(warnings)))
    analysis = analyse_clusters(
        model, prepared, placed, survival=survival, cause=cause, adjust=adjust, colour_by=colour_by
    )
    return write_cluster_report(analysis, path)


def write_cluster_report(analysis: ClusterAnalysis, path: PathLike) -> list[str]:
    """Write the page, and return its findings."""
    record = analysis.record
    sections = [
        *cluster_sections(analysis),
        *comparison_sections(analysis),
        methods.of_fitted_model(record, _methods(analysis)),
    ]
    findings = subsample_notice(record.n_analysed, record.n_samples)
    findings += [finding for section in sections for finding in section.findings]
    if features := analysis.circular_features:
        findings.append(
            f"The clusters were made with {listing(features)}, which flatters their agreement with "
            f"the column of the same name. --drop {shlex.quote(features[0])} leaves that feature "
            "out."
        )
    about = (
        f"{record.method} on {counted(record.n_samples, 'sample')} with the views "
        f"{listing(record.views, 12)}; seed {record.parameters['random_state']}."
    )
    Page("Clusters", about, findings, sections, analysis.notes).write(path)
    return findings


def _methods(analysis: ClusterAnalysis) -> Iterator[str]:
    yield (
        f"It placed {counted(analysis.record.n_samples, 'sample')}, and saw no labels. The map is "
        "t-SNE (van der Maaten and Hinton, 2008), and markers are ranked by Cohen's d."
    )
    if analysis.structure:
        yield "Stability is the Jaccard index over subsamples of 80% (Hennig, 2007)."
    if analysis.survival:
        groups = analysis.survival.by_cluster
        yield f"Survival was compared by {groups.estimator} curves and the {groups.test} test."
        if adjusted := analysis.survival.adjusted:
            yield f"A Cox (1972) model was adjusted for {', '.join(adjusted.columns)}."
    if analysis.has_repeats:
        yield (
            "Tests of categories and ranks allowed for a subject's repeated samples by a "
            "second-order correction (Rao and Scott, 1984), and tests of survival took each "
            "subject's first sample."
        )
