import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import user_methods
from samples import blobs
from scipy import stats

from manyview.experiments import search
from manyview.experiments.claims import Claim, weigh
from manyview.experiments.gtmc.protocol import GRID
from manyview.experiments.gtmc.report import by_dimension
from manyview.experiments.paper import Comparison
from manyview.experiments.run import PAPERS
from manyview.experiments.search import describe
from manyview.experiments.summary import paired_test

VIEWS, LABELS = blobs(spread=1.2)
MINE = ["--datasets", "mine", "--quick"]
UNSTABLE = ("masks", "trials")  # hold the time of writing, and the libraries that were loaded


@pytest.fixture(autouse=True)
def _files(run):
    Path("mine").mkdir()
    for name, frame in (VIEWS | {"labels": LABELS}).items():
        frame.to_csv(f"mine/{name}.csv")


@pytest.fixture
def brief_dec(monkeypatch):
    """For runs without --quick, whose figures are not judged."""
    monkeypatch.setattr("manyview.baselines.DECClusterer._effort", 0.5)


def contents(folder):
    files = [path for path in Path(folder).rglob("*.*") if path.parent.name not in UNSTABLE]
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.renders
def test_a_run_that_is_killed_halfway_resumes_to_the_files_of_an_unbroken_one(run):
    command = ["reproduce", "gtmc", *MINE, "--methods", "ecml,user_methods:Doomed"]
    command += ["--parts", "table", "-o"]
    Path("fuse").touch()
    env = os.environ | {"FUSE": "fuse", "PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-m", "manyview", *command, "broken"], env=env)
    assert killed.returncode == -signal.SIGKILL

    assert "3 fits to run; 1 found" in run(*command, "broken").err
    assert "4 fits to run; 0 found" in run(*command, "whole").err
    assert contents("broken") == contents("whole")


def test_a_stored_trial_is_served_only_for_the_same_settings_and_data(run, brief_dec):
    command = ["reproduce", "imc", "--datasets", "mine", "--methods", "dec", "--parts", "table"]
    command += ["-o", "out", "--trials"]
    assert "1 fit to run; 0 found" in run(*command, 1, "--quick").err
    assert "1 fit to run; 1 found" in run(*command, 2, "--quick").err
    assert "1 fit to run; 0 found" in run(*command, 1).err
    (VIEWS["rna"] + 1).to_csv("mine/rna.csv")
    assert "1 fit to run; 0 found" in run(*command, 1, "--quick").err


@pytest.mark.usefixtures("cheap_defaults")
def test_gtmc_writes_every_table_and_figure_and_takes_a_users_method(run, monkeypatch):
    monkeypatch.setattr("manyview.experiments.gtmc.plan.DIMENSIONS", (16, 32))
    methods = ["--methods", "tmc,gtmc,gtmc-v1,trusted,user_methods:Centroids", "--trials", 1]
    printed = run("reproduce", "gtmc", *MINE, "--datasets", "nus-wide", *methods, "-o", "out").out
    assert "smoke run" in printed
    assert "Not run: 'nus-wide'" in printed
    for table in ("accuracy", "level", "datasets", "claims"):
        for kind in ("csv", "md", "tex"):
            assert "smoke run" in Path(f"out/tables/{table}.{kind}").read_text()
    figures = {path.stem.partition("-")[0] for path in Path("out/figures").iterdir()}
    assert figures == {"dimension", "noise", "missing", "conflict", "ablations", "uncertainty"}

    split = pd.read_csv("out/splits/mine.csv", index_col="sample")["seed 0"]
    train, test = (split.index[split == part] for part in ("train", "test"))
    assert LABELS[test].value_counts().tolist() == [6, 6, 6]
    assert np.load("out/masks/mine-0.npz")["test"].tolist() == (split == "test").tolist()
    by_hand = user_methods.Centroids([4], 0)  # the folder's first view is the clinic
    by_hand.fit(VIEWS["clinic"].loc[train], LABELS[train])
    scores = pd.read_csv("out/scores.csv").query("part == 'table' and test == 'normal'")
    assert scores.set_index("method")["value"]["user_methods:Centroids"] == pytest.approx(
        np.mean(by_hand.predict(VIEWS["clinic"].loc[test]) == LABELS[test])
    )


def test_imc_writes_every_table_and_figure_and_takes_a_users_method(run, monkeypatch):
    monkeypatch.setattr("manyview.experiments.imc.plan.WEIGHTS", (1.0, 10.0))
    monkeypatch.setattr("manyview.experiments.run.SMOKE_EPOCHS", 2)
    methods = ["--methods", "imc,imc-v1,dmvae,user_methods:Means", "--trials", 1]
    run("reproduce", "imc", *MINE, *methods, "-o", "out")
    tables = {path.stem for path in Path("out/tables").iterdir()}
    assert tables == {"clustering", "level", "noise", "missing", "claims"}
    assert Path("out/figures/weights-acc.svg").exists()
    scores = pd.read_csv("out/scores.csv")
    assert set(scores.query("part == 'missing'")["method"]) == {"IMC", "DMVAE"}
    assert scores.query("method == 'user_methods:Means' and part == 'table'")["value"].min() > 0.9


@pytest.mark.core
def test_a_fit_that_diverges_is_reported_and_the_run_goes_on(run):
    only = ["--methods", "user_methods:Unstable", "--parts", "table", "--trials", 3]
    assert (
        "diverged on mine (table, seed 1)" in run("reproduce", "imc", *MINE, *only, "-o", "o").out
    )
    assert set(pd.read_csv("o/tables/clustering.csv")["count"]) == {2}


def test_a_fit_that_diverges_in_a_sweep_is_named_by_its_settings(run, monkeypatch):
    monkeypatch.setattr("manyview.experiments.imc.plan.WEIGHTS", (1, 1e39))
    only = ["--methods", "imc", "--parts", "weights", "--trials", 1]
    said = " ".join(run("reproduce", "imc", *MINE, *only, "-o", "o").out.split())
    assert "diverged on mine (weights, beta=1e+39, gamma=1, seed 0)" in said
    assert "beta=1, gamma=1," not in said


def test_tuning_chooses_the_best_of_the_grid(run, monkeypatch):
    monkeypatch.setitem(GRID, "learning_rate", [1e-6, 0.05, 1e-5])
    monkeypatch.setitem(GRID, "eta", [0.001])
    only = ["--methods", "gtmc", "--parts", "table", "--trials", 1]
    run("reproduce", "gtmc", *MINE, *only, "--tune", "-o", "out")
    assert pd.read_csv("out/tables/tuning.csv")["learning_rate"].item() == 0.05


def test_the_search_sees_no_test_row_and_its_choice_is_used(run):
    command = ["reproduce", "gtmc", *MINE, "--methods", "tmc", "--parts", "table", "--trials", 1]
    run(*command, "--search", "-o", "first")
    scores = pd.read_csv("first/scores.csv").query("part == 'search'").set_index("test")["value"]
    chosen = json.loads(pd.read_csv("first/settings.csv")["settings"].item())
    assert len(scores) == 4
    assert scores.idxmax() == describe(chosen)

    split = pd.read_csv("first/splits/mine.csv", index_col="sample")["seed 0"]
    VIEWS["rna"].mul(np.where(split[LABELS.index] == "test", -9, 1), axis=0).to_csv("mine/rna.csv")
    run(*command, "--search", "-o", "second")
    again = pd.read_csv("second/scores.csv").query("part == 'search'")
    assert again["value"].tolist() == scores.tolist()


def test_the_search_for_a_clusterer_sees_no_label(run):
    command = ["reproduce", "imc", *MINE, "--methods", "mib", "--parts", "table", "--search"]
    run(*command, "--trials", 1, "-o", "first")
    LABELS.sample(frac=1, random_state=0).set_axis(LABELS.index).to_csv("mine/labels.csv")
    run(*command, "--trials", 1, "-o", "second")
    first, second = (
        pd.read_csv(f"{x}/scores.csv").query("part == 'search'") for x in ("first", "second")
    )
    assert first["value"].nunique() > 1
    assert first.equals(second)


def test_the_printed_figures_stand_beside_ours(run, real_data):
    only = ["--methods", "tmc", "--parts", "table", "--datasets", "handwritten"]
    run("reproduce", "gtmc", "--quick", *only, "-o", "out")
    header, _, normal, conflictive, harder = (
        line for line in Path("out/tables/accuracy.md").read_text().splitlines() if "|" in line
    )
    assert header.endswith("| TMC | TMC, printed in Shi et al. 2024 |")
    assert [row.split("|")[-2].strip() for row in (normal, conflictive, harder)] == [
        *("97.6", "92.0", "")
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["svm", *MINE], "The papers are"),
        (["imc", *MINE, "--methods", "tmc"], "--methods takes"),
        (["imc", *MINE, "--methods", "user_methods:Centroids"], "`fit_predict`"),
        (["imc", *MINE, "--tune"], "Leave out --tune"),
        (["protocols", *MINE, "--search"], "Leave out --search"),
        (["protocols", *MINE, "--methods", "kmeans"], "'divide'"),
        (["protocols", *MINE, "--methods", "imc", "--parts", "open"], "Choose others"),
        (["gtmc", *MINE, "--parts", "weights"], "--parts takes"),
        (["gtmc", "--datasets", "mine/rna.csv"], "has no labels"),
        (["gtmc", "--datasets", "nus-wide"], "nus-wide=FILE"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(run, arguments, message):
    assert message in run("reproduce", *arguments, "-o", "out", status=2).err
    assert not Path("out").exists()


def test_a_second_file_of_labels_is_not_taken_for_a_view(run):
    LABELS.rename("earlier").to_csv("mine/labels.old.csv")
    assert "several files of labels" in run("reproduce", "imc", *MINE, "-o", "out", status=2).err


@pytest.mark.core
def test_the_interval_is_that_of_a_paired_t_test_and_widens_for_shared_rows():
    first, second = np.random.default_rng(0).normal(size=(2, 6))
    _, low, high, p = paired_test(pd.Series(first - second))
    assert p == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert (low, high) == pytest.approx(tuple(stats.ttest_rel(first, second).confidence_interval()))
    _, lower, higher, _ = paired_test(pd.Series(first - second), overlap=0.5)
    assert higher - lower == pytest.approx(2 * (high - low))


@pytest.mark.parametrize(
    ("others", "verdict"),
    [
        (["worse"], "held"),
        (["worse", "alike"], "inconclusive"),
        (["alike", "better"], "did not hold"),
    ],
)
@pytest.mark.core
def test_a_claim_must_hold_against_every_rival(others, verdict):
    columns = {"ours": [5, 6, 7], "worse": [1, 2.1, 3], "alike": [6, 5, 7], "better": [9, 10.1, 11]}
    judged = weigh([Claim("best", "here", pd.DataFrame(columns), "ours", others)])
    assert judged[["verdict", "against"]].to_numpy().tolist() == [[verdict, others[-1]]]


def test_a_benchmark_takes_its_shipped_settings_without_a_search(run, real_data, brief_dec):
    options = ["--methods", "dec", "--datasets", "digits", "--parts", "table", "--trials", 1]
    run("reproduce", "imc", *options, "-o", "out")
    assert set(pd.read_csv("out/scores.csv")["part"]) == {"table"}
    used = json.loads(pd.read_csv("out/settings.csv")["settings"].item())
    assert used == search.shipped()["digits", "DEC", 0, 0.0]


@pytest.mark.parametrize(
    ("paper", "sets"),
    [("gtmc", ["handwritten", "cub", "scene15", "pie"]), ("imc", ["digits", "bdgp"])],
)
def test_the_papers_ten_trials_need_no_search(paper, sets):
    comparison = Comparison(PAPERS[paper].specs, dict.fromkeys(sets), False, False, 0)
    trials = (trial for seed in range(10) for trial in PAPERS[paper].plan(comparison, seed))
    wanted = {search.identify(trial.search) for trial in trials if trial.search}
    assert wanted == {key for key in search.shipped() if key[0] in sets}


def test_no_curve_against_the_dimension_mixes_splits():
    scores = pd.DataFrame(
        {"latent_dim": [16, 16, 512], "seed": [3, 4, 3], "value": [0.5, 0.75, 0.25]}
    ).assign(test="normal")
    curves = {name: curve.dropna().to_dict() for name, curve in by_dimension(scores).items()}
    assert curves == {"normal, mean": {16: 62.5}, "normal, first trial": {16: 50, 512: 25}}
    assert by_dimension(scores[:2]).to_dict() == {"normal": {16: 62.5}}


@pytest.mark.parametrize(("n_trials", "p", "low"), [(2, 0.5, -np.inf), (10, 2**-9, 100 / 36)])
def test_a_lead_of_one_row_in_every_trial_gets_a_sign_test(n_trials, p, low):
    right = 20 + np.arange(n_trials)
    test = paired_test(pd.Series(100 * (right + 1) / 36 - 100 * right / 36))
    assert (test.p, test.low) == pytest.approx((p, low))
