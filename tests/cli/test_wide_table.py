"""One table, divided into views by --view."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("views", ["--view=a=a* --view=b=b*", "--view=a=a*"])
def test_predict_takes_the_flags_of_fit_though_the_table_has_other_columns(run, views):
    values = np.random.default_rng(0).normal(size=(80, 4))
    table = pd.DataFrame(values, columns=["a0", "a1", "b0", "b1"])
    table.assign(label=np.where(table.b0 > 0, "yes", "no")).to_parquet("all.parquet")
    run(*f"fit all.parquet {views} --label-column=label -o model.mv".split())
    run(*f"predict model.mv all.parquet {views} -o answers.csv".split())
    answers = pd.read_csv("answers.csv")
    assert ((answers.prediction == "yes") == (table.b0 > 0)).mean() > 0.9
