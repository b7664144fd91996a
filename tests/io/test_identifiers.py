"""Columns that number the samples are names, and never features."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs

import manyview as mv

pytestmark = pytest.mark.usefixtures("folder")

VIEWS, LABELS = blobs(40)
RNA, LABELS = VIEWS["rna"].reset_index(drop=True), LABELS.reset_index(drop=True)
NUMBERS = np.random.default_rng(0).choice(9000, 40, replace=False) + 1000
KEYS = ["pid", "USUBJID", "MRN", "SEQN", "eid", "PatientNo", "case_number", "Medical Record Number"]


def save(name, table):
    table.to_csv(name, index=False)
    return name


@pytest.mark.parametrize("header", KEYS)
def test_distinct_numbers_under_such_a_header_name_the_rows_wherever_they_stand(header):
    data = mv.read_views(save("a.csv", RNA.assign(**{header: NUMBERS})))
    assert list(data.samples) == list(map(str, NUMBERS))
    assert data.views[0].features == tuple(RNA)


@pytest.mark.parametrize(
    "column",
    [{"case_number": np.arange(40) % 4}, {"pid": NUMBERS / 7}, {"cell_number": NUMBERS}],
    ids=["few counts", "fractions", "a count of cells"],
)
def test_a_measurement_stays_a_feature(column):
    assert mv.read_views(save("a.csv", RNA.assign(**column))).views[0].features == (*RNA, *column)


def test_a_subjects_number_is_left_out_though_it_repeats():
    data = mv.read_views(save("a.csv", RNA.assign(pid=NUMBERS[np.arange(40) // 2])))
    assert data.views[0].features == tuple(RNA)


@pytest.mark.parametrize(
    ("ours", "theirs", "keys"),
    [
        ("MRN", "MRN", NUMBERS),
        ("Fallnummer", "Fallnummer", NUMBERS),
        ("Kennung", "sample", [f"k{number}" for number in NUMBERS]),
    ],
)
def test_files_in_different_orders_are_joined_on_a_later_column(ours, theirs, keys):
    site = np.where(np.arange(40) % 2, "north", "south")
    view = pd.DataFrame({"site": site, ours: keys}).join(RNA)
    labels = pd.DataFrame({"site": site, theirs: keys, "y": LABELS}).sample(frac=1, random_state=0)
    data = mv.read_views(save("a.csv", view), labels=save("y.csv", labels), label_column="y")
    assert list(data.y) == list(LABELS)
    assert data.views[0].features == ("site", *RNA)


def test_a_number_that_is_kept_still_names_the_rows_and_its_model_still_gets_it():
    path = save("a.csv", RNA.assign(pid=NUMBERS))
    data = mv.read_views(path, keep=["pid"])
    model = mv.TrustedClassifier(learners="linear").fit(data, LABELS.to_numpy())
    for read in (data, mv.read_views(path, model=model)):
        assert list(read.X["a:pid"]) == list(NUMBERS)
        assert read.samples[0] == str(NUMBERS[0])
