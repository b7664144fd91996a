"""Results are written in the format that their name says, and whole or not at all."""

import io
import json
import os
import stat
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from samples import blobs

import manyview as mv
from manyview.io.failures import parsing
from manyview.io.output import together, write_text
from manyview.io.tables import to_csv, write_parts, write_table

pytestmark = pytest.mark.usefixtures("folder")

TABLE = pd.DataFrame({"sample": ["α", "b,c"], "n": [1, 2], "p": [0.25, None]})
VIEWS, LABELS = blobs(30)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("t.csv", pd.read_csv),
        ("t.tsv.gz", partial(pd.read_csv, sep="\t")),
        ("t.xlsx", pd.read_excel),
        ("t.parquet", pd.read_parquet),
        ("t.json", pd.read_json),
    ],
)
def test_a_files_contents_match_its_ending(name, read):
    write_table(TABLE, name)
    pd.testing.assert_frame_equal(read(name), TABLE)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("t.csv", partial(pd.read_csv, float_precision="round_trip")),
        ("t.tsv", partial(pd.read_csv, sep="\t", float_precision="round_trip")),
        ("t.xlsx", pd.read_excel),
        ("t.parquet", pd.read_parquet),
        ("t.json", lambda name: pd.DataFrame(json.loads(Path(name).read_text()))),
    ],
)
def test_numbers_read_back_the_same(name, read):
    wide = [5_400_001.7, 0.1 + 0.2, 1.2345678901234567e-30, np.inf, -np.inf, np.nan, 3.0]
    narrow = [0.1, 5_400_001.5, 1e-30, 0.7, 2.5, np.nan, 3.0]
    table = pd.DataFrame({"wide": wide, "narrow": np.float32(narrow), "whole": 2**60 + 1})
    write_parts([table[:0], table[:3], table[3:]], name)
    written = read(name)
    np.testing.assert_array_equal(written["wide"].astype(float), wide)
    expected = table["narrow"] if name == "t.parquet" else narrow
    np.testing.assert_array_equal(written["narrow"], expected)
    assert written["whole"].astype(int).tolist() == [2**60 + 1] * 7


def test_csv_has_the_fewest_digits_and_no_index():
    columns = {
        "narrow": pd.array([0.1, None], "Float32"),
        "mixed": pd.array([np.float32(0.1), "a"], object),
        "wide": [3.0, 5_400_001.7],
    }
    text = to_csv(pd.DataFrame(columns, ["x", "y"]))
    assert text == "narrow,mixed,wide\n0.1,0.1,3\n,a,5400001.7\n"


def test_large_predictions_keep_their_small_differences(run):
    table = VIEWS["rna"].assign(
        price=5_400_001.7 + 0.03 * (VIEWS["rna"]["r0"] - VIEWS["rna"]["r1"])
    )
    table.to_csv("t.csv")
    run("fit", "t.csv", "--label-column", "price", "--set", "learners=linear", "-o", "m.mv")
    printed = pd.read_csv(io.StringIO(run("predict", "m.mv", "t.csv").out), index_col="sample")
    # float32 has steps of 0.5 at this size
    assert (printed["prediction"] - table["price"]).abs().max() < 0.02


class TestAModelReplacesOnlyAModel:
    @pytest.fixture
    def model(self):
        return mv.ConsensusClusterer(3, random_state=0).fit(VIEWS)

    @pytest.mark.parametrize("content", [b"id,manyview_format\n", b"x", b"\2" + 7 * b"\0" + b"{}"])
    def test_another_file_stays_whatever_its_ending(self, model, content):
        Path("m.mv").write_bytes(content)
        with pytest.raises(mv.InputError, match="not a manyview model"):
            model.save("m.mv")
        assert Path("m.mv").read_bytes() == content

    def test_an_empty_file_a_model_and_a_model_cut_short_are_replaced(self, model):
        path = Path("m.csv")
        path.touch()
        model.save(path)
        model.save(path)
        path.write_bytes(path.read_bytes()[:-50])
        model.save(path)
        assert mv.load_model(path).n_clusters_ == 3

    @pytest.mark.parametrize(("command", "output"), [("fit", "model.mv"), ("cluster", ".")])
    def test_a_command_stops_before_it_reads(self, run, command, output):
        Path("model.mv").write_text("id,age\n")
        assert "not a manyview model" in run(command, "absent.csv", "-o", output, status=2).err

    def test_results_do_not_replace_a_model(self, model, run):
        model.save("other.mv")
        with pytest.raises(mv.InputError, match="is a manyview model"):
            write_table(TABLE, "other.mv")
        said = run("predict", "absent.mv", "absent.csv", "--report", "other.mv", status=2)
        assert "is a manyview model" in said.err


def test_results_replace_neither_the_batches_nor_a_table_in_an_input_folder(run):
    write_table(TABLE, "batches.csv")
    write_table(TABLE, "parts/0.parquet")
    for output in ("batches.csv", "parts/0.parquet"):
        said = run("predict", "m.mv", "parts", "--batches", "batches.csv", "-o", output, status=2)
        assert "one of the inputs" in said.err


@pytest.mark.parametrize("allocate", [np.empty, partial(torch.empty, dtype=torch.float64)])
def test_a_lack_of_memory_is_a_message_that_names_the_size(run, monkeypatch, allocate):
    VIEWS["rna"].to_csv("rna.csv")
    monkeypatch.setattr(mv.ConsensusClusterer, "fit_answer", lambda *_: allocate(2**57))
    said = run("cluster", "rna.csv", "-o", "out", status=2)
    assert "not enough memory: a request for 1.0 EiB failed. Free some" in said.err
    reading = pytest.raises(mv.InputError, match=r"not enough memory to read big: .* 1\.0 EiB")
    with reading, parsing(Path("big"), "a table"):
        allocate(2**57)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (MemoryError(), "not enough memory. Free some"),
        (
            torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB. GPU 0 has"),
            "on the GPU: a request for 20.0 GiB failed",
        ),
    ],
)
def test_other_lacks_of_memory_are_messages_too(run, monkeypatch, error, expected):
    monkeypatch.setattr("manyview.io.read.read_views", Mock(side_effect=error))
    assert expected in run("cluster", "rna.csv", "-o", "out", status=2).err


def test_a_name_like_a_formula_is_text_in_a_workbook():
    write_table(pd.DataFrame({"=A1": ["=SUM(A1)"]}), "t.xlsx")
    assert pd.read_excel("t.xlsx").to_dict("list") == {"=A1": ["=SUM(A1)"]}


def test_an_ending_that_is_not_written_is_refused_before_any_work(run):
    assert ".parquet" in run("predict", "absent.mv", "absent.csv", "-o", "p.rds", status=2).err


def test_a_replaced_file_keeps_its_permissions_and_a_read_only_one_stays():
    path = Path("t.txt")
    path.touch(0o600)
    write_text("new", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o400)
    with pytest.raises(mv.InputError, match="read-only"):
        write_text("newer", path)
    assert path.read_text() == "new"


def test_files_written_together_appear_at_the_end():
    with together():
        write_text("a", "a.txt")
        assert not Path("a.txt").exists()
        write_text("b", "b.txt")
    assert sorted(map(str, Path().iterdir())) == ["a.txt", "b.txt"]


def files_in(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


class TestAsOnWindows:
    """The calls that Windows refuses are made to fail as they do there."""

    @pytest.fixture
    def lock(self, monkeypatch):
        """Return a function that makes some methods of `Path` refuse the file of some name."""
        monkeypatch.setattr("manyview.io.output.PAUSES", (0, 0))

        def refusing(method, file):
            def call(self, *others, **options):
                if file in (self.resolve(), *others):
                    raise PermissionError(13, "Permission denied")
                return method(self, *others, **options)

            return call

        def lock(name, methods=("open", "rename", "replace")):
            for method in methods:
                locked = refusing(getattr(Path, method), Path(name).resolve())
                monkeypatch.setattr(Path, method, locked)

        return lock

    def test_a_folder_that_denies_access_is_tried_once(self, run, monkeypatch):
        denied = Mock(side_effect=PermissionError(13, "Access is denied"))
        monkeypatch.setattr(os, "mkdir", denied)
        said = run("fit", "absent.csv", "-o", "m.mv", status=2)
        assert "not a folder that takes new files (Access is denied)" in said.err
        assert denied.call_count == 1

    @pytest.mark.parametrize("refused", ["open", "rename"], ids=["by Excel", "by a reader"])
    def test_an_open_file_stops_a_command_before_it_reads(self, run, lock, refused):
        write_text("earlier", "p.csv")
        lock("p.csv", [refused])
        said = run("predict", "absent.mv", "absent.csv", "-o", "p.csv", status=2)
        assert "p.csv: it is open in another program" in said.err
        with pytest.raises(mv.InputError, match="Close it there"):
            write_text("new", "p.csv")
        assert list(Path().iterdir()) == [Path("p.csv")]

    def test_a_file_opened_during_the_work_costs_neither_old_nor_new_results(self, lock):
        names = ["a.txt", "b.txt", "figures/a.txt"]
        for name in names:
            write_text("earlier", f"out/{name}")
        lock("out/b.txt")
        with pytest.raises(mv.InputError, match="new files are kept in") as caught, together():  # noqa: PT012
            for name in names:
                write_text("new", f"out/{name}")
        [kept] = Path("out").resolve().glob("*manyview*")
        assert str(kept) in str(caught.value)
        assert files_in(kept) == dict.fromkeys(names, "new")
        assert [Path("out", name).stat().st_size for name in names] == [len("earlier")] * 3

    def test_a_refusal_at_the_last_moment_keeps_the_new_file(self, lock):
        write_text("earlier", "a.txt")
        lock("a.txt", ["replace"])
        with pytest.raises(mv.InputError, match="are kept in"):
            write_text("new", "a.txt")
        assert sorted(files_in(".").values()) == ["earlier", "new"]

    def test_a_file_that_a_scanner_holds_for_a_moment_is_replaced(self, monkeypatch):
        write_text("earlier", "a.txt")
        monkeypatch.setattr(Path, "rename", Mock(side_effect=[PermissionError(), None, None]))
        write_text("new", "a.txt")
        assert files_in(".") == {"a.txt": "new"}


@pytest.mark.parametrize("name", ["m" * 300, "new/" + "f" * 300 + "/m.mv", "file/m.mv"])
def test_a_path_that_cannot_be_made_is_refused_before_any_work(run, name):
    Path("file").touch()
    assert "Cannot write" in run("fit", "absent.csv", "-o", name, status=2).err
    assert list(Path().iterdir()) == [Path("file")]


def test_ctrl_c_during_the_report_leaves_the_earlier_results(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    VIEWS["rna"].to_csv("rna.csv")
    write_text("earlier", "out/clusters.csv")
    monkeypatch.setattr("manyview.report.clusters.write_cluster_report", interrupt)
    run("cluster", "rna.csv", "-k", 3, "-o", "out", status=130)
    assert {file.name: file.read_text() for file in Path("out").iterdir()} == {
        "clusters.csv": "earlier"
    }


@pytest.mark.slow
def test_a_console_that_lacks_a_letter_shows_its_code():
    VIEWS["rna"].assign(y="α-thal").to_csv("rna.csv")
    command = [sys.executable, "-m", "manyview", "inspect", "rna.csv", "--label-column", "y"]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u03b1-thal" in subprocess.run(command, env=windows, capture_output=True).stdout


@pytest.mark.parametrize(
    "command", ["inspect", "fit", "predict", "evaluate", "cluster", "reproduce"]
)
def test_help_shows_no_python_types(run, command):
    assert "<" not in run(command, "--help").out


def test_a_file_that_serves_twice_is_told_of_once(run):
    VIEWS["rna"].to_csv("rna.csv")
    LABELS.to_csv("y.csv")
    said = run("inspect", "rna.csv", "--labels", "y.csv", "--metadata", "y.csv")
    assert said.err.count("y.csv:") == 1
    assert "format" in said.out
