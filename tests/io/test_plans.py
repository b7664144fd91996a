"""Each decision about a file has its reason, follows the evidence, and yields to an option."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import manyview as mv

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("error")]

RNG = np.random.default_rng(0)
SAMPLES, GENES = [f"P{i:02}" for i in range(12)], [f"G{j}" for j in range(7)]
A = pd.DataFrame(RNG.normal(5, 1, (12, 7)).round(2), SAMPLES, GENES)
B = pd.DataFrame(RNG.normal(5, 1, (12, 6)).round(2), SAMPLES, [f"M{j}" for j in range(6)])
Y = pd.Series(["ill", "well"] * 6, SAMPLES, name="state")


def save(name, table, **options):
    table.to_csv(name, **options)
    return name


def chosen(plan):
    return {name: decision.value for name, decision in plan.choices.items()}


def test_a_plan_has_each_decision_and_its_reason():
    table = A.assign(site=["north", "south"] * 6).to_csv(sep=";", decimal=",", index_label="id")
    Path("a.csv").write_text("A study\n" + table)
    [plan] = mv.read_views("a.csv").plans
    assert chosen(plan) == {
        "format": "table",
        "separator": ";",
        "decimal": ",",
        "header": 2,
        "samples_in": "rows",
        "id_column": "id",
    }
    assert plan.id_column.reason == "its header is 'id'"
    assert plan.kinds["site"].reason == "2 distinct values in 12 cells"


LAYOUTS = {
    "plain": lambda: save("a.csv", A),
    "turned": lambda: save("a.csv", A.T, sep="\t"),
    "names last": lambda: save("a.csv", A.assign(who=SAMPLES), index=False, sep=";", decimal=","),
    "row numbers": lambda: save("a.csv", A.reset_index(names="who")),
    "turned, with row numbers": lambda: save("a.csv", A.T.reset_index(names="gene")),
    "numbered genes": lambda: save("a.csv", A.set_axis(range(1, 8), axis=1), index_label="who"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_decisions_as_options_give_the_same_data(layout):
    files = {"labels": save("y.csv", Y[::-1])}
    data = mv.read_views(LAYOUTS[layout](), **files)
    assert_array_equal(data.X.loc[SAMPLES], A)
    options = {name: {"a": value} for name, value in chosen(data.plans[0]).items()}
    again = mv.read_views("a.csv", **files, **options)
    pd.testing.assert_frame_equal(again.X, data.X)
    assert {decision.reason for decision in again.plans[0].choices.values()} == {"as given"}


def test_inspect_words_each_decision_as_the_option_that_changes_it(run):
    save("a.csv", A.T), save("y.csv", Y)
    lines = run("inspect", "a.csv", "--labels", "y.csv").out.splitlines()
    [direction] = [line for line in lines if "--samples-in a=columns" in line]
    assert "y.csv has such names too" in direction
    plans = json.loads(run("inspect", "a.csv", "--labels", "y.csv", "--json").out)["plans"]
    assert [plan["name"] for plan in plans] == ["a", "labels"]
    assert plans[0]["choices"]["samples_in"]["value"] == "columns"


def test_a_lone_table_is_turned_by_the_look_of_its_names():
    ensembl = [f"ENSG{j:011}.{j + 1}" for j in range(7)]
    data = mv.read_views(save("a.csv", A.set_axis(ensembl, axis=1).T))
    assert list(data.samples) == SAMPLES


def test_or_by_well_known_genes_among_many():
    symbols = ["Actb", "Gapdh", "Myc", *(f"Gm{j}" for j in range(300))]
    matrix = pd.DataFrame(RNG.poisson(9, (303, 12)), symbols, SAMPLES)
    assert list(mv.read_views(save("a.csv", matrix)).samples) == SAMPLES


def test_tables_without_names_that_share_a_header_keep_their_samples_in_rows():
    data = mv.read_views(save("a.csv", A, index=False), save("b.csv", A + 1, index=False))
    assert data.X.shape == (12, 14)


def test_features_that_are_numbered_are_not_taken_for_the_numbered_samples():
    save("a.csv", A.set_axis(range(1, 8), axis=1), index=False)
    labels = save("y.csv", Y.set_axis(range(1, 13)), index_label="id")
    assert mv.read_views("a.csv", labels=labels, header={"a": 1}).X.shape == (12, 7)


def test_two_sites_given_as_two_views_are_not_turned_in_silence():
    clinic = A * [1, 10, 100, 1000, 0.1, 30, 3000]
    files = save("north.csv", clinic[:6]), save("south.csv", clinic[6:])
    with pytest.raises(mv.InputError, match=r"samples_in.*the same NAME="):
        mv.read_views(*files)


def test_numbers_that_count_the_rows_do_not_join_against_the_names():
    def counted(table):
        return table.reset_index(names="who").set_axis(pd.RangeIndex(1, 13, name="id"))

    files = save("a.csv", counted(A)), save("b.csv", counted(B[::-1]))
    with pytest.raises(mv.InputError, match=r"id_column=\{'a': 'who'\}"):
        mv.read_views(*files)
    assert_array_equal(mv.read_views(*files, id_column="who").X, A.join(B))
    save("b.csv", counted(B))
    assert_array_equal(mv.read_views(*files, drop=["who"]).X, A.join(B))


def test_row_numbers_join_labels_that_have_nothing_else():
    view = save("a.csv", A.reset_index(names="patient_id"))
    data = mv.read_views(view, labels=save("y.csv", Y.reset_index(drop=True)[::-1]))
    assert list(data.y) == list(Y)
    assert_array_equal(data.X, A)


def test_identifiers_that_do_not_agree_are_not_passed_over_for_a_join_by_position():
    files = save("a.csv", A, index_label="id"), save("b.csv", B.rename("x{}y".format))
    with pytest.raises(mv.InputError, match="no sample name in common"):
        mv.read_views(*files)


@pytest.mark.parametrize(
    ("header", "units"),
    [
        ("id,a,b,c", ",mg/dL,%,years"),
        ("id,a,b,c", "unit,g,,score"),
        ("id,a,b,c", "text,[mm],(kg),mmol/L"),
        ("id,a,b,c", "text,-,kg,–"),
        ("id,a,b,c", "—,—,g,—"),
    ],
)
def test_a_row_of_units_is_no_sample(header, units):
    Path("a.csv").write_text(f"{header}\n{units}\n" + A.iloc[:, :3].to_csv(header=False))
    data = mv.read_views("a.csv")
    assert_array_equal(data.X, A.iloc[:, :3])
    assert data.plans[0].header.value == "1-2"


def test_units_are_found_without_names_and_any_second_row_can_be_skipped():
    rows = A.iloc[:, :2].to_csv(header=False, index=False)
    Path("a.csv").write_text("age,weight\nyears,kg\n" + rows)
    Path("b.csv").write_text("age,weight\nHow old are you?,How heavy?\n" + rows)
    for data in (mv.read_views("a=a.csv"), mv.read_views("a=b.csv", header="1-2")):
        assert list(data.X) == ["a:age", "a:weight"]
        assert_array_equal(data.X, A.iloc[:, :2])


def test_a_row_of_classes_is_no_row_of_units():
    sexes = pd.Series(["M", "L"] * 6, SAMPLES, name="size")
    data = mv.read_views(save("a.csv", sexes.to_frame().join(A).T), label_column="size")
    assert list(data.y) == list(sexes)


def test_a_first_label_that_reads_like_a_header_is_a_label():
    Path("y.csv").write_text("patient\ncontrol\n" * 6)
    assert mv.read_views(save("a.csv", A), labels="y.csv").y.value_counts().tolist() == [6, 6]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_table_of_many_columns_is_an_ordinary_one(separator):
    wide = pd.DataFrame(RNG.normal(size=(3, 12_000)), SAMPLES[:3]).add_prefix("gene")
    assert_array_equal(mv.read_views(save("a.csv", wide, sep=separator)).X, wide)


def test_so_is_one_with_a_whole_document_in_a_cell():
    notes = ["A long note, of many words. " * 6000, "A short note of a few words."]
    data = mv.read_views(save("a.csv", A[:2].assign(note=notes), index_label="id"))
    assert data.X["note:note"].tolist() == [note.strip() for note in notes]


def test_rows_that_lost_the_tabs_at_their_ends_have_gaps_there():
    gappy = A.mask(np.arange(7) >= np.array([7, 5, 6, 7] * 3)[:, None])
    lines = gappy.to_csv(sep="\t", index_label="id").splitlines()
    Path("a.tsv").write_text("\n".join(map(str.rstrip, lines)))
    assert_array_equal(mv.read_views("a.tsv").X, gappy)


@pytest.fixture(scope="module")
def model():
    return mv.PanelClassifier().fit({"a": A}, Y)


def test_a_row_that_is_named_as_a_models_feature_is_no_header(model):
    data = mv.read_views(save("a.csv", A.T, index_label=False), model=model)
    assert_array_equal(data.X.loc[SAMPLES], A)
    for sample in SAMPLES[:2]:
        save(f"{sample}.tsv", A.loc[sample], sep="\t", header=False)
    assert_array_equal(mv.read_views("a=P*.tsv", model=model).X, A[:2])


def test_nor_is_a_first_row_of_labels_below_a_header_that_is_one_cell_short():
    file = save("a.csv", Y.to_frame().join(A).T, index_label=False)
    assert mv.read_views(file, label_column="state").y.to_dict() == Y.to_dict()


def test_a_code_that_reads_as_a_hexadecimal_number_stays_a_code():
    table = A.assign(code=["0x1A", "26", "0X2b"] * 4, count=range(12))
    assert mv.read_views(save("a.csv", table)).X.to_numpy().tolist() == table.to_numpy().tolist()


def test_a_wide_tables_columns_are_read_as_the_model_knows_them():
    days = pd.date_range("2020-01-01", periods=12, freq="5D").strftime("%d/%m/%Y")
    clinic = A.assign(code=["01", "02", "x3"] * 4, region=["NA", "north"] * 6, seen=days)
    model = mv.TrustedClassifier(random_state=0).fit({"clinic": clinic}, Y)
    file = save("wide.csv", clinic[:2].add_prefix("clinic:"), index_label="id")
    data = mv.read_views(file, model=model)
    assert data.X.to_numpy().tolist() == clinic[:2].to_numpy().tolist()
    assert data.plans[0].kinds["clinic:seen"].value == "day-first"


@pytest.mark.parametrize("name", ["metadata", "groups", "folds"])
def test_options_for_every_view_reach_one_that_is_named_like_a_side_table(name):
    file = save(f"{name}.csv", A.T, sep="|")
    options = {"samples_in": "columns", "separator": "|", "transform": "log1p"}
    data = mv.read_views(file, labels=save("y.csv", Y), **options)
    assert_array_equal(data.X, A)
    assert (data.views[0].transform, list(data.y)) == ("log1p", list(Y))
