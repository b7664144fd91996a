"""The commands, on numbers and on survival."""

import json
from pathlib import Path

import pandas as pd
import pytest
from samples import blobs, outcomes

VIEWS, LABELS = blobs(90, {"rna": 6, "clinical": 3})
OUTCOMES = outcomes(LABELS)
DATA = ["rna.csv", "clinical.csv"]
NUMBERS = [*DATA, "--labels", "values.csv"]
SURVIVAL = [*DATA, "--labels", "clinical.csv", "--survival", "months,status"]


@pytest.fixture(autouse=True)
def _files(run):
    events = OUTCOMES["survive"]
    status = events["event"].map({True: "1:DECEASED", False: "0:LIVING"})
    VIEWS["rna"].to_csv("rna.csv")
    VIEWS["clinical"].to_csv("clinical.csv")
    VIEWS["clinical"].assign(months=events["time"], status=status).to_csv("patients.csv")
    OUTCOMES["regress"].to_csv("values.csv")


def test_fractions_are_numbers_and_get_intervals(run):
    assert "Learnt a number" in run("fit", *NUMBERS, "-o", "m.mv").err
    run("predict", "m.mv", *DATA, "--coverage", 0.8, "-o", "p.csv", "--report", "p.html")
    table = pd.read_csv("p.csv", index_col="sample")
    assert list(table)[:3] == ["prediction", "lower", "upper"]
    assert OUTCOMES["regress"][table.index].between(table["lower"], table["upper"]).mean() > 0.75
    assert "<img" in Path("p.html").read_text()


def test_the_time_and_the_event_never_become_features(run):
    Path("patients.csv").replace("clinical.csv")
    assert "'1:DECEASED' in 'status' is taken as the event" in run("fit", *SURVIVAL, "-o", "m").err
    views = json.loads(run("inspect", *SURVIVAL, "--json").out)["views"]
    assert [view["n_features"] for view in views] == [6, 3]
    run("predict", "m", *DATA, "--times", "12,60", "-o", "p.csv", "--report", "p.html")
    table = pd.read_csv("p.csv", index_col="sample")
    assert list(table)[:4] == ["risk", "median_time", "survival:12", "survival:60"]
    assert table["risk"].groupby(LABELS).mean().is_monotonic_increasing


@pytest.mark.parametrize(
    ("arguments", "metric"), [(NUMBERS, "r2"), (SURVIVAL, "harrell_c")], ids=["numbers", "survival"]
)
def test_evaluate_says_what_the_views_add_to_the_clinical_one(run, arguments, metric):
    Path("patients.csv").replace("clinical.csv" if metric == "harrell_c" else "unused.csv")
    printed = run("evaluate", *arguments, "--folds", 2, "-o", "out")
    assert "To 'clinical' alone, the other views" in printed.out
    assert json.loads(Path("out/metrics.json").read_text())["metrics"][metric]["value"] > 0.75
    assert Path("out/report.html").read_text().count("<img") >= 4


@pytest.mark.parametrize(
    ("values", "task", "hint"),
    [
        ((40 * OUTCOMES["regress"]).round(), "classify", "--task regress"),
        (OUTCOMES["regress"].round() + 250.1, "regress", "--task classify"),
    ],
    ids=["whole percent", "diagnosis codes"],
)
def test_labels_that_could_be_either_show_the_other_task(run, values, task, hint):
    values.to_csv("values.csv")
    found = json.loads(run("inspect", *NUMBERS, "--json").out)
    assert found["task"] == task
    assert any(hint in problem for problem in found["problems"])
    assert json.loads(run("inspect", *NUMBERS, *hint.split(), "--json").out)["task"] != task


def test_a_column_named_for_censoring_is_questioned(run):
    OUTCOMES["survive"].astype(int).rename(columns={"event": "CNSR"}).to_csv("adtte.csv")
    said = run("inspect", "rna.csv", "adtte.csv", "--survival", "time,CNSR").out
    assert "named for censoring" in said


def test_an_answer_from_no_view_is_announced(run):
    run("fit", *NUMBERS, "--set", "learners=linear", "-o", "m.mv")
    VIEWS["rna"].mul(1 + 999 * (VIEWS["rna"].index == "s3"), axis=0).to_csv("rna.csv")
    assert "No view can be relied on in 1 sample" in run("predict", "m.mv", "rna.csv").err
