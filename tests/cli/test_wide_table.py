"""One table, divided into views by --view."""

import json

import numpy as np
import pandas as pd
import pytest


@pytest.mark.usefixtures("cheap_defaults")
@pytest.mark.parametrize("views", ["--view=a=a* --view=b=b*", "--view=a=a*"])
def test_predict_takes_the_flags_of_fit_though_the_table_has_other_columns(run, views):
    values = np.random.default_rng(0).normal(size=(80, 4))
    table = pd.DataFrame(values, columns=["a0", "a1", "b0", "b1"])
    table.assign(label=np.where(table.b0 > 0, "yes", "no")).to_parquet("all.parquet")
    run(*f"fit all.parquet {views} --label-column=label --keep=b0 -o model.mv".split())
    run(*f"predict model.mv all.parquet {views} -o answers.csv".split())
    answers = pd.read_csv("answers.csv")
    assert ((answers.prediction == "yes") == (table.b0 > 0)).mean() > 0.9


@pytest.mark.parametrize("drop", [[], ["--drop", "all"]])
def test_what_the_views_leave_of_a_table_may_be_nothing_or_be_dropped(run, drop):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["a0", "b0"])
    table.assign(sample=range(20), visit_id=range(20)).to_csv("all.csv", index=False)
    printed = run("inspect", "all.csv", "--view=a=a*", "--view=b=b*", *drop, "--json").out
    assert [view["name"] for view in json.loads(printed)["views"]] == ["a", "b"]
