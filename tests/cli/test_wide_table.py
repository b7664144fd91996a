"""One table, divided into views by --view."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest


def manyview(folder, command):
    subprocess.run([sys.executable, "-m", "manyview", *command.split()], cwd=folder, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("views", ["--view=a=a* --view=b=b*", "--view=a=a*"])
def test_predict_takes_the_flags_of_fit_though_the_table_has_other_columns(tmp_path, views):
    values = np.random.default_rng(0).normal(size=(80, 4))
    table = pd.DataFrame(values, columns=["a0", "a1", "b0", "b1"])
    table.assign(label=np.where(table.b0 > 0, "yes", "no")).to_parquet(tmp_path / "all.parquet")
    manyview(tmp_path, f"fit all.parquet {views} --label-column=label -o model.mv")
    manyview(tmp_path, f"predict model.mv all.parquet {views} -o answers.csv")
    answers = pd.read_csv(tmp_path / "answers.csv")
    assert ((answers.prediction == "yes") == (table.b0 > 0)).mean() > 0.9
