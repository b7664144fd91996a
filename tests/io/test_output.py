"""Results are written in the format that their name says, and whole or not at all."""

import os
import stat
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from samples import blobs

import manyview as mv
from manyview.io.output import together, write_text
from manyview.io.tables import write_table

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


def test_ctrl_c_during_the_report_leaves_the_earlier_results(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    VIEWS["rna"].to_csv("rna.csv")
    write_text("earlier", "out/clusters.csv")
    monkeypatch.setattr(mv.report, "cluster_report", interrupt)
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
