import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, cluster_accuracy
from sklearn.base import is_regressor
from sklearn.datasets import load_digits

import manyview as mv

VIEWS, LABELS = blobs()
FILES = [f"{name}.csv" for name in VIEWS]
FIT = ["fit", *FILES, "--labels", "labels.csv", "--method", "gtmc", "--set", "epochs=40"]
EVALUATE = ["evaluate", *FILES, "--labels", "labels.csv", "-o", "out"]


@pytest.fixture(autouse=True)
def _files(run):
    for name, frame in VIEWS.items():
        frame.sample(frac=1, random_state=len(name)).to_csv(f"{name}.csv")
    LABELS.to_csv("labels.csv")


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.mv"
    mv.GTMCClassifier(epochs=40, random_state=0).fit(VIEWS, LABELS).save(path)
    return path


def table_of(printed):
    return pd.read_csv(io.StringIO(printed.out), index_col="sample")


@pytest.mark.core
def test_fit_then_predict_from_files_in_any_order_and_under_any_name(run):
    run(*FIT, "--seed", 3, "--set", "intra_view=false", "-o", "m.mv")
    parameters = mv.load_model("m.mv").get_params()
    assert (parameters["random_state"], parameters["intra_view"]) == (3, False)

    table = table_of(run("predict", "m.mv", *FILES))
    assert (table["prediction"] == LABELS[table.index]).mean() > 0.95
    Path("rna.csv").rename("batch2.csv")
    again = run("predict", "m.mv", "clinic.csv", "batch2.csv", "protein=protein.csv")
    assert "'batch2' is taken as the model's view 'rna'" in again.err
    pd.testing.assert_frame_equal(table_of(again).loc[table.index], table)


def test_a_view_without_a_file_is_missing(run, model_file):
    printed = run("predict", model_file, "rna.csv", "-o", "out/p.csv")
    assert "No data was given for view 'protein', 'clinic'" in printed.err
    assert pd.read_csv("out/p.csv")["reliability:protein"].isna().all()


def test_cluster_writes_clusters_and_a_model_that_predict_takes(run):
    run("cluster", *FILES, "-k", 3, "--method", "imc", "--set", "epochs=40", "-o", "out")
    clusters = pd.read_csv("out/clusters.csv", index_col="sample")
    assert list(clusters)[:2] == ["cluster", "confidence"]
    assert cluster_accuracy(LABELS[clusters.index], clusters["cluster"]) > 0.95
    assert table_of(run("predict", "out/model.mv", *FILES))["cluster"].equals(clusters["cluster"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", *FILES, "-o", "old"], "--labels"),
        (["fit", "nope.csv", "--labels", "labels.csv", "-o", "old"], "no file nope.csv"),
        ([*FIT, "--method", "svm", "-o", "old"], "--method must be one of"),
        ([*FIT, "--set", "depth=3", "-o", "old"], "no parameter 'depth'"),
        ([*FIT, "--jobs", 2, "-o", "old"], "--jobs does not apply to a GTMCClassifier"),
        ([*EVALUATE, "--method", "sklearn.pipeline:Pipeline"], "made without arguments"),
        ([*EVALUATE, "--folds", "site"], "no column of the metadata"),
        ([*FIT, "--set", "epochs=-1", "-o", "old"], "`epochs` must be"),
        ([*FIT, "--set", "epochs", "-o", "old"], "NAME=VALUE"),
        ([*FIT, "--set", "learning_rate=1e30", "-o", "old"], "Lower `learning_rate`"),
        ([*FIT, "-o", "rna.csv"], "one of the inputs"),
        ([*FIT, "-o", "."], "it is a folder"),
        ([*FIT, "-o", "old/m.mv"], "Cannot write"),
        (["predict", "rna.csv", *FILES, "-o", "p.csv"], "not a manyview model"),
        (["cluster", *FILES, "-k", "1000", "-o", "out"], "1000 clusters in 90 samples"),
        (["cluster", *FILES, "-k", "few", "-o", "out"], "`n_clusters` must be"),
    ],
)
@pytest.mark.core
def test_a_mistake_exits_with_2_and_overwrites_nothing(run, arguments, message):
    shutil.copy(Path(__file__).parents[1] / "release/format2/edl.mv", "old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(*arguments, status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_does_not_import_pytorch():
    command = [sys.executable, "-X", "importtime", "-m", "manyview", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert "torch" not in done.stderr


@pytest.mark.usefixtures("cheap_defaults")
def test_the_demo_does_every_job(run, monkeypatch):
    evaluate = mv.evaluate

    def evaluate_briefly(model, X, y, **_):
        return evaluate(model, X[:150], y[:150], folds=2, diagnose=is_regressor(model))

    monkeypatch.setattr(mv, "evaluate", evaluate_briefly)
    digits = [part[:300] for part in load_digits(return_X_y=True, as_frame=True)]
    monkeypatch.setattr("sklearn.datasets.load_digits", lambda **_: digits)
    printed = run("demo", "-o", "demo").out
    rows = {line[:28].strip(): line[28:].split() for line in printed.splitlines()}
    assert int(rows["as measured"][0].rstrip("%")) >= 93
    assert float(rows["every view is garbage"][1]) > 0.95
    reports = sorted(Path("demo").glob("*.html"))
    assert len(reports) == 4
    for report in reports:
        assert str(report) in printed
        assert report.read_text().count("<img") >= 4


def test_the_demo_replaces_none_of_the_users_files(run):
    Path("orders.csv").write_text("mine")
    assert "'orders.csv'" in run("demo", "-o", ".", status=2).err
    assert Path("orders.csv").read_text() == "mine"


def test_gtmc_subtypes_breast_tumours_without_their_proteins(run, real_data):
    folder = real_data / "breast-tcga"
    training = [folder / f"train_{view}.csv" for view in ("mrna", "mirna", "protein")]
    run(
        "fit", *training, "--labels", folder / "train_subtype.csv", "--method", "gtmc", "-o", "m.mv"
    )
    table = table_of(run("predict", "m.mv", folder / "test_mirna.csv", folder / "test_mrna.csv"))
    truth = pd.read_csv(folder / "test_subtype.csv", index_col="sample")["subtype"]
    assert (table["prediction"] == truth[table.index]).mean() >= 0.85


def test_imc_clusters_a_benchmark_file(run, real_data):
    file = real_data / "benchmarks" / "bdgp.mat"
    run("cluster", file, "-k", 5, "--method", "imc", "-o", "out")
    found = table_of(run("predict", "out/model.mv", file))["cluster"]
    assert found.tolist() == pd.read_csv("out/clusters.csv")["cluster"].tolist()
    assert cluster_accuracy(mv.read_views(file).y, found) >= 0.92


def test_the_default_classifier_audits_writes_a_panel_and_decides(run):
    LABELS.where(LABELS.index != "s0", "class1").to_csv("labels.csv")
    arguments = ["--max-features", "rna=3", "--audit", "audit.csv", "--max-error", 0.1]
    arguments += ["--set", "learners=linear"]
    said = run("fit", *FILES, "--labels", "labels.csv", *arguments, "-o", "m.mv").err
    assert re.search("Audit: 1 of 90 training rows .*: 's0'", said)
    assert pd.read_csv("audit.csv").loc[0, ["sample", "suspect"]].tolist() == ["s0", "label"]
    assert pd.read_csv("m.panel.csv")["view"].tolist() == ["rna"] * 3

    assert "at an error of at most 10%" in run("predict", "m.mv", *FILES).err
    strict = run("predict", "m.mv", *FILES, "--max-error", 0.001)
    assert "too few training samples" in strict.err
    assert set(table_of(strict)["decision"]) == {"refer"}


@pytest.mark.core
def test_the_default_clusterer_chooses_the_number_and_writes_markers_and_an_embedding(run):
    assert "Chose 3 clusters" in run("cluster", *FILES, "-o", "out").err
    assert set(pd.read_csv("out/markers.csv")["view"]) == set(VIEWS)
    embedding, clusters = (pd.read_csv(f"out/{name}.csv") for name in ("embedding", "clusters"))
    assert embedding["sample"].equals(clusters["sample"])
    assert (
        table_of(run("predict", "out/model.mv", *FILES))["cluster"].tolist()
        == clusters["cluster"].tolist()
    )


@pytest.mark.core
def test_inspect_shows_sizes_overlap_classes_and_a_copy_of_the_label(run):
    VIEWS["rna"].assign(code=pd.factorize(LABELS)[0])[10:].to_csv("rna.csv")
    printed = run("inspect", *FILES, "--labels", "labels.csv", "--drop", "clinic")
    for line in ("90 samples", "80  rna + protein", "10  protein", "30  class0"):
        assert line in printed.out
    assert "--keep rna:code" in printed.err


def test_inspect_counts_the_samples_that_each_column_of_metadata_reaches(run):
    pd.DataFrame({"site": "north", "age": pd.Series(50, LABELS.index[:7])}, LABELS.index).to_csv(
        "about.csv"
    )
    printed = run("inspect", *FILES, "--metadata", "about.csv", "--json").out
    assert json.loads(printed)["metadata"] == {"site": 90, "age": 7}
    assert "7  age" in run("inspect", *FILES, "--metadata", "about.csv").out


def test_names_that_are_formulas_stay_text(run, model_file):
    Path("new.csv").write_text(VIEWS["rna"][:1].set_axis(["=SUM(A1)"]).to_csv())
    assert run("predict", model_file, "new.csv").out.splitlines()[1].startswith("'=SUM(A1),class0")


def test_predict_takes_the_one_table_that_a_model_was_fitted_on(run):
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(60, 3)), columns=["a:x", "a:y", "b:x"]
    )
    model = mv.PanelClassifier(random_state=0).fit(table, np.where(table["b:x"] > 0, "up", "down"))
    model.save("model.mv")
    table.to_csv("table.csv", index=False)
    run("predict", "model.mv", "table.csv", "-o", "answers.csv")
    assert pd.read_csv("answers.csv")["prediction"].tolist() == model.predict(table).tolist()
