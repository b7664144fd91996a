"""Every form of training input, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from samples import WIDTHS, as_table, blobs
from scipy import sparse

import manyview as mv
from manyview.data.convert import read_input
from manyview.data.labels import align, annotated
from manyview.data.raw import distinct
from manyview.data.scverse import add_results
from manyview.data.validate import make_view
from manyview.outcomes.labels import encode_classes

VIEWS, LABELS = blobs(12)
TABLE = as_table(VIEWS)
ARRAYS = [frame.to_numpy() for frame in VIEWS.values()]


@pytest.mark.parametrize(
    ("X", "views"),
    [
        (TABLE, None),
        (TABLE.to_numpy(), WIDTHS),
        (TABLE.to_numpy().tolist(), WIDTHS),
        (sparse.coo_matrix(TABLE), WIDTHS),
        (pd.concat(VIEWS, axis=1), None),
        (pd.concat(VIEWS.values(), axis=1).iloc[:, ::-1], {n: list(f) for n, f in VIEWS.items()}),
        (VIEWS, None),
        (ARRAYS, WIDTHS),
        ([sparse.csr_matrix(array).todense() for array in ARRAYS], WIDTHS),
        (dict(zip(WIDTHS, map(sparse.csc_array, ARRAYS), strict=True)), None),
    ],
)
def test_every_form_becomes_the_same_views(X, views):
    data = read_input(X, views).data
    assert data.view_names == list(WIDTHS)
    assert_array_equal(data.X, TABLE)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mudata_is_joined_by_name_and_stays_sparse():
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")
    rna, protein = anndata.AnnData(VIEWS["rna"].iloc[:1:-1]), anndata.AnnData(VIEWS["protein"])
    rna.X = sparse.csr_matrix(rna.X)
    mdata = mudata.MuData({"rna": rna, "protein": protein})
    data = read_input(mdata, None).data
    assert data.samples.equals(mdata.obs_names)
    assert sparse.issparse(data.views[0].values)
    expected = as_table({"rna": VIEWS["rna"].iloc[2:], "protein": VIEWS["protein"]})
    pd.testing.assert_frame_equal(data.X, expected.loc[data.samples])


def test_a_table_without_view_names_is_one_view_with_a_warning():
    with pytest.warns(mv.ManyviewWarning, match="taken as one view"):
        assert len(read_input(ARRAYS[0], None).data.views) == 1


def test_column_names_split_at_the_first_colon():
    view = read_input(pd.DataFrame({"atac:chr1:100-200": [1.0]}), None).data.views[0]
    assert (view.name, view.features) == ("atac", ("chr1:100-200",))


def test_frames_are_joined_by_name_and_keep_samples_that_a_view_lacks():
    data = read_input({"rna": VIEWS["rna"].iloc[:9], "protein": VIEWS["protein"][::-1]}, None).data
    assert data.present.sum(axis=0).tolist() == [9, 12]
    assert_array_equal(data.X.loc[LABELS.index].iloc[:, 6:], VIEWS["protein"])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ma.masked_invalid, pd.DataFrame])
def test_only_a_row_that_is_all_gaps_lacks_the_view(form):
    values = np.array([[np.nan, np.nan], [np.nan, 1], [0, 0]])
    assert make_view("a", form(values)).present.tolist() == [False, True, True]


def test_repeated_names_are_kept_apart():
    assert distinct(["a", "a", "a.1", "a"]) == ("a", "a.2", "a.1", "a.3")


@pytest.mark.parametrize(
    ("X", "views", "message"),
    [
        (TABLE, [6, 4], "add up to 10, but X has 14"),
        (TABLE, {"a": ["nope"]}, "no column 'nope'"),
        (TABLE.assign(age=1), None, "'age' are not"),
        ({}, None, "no views"),
        ([ARRAYS[0], ARRAYS[1][:5]], None, "'view1' has 12 rows, 'view2' has 5"),
        ({"a": VIEWS["rna"], "b": VIEWS["rna"].add_suffix("x", axis=0)}, None, "'s0'.*'s0x'"),
        ({"a": VIEWS["rna"], "b": VIEWS["rna"].iloc[[0, 1, 1]]}, None, "'s1' more than once"),
        ({"a": VIEWS["rna"].assign(r2=np.inf)}, None, "row 's0', column 'r2' holds infinity"),
        ({"a": VIEWS["rna"].assign(r2=[*range(11), "oops"])}, None, "'s11', column 'r2'.*'oops'"),
        ({"a": VIEWS["rna"].assign(day=pd.Timedelta(days=1))}, None, "'day' holds timedelta"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(X, views, message):
    with pytest.raises(mv.InputError, match=message):
        read_input(X, views)


def test_labels_with_the_samples_names_are_joined_by_name():
    assert align(LABELS[::-1], LABELS.index, False, "y").tolist() == LABELS.tolist()


def test_labels_beside_one_table_with_numbered_rows_go_by_position():
    labels = pd.Series(["a", "b", "c"], index=[2, 0, 1])
    assert align(labels, pd.RangeIndex(3), False, "y").tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1, 1], "only one class"), ([0.5, 1.5], "continuous"), (["a", 1], "all text or all numbers")],
)
def test_labels_that_are_not_classes_are_refused(labels, message):
    with pytest.raises(mv.InputError, match=message):
        encode_classes(pd.Series(labels))


def test_several_labels_for_a_sample_are_refused():
    with pytest.raises(mv.InputError, match="several labels"):
        align(np.eye(12), LABELS.index, False, "y")


ROWS = pd.DataFrame({"x": np.arange(6.0)})  # each row's value is its label too
SHUFFLED = ROWS.iloc[[3, 1, 5, 0, 2, 4]]
NAMED = SHUFFLED.rename("s{}".format)


@pytest.mark.parametrize(
    ("views", "y"),
    [
        ([ROWS.set_axis(range(1, 7))], ROWS["x"]),
        ([SHUFFLED[:4]], SHUFFLED["x"][:4].reset_index(drop=True)),
        ([SHUFFLED[:4]], ROWS["x"]),
        ([SHUFFLED], ROWS["x"]),
        ([SHUFFLED, SHUFFLED[:4]], SHUFFLED["x"]),
        ([SHUFFLED, SHUFFLED[:4]], SHUFFLED["x"].to_numpy()),
        ([NAMED[2:], NAMED], NAMED["x"].to_numpy()),
        ([SHUFFLED[:4], SHUFFLED[2:]], SHUFFLED["x"]),
        ([ROWS, SHUFFLED], SHUFFLED["x"]),
        ([ROWS.rename_axis("id")], SHUFFLED["x"]),
        ([SHUFFLED.reset_index(drop=True)], SHUFFLED["x"]),
        ([SHUFFLED.to_numpy()], SHUFFLED["x"]),
    ],
    ids=[
        "identifiers from 1",
        "a split whose labels were reset",
        "a split beside all the labels",
        "shuffled views",
        "a shuffled view lacks rows",
        "the same with an array",
        "the first view lacks rows",
        "every view lacks rows",
        "one view is shuffled",
        "identifiers from 0",
        "views that were reset",
        "views that are arrays",
    ],
)
def test_each_row_gets_its_own_label(views, y):
    data = annotated(read_input(views, None).data, True, y=y)
    assert data.y.tolist() == data.X.max(axis=1).tolist()


@pytest.mark.parametrize("index", [range(1, 7), [9, 2, 7, 0, 4, 8]])
def test_a_view_whose_index_was_reset_is_not_joined_on_it(index):
    with pytest.raises(mv.InputError, match="only 'b' is indexed 0, 1, 2"):
        read_input({"a": ROWS.set_axis(index), "b": ROWS}, None)
    data = read_input({"a": ROWS.set_axis(index), "b": ROWS.rename_axis("id")}, None).data
    assert set(data.samples) == {*index, *ROWS.index}


def test_samples_are_taken_by_a_mask_made_from_their_labels():
    data = annotated(read_input(VIEWS, None).data, True, y=LABELS)
    assert data.take(data.y == "class1").samples.equals(LABELS.index[LABELS == "class1"])


def test_new_results_replace_earlier_ones_but_not_the_users_own_columns():
    adata = pytest.importorskip("anndata").AnnData(VIEWS["rna"])
    earlier = {"sample": LABELS.index, "cluster": 0, "level:2": 1, "weight:rna": 0.5}
    add_results(adata, pd.DataFrame(earlier), {}, None)
    adata.obs["manyview_cluster_name"] = "T cell"
    with pytest.warns(mv.ManyviewWarning, match="Replaced the earlier results"):
        add_results(adata, pd.DataFrame({"sample": LABELS.index, "risk": 0.5}), {}, None)
    assert list(adata.obs) == ["manyview_cluster_name", "manyview_risk"]


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, pd.DataFrame])
def test_labels_and_groups_may_be_big_endian(wrap):
    rows = np.arange(40)
    y, groups = (wrap(column.astype(">i4")) for column in (rows % 2, rows // 2))
    model = mv.PanelClassifier().fit(
        {"a": np.random.default_rng(0).random((40, 2))}, y, groups=groups
    )
    assert model.classes_.tolist() == [0, 1]
