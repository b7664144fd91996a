"""Gaps among the labels, classes that look like gaps, and classes in several spellings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs

import manyview as mv

pytestmark = pytest.mark.usefixtures("folder")


def read(cells, ending="csv", header="sample,y", **options):
    """The labels as they are read from a file with these cells, with None for a gap."""
    names = [f"s{i}" for i in range(len(cells))]
    if ending == "csv":
        rows = [f"{name},{cell}" for name, cell in zip(names, cells, strict=True)]
        Path("y.csv").write_text("\n".join([header, *rows]))
    else:
        pd.DataFrame({"sample": names, "y": cells}).to_parquet("y.parquet")
    view = pd.DataFrame({"x": np.arange(len(cells)) % 2 + 0.5}, names)
    labels = mv.read_views(view, labels=f"y.{ending}", **options).y
    return [None if pd.isna(label) else label for label in labels]


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["HA", "NA", "NP", ""], ["HA", "NA", "NP", None]),
        (['"HA"', '"NA"', '"NP"', "NA"], ["HA", "NA", "NP", None]),
        (['"EU"', "NA", '"AS"'], ["EU", None, "AS"]),
        (["CR", "PD", "NA", ""], ["CR", "PD", None, None]),
        (["AD", "MCI", "NA"], ["AD", "MCI", None]),
        (["sick", "well", "NA", ""], ["sick", "well", None, None]),
    ],
)
def test_na_is_a_class_only_where_the_file_shows_it(cells, right):
    assert read(cells) == right


def test_the_user_has_the_last_word_on_na():
    assert read(["AD", "MCI", "NA"], keep=["labels:NA"]) == ["AD", "MCI", "NA"]
    assert read(["EU", "AS", "NA"], missing=["NA"]) == ["EU", "AS", None]


@pytest.mark.parametrize("gap", ["nan", "NaN", "<NA>", "NA", ""])
def test_a_gap_that_was_turned_into_text_is_no_class(gap):
    assert read(["sick", "well", gap], "parquet") == ["sick", "well", None]


def test_the_text_nan_is_no_class_in_python_either():
    views, labels = blobs(60)
    model = mv.TrustedClassifier(learners="linear").fit(
        views, labels.mask(labels.index < "s2", "nan")
    )
    assert list(model.classes_) == sorted(set(labels))


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        ([1, 2, -9], [1, 2, None]),
        ([0, 1, 99], [0, 1, None]),
        ([1.5, 2.5, -999], [1.5, 2.5, None]),
        ([-1, 0, 1], [-1, 0, 1]),
        ([-9, -4, 3], [-9, -4, 3]),
        ([40, 75, 99], [40, 75, 99]),
    ],
)
def test_a_code_far_from_the_other_labels_is_a_gap(cells, right):
    assert read(cells) == right


def test_plinks_unknown_phenotypes_are_gaps():
    Path("y.txt").write_text("FID IID y\n0 a 1\n0 b 2\n0 c 0\n0 d -9\n")
    view = pd.DataFrame({"x": [1.5, 2.5, 1.5, 2.5]}, list("dcba"))
    np.testing.assert_array_equal(mv.read_views(view, labels="y.txt").y, [np.nan, np.nan, 2, 1])


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["ill", "Ill", "ill", "WELL"], ["ill", "ill", "ill", "WELL"]),
        (["non responder", "Non-responder", "responder"], ["Non-responder"] * 2 + ["responder"]),
        (["caf\u00e9", "cafe\u0301", "caf\u00e9", "tea"], ["caf\u00e9"] * 3 + ["tea"]),
        (["M", "m", "M", "F"], ["M", "M", "M", "F"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["A", "a", "B"], ["A", "a", "B"]),
        (["ER", "ER-", "ER+"], ["ER", "ER-", "ER+"]),
    ],
)
def test_spellings_are_one_class_unless_capitals_or_signs_matter(cells, right):
    assert read(cells) == right


def test_a_spelling_can_be_kept_apart():
    assert read(["TP53", "Tp53", "KRAS"], keep=["labels:Tp53"]) == ["TP53", "Tp53", "KRAS"]


@pytest.mark.usefixtures("few_resamples")
def test_a_second_cohort_may_spell_the_classes_otherwise():
    views, labels = blobs(90)
    model = mv.TrustedClassifier(learners="linear").fit(views, labels)
    new, truth = blobs(60, seed=1)
    scores = [mv.validate(model, new, y).scores for y in (truth, truth.str.upper())]
    pd.testing.assert_frame_equal(*scores)


def test_a_code_for_a_gap_in_one_column_spares_the_others():
    pd.DataFrame({"smoker": [0, 1, 99], "age": [99, 50, 60]}).to_csv("a.csv", index=False)
    table = mv.read_views("a.csv", missing=["a:smoker=99"]).X
    np.testing.assert_array_equal(table, [[0, 99], [1, 50], [np.nan, 60]])


@pytest.mark.parametrize("option", ["labels", "groups", "batches", "metadata"])
def test_values_in_memory_are_refused_where_a_path_is_wanted(option):
    table = pd.DataFrame({"age": [61, 48, 55]})
    with pytest.raises(mv.InputError, match=f"`{option}` takes the path of a file.*Series"):
        mv.read_views(table, **{option: pd.Series(["a", "b", "a"])})
