"""The clusterer's tests of association count subjects, and not their visits."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import manyview as mv
from manyview.analysis.associations import relate, survival_by_subject
from manyview.data.convert import read_input
from manyview.fitting.clustering.gaps import warn_if_clusters_follow_gaps
from manyview.fitting.dependence import category_scores, rank_scores, robust_test
from manyview.messages import quietly


def visits(n_subjects, n_visits, rng, effect=0.0):
    """Metadata that is constant within a subject, and each visit's cluster, which is too."""
    clusters = rng.integers(3, size=n_subjects)
    subjects = pd.DataFrame(
        {
            "patient": np.arange(n_subjects),
            "site": np.where(rng.random(n_subjects) < 0.4 + effect * (clusters == 0), "a", "b"),
            "age": rng.normal(size=n_subjects) + 3 * effect * (clusters == 0),
            "os_time": rng.exponential(np.exp(4 * effect * (clusters == 0))),
            "os_event": (rng.random(n_subjects) < 0.8).astype(int),
        }
    )
    rows = np.repeat(np.arange(n_subjects), n_visits)
    return subjects.iloc[rows].reset_index(drop=True), clusters[rows]


def p_values(metadata, clusters, groups):
    table = relate(metadata.drop(columns="patient"), clusters, groups)
    return table.set_index("column")["p_value"].sort_index()


def test_false_alarms_stay_near_the_level_with_repeated_visits(monkeypatch):
    monkeypatch.setattr("manyview.analysis.associations.DRAWS", 199)
    rng = np.random.default_rng(0)
    studies = [visits(30, 5, rng) for _ in range(150)]
    alarms = pd.DataFrame([p_values(m, clusters, m["patient"]) < 0.05 for m, clusters in studies])
    assert alarms.mean().max() < 0.1
    assert 0.02 < alarms.to_numpy().mean() < 0.07


def test_a_real_relation_is_still_found():
    metadata, clusters = visits(60, 5, np.random.default_rng(0), effect=0.6)
    assert (
        p_values(metadata, clusters, metadata["patient"])[["site", "age", "os_time"]].max() < 0.01
    )


@pytest.mark.core
def test_independent_rows_get_the_plain_tests():
    metadata, clusters = visits(90, 1, np.random.default_rng(0), effect=0.2)
    tested = p_values(metadata, clusters, metadata["patient"])
    ages = [metadata["age"][clusters == k] for k in range(3)]
    assert tested["age"] == stats.kruskal(*ages).pvalue
    assert tested["site"] == stats.chi2_contingency(pd.crosstab(metadata["site"], clusters)).pvalue


def test_copying_every_row_adds_no_evidence():
    metadata, clusters = visits(200, 1, np.random.default_rng(0), effect=0.1)
    plain = p_values(metadata, clusters, None)
    rows = np.repeat(np.arange(200), 4)
    copied = p_values(metadata.iloc[rows], clusters[rows], pd.Series(rows))
    assert copied["os_time"] == plain["os_time"]
    np.testing.assert_allclose(np.log(copied), np.log(plain), rtol=0.2)
    scores = category_scores(clusters[rows]), rank_scores(metadata["age"].to_numpy()[rows])
    assert robust_test(*scores, rows).design_effect == pytest.approx(4, rel=0.15)


def test_a_visit_that_every_subject_has_is_unrelated_to_their_clusters():
    metadata, clusters = visits(20, 3, np.random.default_rng(0))
    table = relate(pd.DataFrame({"visit": [1, 2, 3] * 20}), clusters, metadata["patient"])
    assert table["p_value"].tolist() == [1]


@pytest.mark.core
def test_the_log_rank_test_of_few_subjects_is_exact():
    """Of the 20 ways to halve six subjects, two part the early deaths from the late ones."""
    subjects = np.repeat(np.arange(6), 2)
    events = pd.DataFrame({"time": subjects + 1.0, "event": True})
    survival = survival_by_subject(events, subjects // 3, subjects)
    assert survival.table["n_samples"].tolist() == [3, 3]
    assert survival.p_value == pytest.approx(2 / 20, abs=0.01)


def test_gaps_of_a_few_subjects_are_no_evidence_but_those_of_many_are():
    def warnings(n_subjects):
        clusters = np.repeat([0, 0, 0, 1, 1, 1] * (n_subjects // 6), 20)
        values = np.repeat([np.nan, np.nan, 1, 1, 1, 1] * (n_subjects // 6), 20)
        table = pd.DataFrame({"a:x": values, "b:y": 1.0})
        data = read_input(table, None).data
        metadata = pd.DataFrame({"donor": np.repeat(np.arange(n_subjects), 20)})
        with quietly() as collected:
            warn_if_clusters_follow_gaps(replace(data, metadata=metadata), clusters)
        return collected

    assert not warnings(6)
    assert warnings(24)


def test_a_survival_plot_counts_each_subject_once():
    metadata, clusters = visits(60, 4, np.random.default_rng(0))

    def at_risk(metadata, clusters, **groups):
        axes = mv.report.plot_survival(metadata, "os_time", "os_event", clusters, **groups)
        return [text.get_text() for text in axes.texts]

    expected = at_risk(metadata[::4], clusters[::4])
    assert at_risk(metadata, clusters) == at_risk(metadata, clusters, groups="patient") == expected
    assert at_risk(metadata, clusters, groups=False) != expected


@pytest.mark.parametrize(
    ("column", "options", "n_counted"),
    [("patient", [], 30), ("who", ["--groups", "who"], 30), ("patient", ["--groups", "none"], 120)],
)
def test_the_command_counts_subjects_unless_told_not_to(run, column, options, n_counted):
    rng = np.random.default_rng(1)
    metadata, clusters = visits(30, 4, rng)
    names = pd.Index([f"s{i}" for i in range(120)], name="sample")
    values = 6 * np.eye(3)[clusters] + rng.normal(size=(120, 3))
    pd.DataFrame(values, names, ["a", "b", "c"]).to_csv("x.csv")
    metadata.rename(columns={"patient": column}).set_axis(names).to_csv("about.csv")
    compared = ["--metadata", "about.csv", "--survival", "os_time,os_event", "--adjust", "age"]
    said = run("cluster", "x.csv", "-k", 3, *compared, *options, "-o", "out")
    assert ("Took the column 'patient' for the subjects" in said.err) == (not options)
    assert f"A Cox model of the {n_counted} samples" in Path("out/report.html").read_text()
    curves = pd.read_csv("out/figures/kaplan-meier-curves.csv")
    assert curves.query("time == 0")["at_risk"].sum() == n_counted
    if n_counted == 30:
        assert f"related to {column!r} in the metadata" in said.out
