"""Several files, labels, and files for a fitted model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import as_table, blobs
from scipy import sparse

import manyview as mv
from manyview.data.validate import make_view
from manyview.encoding.transforms import apply_transform

pytestmark = pytest.mark.usefixtures("folder")

VIEWS, LABELS = blobs(30)
RNA, PROTEIN, _ = VIEWS.values()
COUNTS = (10 * RNA.abs()).round()


def save(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv")
    return [f"{name}.csv" for name in tables]


def assert_holds(data, views):
    expected = as_table(views)
    assert data.X.shape == expected.shape
    assert_array_equal(data.X.loc[expected.index, expected.columns], expected)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.permutations(list(VIEWS)), st.integers(0, 999), st.sets(st.sampled_from(list(VIEWS))))
def test_the_order_of_files_rows_and_columns_and_the_way_round_change_nothing(order, seed, turned):
    rng = np.random.default_rng(seed)
    mixed = {
        n: VIEWS[n].sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
        for n in order
    }
    files = save(**{name: table.T if name in turned else table for name, table in mixed.items()})
    data = mv.read_views(*files, labels=save(y=LABELS.sample(frac=1, random_state=rng))[0])
    assert_holds(data, VIEWS)
    assert data.y.to_dict() == LABELS.to_dict()


@pytest.mark.parametrize("first", [RNA, RNA.T])
def test_names_shared_between_views_show_that_features_are_in_rows(first):
    assert_holds(mv.read_views(*save(a=first, b=PROTEIN.T)), {"a": RNA, "b": PROTEIN})


def test_samples_that_a_view_or_the_labels_lack_are_kept_and_counted(caplog):
    with caplog.at_level("INFO", "manyview"):
        data = mv.read_views(*save(a=RNA[5:], b=PROTEIN), labels=save(y=LABELS[3:])[0])
        mv.GTMCClassifier(epochs=1).fit(data)
    assert_holds(data, {"a": RNA[5:], "b": PROTEIN})
    assert len(data.labelled()) == 27
    assert "View 'a' is missing for 5 of 30 samples." in caplog.messages
    assert "Left out of training: 3 samples without a label." in caplog.messages


def test_barcodes_of_different_lengths_need_a_pattern_even_if_the_genes_are_the_same():
    files = save(a=RNA.add_suffix("-01A", axis=0), b=RNA + 1)
    with pytest.raises(mv.InputError, match=r"'s0-01A'.*'s0'.*id_pattern"):
        mv.read_views(*files)
    assert_holds(mv.read_views(*files, id_pattern=r"s\d+"), {"a": RNA, "b": RNA + 1})


def test_a_numbered_first_column_that_files_share_names_the_samples():
    a, b = (table.set_axis(pd.RangeIndex(100, 130, name="eid")) for table in (RNA, PROTEIN))
    data = mv.read_views(*save(a=a, b=b[::-1]))
    assert_holds(data, {"a": a.rename(str), "b": b.rename(str)})


def test_row_numbers_from_pandas_and_from_r_are_not_joined_off_by_one():
    with pytest.raises(mv.InputError, match="off by one"):
        mv.read_views(*save(a=RNA.set_axis(range(30)), b=PROTEIN.set_axis(range(1, 31))))


def test_rows_without_names_go_by_position_if_their_counts_agree():
    gappy = PROTEIN.drop(index="s4").reindex(RNA.index)
    RNA.to_csv("a.csv", index=False, header=False)
    gappy.to_csv("b.csv", index=False)
    np.savetxt("y.csv", np.arange(30) % 2 * 2 - 1)
    data = mv.read_views("a.csv", "b.csv", labels="y.csv")
    assert_array_equal(data.X, np.hstack([RNA, gappy]))
    assert (data.y.dtype.kind, data.y[:2].tolist()) == ("i", [-1, 1])
    np.save("c.npy", RNA[1:])
    with pytest.raises(mv.InputError, match="'a' has 30 rows, 'c' has 29"):
        mv.read_views("a.csv", "c.npy")


def test_a_row_of_gaps_keeps_its_place_and_a_blank_line_has_none():
    gappy = RNA.drop(index="s4").reindex(RNA.index)
    gappy.to_csv("a.csv", index=False, na_rep="NA")
    np.save("a.npy", gappy)
    for source in ("a.csv", "a.npy", gappy.reset_index(drop=True)):
        assert_array_equal(mv.read_views(source).X, gappy)
    gappy.to_csv("a.csv", index=False)
    assert_array_equal(mv.read_views("a.csv").X, gappy.dropna())


@pytest.mark.parametrize("gap", ["NA", ""])
def test_a_list_of_labels_with_gaps_lines_up_with_a_named_view(gap):
    labels = LABELS.drop("s4").reindex(LABELS.index)
    labels.to_csv("y.csv", index=False, na_rep=gap)
    assert mv.read_views(*save(a=RNA), labels="y.csv").y.dropna().to_dict() == dict(labels.dropna())


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
def test_text_labels_are_read_with_or_without_a_header_and_names(header, index):
    LABELS.rename_axis("who").to_csv("y.csv", header=header, index=index)
    assert mv.read_views(*save(a=RNA), labels="y.csv").y.to_dict() == LABELS.to_dict()


def test_labels_without_names_cannot_follow_views_in_different_orders():
    LABELS.to_csv("y.csv", index=False)
    with pytest.raises(mv.InputError, match="different orders"):
        mv.read_views(*save(a=RNA, b=PROTEIN[::-1]), labels="y.csv")


def test_a_wide_table_gives_labels_and_groups_by_column():
    wide = save(about=LABELS.to_frame().assign(donor=np.arange(30) // 2))[0]
    with pytest.raises(mv.InputError, match="`label_column`: 'label', 'donor'"):
        mv.read_views(*save(a=RNA), labels=wide)
    data = mv.read_views("a.csv", labels=wide, label_column="label", groups="donor")
    assert data.groups[:4].tolist() == [0, 0, 1, 1]


def test_a_feature_with_the_labels_name_is_left_out():
    files = save(a=RNA.assign(label=LABELS))
    with pytest.warns(mv.ManyviewWarning, match="Left out the feature 'label'"):
        assert_holds(mv.read_views(*files, labels=save(y=LABELS)[0]), {"a": RNA})


@pytest.mark.filterwarnings("error")
def test_the_column_that_is_named_as_the_label_leaves_its_view_without_a_warning():
    data = mv.read_views(*save(a=RNA.assign(label=LABELS)), label_column="label")
    assert_holds(data, {"a": RNA})


@pytest.mark.parametrize("entry", ["r1", "a:r1"])
def test_a_feature_is_dropped_with_or_without_its_views_name(entry):
    assert_holds(mv.read_views(*save(a=RNA), drop=[entry]), {"a": RNA.drop(columns="r1")})


def test_views_of_equal_width_without_feature_names_go_by_the_words_in_their_names():
    a, b = RNA.to_numpy(), np.random.default_rng(0).normal(size=RNA.shape)
    model = mv.GTMCClassifier(epochs=3).fit({"train_rna": a, "train_noise": b}, LABELS.to_numpy())
    expected = model.predict_proba([a, b])
    assert_array_equal(model.predict_proba({"noise_test": b, "RNA-test": a}), expected)
    with pytest.warns(mv.ManyviewWarning, match="equal widths"):
        assert_array_equal(model.predict_proba({"first": a, "second": b}), expected)


def test_each_sheet_of_a_workbook_is_a_view_but_for_the_labels():
    views = {name: table.round(6) for name, table in VIEWS.items()}
    with pd.ExcelWriter("book.xlsx") as book:
        for name, table in (views | {"Labels": LABELS, "blank": pd.DataFrame()}).items():
            table.to_excel(book, sheet_name=name)
    data = mv.read_views("book.xlsx")
    assert_holds(data, views)
    assert data.y.tolist() == LABELS.tolist()


def test_a_models_feature_names_show_which_way_a_lone_file_lies():
    model = mv.GTMCClassifier(epochs=1).fit(VIEWS, LABELS)
    assert_holds(mv.read_views(*save(new=RNA.T), model=model), {"new": RNA})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_transforms_follow_their_formulas(form):
    counts = np.array([[0, 1, 3.0], [2, np.nan, 0]])
    logs = np.log(1 + counts)
    expected = {
        "log1p": logs,
        "logcpm": np.log(1 + counts / [[4], [2]] * 1e6),
        "clr": logs - np.nanmean(logs, axis=1, keepdims=True),
    }
    for name, values in expected.items():
        view = apply_transform(make_view("a", form(counts)), name)
        assert_allclose(view.dense(), values)
        assert sparse.issparse(view.values) == (form is sparse.csr_array and name != "clr")
    with pytest.raises(mv.InputError, match="feature '2' has negative values"):
        apply_transform(make_view("a", form(-counts)), "log1p")


@pytest.mark.parametrize(("header", "dropped"), [(True, "a:r1"), (False, "a:2")])
def test_drop_and_transform_are_saved_with_the_model(header, dropped):
    COUNTS.to_csv("a.csv", header=header)
    data = mv.read_views("a.csv", drop=[dropped], transform={"a": "logcpm"})
    mv.GTMCClassifier(epochs=5, random_state=0).fit(data, LABELS).save("m.mv")
    kept = COUNTS.drop(columns="r1")
    by_hand = {"a": np.log1p(1e6 * kept.div(kept.sum(axis=1), axis=0))}
    expected = (
        mv.GTMCClassifier(epochs=5, random_state=0).fit(by_hand, LABELS).predict_proba(by_hand)
    )
    for raw in (mv.read_views("a.csv"), data, data.X):
        assert_allclose(mv.load_model("m.mv").predict_proba(raw), expected, atol=1e-5)


def test_a_clinical_table_is_encoded_as_in_training_whatever_words_new_files_hold():
    record = pd.DataFrame({"stage": LABELS.str[-1] + "x", "age": RNA["r0"].where(RNA["r0"] < 1)})
    model = mv.GTMCClassifier(epochs=60, random_state=0).fit(mv.read_views(*save(a=record)), LABELS)
    Path("new.csv").write_text("id,age,stage\np,,2x\nq,0,9x\nr,0,\n")
    probability = model.predict_proba(mv.read_views("new.csv"))
    assert probability[0].argmax() == 2
    assert_allclose(probability[1], probability[2])


def test_names_that_a_spreadsheet_took_for_numbers_are_restored():
    names = [f"{4 * i:03}" for i in range(30)]
    files = save(rna=RNA.set_axis(names), protein=PROTEIN.set_axis(list(map(int, names)))[::-1])
    data = mv.read_views(*files, id_column="1")
    assert list(data.samples) == names
    assert_allclose(data.views[1].values, PROTEIN)


def test_a_tilde_is_the_home_folder_for_the_labels_too(monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(Path.cwd()))
    save(a=RNA, y=LABELS)
    assert list(mv.read_views("~/a.csv", labels="~/y.csv").y) == list(LABELS)


@pytest.mark.parametrize("source", [["a.csv"], RNA.to_numpy(), VIEWS], ids=type)
def test_a_source_of_another_type_is_refused_with_the_cure(source):
    with pytest.raises(mv.InputError, match="as an argument of its own"):
        mv.read_views(source)


def test_a_table_of_outcomes_alone_is_no_view():
    files = save(rna=RNA, outcome=LABELS.to_frame())
    data = mv.read_views(*files, label_column="label")
    assert (data.view_names, list(data.y)) == (["rna"], list(LABELS))


class TestParquetParts:
    def write(self, table):
        Path("parts").mkdir()
        for k in range(3):
            part = table[10 * k : 10 * k + 10]
            part.convert_dtypes().astype(part.dtypes if k else {}).to_parquet(f"parts/{k}.parquet")

    def test_an_index_that_is_a_range_names_the_samples(self):
        self.write(RNA.set_axis(pd.RangeIndex(1001, 1031, name="sample")))
        assert list(mv.read_views("parts").samples) == [str(i) for i in range(1001, 1031)]

    def test_a_column_may_be_whole_in_one_part_and_have_gaps_in_another(self):
        self.write(table := COUNTS.assign(r1=COUNTS["r1"].mask(COUNTS.index == "s25")))
        assert_array_equal(mv.read_views("parts").X, table)


class TestWordsAreMatchedWhateverStandsBesideThem:
    TABLE = RNA.assign(code=LABELS.map({"class0": "01", "class1": "NA", "class2": "X3"}))

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        return mv.GTMCClassifier(epochs=3, random_state=0).fit({"rna": cls.TABLE}, LABELS)

    @pytest.mark.parametrize("code", ["01", "NA"])
    def test_a_code(self, model, code):
        rows = (self.TABLE["code"] == code).to_numpy()
        expected, some = model.predict_proba({"rna": self.TABLE})[rows], self.TABLE[rows]
        for new in ({"rna": some}, mv.read_views(*save(rna=some), model=model)):
            assert_allclose(model.predict_proba(new), expected, atol=1e-6)

    def test_an_empty_string_is_a_gap(self):
        view = make_view("a", pd.DataFrame({"word": ["a", "", " ", "b"]}))
        assert view.present.tolist() == [True, False, False, True]

    def test_a_table_with_words_may_come_as_an_array(self):
        other = mv.GTMCClassifier(views=[7], epochs=3).fit(self.TABLE.to_numpy(), LABELS.to_numpy())
        assert other.preparer_.schema.encodings[0].categories == {6: ("01", "NA", "X3")}


@pytest.mark.parametrize("fault", ["haemolysed", "inf", '"1,234"'])
def test_a_fault_in_a_column_that_the_model_does_not_read_stops_nothing(fault):
    whole = (100 * RNA).round().astype(int)
    model = mv.TrustedClassifier(learners="linear").fit({"rna": whole}, LABELS)
    (path,) = save(rna=whole.assign(extra=["?", *range(len(RNA) - 1)]))
    Path(path).write_text(Path(path).read_text().replace("?", fault))
    right = model.predict_proba({"rna": whole})
    assert_allclose(model.predict_proba(mv.read_views(path, model=model)), right)
    assert_allclose(model.predict_proba({"rna": pd.read_csv(path, index_col=0)}), right)
