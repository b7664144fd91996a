"""Work that spans real processes, all on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import user_methods
from numpy.testing import assert_array_equal
from samples import blobs, cluster_accuracy

import manyview as mv
from manyview.estimators.checkpoints import Checkpoint

VIEWS, LABELS = blobs(300, spread=1.0)
TRAIN, TEST = LABELS.index[:150], LABELS.index[150:]
FILES = [f"{name}.csv" for name in VIEWS]
FIT = ["fit", *FILES, "--labels", "labels.csv", "--method", "gtmc", "--set", "epochs=150"]

# The checks share one launch, which takes longer than they do. Its arguments are a command's.
IN_TWO_PROCESSES = """
import copy
from contextlib import nullcontext
from unittest.mock import patch

import torch
from torch.nn.parallel import DistributedDataParallel

import manyview as mv
from manyview.cli.app import main
from manyview.layers import HierarchicalFusion
from manyview.nn.distributed import launched_group


def loss(module, head, rank):
    features = torch.randn(6, 7, generator=torch.Generator().manual_seed(rank)).split([4, 3], 1)
    presence = torch.tensor([True, rank == 1]).expand(6, 2)  # the first has no second view
    return head.loss(module(features, presence), torch.arange(6) % 3)


def check_gradient_is_mean_of_both_batches(head, rank, **options):
    shared = DistributedDataParallel(head, **options)
    alone = copy.deepcopy(head)
    ((loss(alone, alone, 0) + loss(alone, alone, 1)) / 2).backward()
    for _ in range(2):  # a weight that was left unused would fail the second step
        head.zero_grad()
        loss(shared, head, rank).backward()
        for weight, expected in zip(head.parameters(), alone.parameters(), strict=True):
            torch.testing.assert_close(weight.grad, expected.grad)


with launched_group() as group:
    for form in ({}, {"intra_view": False, "attention": None}):
        for options in ({}, {"find_unused_parameters": True}, {"static_graph": True}):
            head = HierarchicalFusion([4, 3], 3, **form).eval()
            check_gradient_is_mean_of_both_batches(head, group.rank, **options)

    data = mv.read_views("rna.csv", "protein.csv", "clinic.csv", labels="labels.csv")
    mv.GTMCClassifier(epochs=60, random_state=0).fit(data).save(f"gtmc{group.rank}.mv")
    mv.IMCClusterer(3, epochs=40, random_state=0).fit(data).save(f"imc{group.rank}.mv")

    with patch("manyview.nn.distributed.launched_group", lambda: nullcontext(group)):
        main()  # in the group that has been joined, as a launch can form only one
"""


def write_files(folder):
    for name, frame in (VIEWS | {"labels": LABELS}).items():
        frame.loc[TRAIN].to_csv(folder / f"{name}.csv")


@pytest.fixture(autouse=True)
def _files(folder, monkeypatch):
    write_files(Path())
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def torchrun(tmp_path_factory):
    """The folder in which two processes ran the script, and what they printed."""
    folder = tmp_path_factory.mktemp("torchrun")
    write_files(folder)
    (folder / "script.py").write_text(IN_TWO_PROCESSES)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    place = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    cluster = ["cluster", *FILES, "-k", "3", "--method", "imc", "--set", "epochs=40", "-o", "out"]
    command = [sys.executable, "-m", "torch.distributed.run", *place, "script.py", *cluster]
    env = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return folder, done


def test_two_processes_average_gradients_hold_equal_weights_and_reach_the_accuracy_of_one(torchrun):
    folder, _ = torchrun
    data = mv.read_views(*FILES, labels="labels.csv")
    unseen = {name: view.loc[TEST] for name, view in VIEWS.items()}
    for name in ("gtmc", "imc"):
        first, second = (mv.load_model(folder / f"{name}{rank}.mv") for rank in (0, 1))
        for a, b in zip(first.network_.parameters(), second.network_.parameters(), strict=True):
            assert a.equal(b)
        alone = type(first)(**first.get_params()).fit(data)
        assert alone.history_ != first.history_  # the two did share the work
        together, single = (
            cluster_accuracy(LABELS[TEST], model.predict(unseen)) for model in (first, alone)
        )
        assert together > max(single - 0.03, 0.85)


def test_under_torchrun_only_the_first_process_speaks_and_writes(torchrun):
    folder, done = torchrun
    assert done.stderr.count("rna.csv:") == done.stderr.count("Wrote") == 1
    assert done.stdout.count("divided into 3 clusters") == 1
    table = pd.read_csv(folder / "out/clusters.csv")
    assert cluster_accuracy(LABELS[table["sample"]], table["cluster"]) > 0.85


def test_training_that_was_killed_and_then_interrupted_resumes_to_an_unbroken_runs_result(
    run, monkeypatch
):
    def visible_files():
        return [path.name for path in Path("out").glob("[!.]*")]

    def offer_and_press_control_c(checkpoint, take):
        offer(checkpoint, take)
        raise KeyboardInterrupt

    fit = [*FIT, "--checkpoint-every", "0", "-o", "out/m.mv"]
    with subprocess.Popen([sys.executable, "-m", "manyview", *fit]) as process:
        while process.poll() is None and not Path("out/m.mv.checkpoint").exists():
            time.sleep(0.005)
        process.kill()
    assert visible_files() == ["m.mv.checkpoint"]

    offer = Checkpoint.offer
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "offer", offer_and_press_control_c)
        run(*fit, "--resume", status=128 + signal.SIGINT)
    assert visible_files() == ["m.mv.checkpoint"]

    assert "another seed" in run(*FIT, "--seed", 1, "--resume", "-o", "out/m.mv", status=2).err
    assert "Resuming after" in run(*FIT, "--resume", "-o", "out/m.mv").err
    assert visible_files() == ["m.mv"]
    run(*FIT, "-o", "whole.mv")
    assert_array_equal(*(mv.load_model(p).predict_proba(VIEWS) for p in ("out/m.mv", "whole.mv")))


def test_a_dask_run_equals_a_local_one_also_when_a_worker_is_killed():
    distributed = pytest.importorskip("distributed")
    models = user_methods.Doomed(), mv.GTMCClassifier(epochs=10)
    local = [mv.evaluate(model, VIEWS, LABELS, folds=3, diagnose=False) for model in models]
    Path("fuse").touch()
    with distributed.LocalCluster(
        n_workers=1,  # whose death loses all that the cluster held
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        env={"FUSE": os.fspath(Path("fuse").resolve())},
    ) as cluster:
        for model, expected in zip(models, local, strict=True):
            options = {"folds": 3, "diagnose": False, "scheduler": cluster.scheduler_address}
            found = mv.evaluate(model, VIEWS, LABELS, **options)
            pd.testing.assert_frame_equal(found.predictions, expected.predictions, check_exact=True)
    assert not Path("fuse").exists()
