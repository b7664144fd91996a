"""Data that is too large to be held gives the answers of data that is held."""

import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import as_table, blobs
from scipy import sparse

import manyview as mv
from manyview.analysis import passes
from manyview.data import matrices
from manyview.data.matrices import is_on_disk
from manyview.data.sampling import subsample
from manyview.messages import quietly

VIEWS, LABELS = blobs(300, {"rna": 12, "protein": 8}, spread=0.8)
FAST = ["--set", "learners=linear"]
READERS = {
    "csv": pd.read_csv,
    "csv.gz": pd.read_csv,
    "parquet": pd.read_parquet,
    "json": pd.read_json,
    "xlsx": pd.read_excel,
}

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def shrink(monkeypatch):
    """Call it, and a few hundred rows count as large."""

    def shrink():
        monkeypatch.setattr(matrices, "LARGE_CELLS", 500)
        monkeypatch.setattr(matrices, "CHUNK_ROWS", 64)
        monkeypatch.setattr(passes, "MAX_ROWS", 70)

    return shrink


def arrays():
    for name, frame in VIEWS.items():
        np.save(f"{name}.npy", (100 * frame.to_numpy()).astype(int if name == "rna" else "f4"))
    np.save("labels.npy", pd.factorize(LABELS)[0])
    return ["rna.npy", "protein.npy"], {"labels": "labels.npy", "missing": ["7"]}


def parquet_files():
    """In other orders, with a sample missing, a category, gaps and an embedding."""
    rna = VIEWS["rna"].abs().rename_axis("sample").iloc[::-1]
    rna.to_parquet("rna.parquet", row_group_size=50)
    protein = VIEWS["protein"].rename_axis("sample").reset_index().iloc[1:]
    protein = protein.assign(
        p5=protein["p5"].where(protein["p0"] < 1), site=np.resize(["a", "b"], 299)
    )
    protein["vector"] = list(protein[["p6", "p7"]].to_numpy() ** 2)
    protein.to_parquet("protein.parquet", index=False)
    LABELS.rename_axis("sample").to_csv("labels.csv")
    options = {"labels": "labels.csv", "drop": ["r7", "p1"], "transform": {"rna": "log1p"}}
    return ["rna.parquet", "protein.parquet"], options


def wide_folder():
    table = as_table(VIEWS).rename(columns=lambda name: name[-3:].strip(":"))
    table = table.assign(label=LABELS, run=np.arange(300) % 2).rename_axis("id").reset_index()
    Path("all.parquet").mkdir()
    for part in range(12):
        table[25 * part : 25 * part + 25].to_parquet(
            f"all.parquet/part.{part}.parquet", index=False
        )
    views = {"rna": "r[0-9]*", "protein": "p*"}
    return ["all.parquet"], {"label_column": "label", "views": views, "batches": "run"}


def h5mu_file():
    import anndata
    import mudata

    counts = sparse.csr_matrix(VIEWS["rna"].clip(0).round(1))
    rna = anndata.AnnData(obs=LABELS.to_frame(), var=VIEWS["rna"].T[[]], layers={"counts": counts})
    mudata.MuData({"rna": rna, "protein": anndata.AnnData(VIEWS["protein"][5:])}).write("a.h5mu")
    return ["a.h5mu"], {"label_column": "label", "layer": {"rna": "counts"}}


@pytest.mark.parametrize("write", [arrays, parquet_files, wide_folder, h5mu_file])
@pytest.mark.core
def test_views_stay_on_disk_and_give_the_same_model(write, shrink, monkeypatch):
    monkeypatch.setattr(matrices, "CHUNK_ROWS", 64)  # so that both round alike
    files, options = write()

    def answers():
        data = mv.read_views(*files, **options)
        model = mv.TrustedClassifier(learners="linear", random_state=0).fit(data)
        return data, model.assess(data).to_frame()

    held, expected = answers()
    shrink()
    data, found = answers()
    assert all(is_on_disk(view.values) for view in data.views)
    assert not any(is_on_disk(view.values) for view in held.views)
    assert_frame_equal(data.X, held.X)
    assert_frame_equal(found, expected, atol=1e-3)


def test_a_large_table_whose_samples_are_in_columns_is_still_turned(shrink):
    VIEWS["rna"].T.rename_axis("gene").reset_index().to_parquet("rna.parquet")
    shrink()
    assert_frame_equal(mv.read_views("rna.parquet").X, VIEWS["rna"].add_prefix("rna:"))


def test_predictions_written_by_partitions_are_those_written_at_once(run, shrink):
    for name, frame in (VIEWS | {"labels": LABELS.sort_values()}).items():
        frame.loc[LABELS.sort_values().index][80 * (name == "protein") :].to_csv(f"{name}.csv")
    files = ["rna.csv", "protein.csv"]
    run("fit", *files, "--labels", "labels.csv", *FAST, "--max-error", 0.08, "-o", "m.mv")
    said = {
        ending: run("predict", "m.mv", *files, "-o", f"whole.{ending}").err for ending in READERS
    }
    shrink()
    for ending, read in READERS.items():
        parts = run("predict", "m.mv", *files, "-o", f"parts.{ending}")
        assert_frame_equal(read(f"parts.{ending}"), read(f"whole.{ending}"), obj=ending)
        assert parts.err.replace("parts.", "whole.") == said[ending]  # though a part has one class


def test_a_warning_of_a_few_rows_in_one_partition_is_not_lost(run, shrink):
    VIEWS["rna"].to_csv("rna.csv"), LABELS.to_csv("labels.csv")
    VIEWS["protein"].drop(index="s200").to_csv("protein.csv")
    files = ["rna.csv", "protein.csv"]
    run("fit", *files, "--labels", "labels.csv", "--method", "edl", "--set", "epochs=1", "-o", "m")
    shrink()
    said = " ".join(run("predict", "m", *files, "-o", "p.csv").err.split())
    assert said.count("training means") == 1
    assert "70 samples from number 141 on" in said


def test_explanations_with_words_go_into_parquet(run, shrink):
    files, _ = parquet_files()
    run("fit", *files, "--labels", "labels.csv", *FAST, "-o", "m.mv")
    shrink()
    run("predict", "m.mv", *files, "--explain", "why.parquet", "-o", "p.csv")
    assert set(pd.read_parquet("why.parquet").query("feature == 'site'")["value"]) == {"a", "b"}


def test_unreadable_dates_are_counted_once(shrink):
    table = VIEWS["rna"].assign(day=pd.date_range("2020", periods=300).astype(str))
    model = mv.TrustedClassifier(learners="linear").fit({"rna": table}, LABELS)
    table.assign(day=table["day"].where(np.arange(300) % 15 > 0, "soon")).to_parquet("rna.parquet")
    shrink()
    with quietly() as warnings:
        model.predict(mv.read_views("rna.parquet", model=model))
    assert [str(message)[:26] for message in warnings] == ["View 'rna' has 20 cells th"]


def test_options_name_the_columns_of_a_large_table_as_of_a_small_one(shrink):
    VIEWS["rna"].to_parquet("rna.parquet")
    np.save("a.npy", VIEWS["rna"].mask(VIEWS["rna"] > 3, np.inf))
    shrink()
    assert "rna:r5" not in mv.read_views("rna.parquet", drop="r5", categorical="r5").X
    with pytest.raises(mv.InputError, match="'r5'"):
        mv.read_views("rna.parquet", label_column="y")
    assert mv.read_views("a.npy", missing=["inf"]).X.max(axis=None) <= 3


def test_a_report_of_some_rows_has_the_answers_of_all(monkeypatch):
    model = mv.TrustedRegressor(learners="linear").fit(VIEWS, VIEWS["rna"]["r0"])
    batches = np.where(np.arange(300) < 12, "small", "large")
    new = {name: view + 5 * (batches == "small")[:, None] for name, view in VIEWS.items()}
    monkeypatch.setattr("manyview.analysis.predictions.MAX_ANALYSED", 100)
    mv.report.prediction_report(model, new, "r.html", batches=batches)
    text, answers = Path("r.html").read_text(), model.predict(new, batches=batches)
    assert "100 samples, drawn at random from the 300" in text
    assert f" to {answers[subsample(300, 100)].max():.3g}, with a median" in text


@pytest.mark.usefixtures("cheap_defaults")
def test_clusters_and_neural_methods_too(run, shrink):
    files, _ = arrays()

    def results(folder):
        run("cluster", *files, "-k", 3, "-o", folder)
        data = mv.read_views(*files, labels="labels.npy")
        model = mv.GTMCClassifier(epochs=5, random_state=0).fit(data)
        tables = [pd.read_csv(f"{folder}/{x}.csv") for x in ("clusters", "embedding", "markers")]
        return [*tables, pd.DataFrame(model.predict_proba(data))]

    expected = results("held")
    shrink()
    for found, wanted in zip(results("disk"), expected, strict=True):
        assert_frame_equal(found, wanted, atol=1e-4)


def test_results_go_into_a_copy_of_a_large_h5mu_file(run, shrink):
    import mudata

    h5mu_file()
    run("fit", "a.h5mu", "--label-column", "label", "--layer", "rna=counts", *FAST, "-o", "m.mv")
    run("predict", "m.mv", "a.h5mu", "-o", "held.h5mu")
    shrink()
    run("predict", "m.mv", "a.h5mu", "-o", "disk.h5mu")
    held, disk = (mudata.read_h5mu(f"{name}.h5mu") for name in ("held", "disk"))
    assert_frame_equal(disk.obs, held.obs, check_like=True)
    assert_frame_equal(disk.obsm["manyview_probability"], held.obsm["manyview_probability"])
    assert (disk["rna"].layers["counts"] != held["rna"].layers["counts"]).nnz == 0


def test_memory_does_not_grow_with_the_width_of_data_on_disk(shrink, monkeypatch):
    rng = np.random.default_rng(0)
    np.save("wide.npy", rng.normal(size=(30_000, 200)))
    values, labels = np.load("wide.npy", mmap_mode="r"), rng.integers(2, size=30_000)
    model = mv.TrustedClassifier(learners="linear").fit([values[:200]], labels[:200])
    monkeypatch.setattr(matrices, "LARGE_CELLS", 10**5)
    monkeypatch.setattr(matrices, "CHUNK_CELLS", 10**5)
    tracemalloc.start()
    model.predict([values])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 8


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_while_it_writes_leaves_no_file(stop):
    program = f"""if True:
        import os, pandas
        from manyview.cli.app import app, main
        from manyview.io.tables import write_parts

        def parts():
            yield pandas.DataFrame({{"x": range(10**5)}})
            os.kill(os.getpid(), {int(stop)})

        app.command("write")(lambda: write_parts(parts(), "out.csv"))
        main(["write"])
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode in (-stop, 128 + stop)
    assert not [path for path in Path().rglob("*") if path.is_file() or stop == signal.SIGTERM]
