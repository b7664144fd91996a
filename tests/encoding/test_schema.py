"""Matching new input to what a model was fitted on."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import as_table, blobs, reviews
from scipy import sparse

import manyview as mv
from manyview.data.convert import read_input
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.schema import Schema

VIEWS, _ = blobs(12)
RNA, PROTEIN, CLINIC = VIEWS.values()
WIDE = pd.concat(VIEWS.values(), axis=1)


def conformed(new, training=VIEWS, views=None):
    given = read_input(training, views)
    schema = Schema.fit(given.data, given, PretrainedModels())
    data, matched = schema.match(new, "Model")
    encoded = schema.encode(matched, len(data), PretrainedModels())
    return {view.name: view.dense() for view in encoded}


@pytest.mark.parametrize(
    "new",
    [
        {"b": CLINIC, "a": PROTEIN},
        {"protein": PROTEIN.iloc[:, ::-1].assign(extra="word"), "clinic": CLINIC},
        {"x": RNA.to_numpy(), "y": PROTEIN.to_numpy(), "z": CLINIC.to_numpy()},
        as_table({"protein": PROTEIN}).assign(note="word"),
        as_table({"renamed": PROTEIN}),
        PROTEIN,
    ],
)
def test_a_view_is_found_by_name_else_features_else_position(new):
    assert_array_equal(conformed(new)["protein"], PROTEIN)


def as_file(table, name="new.csv"):
    table.to_csv(name)
    return mv.read_views(name)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("form", [pd.DataFrame, as_file, lambda table: as_file(table, "rna.csv")])
@pytest.mark.parametrize("training", [VIEWS, as_table(VIEWS)], ids=["dict", "table"])
def test_a_table_of_view_and_feature_names_gives_every_view(training, form):
    encoded = conformed(form(as_table(VIEWS).assign(extra=1.5)), training)
    for name, view in VIEWS.items():
        assert_allclose(encoded[name], view)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("form", [pd.DataFrame, as_file])
@pytest.mark.parametrize(
    ("training", "views"), [(VIEWS, None), (WIDE, {name: list(x) for name, x in VIEWS.items()})]
)
def test_a_table_of_all_the_features_gives_every_view(training, views, form):
    encoded = conformed(form(WIDE.iloc[:, ::-1].assign(extra=1.5)), training, views)
    for name, view in VIEWS.items():
        assert_allclose(encoded[name], view)


def test_one_assay_of_many_genes_is_not_taken_for_another_too():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30))).add_prefix("g")
    overlapping = {"rna": genes.iloc[:, :20], "cna": genes.iloc[:, 18:]}
    small_panels = {"rna": genes.iloc[:, :6], "cna": genes.iloc[:, 6:9]}
    for training in (overlapping, small_panels):
        assert np.isnan(conformed(genes, training)["cna"]).all()


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("form", [pd.DataFrame, as_file])
@pytest.mark.parametrize("text_column", ["shop:review", "review:review"])
def test_a_table_of_view_and_feature_names_keeps_its_text(text_column, form):
    shop = reviews(30)[0][["age", "review"]]
    table = shop.set_axis(["shop:age", text_column], axis=1).assign(notes=shop["review"])
    training = {"shop": shop}
    assert_array_equal(
        conformed(form(table), training)["review"], conformed(training, training)["review"]
    )


def test_a_colon_in_the_models_own_features_marks_no_view():
    peaks = RNA.set_axis([f"chr{j % 2}:{j}00-{j}50" for j in range(6)], axis=1)
    assert_array_equal(conformed(peaks, {"atac": peaks, "clinic": CLINIC})["atac"], peaks)


def test_a_bare_array_has_the_columns_of_the_training_table_even_if_views_interleave():
    table = as_table(VIEWS).sample(frac=1, axis=1, random_state=0)
    assert_array_equal(conformed(table.to_numpy(), table)["rna"], table.filter(like="rna:"))


def test_a_few_absent_features_are_gaps_with_a_warning():
    with pytest.warns(mv.ManyviewWarning, match="lacks 1 of the 6 features.*'r1'"):
        rna = conformed({"rna": RNA.drop(columns="r1")})["rna"]
    assert_array_equal(rna, RNA.assign(r1=np.nan))


def test_absent_features_of_a_sparse_view_are_gaps_too():
    frame = RNA.drop(columns="r1").astype(pd.SparseDtype(float, 0))
    assert sparse.issparse(read_input({"rna": frame}, None).data.views[0].values)
    with pytest.warns(mv.ManyviewWarning):
        assert_array_equal(conformed({"rna": frame})["rna"], RNA.assign(r1=np.nan))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"rna": RNA.iloc[:, :2]}, "lacks 4 of the 6"),
        ({"rna": PROTEIN}, "lacks 6 of the 6"),
        ({"rna": RNA.to_numpy()[:, :5]}, "has 5 features, but the model was fitted on 6"),
        ({"other": PROTEIN.to_numpy()}, "'other' .* matches none"),
        ([PROTEIN.to_numpy()], "matches none"),
        ({"rna": RNA.assign(r0="high")}, "'r0' holds 'high', but held numbers"),
        (np.zeros((1, 3)), "X has 3 features, but Model is expecting 14"),
    ],
)
def test_input_that_cannot_be_matched_is_refused(new, message):
    with pytest.raises(mv.InputError, match=message):
        conformed(new)


def test_text_becomes_indicators_and_an_unseen_word_is_a_gap():
    training = {"a": pd.DataFrame({"stage": ["3", "3a", "II"] * 3, "age": range(9)})}
    new = {"a": pd.DataFrame({"age": [5, 6], "stage": ["II", "IV"]})}
    assert_array_equal(conformed(new, training)["a"], [[0, 0, 1, 5], [np.nan] * 3 + [6]])
    numbers = {"a": pd.DataFrame({"age": [5], "stage": [3]})}
    assert_array_equal(conformed(numbers, training)["a"], [[1, 0, 0, 5]])
    assert_array_equal(conformed(np.array([["3a", 7]], object), training)["a"], [[0, 1, 0, 7]])
