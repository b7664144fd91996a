"""Models with trees, categories and text are fitted from disk, and predict in other processes."""

import io

import pandas as pd
import pytest
from samples import blobs, outcomes, shop

import manyview as mv
from manyview.analysis import passes
from manyview.data import matrices

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=1, processes=True, **options) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("task", ["classify", "regress", "survive"])
def test_a_cluster_gives_the_answers_of_one_process(task, scheduler, run, monkeypatch):
    table, labels = shop()
    table.columns = [name.partition(":")[2] for name in table]
    table = table.join(blobs(90, {"rna": 6})[0]["rna"].set_axis(table.index))
    table.rename_axis("sample").to_parquet("shop.parquet")
    outcomes(labels)[task].rename_axis("sample").to_csv("y.csv")
    monkeypatch.setattr(matrices, "LARGE_CELLS", 100)
    monkeypatch.setattr(passes, "MAX_ROWS", 40)
    assert matrices.is_on_disk(mv.read_views("shop.parquet").views[0].values)

    survival = ["--survival", "time,event"] if task == "survive" else []
    options = ["--labels", "y.csv", *survival, "--set", "learners=trees"]
    run("fit", "shop.parquet", *options, "-o", "m.mv")
    spread = run("predict", "m.mv", "shop.parquet", "--scheduler", scheduler)
    alone = run("predict", "m.mv", "shop.parquet")
    tables = (pd.read_csv(io.StringIO(printed.out)) for printed in (spread, alone))
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)
