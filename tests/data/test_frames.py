"""polars and Arrow tables, and records, give what the same DataFrame gives."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from samples import as_table, blobs, outcomes

import manyview as mv
from manyview.data.convert import read_input
from manyview.data.frames import as_pandas
from manyview.data.labels import annotated

pl = pytest.importorskip("polars")

VIEWS, LABELS = blobs(45, {"rna": 4, "clinic": 3})
TABLE = (
    as_table(VIEWS).reset_index(drop=True).assign(**{"clinic:sex": ["f", "m", None, "f", "m"] * 9})
)


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def polars(frame):
    return pl.from_arrow(arrow(frame))


FORMS = {
    "polars": polars,
    "lazy": lambda frame: polars(frame).lazy(),
    "table": arrow,
    "batch": lambda frame: arrow(frame).to_batches()[0],
    "stream": lambda frame: arrow(frame).to_reader(),
    "records": lambda frame: frame.to_dict("records"),
}
in_each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def classifier():
    return mv.TrustedClassifier(learners="linear", random_state=0)


@pytest.fixture(scope="module")
def model():
    return classifier().fit(TABLE, LABELS.to_numpy())


@in_each_form
def test_columns_in_another_order_are_matched_by_name(model, form):
    expected = model.predict_proba(TABLE)
    mixed = TABLE.iloc[:, ::-1]
    views = {"clinic": mixed.iloc[:, :4], "rna": mixed.iloc[:, 4:]}
    views = {name: view.rename(columns=lambda x: x.split(":")[1]) for name, view in views.items()}
    assert_allclose(model.predict_proba(form(mixed.assign(unused=1))), expected)
    assert_allclose(model.predict_proba({k: form(view) for k, view in views.items()}), expected)
    assert_allclose(model.predict_proba([form(view) for view in views.values()]), expected)


def test_a_model_fitted_on_polars_is_the_same_and_knows_its_features(model):
    fitted = classifier().fit(polars(TABLE).lazy(), pl.Series(LABELS.tolist()))
    assert_array_equal(fitted.feature_names_in_, TABLE.columns)
    assert_allclose(fitted.predict_proba(TABLE), model.predict_proba(TABLE))


def test_one_record_is_one_row_and_a_key_that_it_lacks_is_a_gap(model):
    records = TABLE.to_dict("records")
    expected = model.predict_proba(TABLE)
    assert_allclose(model.predict_proba(records[0]), expected[:1])
    by_view = {"rna": VIEWS["rna"].iloc[2].to_dict(), "clinic": VIEWS["clinic"].iloc[2].to_dict()}
    by_view["clinic"]["sex"] = None
    assert_allclose(model.predict_proba(by_view), expected[2:3])
    del records[2]["clinic:sex"]
    assert_allclose(model.predict_proba(records), expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")
def test_every_question_takes_polars(model, few_resamples):
    new = TABLE.iloc[:, ::-1].assign(**{name: TABLE[name] + 1 for name in TABLE.columns[:7]})
    site = pd.DataFrame({"site": ["a"] * 20 + ["b"] * 25})
    side = pd.DataFrame(
        {"y": LABELS.to_numpy(), "group": np.arange(45) // 2, "fold": np.arange(45) // 2 % 2}
    )

    def answers(X, side, site):
        y, groups = side["y"], side["group"]
        options = {"groups": groups, "metadata": site}
        yield model.explain(X)
        yield model.shift(X, batches=site["site"])
        yield model.calibrate(X, y, groups=groups).assess(X).to_frame()
        yield pd.DataFrame([model.score(X, y, sample_weight=groups)])
        yield mv.validate(model, X, y, **options).scores
        yield mv.evaluate(model, X, y, folds=side["fold"], diagnose=False, **options).scores

    given = new, side, site
    for found, expected in zip(answers(*map(polars, given)), answers(*given), strict=True):
        assert_frame_equal(found, expected)


@pytest.mark.parametrize("form", [lambda x: x, pl.DataFrame.to_arrow, pl.DataFrame.to_dicts])
def test_each_type_of_column_keeps_its_values_and_its_nulls(form):
    columns = {
        "count": [1, None, 3],
        "flag": [True, None, False],
        "price": [Decimal("0.10"), None, Decimal("2.50")],
        "day": [date(2024, 3, 5), None, date(9999, 12, 31)],
        "stage": pl.Series(["II", None, "I"], dtype=pl.Enum(["I", "II", "III"])),
        "site": pl.Series(["b", None, "a"], dtype=pl.Categorical),
        "nothing": [None] * 3,
        "list": [[1.0, None], None, [3.0, 4.0]],
        "array": pl.Series([[1, 2], None, [3, 4]], dtype=pl.Array(pl.Int8, 2)),
        "lab": [{"hb": 1.5}, None, {"hb": None}],
    }
    frame = as_pandas(form(pl.DataFrame(columns)))
    cells = frame.astype(object).where(frame.notna(), None).to_dict("list")
    assert cells == {
        "count": [1, None, 3],
        "flag": [True, None, False],
        "price": [0.1, None, 2.5],
        "day": [pd.Timestamp("2024-03-05"), None, pd.Timestamp("9999-12-31")],
        "stage": ["II", None, "I"],
        "site": ["b", None, "a"],
        "nothing": [None] * 3,
        "list_1": [1, None, 3],
        "list_2": [None, None, 4],
        "array_1": [1, None, 3],
        "array_2": [2, None, 4],
        "lab.hb": [1.5, None, None],
    }
    view = read_input({"v": frame}, None).data.views[0]
    assert [view.features[j] for j in view.categories] == ["day", "stage", "site"]


@pytest.mark.parametrize("cells", [[[1], [1, 2]], [["a"], ["b"]], [[[1]], [[2]]]])
def test_lists_that_are_no_vectors_are_left_out_aloud(cells):
    with pytest.warns(mv.ManyviewWarning, match="Left out the column 'tags'"):
        assert list(as_pandas(pl.DataFrame({"x": [1, 2], "tags": cells}))) == ["x"]


@pytest.mark.parametrize(
    ("usual", "odd", "feature"),
    [([1, 2], [1], "x_2"), ([1, 2], 3, "x_1"), ([1, 2], ["a", "b"], "x_1"), ({"hb": 1}, 3, "x.hb")],
)
def test_one_odd_cell_does_not_cost_the_other_rows_what_a_model_reads(usual, odd, feature):
    rows = [{"v:x": cell} for cell in (usual, odd, usual)]
    with pytest.raises(mv.InputError, match="Row '1', column 'v:x' holds"):
        as_pandas(rows, {feature})


def test_long_numbers_of_subjects_stay_apart_beside_a_null():
    table = pl.DataFrame({"id": [2**60, 2**60 + 1, None]})
    for form in (table, table.to_dicts()):
        assert as_pandas(form)["id"].nunique() == 2


def test_arrow_keeps_the_names_that_pandas_gave_it():
    assert_frame_equal(as_pandas(pa.Table.from_pandas(VIEWS["rna"])), VIEWS["rna"])


def test_rows_without_names_go_by_position_beside_a_shuffled_index():
    shuffled = VIEWS["rna"].set_axis(np.random.default_rng(0).permutation(45))
    data = read_input({"rna": shuffled, "clinic": polars(VIEWS["clinic"])}, None).data
    assert_array_equal(data.views[0].values, VIEWS["rna"])
    assert_array_equal(data.views[1].values, VIEWS["clinic"])

    events = outcomes(LABELS)["survive"]
    struct = polars(events).to_struct("outcome")
    for y in (polars(events), struct, struct.to_frame(), events.to_dict("records")):
        assert_array_equal(annotated(data, True, y=y).y, events)
    for column in (pl.Series(range(45)), pa.array(range(45)), pa.chunked_array([range(45)])):
        assert annotated(data, True, groups=column).groups.tolist() == list(range(45))


def test_labels_with_a_column_of_names_are_joined_by_it():
    y = polars(LABELS[::-1].reset_index())
    assert annotated(read_input(VIEWS, None).data, True, y=y).y.tolist() == LABELS.tolist()


@pytest.mark.parametrize("names", [LABELS.index, pd.RangeIndex(100, 145)])
def test_views_whose_names_show_other_orders_are_not_joined_by_position(names):
    rna, clinic = (view.set_axis(names.rename("patient_id")) for view in VIEWS.values())
    for first in (rna, polars(rna.reset_index())):
        with pytest.raises(mv.InputError, match="'patient_id' shows their samples in different"):
            read_input({"rna": first, "clinic": polars(clinic[::-1].reset_index())}, None)
